//! Puts a budget down to lines of source code.
//!
//! A gap's own call says only where it ended. So the gaps before each stack are shared out as the samples are
//! that were taken in them, which also covers those that were too short to get one.

use super::budget::{Budget, Cases, WorstCase};
use super::submissions::Class;
use super::timeline::Seen;
use crate::metadata::{Metadata, ProcessIndex};
use crate::model::{Cause, Source};
use crate::sources::{CallStack, CallStacks};
use foldhash::HashMap;
use gputrace_trace::activity;
use gputrace_trace::record::HostActivity;
use gputrace_trace::units::{Nanos, StackId};
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Line {
    pub source: Option<Source>,
    /// The line of an installed package below that.
    pub in_package: Option<Source>,
}

/// It stands for a [`Line`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LineId(usize);

/// What some idle time is put down to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reason {
    pub cause: Cause,
    /// That of the call which is to blame, or which ended the host's code.
    pub class: Class,
    pub line: LineId,
    /// The host's code ran before that line, and was not seen itself.
    pub is_before: bool,
}

/// One of the things that the host did before some call, and its part of the time.
#[derive(Clone, Copy)]
pub struct Filler {
    pub cause: Cause,
    pub line: LineId,
    is_before: bool,
    pub share: f64,
    /// Its part of the gaps, and in how many it was seen.
    frequency: f64,
    sightings: Option<u64>,
}

/// The lines of one process, with what one budget's samples say.
pub struct Lines<'a> {
    metadata: &'a Metadata,
    process: ProcessIndex,
    stacks: CallStacks,
    of_stacks: HashMap<StackId, LineId>,
    ids: HashMap<Line, LineId>,
    lines: Vec<Line>,
    fillers: HashMap<StackId, Vec<Filler>>,
}

impl<'a> Lines<'a> {
    pub fn new(metadata: &'a Metadata, process: ProcessIndex, budget: &Budget) -> Self {
        let (stacks, of_stacks, ids, lines, fillers) = Default::default();
        let mut own = Self { metadata, process, stacks, of_stacks, ids, lines, fillers };
        let mut totals = HashMap::<StackId, Seen>::default();
        let mut times = HashMap::<_, Seen>::default();
        for (sighted, seen) in &budget.samples {
            let is_before = own.stack(sighted.stack).is_none_or(|stack| stack.source.is_none());
            let line = own.of(if is_before { sighted.before } else { sighted.stack });
            totals.entry(sighted.before).or_default().merge(seen);
            times.entry((sighted.before, sighted.cause, line, is_before)).or_default().merge(seen);
        }
        for ((before, cause, line, is_before), seen) in times {
            let share = seen.time.0 as f64 / totals[&before].time.0 as f64;
            let frequency = seen.gaps as f64 / totals[&before].gaps.max(1) as f64;
            own.fillers.entry(before).or_default().push(Filler {
                cause,
                line,
                is_before,
                share,
                frequency,
                sightings: Some(seen.gaps),
            });
        }
        own
    }

    pub fn stack(&mut self, id: StackId) -> Option<Arc<CallStack>> {
        self.stacks.get(self.metadata, self.process, id)
    }

    pub fn is_in_compiler(&mut self, id: StackId) -> bool {
        self.stack(id).is_some_and(|stack| {
            let mut activities =
                stack.frames.iter().map(|frame| activity::of_frame(&frame.file, &frame.function));
            activities.any(|activity| activity == Some(HostActivity::Compilation))
        })
    }

    pub fn of(&mut self, id: StackId) -> LineId {
        if let Some(&known) = self.of_stacks.get(&id) {
            return known;
        }
        let line = self.stack(id).map_or_else(Line::default, |stack| Line {
            source: stack.source.as_ref().map(|frame| frame.source()),
            in_package: stack.in_package.as_ref().map(|frame| frame.source()),
        });
        let known = *self.ids.entry(line).or_insert_with_key(|line| {
            self.lines.push(line.clone());
            LineId(self.lines.len() - 1)
        });
        self.of_stacks.insert(id, known);
        known
    }

    pub fn get(&self, line: LineId) -> &Line {
        &self.lines[line.0]
    }

    /// What the host does before the calls of `stack`.
    pub fn fillers(&mut self, stack: StackId) -> &[Filler] {
        let line = self.of(stack);
        let unseen = || {
            vec![Filler {
                cause: Cause::HostCode,
                line,
                is_before: true,
                share: 1.0,
                frequency: 1.0,
                sightings: None,
            }]
        };
        self.fillers.entry(stack).or_insert_with(unseen)
    }

    /// The idle time of that budget, or of a part of it. For host code, the amount is the cases that were seen.
    pub fn idle(&mut self, budget: &Budget) -> HashMap<Reason, Cases> {
        let mut idle = HashMap::<Reason, Cases>::default();
        for (blame, cases) in &budget.idle {
            let (cause, class) = (blame.cause, blame.class);
            if cause != Cause::HostCode {
                let line = self.of(blame.stack);
                idle.entry(Reason { cause, class, line, is_before: false }).or_default().merge(cases);
                continue;
            }
            for &Filler { cause, line, is_before, share, frequency, sightings } in self.fillers(blame.stack) {
                let part = |time: Nanos| Nanos((time.0 as f64 * share) as u64);
                let worst = WorstCase { time: part(cases.worst.time), ..cases.worst };
                let count = (cases.count as f64 * frequency) as u64;
                let part = Cases { count, time: part(cases.time), amount: sightings.unwrap_or(count), worst };
                idle.entry(Reason { cause, class, line, is_before }).or_default().merge(&part);
            }
        }
        idle
    }
}

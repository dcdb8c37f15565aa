//! What a budget holds against a flaw, line by line.

use super::rule::{Flaw, MIN_CASES};
use crate::model::Cause;
use crate::steps::{Budget, Cases, LineId, Lines, Reason, WorstCase};
use foldhash::HashMap;
use gputrace_trace::units::{Nanos, StackId};
use std::cmp::Reverse;

#[derive(Clone, Default)]
pub struct Evidence {
    /// The costliest first.
    pub lines: Vec<LineId>,
    pub idle: Cases,
    /// The part of that which passed before the line, in code that was not seen.
    before: Nanos,
    pub calls: Cases,
    /// That of the costliest of those calls.
    pub stack: StackId,
}

impl Evidence {
    /// The costliest line first. `idle` is that of `budget`.
    pub fn by_line(
        flaw: &Flaw,
        budget: &Budget,
        idle: &HashMap<Reason, Cases>,
        lines: &mut Lines<'_>,
    ) -> Vec<Self> {
        let mut by_line = HashMap::<LineId, Self>::default();
        for (reason, cases) in idle {
            let is_evidence = match reason.cause {
                Cause::Synchronization | Cause::Launching | Cause::DriverCall | Cause::HostCallback => {
                    flaw.calls.contains(&reason.class)
                }
                cause => flaw.host_code.contains(&cause),
            };
            if is_evidence {
                let before = if reason.is_before { cases.time } else { Nanos(0) };
                by_line.entry(reason.line).or_default().merge(&Self {
                    idle: *cases,
                    before,
                    ..Self::default()
                });
            }
        }
        for (&(class, stack), &calls) in &budget.calls {
            if flaw.calls.contains(&class) {
                by_line.entry(lines.of(stack)).or_default().merge(&Self { calls, stack, ..Self::default() });
            }
        }
        let mut all = Vec::from_iter(by_line);
        all.sort_by_key(|(line, evidence)| (Reverse(evidence.cost()), lines.get(*line)));
        all.into_iter().map(|(line, evidence)| Self { lines: vec![line], ..evidence }).collect()
    }

    pub fn merge(&mut self, other: &Self) {
        if other.calls.count > 0 && (self.calls.count == 0 || other.calls.worst.time > self.calls.worst.time)
        {
            self.stack = other.stack;
        }
        self.lines.extend(&other.lines);
        self.idle.merge(&other.idle);
        self.before += other.before;
        self.calls.merge(&other.calls);
    }

    pub fn merged<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut merged = Self::default();
        all.into_iter().for_each(|evidence| merged.merge(evidence));
        merged
    }

    /// Leaves out a gap that is over a quarter of all the idle time. It happened once, and mending a habit would not
    /// save it.
    pub fn without_lone_stall(mut self, flaw: &Flaw) -> Self {
        let worst = self.idle.worst.time;
        if !flaw.host_code.is_empty() && worst.0 > self.idle.time.0 / 4 {
            let was_before = self.is_before();
            self.idle.time = self.idle.time.saturating_sub(worst);
            self.before = if was_before { self.idle.time } else { Nanos(0) };
        }
        self
    }

    pub fn cost(&self) -> Nanos {
        self.idle.time + self.calls.time
    }

    /// Whether it was seen at a line of the user's own, and not before one or inside a package.
    pub fn is_at_own_line(&self, lines: &Lines<'_>) -> bool {
        let line = lines.get(self.lines[0]);
        line.source.is_some() && line.in_package.is_none() && !self.is_before()
    }

    pub fn is_before(&self) -> bool {
        self.before.0 > self.idle.time.0 / 2
    }

    pub fn is_habit(&self, flaw: &Flaw) -> bool {
        let seen = if flaw.host_code.is_empty() { self.count() } else { self.idle.amount };
        seen >= MIN_CASES
    }

    /// Its calls, or else its gaps.
    pub fn count(&self) -> u64 {
        if self.calls.count > 0 { self.calls.count } else { self.idle.count }
    }

    pub fn worst(&self) -> WorstCase {
        self.idle.worst.max(self.calls.worst)
    }
}

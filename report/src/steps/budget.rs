//! A stretch of time, and why the GPU was idle in it.

use super::submissions::Class;
use super::timeline::{Blame, Seen, Sighted, Timeline};
use crate::model::Cause;
use crate::passes::work::scaled;
use foldhash::HashMap;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, StackId, Time};
use std::ops::Range;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorstCase {
    pub time: Nanos,
    pub began: Time,
    /// A call's kernel or function, or the range that host code ran in.
    pub name: TextId,
}

/// Some gaps, or some calls with their GPU times.
#[derive(Clone, Copy, Default)]
pub struct Cases {
    pub count: u64,
    pub time: Nanos,
    /// The sum of the calls' [amounts](super::Submission::amount).
    pub amount: u64,
    pub worst: WorstCase,
}

impl Cases {
    #[inline(always)]
    fn add(&mut self, case: WorstCase, amount: u64) {
        self.merge(&Self { count: 1, time: case.time, amount, worst: case });
    }

    #[inline(always)]
    pub fn merge(&mut self, other: &Self) {
        if self.worst.began.0 == 0 || other.worst.time > self.worst.time {
            self.worst = other.worst;
        }
        self.count += other.count;
        self.time += other.time;
        self.amount = self.amount.saturating_add(other.amount);
    }
}

#[derive(Clone, Default)]
pub struct Budget {
    pub time: Nanos,
    pub idle: HashMap<Blame, Cases>,
    /// The rest of the idle time, which the tracer is estimated to have caused.
    pub tracing: Nanos,
    /// For how long the host was seen doing what.
    pub samples: HashMap<Sighted, Seen>,
    /// The calls that findings are about.
    pub calls: HashMap<(Class, StackId), Cases>,
    /// Some work in it has no GPU time, and would pass for idle time.
    pub lacks_times: bool,
}

impl Budget {
    pub fn add(&mut self, timeline: &Timeline, calls: &Range<usize>) {
        self.time += timeline.time(calls);
        self.lacks_times |= timeline.counts(calls).lacks_times();
        let mut from = timeline.start(calls);
        for span in timeline.spans(calls) {
            let began = std::mem::replace(&mut from, span.until);
            let tracing = span.idle.min(Nanos(span.tracing.into()));
            self.tracing += tracing;
            if span.idle > tracing {
                let case = WorstCase { time: span.idle.saturating_sub(tracing), began, name: span.range };
                self.idle.entry(span.blame).or_default().add(case, 0);
            }
        }
        for (sighted, seen) in timeline.samples(calls) {
            self.samples.entry(*sighted).or_default().merge(seen);
        }
        for call in timeline.submissions(calls).iter().filter(|call| call.class.is_suspect()) {
            let case = WorstCase { time: call.gpu, began: call.began, name: call.name };
            self.calls.entry((call.class, call.stack)).or_default().add(case, call.amount);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.time += other.time;
        self.tracing += other.tracing;
        self.lacks_times |= other.lacks_times;
        for (&key, cases) in &other.idle {
            self.idle.entry(key).or_default().merge(cases);
        }
        for (&key, seen) in &other.samples {
            self.samples.entry(key).or_default().merge(seen);
        }
        for (&key, cases) in &other.calls {
            self.calls.entry(key).or_default().merge(cases);
        }
    }

    /// The idle times with the stacks that are to blame. Host code is shared out as its samples are.
    pub fn idle_by_stack(&self) -> Vec<(Cause, StackId, Nanos)> {
        let mut samples = HashMap::<StackId, Vec<(&Sighted, Nanos)>>::default();
        for (sighted, seen) in &self.samples {
            samples.entry(sighted.before).or_default().push((sighted, seen.time));
        }
        let mut times = Vec::new();
        for (blame, cases) in &self.idle {
            let Some(samples) = samples.get(&blame.stack).filter(|_| blame.cause == Cause::HostCode) else {
                times.push((blame.cause, blame.stack, cases.time));
                continue;
            };
            let all = samples.iter().map(|&(_, time)| time).sum::<Nanos>();
            times.extend(samples.iter().map(|&(sighted, time)| {
                let stack = if sighted.stack.0 == 0 { blame.stack } else { sighted.stack };
                (sighted.cause, stack, scaled(cases.time, all.0, time.0).unwrap_or_default())
            }));
        }
        times
    }

    pub fn busy(&self) -> Nanos {
        self.time.saturating_sub(self.idle.values().map(|cases| cases.time).sum::<Nanos>() + self.tracing)
    }
}

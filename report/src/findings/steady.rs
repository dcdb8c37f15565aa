//! Keeps a process's evidence in a bounded number of slices, so that warm-up can be left out afterwards.
//!
//! The steady state begins with the longest stretch of operations in which nothing happens for the
//! first time: no new kernel, and no new kind of copy.

use super::RULES;
use super::step::Pace;
use crate::measure::Label;
use crate::read::{Op, ProcessInfo, Work};
use foldhash::HashSet;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, Time};

const SLICES: usize = 128;

#[derive(Clone, Copy, Default)]
pub struct Evidence {
    pub count: u64,
    pub cost: Nanos,
    /// Whatever else the rule adds up.
    pub amount: u64,
    /// The costliest case, with its kernel or function and its range.
    pub worst: (Nanos, TextId, Option<Label>),
}

impl Evidence {
    /// One case.
    pub fn of(cost: Nanos, amount: u64, name: TextId) -> Self {
        Self { count: 1, cost, amount, worst: (cost, name, None) }
    }

    #[inline]
    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.cost.0 = self.cost.0.saturating_add(other.cost.0);
        self.amount = self.amount.saturating_add(other.amount);
        self.worst = self.worst.max(other.worst);
    }
}

#[derive(Clone, Copy, Default)]
pub struct Slice {
    pub start: Time,
    pub length: Nanos,
    pub evidence: [Evidence; RULES.len()],
    steps: u64,
    is_novel: bool,
}

impl Slice {
    fn merge(mut self, later: &Self) -> Self {
        self.evidence.iter_mut().zip(&later.evidence).for_each(|(own, more)| own.merge(more));
        let length = Nanos(self.length.0.saturating_add(later.length.0));
        Self { length, steps: self.steps + later.steps, is_novel: self.is_novel || later.is_novel, ..self }
    }
}

#[derive(Default)]
pub struct History {
    pace: Pace,
    seen: HashSet<u64>,
    slices: Vec<Slice>,
    /// A slice is full at two to this power of steps.
    scale: u32,
    /// When the host and the GPU were done with all that came before.
    reached: Time,
}

impl History {
    pub fn add(&mut self, info: &ProcessInfo, op: &Op, range_in: impl Fn(Time, Time) -> Option<Label>) {
        let Some(step) = self.pace.step(info, op, range_in) else { return };
        if self.slices.last().is_none_or(|slice| slice.steps >= 1 << self.scale) {
            if self.slices.len() == SLICES {
                self.slices = self.slices.chunks(2).map(|pair| pair[0].merge(&pair[1])).collect();
                self.scale += 1;
            }
            self.slices.push(Slice { start: step.call.start, ..Slice::default() });
        }
        let Some(slice) = self.slices.last_mut() else { return };
        slice.steps += 1;
        let kind = match op.work {
            Work::Kernel { name, .. } => name.0.into(),
            Work::Transfer(it) => 1 << 32 | it.direction as u64,
            Work::Replay(..) => 2 << 32,
            _ => 3 << 32 | u64::from(step.call.api.0),
        };
        slice.is_novel |= !self.seen.contains(&kind) && self.seen.insert(kind);
        // Time in a pause is no part of it.
        let resumed = info.windows[..info.windows.partition_point(|it| it.time <= step.call.start)]
            .last()
            .map(|it| it.time);
        let end = (step.call.start + step.call.duration).max(op.gpu.map_or(Time(0), |gpu| gpu.end()));
        let from =
            if self.reached.0 == 0 { step.call.start } else { self.reached.max(resumed.unwrap_or_default()) };
        slice.length.0 = slice.length.0.saturating_add(end.since(from).0);
        self.reached = self.reached.max(end);
        super::weigh(&step, &mut slice.evidence);
    }

    /// All of the steady state as one slice, if there is one.
    pub fn steady(&self) -> Option<Slice> {
        let stretches = self.slices.split(|slice| slice.is_novel).filter(|stretch| !stretch.is_empty());
        let start = stretches.rev().max_by_key(|stretch| stretch.len())?[0].start;
        let slices = self.slices.iter().filter(|slice| slice.start >= start && !slice.is_novel);
        slices.copied().reduce(|all, next| all.merge(&next)).filter(|it| it.length.0 > 0)
    }
}

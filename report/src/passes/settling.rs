//! Keeps a process's evidence in a bounded number of slices, so that warm-up can be left out afterwards.
//!
//! The steady state begins with the longest stretch of calls in which nothing happens for the
//! first time: no new kernel, and no new kind of copy.

use super::rule::Evidence;
use super::rules::{self, RULES};
use super::submission::GapTracker;
use crate::attribute::Event;
use crate::metadata::PerProcess;
use crate::passes::Pass;
use foldhash::HashSet;
use gputrace_trace::record::Call;
use gputrace_trace::units::{Nanos, Time};

const SLICES: usize = 128;

/// Some calls in a row.
#[derive(Clone, Copy, Default)]
pub struct Slice {
    pub start: Time,
    pub length: Nanos,
    /// For each rule.
    pub(super) evidence: [Evidence; RULES.len()],
    calls: u64,
    has_something_new: bool,
}

impl Slice {
    fn merge(mut self, later: &Self) -> Self {
        for (own, more) in self.evidence.iter_mut().zip(&later.evidence) {
            own.merge(more);
        }
        self.length += later.length;
        self.calls += later.calls;
        self.has_something_new |= later.has_something_new;
        self
    }
}

/// The calls of one process.
#[derive(Clone, Default)]
pub struct History {
    gaps: GapTracker,
    /// The kind of each call so far.
    kinds: HashSet<u64>,
    slices: Vec<Slice>,
    /// A slice is full at two to this power of calls.
    scale: u32,
    /// When the host and the GPU were done with all that came before.
    reached: Time,
}

pub type SteadyStates = PerProcess<History>;

impl Pass for SteadyStates {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        // A gap is real only if all the work around it is known.
        if event.ran
            && !event.process.is_sampled()
            && event.selection.keeps_stretches_whole()
            && let Some(call) = event.op.own_call()
        {
            self[event.process.index].add(event, call);
        }
    }
}

impl History {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>, call: Call) {
        if self.slices.last().is_none_or(|slice| slice.calls >= 1 << self.scale) {
            self.begin_slice(call.start);
        }
        let Some(slice) = self.slices.last_mut() else { return };
        slice.calls += 1;
        let kind = event.op.work.kind(&call);
        if !self.kinds.contains(&kind) {
            self.kinds.insert(kind);
            slice.has_something_new = true;
        }

        // Time in a pause is no part of the slice.
        let windows = &event.process.windows;
        let earlier_windows = &windows[..windows.partition_point(|window| window.time <= call.start)];
        let resumed = earlier_windows.last().map_or(Time(0), |window| window.time);
        let from = if self.reached.0 == 0 { call.start } else { self.reached.max(resumed) };
        let end = (call.start + call.duration).max(event.op.gpu.map_or(Time(0), |gpu| gpu.end()));
        slice.length += end.since(from);
        self.reached = self.reached.max(end);

        rules::weigh(&self.gaps.follow(event, call), &mut slice.evidence);
    }

    #[cold]
    fn begin_slice(&mut self, start: Time) {
        if self.slices.len() == SLICES {
            self.slices = self.slices.chunks(2).map(|pair| pair[0].merge(&pair[1])).collect();
            self.scale += 1;
        }
        self.slices.push(Slice { start, ..Slice::default() });
    }

    /// All of the steady state as one slice, if there is one.
    pub fn steady_state(&self) -> Option<Slice> {
        let stretches =
            self.slices.split(|slice| slice.has_something_new).filter(|stretch| !stretch.is_empty());
        let start = stretches.rev().max_by_key(|stretch| stretch.len())?[0].start;
        let slices = self.slices.iter().filter(|slice| slice.start >= start && !slice.has_something_new);
        slices.copied().reduce(|all, next| all.merge(&next)).filter(|all| all.length.0 > 0)
    }
}

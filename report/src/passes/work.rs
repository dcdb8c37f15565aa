//! The GPU work of a test or a range.

use crate::attribute::{Event, Expected};
use crate::op::{Op, Work};
use crate::stats::add_count;
use gputrace_trace::record::MemoryAction;
use gputrace_trace::units::{Bytes, Nanos, Time};

/// For how long a timed operation kept the GPU busy. The CPU makes a copy from host to host.
#[inline(always)]
pub fn busy_time(op: &Op) -> Option<Nanos> {
    op.gpu_time().map(|time| if op.work.is_on_host() { Nanos(0) } else { time })
}

/// The time of `all` runs, of which the `known` ones took `time`.
pub fn scaled(time: Nanos, known: u64, all: u64) -> Option<Nanos> {
    if known == all {
        return Some(time);
    }
    let total = (u128::from(time.0) * u128::from(all)).checked_div(known.into())?;
    Some(Nanos(total.try_into().unwrap_or(u64::MAX)))
}

#[derive(Clone, Copy, Default)]
pub struct WorkTotals {
    pub kernels: u64,
    pub replays: u64,
    pub copied_bytes: Bytes,
    pub syncs: u64,
    pub allocations: u64,
    /// Kernels, copies, memsets, and replays whose nodes were not observed.
    pub operations: u64,
    pub timed: u64,
    /// Those that have a time, their own or an estimate.
    with_time: u64,
    time: Nanos,
    /// The time is an estimate from a sample, unless this is 0.
    sampled: u64,
    /// Of those, the kernels and the replays.
    computations: u64,
    timed_computations: u64,
    compute_time: Nanos,
    /// When its last call began. It is 0 if there was none.
    pub last_call: Time,
}

impl WorkTotals {
    /// Takes an operation that ran. Work outside a sample counts with the time that it is expected to take.
    #[inline(always)]
    pub fn add(&mut self, event: &Event<'_>) {
        let Some(expected) = event.expected_time() else { return self.add_with(event, busy_time(event.op)) };
        self.sampled += 1;
        match expected {
            Expected::Time(time) => self.add_with(event, Some(time)),
            Expected::Unknown => self.add_with(event, None),
            Expected::InReplay => self.kernels += 1,
        }
    }

    /// The same with no estimates, for what a gate may compare.
    #[inline(always)]
    pub fn add_measured(&mut self, event: &Event<'_>) {
        self.add_with(event, if event.process.is_sampled() { None } else { busy_time(event.op) });
    }

    #[inline(always)]
    fn add_with(&mut self, event: &Event<'_>, time: Option<Nanos>) {
        let is_measured = event.op.gpu.is_some();
        self.last_call = self.last_call.max(event.op.time().unwrap_or_default());
        match event.op.work {
            Work::Kernel { .. } => {
                self.kernels += 1;
                self.add_computation(time, is_measured);
            }
            Work::Replay { nodes, .. } => {
                self.replays += 1;
                if nodes == 0 {
                    self.add_computation(time, is_measured);
                }
            }
            Work::Transfer(transfer) => {
                self.copied_bytes += transfer.copied_bytes();
                if transfer.count > 0 {
                    self.add_operations(transfer.count.into(), time, is_measured);
                }
            }
            Work::Wait => self.syncs += 1,
            Work::Memory(memory) if memory.action == MemoryAction::Allocate => self.allocations += 1,
            _ => {}
        }
    }

    #[inline(always)]
    fn add_computation(&mut self, time: Option<Nanos>, is_measured: bool) {
        self.add_operations(1, time, is_measured);
        self.computations += 1;
        self.timed_computations += u64::from(time.is_some());
        self.compute_time += time.unwrap_or_default();
    }

    #[inline(always)]
    fn add_operations(&mut self, count: u64, time: Option<Nanos>, is_measured: bool) {
        add_count(&mut self.operations, count);
        if let Some(time) = time {
            add_count(&mut self.timed, if is_measured { count } else { 0 });
            add_count(&mut self.with_time, count);
            self.time += time;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.combine(other, u64::saturating_add);
        self.last_call = self.last_call.max(other.last_call);
    }

    /// Applies `operation` to each sum and its counterpart.
    #[inline]
    pub fn combine(&mut self, other: &Self, operation: impl Fn(u64, u64) -> u64) {
        for (own, theirs) in [
            (&mut self.kernels, other.kernels),
            (&mut self.replays, other.replays),
            (&mut self.copied_bytes.0, other.copied_bytes.0),
            (&mut self.syncs, other.syncs),
            (&mut self.allocations, other.allocations),
            (&mut self.operations, other.operations),
            (&mut self.timed, other.timed),
            (&mut self.with_time, other.with_time),
            (&mut self.sampled, other.sampled),
            (&mut self.time.0, other.time.0),
            (&mut self.computations, other.computations),
            (&mut self.timed_computations, other.timed_computations),
            (&mut self.compute_time.0, other.compute_time.0),
        ] {
            *own = operation(*own, theirs);
        }
    }

    pub fn has_work(&self) -> bool {
        self.operations > 0 || self.replays > 0 || self.syncs > 0 || self.allocations > 0
    }

    /// `None` if there was work, and none of it was timed.
    pub fn time(&self) -> Option<Nanos> {
        self.total(self.time, self.with_time, self.operations)
    }

    pub fn compute_time(&self) -> Option<Nanos> {
        self.total(self.compute_time, self.timed_computations, self.computations)
    }

    /// The runs before the first sample of their kind are taken to be like the others.
    fn total(&self, time: Nanos, known: u64, all: u64) -> Option<Nanos> {
        if self.sampled > 0 { scaled(time, known, all) } else { (all == 0 || known > 0).then_some(time) }
    }
}

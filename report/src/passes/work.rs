//! The GPU work of a test or a range.

use crate::attribute::Event;
use crate::op::{Op, Work};
use crate::stats::add_count;
use gputrace_trace::record::MemoryAction;
use gputrace_trace::units::{Bytes, Nanos, Time};

/// For how long a timed operation kept the GPU busy. The CPU makes a copy from host to host.
#[inline(always)]
pub fn busy_time(op: &Op) -> Option<Nanos> {
    op.gpu_time().map(|time| if op.work.is_on_host() { Nanos(0) } else { time })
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
    time: Nanos,
    /// Of those, the kernels and the replays.
    computations: u64,
    timed_computations: u64,
    compute_time: Nanos,
    /// When its last call began. It is 0 if there was none.
    pub last_call: Time,
}

impl WorkTotals {
    /// Takes an operation that ran.
    #[inline(always)]
    pub fn add(&mut self, event: &Event<'_>) {
        self.last_call = self.last_call.max(event.op.time().unwrap_or_default());
        // The time of a sample is not that of a test or a range.
        let time = if event.process.is_sampled() { None } else { busy_time(event.op) };
        match event.op.work {
            Work::Kernel { .. } => {
                self.kernels += 1;
                self.add_computation(time);
            }
            Work::Replay { nodes, .. } => {
                self.replays += 1;
                if nodes == 0 {
                    self.add_computation(time);
                }
            }
            Work::Transfer(transfer) => {
                self.copied_bytes += transfer.copied_bytes();
                if transfer.count > 0 {
                    self.add_operations(transfer.count.into(), time);
                }
            }
            Work::Wait => self.syncs += 1,
            Work::Memory(memory) if memory.action == MemoryAction::Allocate => self.allocations += 1,
            _ => {}
        }
    }

    #[inline(always)]
    fn add_computation(&mut self, time: Option<Nanos>) {
        self.add_operations(1, time);
        self.computations += 1;
        self.timed_computations += u64::from(time.is_some());
        self.compute_time += time.unwrap_or_default();
    }

    #[inline(always)]
    fn add_operations(&mut self, count: u64, time: Option<Nanos>) {
        add_count(&mut self.operations, count);
        if let Some(time) = time {
            add_count(&mut self.timed, count);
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
        if self.operations > 0 && self.timed == 0 { None } else { Some(self.time) }
    }

    pub fn compute_time(&self) -> Option<Nanos> {
        if self.computations > 0 && self.timed_computations == 0 { None } else { Some(self.compute_time) }
    }
}

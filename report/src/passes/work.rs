//! The GPU work of a test or a range.

use crate::attribute::Event;
use crate::op::Work;
use crate::stats::{add_count, add_time};
use gputrace_trace::record::MemoryAction;
use gputrace_trace::units::{Bytes, Nanos, Time};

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
    time: Option<Nanos>,
    /// Of those, the kernels and the replays.
    computations: u64,
    compute_time: Option<Nanos>,
    /// When its last call began. It is 0 if there was none.
    pub last_call: Time,
}

impl WorkTotals {
    /// Takes an operation that ran.
    #[inline(always)]
    pub fn add(&mut self, event: &Event<'_>) {
        self.last_call = self.last_call.max(event.op.time().unwrap_or_default());
        // The time of a sample is not that of a test or a range.
        let time = if event.process.is_sampled() { None } else { event.op.gpu_time() };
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
        add_time(&mut self.compute_time, time);
    }

    #[inline(always)]
    fn add_operations(&mut self, count: u64, time: Option<Nanos>) {
        add_count(&mut self.operations, count);
        if time.is_some() {
            add_count(&mut self.timed, count);
        }
        add_time(&mut self.time, time);
    }

    pub fn merge(&mut self, other: &Self) {
        add_count(&mut self.kernels, other.kernels);
        add_count(&mut self.replays, other.replays);
        add_count(&mut self.syncs, other.syncs);
        add_count(&mut self.allocations, other.allocations);
        add_count(&mut self.operations, other.operations);
        add_count(&mut self.timed, other.timed);
        add_count(&mut self.computations, other.computations);
        add_time(&mut self.time, other.time);
        add_time(&mut self.compute_time, other.compute_time);
        self.copied_bytes += other.copied_bytes;
        self.last_call = self.last_call.max(other.last_call);
    }

    pub fn has_work(&self) -> bool {
        self.operations > 0 || self.replays > 0 || self.syncs > 0 || self.allocations > 0
    }

    /// `None` if there was work, and none of it was timed.
    pub fn time(&self) -> Option<Nanos> {
        if self.operations == 0 { Some(Nanos(0)) } else { self.time }
    }

    pub fn compute_time(&self) -> Option<Nanos> {
        if self.computations == 0 { Some(Nanos(0)) } else { self.compute_time }
    }
}

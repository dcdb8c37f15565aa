//! The totals of one kernel, one direction of copies, or one function.

use super::{Durations, grow};
use crate::read::Op;
use gputrace_trace::units::Nanos;

/// How often something ran, and the GPU times that are known.
#[derive(Default)]
pub struct Runs {
    pub count: u64,
    pub times: Durations,
    /// What [`communication`] says of it.
    pub communication: Option<bool>,
}

impl Runs {
    pub(super) fn add(&mut self, op: &Op) {
        self.count += 1;
        if let Some(gpu) = op.gpu {
            self.times.add(gpu.duration);
        }
    }
}

#[derive(Default)]
pub struct Transfers {
    pub count: u64,
    pub bytes: u64,
    pub pageable_bytes: u64,
    pub timed: u64,
    pub timed_bytes: u64,
    pub times: Durations,
    /// In bytes.
    pub sizes: Durations,
}

impl Transfers {
    pub(super) fn add(&mut self, op: &Op, count: u32, bytes: u64) {
        grow(&mut self.count, count.into());
        grow(&mut self.bytes, bytes);
        self.sizes.add(Nanos(bytes));
        if let Some(gpu) = op.gpu {
            self.times.add(gpu.duration);
            grow(&mut self.timed, count.into());
            grow(&mut self.timed_bytes, bytes);
        }
    }
}

#[derive(Default)]
pub struct ManagedUse {
    pub allocations: u64,
    pub allocated_bytes: u64,
    pub prefetches: u64,
    pub prefetched_bytes: u64,
}

#[derive(Default)]
pub struct Calls {
    pub times: Durations,
    pub failed: u64,
}

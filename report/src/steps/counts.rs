//! What some calls did. A timeline keeps running totals, so that the counts of any stretch are a difference.

use crate::op::{Op, Work};
use gputrace_trace::record::{Direction, MemoryAction};
use gputrace_trace::units::Nanos;
use std::num::Wrapping;

/// They are small, as there is one for each call, and they wrap.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// With those inside graphs.
    pub kernels: Wrapping<u32>,
    pub replays: Wrapping<u32>,
    /// Launches of a kernel that had not run before.
    pub new_kernels: Wrapping<u32>,
    /// Waits, and copies to or from the host.
    pub exchanges: Wrapping<u32>,
    pub syncs: Wrapping<u32>,
    pub allocations: Wrapping<u32>,
    pub untimed: Wrapping<u32>,
    /// Where only a sample was timed: the work that has no estimate, and the time of the rest.
    pub unestimated: Wrapping<u32>,
    pub expected_nanos: Wrapping<u64>,
    pub copied_bytes: Wrapping<u64>,
    pub bytes_to_host: Wrapping<u64>,
    /// With that of replays whose nodes were not seen.
    pub kernel_nanos: Wrapping<u64>,
}

impl Counts {
    /// Takes an operation that ran.
    #[inline(always)]
    pub fn add(&mut self, op: &Op) {
        let time = op.gpu_time().unwrap_or_default().0;
        match op.work {
            Work::Kernel { .. } => {
                self.kernels += 1;
                self.kernel_nanos += time;
            }
            Work::Replay { nodes, .. } => {
                self.replays += 1;
                self.kernel_nanos += if nodes == 0 { time } else { 0 };
            }
            Work::Transfer(copy) => {
                self.copied_bytes += copy.copied_bytes().0;
                self.exchanges +=
                    u32::from(matches!(copy.direction, Direction::HostToDevice | Direction::DeviceToHost));
                self.bytes_to_host +=
                    if copy.direction == Direction::DeviceToHost { copy.bytes.0 } else { 0 };
            }
            Work::Wait => {
                self.syncs += 1;
                self.exchanges += 1;
            }
            Work::Memory(memory) if memory.action == MemoryAction::Allocate => self.allocations += 1,
            _ => {}
        }
    }

    #[inline(always)]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            kernels: self.kernels - earlier.kernels,
            replays: self.replays - earlier.replays,
            new_kernels: self.new_kernels - earlier.new_kernels,
            exchanges: self.exchanges - earlier.exchanges,
            syncs: self.syncs - earlier.syncs,
            allocations: self.allocations - earlier.allocations,
            untimed: self.untimed - earlier.untimed,
            unestimated: self.unestimated - earlier.unestimated,
            expected_nanos: self.expected_nanos - earlier.expected_nanos,
            copied_bytes: self.copied_bytes - earlier.copied_bytes,
            bytes_to_host: self.bytes_to_host - earlier.bytes_to_host,
            kernel_nanos: self.kernel_nanos - earlier.kernel_nanos,
        }
    }

    pub fn computes(&self) -> bool {
        self.kernels.0 > 0 || self.replays.0 > 0
    }

    pub fn has_new_kernels(&self) -> bool {
        self.new_kernels.0 > 0
    }

    /// The GPU's time by a sample, unless more than a fiftieth of the work has no estimate.
    pub fn expected_time(&self) -> Option<Nanos> {
        let is_known = self.expected_nanos.0 > 0 && self.unestimated.0 <= self.kernels.0 / 50;
        is_known.then_some(Nanos(self.expected_nanos.0))
    }

    pub fn lacks_times(&self) -> bool {
        self.untimed.0 > 0
    }
}

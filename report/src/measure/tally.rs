//! The GPU work of a test or a range.

use super::{extend, grow};
use crate::read::{Op, Work};
use gputrace_trace::record::{Direction, MemoryAction};
use gputrace_trace::units::{Nanos, Time};

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub kernels: u64,
    pub replays: u64,
    /// Copied, without memsets.
    pub bytes: u64,
    pub syncs: u64,
    pub allocations: u64,
    /// Kernels, copies, memsets, and replays whose nodes were not observed.
    pub operations: u64,
    pub timed: u64,
    time: Option<Nanos>,
    /// Of those, the kernels and the replays.
    pub computations: u64,
    compute_time: Option<Nanos>,
    /// When its last call began. It is 0 if there was none.
    pub last: Time,
}

impl Tally {
    /// Takes an operation that ran.
    #[inline]
    pub fn add(&mut self, op: &Op) {
        self.last = self.last.max(op.time().unwrap_or_default());
        let (count, computes) = match op.work {
            Work::Kernel { .. } => {
                self.kernels += 1;
                (1, true)
            }
            Work::Replay(nodes, _) => {
                self.replays += 1;
                (u64::from(nodes == 0), true)
            }
            Work::Transfer(it) => {
                grow(&mut self.bytes, if it.direction == Direction::Memset { 0 } else { it.bytes.0 });
                (it.count.into(), false)
            }
            Work::Wait => return self.syncs += 1,
            Work::Memory(it) => return self.allocations += u64::from(it.action == MemoryAction::Allocate),
            _ => return,
        };
        if count > 0 {
            grow(&mut self.operations, count);
            grow(&mut self.timed, if op.gpu.is_some() { count } else { 0 });
            extend(&mut self.time, op);
            if computes {
                self.computations += 1;
                extend(&mut self.compute_time, op);
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (total, more) in [
            (&mut self.kernels, other.kernels),
            (&mut self.replays, other.replays),
            (&mut self.bytes, other.bytes),
            (&mut self.syncs, other.syncs),
            (&mut self.allocations, other.allocations),
            (&mut self.operations, other.operations),
            (&mut self.timed, other.timed),
            (&mut self.computations, other.computations),
        ] {
            grow(total, more);
        }
        for (total, more) in [(&mut self.time, other.time), (&mut self.compute_time, other.compute_time)] {
            more.into_iter().for_each(|more| grow(&mut total.get_or_insert_default().0, more.0));
        }
        self.last = self.last.max(other.last);
    }

    /// `None` if there was work, and none of it was timed.
    pub fn time(&self) -> Option<Nanos> {
        self.time.or((self.operations == 0).then_some(Nanos(0)))
    }

    pub fn compute_time(&self) -> Option<Nanos> {
        self.compute_time.or((self.computations == 0).then_some(Nanos(0)))
    }

    pub fn has_work(&self) -> bool {
        self.operations > 0 || self.replays > 0 || self.syncs > 0 || self.allocations > 0
    }
}

//! Counts allocations, and the use of managed memory.

use super::Pass;
use crate::attribute::Event;
use crate::digest::Digest;
use crate::op::Work;
use crate::stats::add_count;
use gputrace_trace::record::{MemoryAction, Space};
use gputrace_trace::units::Bytes;

#[derive(Clone, Default)]
pub struct Allocations {
    pub count: u64,
    /// Those of unknown size, or made inside a graph.
    pub unmeasured: u64,
    pub managed: u64,
    pub managed_bytes: Bytes,
    pub prefetches: u64,
    pub prefetched_bytes: Bytes,
}

impl Pass for Allocations {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        match (&event.op.work, &event.op.call) {
            (Work::Memory(memory), Some(call))
                if memory.action == MemoryAction::Allocate && call.result == 0 =>
            {
                self.count += u64::from(event.ran);
                self.unmeasured += u64::from(call.captured || memory.bytes.0 == 0);
                if event.ran && memory.space == Space::Managed {
                    self.managed += 1;
                    self.managed_bytes += memory.bytes;
                }
            }
            (&Work::Prefetch(bytes), _) if event.ran => {
                self.prefetches += 1;
                self.prefetched_bytes += bytes;
            }
            _ => {}
        }
    }

    fn merge_digest(&mut self, digest: &Digest) {
        if let Digest::Run { allocations, unmeasured_allocations, .. } = *digest {
            add_count(&mut self.count, allocations);
            add_count(&mut self.unmeasured, unmeasured_allocations);
        }
    }
}

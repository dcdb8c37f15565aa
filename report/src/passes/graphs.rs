//! Graph replays.

use super::Pass;
use super::kernels::Executions;
use crate::attribute::Event;
use crate::digest::Digest;
use crate::op::Work;
use crate::stats::add_count;

#[derive(Clone, Default)]
pub struct Graphs {
    pub replays: Executions,
    /// Replays none of whose nodes was observed.
    pub opaque_replays: u64,
    /// Kernels that ran as nodes.
    pub kernels: u64,
}

impl Pass for Graphs {
    /// Whatever `--name` asks for may be inside a replay whose nodes were not observed.
    #[inline(always)]
    fn follow(&mut self, event: &Event<'_>) {
        if matches!(event.op.work, Work::Replay { nodes: 0, .. }) && event.ran && event.matches_all_but_name {
            self.opaque_replays += 1;
        }
    }

    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        match event.op.work {
            Work::Replay { .. } if event.ran => self.replays.add(event.op),
            Work::Kernel { .. } if event.ran => self.kernels += u64::from(event.op.in_graph),
            _ => {}
        }
    }

    fn merge_digest(&mut self, digest: &Digest) {
        if let Digest::Replays { count, opaque, kernels, times } = *digest {
            self.replays.merge_digest(count, &times);
            add_count(&mut self.opaque_replays, opaque);
            add_count(&mut self.kernels, kernels);
        }
    }
}

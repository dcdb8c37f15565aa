//! How far the GPU times can be trusted.

use super::Pass;
use crate::attribute::Event;
use crate::digest::{Digest, Extrapolation};
use crate::stats::add_count;

#[derive(Clone, Default)]
pub struct Timing {
    /// How many times had a timer's bias taken off.
    pub corrected: u64,
    /// Some process timed only a sample of its work.
    pub is_sampled: bool,
    /// Operations that were dropped by processes that are no longer in the trace.
    pub dropped_earlier: u64,
}

impl Pass for Timing {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        if event.is_activity() {
            self.corrected += u64::from(event.op.gpu.is_some_and(|gpu| gpu.correction().0 > 0));
            self.is_sampled |= event.process.is_sampled();
        }
    }

    fn merge_digest(&mut self, digest: &Digest) {
        match *digest {
            Digest::Kernel { extrapolation, .. }
            | Digest::TransferEstimate(_, extrapolation)
            | Digest::ReplayEstimate(extrapolation) => {
                self.is_sampled |= extrapolation != Extrapolation::default()
            }
            Digest::Run { dropped, corrected, .. } => {
                add_count(&mut self.dropped_earlier, dropped);
                add_count(&mut self.corrected, corrected);
            }
            _ => {}
        }
    }
}

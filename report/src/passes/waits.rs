//! The host's time in synchronizations and blocking copies.

use super::Pass;
use crate::attribute::Event;
use crate::digest::Digest;
use crate::op::Work;
use crate::stats::Distribution;
use gputrace_trace::units::Nanos;

#[derive(Clone, Default)]
pub struct Waits {
    pub syncs: Distribution<Nanos>,
    pub blocking_copies: Distribution<Nanos>,
}

impl Pass for Waits {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        let times = match event.op.work {
            Work::Wait => &mut self.syncs,
            Work::Transfer(transfer) if transfer.is_blocking_copy() && event.ran => &mut self.blocking_copies,
            _ => return,
        };
        if let Some(call) = event.op.own_call() {
            times.add(call.duration);
        }
    }

    fn merge_digest(&mut self, digest: &Digest) {
        match digest {
            Digest::Syncs(times) => self.syncs.merge_digest(times),
            Digest::BlockingCopies(times) => self.blocking_copies.merge_digest(times),
            _ => {}
        }
    }
}

//! Takes in the totals that stand for the part of a trace that `--max-size` removed.

use super::{Subject, Totals, communication, grow};
use crate::read::Context;
use gputrace_trace::record::{Amounts, Digest, DigestKind};
use gputrace_trace::units::Nanos;

impl Totals {
    pub(super) fn absorb(&mut self, context: &Context, it: &Digest) {
        let Amounts { first, second, third } = it.amounts;
        match it.kind {
            DigestKind::Kernel => {
                let runs = self.kernels.entry(it.name).or_default();
                runs.communication = communication(context.texts.get(it.name));
                runs.times.absorb(it);
                grow(&mut runs.count, it.count);
                if it.amounts != Amounts::default() {
                    self.is_sampled = true;
                    let estimate = self.estimates.results.entry(Subject::Kernel(it.name)).or_default();
                    grow(&mut estimate.total.0, first);
                    grow(&mut estimate.inferred, third);
                    // `hypot` would have every traced process load libm, which is a third of our start-up.
                    let [own, more] = [estimate.error.0, second].map(|error| u128::from(error).pow(2));
                    estimate.error = Nanos(own.saturating_add(more).isqrt() as u64);
                }
            }
            DigestKind::Transfer | DigestKind::Migration => {
                let all =
                    if it.kind == DigestKind::Transfer { &mut self.transfers } else { &mut self.migrations };
                let own = all.entry(it.direction).or_default();
                own.times.absorb(it);
                let totals = [
                    &mut own.count,
                    &mut own.timed,
                    &mut own.bytes,
                    &mut own.pageable_bytes,
                    &mut own.timed_bytes,
                ];
                totals
                    .into_iter()
                    .zip([it.count, it.timed_count, first, second, third])
                    .for_each(|(total, more)| grow(total, more));
            }
            DigestKind::Call => {
                let calls = self.calls.entry(it.name).or_default();
                calls.times.absorb(it);
                grow(&mut calls.failed, it.count);
            }
            DigestKind::Replays => {
                self.replays.times.absorb(it);
                grow(&mut self.replays.count, it.count);
                grow(&mut self.opaque_replays, first);
                grow(&mut self.graph_kernels, second);
            }
            DigestKind::Syncs => self.syncs.absorb(it),
            DigestKind::BlockingCopies => self.blocking_copies.absorb(it),
            DigestKind::Run => {
                grow(&mut self.allocations, it.count);
                grow(&mut self.dropped_earlier, second);
                grow(&mut self.corrected, third);
            }
            DigestKind::Unknown => {}
        }
    }
}

//! The digests of a whole run.

use super::kernels::KeptKernels;
use crate::digest::{Digest, Extrapolation, Times};
use crate::op::Subject;
use crate::snapshot::Snapshot;
use crate::stats::add_count;
use gputrace_trace::text::TextId;
use std::collections::BTreeMap;

/// `dropped` counts the operations that were dropped by the processes that now leave the trace.
pub fn digests(
    Snapshot { metadata, passes, .. }: &Snapshot,
    kept: &KeptKernels,
    dropped: u64,
) -> Vec<Digest> {
    let mut kernels = BTreeMap::<TextId, (u64, Times, Extrapolation)>::new();
    for (&name, kernel) in &passes.kernels.by_name {
        let (count, times, extrapolation) = kernels.entry(kept.name_for(name)).or_default();
        add_count(count, kernel.count);
        times.merge(&kernel.times.digest());
        extrapolation.merge(&passes.estimates.extrapolation(Subject::Kernel(name), &kernel.times));
    }
    let kernel = |(name, (count, times, extrapolation))| Digest::Kernel { name, count, times, extrapolation };
    let mut digests = Vec::from_iter(kernels.into_iter().map(kernel));
    for (&api, calls) in &passes.calls.by_function {
        digests.push(Digest::Calls { api, failed: calls.failed, times: calls.times.digest() });
    }
    for (&direction, totals) in &passes.transfers.by_direction {
        digests.push(Digest::Transfers { direction, traffic: totals.traffic, times: totals.times.digest() });
        let extrapolation = passes.estimates.extrapolation(Subject::Transfer(direction), &totals.times);
        digests.push(Digest::TransferEstimate(direction, extrapolation));
    }
    for (&direction, totals) in &passes.transfers.migrations {
        digests.push(Digest::Migrations { direction, traffic: totals.traffic, times: totals.times.digest() });
    }
    for (&(_, pci), telemetry) in &metadata.telemetry {
        digests.extend(telemetry.digests(pci));
    }
    let (_, detail_from) = metadata.runs[0].extent.unwrap_or_default();
    digests.extend([
        Digest::Replays {
            count: passes.graphs.replays.count,
            opaque: passes.graphs.opaque_replays,
            kernels: passes.graphs.kernels,
            times: passes.graphs.replays.times.digest(),
        },
        Digest::ReplayEstimate(
            passes.estimates.extrapolation(Subject::Replays, &passes.graphs.replays.times),
        ),
        Digest::Syncs(passes.waits.syncs.digest()),
        Digest::BlockingCopies(passes.waits.blocking_copies.digest()),
        Digest::Run {
            allocations: passes.allocations.count,
            detail_from,
            dropped: dropped.saturating_add(passes.timing.dropped_earlier),
            corrected: passes.timing.corrected,
            unmeasured_allocations: passes.allocations.unmeasured,
            has_ended_processes: true,
        },
    ]);
    digests
}

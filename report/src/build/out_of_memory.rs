//! Explains why an allocation found no room.

use super::holders::holders;
use crate::growth::{before_failure, location};
use crate::memory::{Holder, HolderNames, Moment, Place};
use crate::metadata::ProcessInfo;
use crate::model::{Growth, HolderKind, OutOfMemory, Shortage, ShortageCause, memory_noun};
use crate::snapshot::Snapshot;
use crate::text::{moment, size};
use gputrace_trace::record::{self, ScopeKind, Space};
use gputrace_trace::units::Bytes;

/// How many holders are named.
const HOLDERS: usize = 8;
/// A cause must account for this part of all that was wanted of the GPU.
const REQUEST_PART: u64 = 4;
const GROWTH_PART: u64 = 10;
const OUTSIDE_PART: u64 = 10;
const CACHE_PART: u64 = 20;
/// A context and its code take up to this part of a GPU, within these bounds, without any allocation.
const CONTEXT_PART: u64 = 32;
const CONTEXT: [u64; 2] = [512 << 20, 2 << 30];
/// The driver may refuse a request that would leave less than this.
const SLACK: Bytes = Bytes(64 << 20);

pub fn out_of_memory(
    snapshot: &Snapshot,
    names: &mut HolderNames<'_>,
    process: &ProcessInfo,
) -> Vec<OutOfMemory> {
    let Snapshot { metadata, holdings, .. } = snapshot;
    let failures = &holdings[process.index].failures;
    let rows = failures.latest.iter().map(|failure| {
        let place = Place::of(failure.space, failure.device);
        let asker = Holder { kind: record::HolderKind::Tensor, stack: failure.stack };
        let test = process.scope_at(failure.time).filter(|scope| scope.kind == ScopeKind::Test);
        let mut row = OutOfMemory {
            location: location(process, place),
            bytes: failure.bytes,
            source: names.of(process.index, place, asker).0.source,
            at_ns: metadata.since_start(process, failure.time),
            test: test.map(|test| metadata.text(test.name)),
            free_bytes: failure.available.map(Bytes).filter(|_| place.is_gpu()),
            recovered: failure.is_overcome || !snapshot.ran_out_of_memory(process),
            shortage: None,
        };
        if failure.number == failures.count() {
            row.shortage = shortage(snapshot, names, process, place, &row);
        }
        row
    });
    rows.collect()
}

/// The figures from which the cause follows.
struct Facts {
    asked: Bytes,
    held: Bytes,
    in_use: Option<Bytes>,
    grown: Bytes,
    capacity: Option<Bytes>,
    free: Option<Bytes>,
    outside: Option<Bytes>,
}

fn shortage(
    snapshot: &Snapshot,
    names: &mut HolderNames<'_>,
    process: &ProcessInfo,
    place: Place,
    failure: &OutOfMemory,
) -> Option<Shortage> {
    let own = &snapshot.holdings[process.index];
    let ledger = own.ledgers.get(&place)?;
    let mut holders = holders(names, process, place, ledger, Moment::Failure);
    holders.retain(|holder| holder.peak_bytes.0 > 0);
    let knows_use =
        !process.stacks.is_empty() && holders.iter().all(|holder| holder.name.kind != HolderKind::Blocks);
    holders.truncate(HOLDERS);

    let (held, in_use) = (ledger.held_at(Moment::Failure), ledger.in_use_at(Moment::Failure));
    let growth = before_failure(snapshot, process, place, ledger.time_of(Moment::Failure)?);
    let capacity = process.devices.get(&place.device).map(|gpu| gpu.memory).filter(|bytes| bytes.0 > 0);
    // The process's managed memory may lie on the GPU too.
    let managed = own
        .ledgers
        .get(&Place::of(Space::Managed, place.device))
        .map(|ledger| ledger.in_use_at(Moment::Peak));
    let outside = capacity
        .zip(failure.free_bytes)
        .map(|(all, free)| all.saturating_sub(free + held + managed.unwrap_or_default()));
    let facts = Facts {
        asked: failure.bytes,
        held,
        in_use: knows_use.then_some(in_use),
        grown: growth
            .as_ref()
            .map_or(Bytes(0), |growth| growth.to_bytes.min(in_use).saturating_sub(growth.from_bytes)),
        capacity,
        free: failure.free_bytes,
        outside: outside.filter(|_| process.losses.others == 0),
    };
    let cause = if process.losses.others > 0 { ShortageCause::Unknown } else { facts.cause() };
    let request = request(process, place, failure, &facts);
    let message =
        format!("{request} {}", explanation(cause, &facts, growth.as_ref(), ledger.pytorch.is_some()));
    Some(Shortage {
        cause,
        held_bytes: held,
        in_use_bytes: facts.in_use,
        outside_bytes: facts.outside,
        holders,
        growth,
        message,
    })
}

impl Facts {
    fn cached(&self) -> Bytes {
        self.held.saturating_sub(self.in_use.unwrap_or(self.held))
    }

    /// Of those that would have been enough by themselves, the one that accounts for most memory.
    fn cause(&self) -> ShortageCause {
        if self.capacity.is_some_and(|capacity| self.asked > capacity) {
            return ShortageCause::LargeRequest;
        }
        let is_limited = self.free.is_some_and(|free| free >= self.asked + SLACK);
        let context = (self.capacity.unwrap_or_default().0 / CONTEXT_PART).clamp(CONTEXT[0], CONTEXT[1]);
        let others = self.outside.filter(|_| !is_limited).unwrap_or_default().saturating_sub(Bytes(context));
        let lacking = self.asked.saturating_sub(self.free.filter(|_| !is_limited).unwrap_or_default());
        let wanted = self.held + self.asked + others;
        let candidates = [
            (ShortageCause::LargeRequest, if is_limited { Bytes(0) } else { self.asked }, REQUEST_PART),
            (ShortageCause::Fragmentation, self.cached(), CACHE_PART),
            (ShortageCause::OtherProcess, others, OUTSIDE_PART),
            (ShortageCause::Growth, self.grown, GROWTH_PART),
        ];
        let enough =
            candidates.into_iter().filter(|&(_, bytes, part)| bytes >= lacking && bytes.0 > wanted.0 / part);
        match enough.max_by_key(|&(_, bytes, _)| bytes) {
            Some((cause, ..)) => cause,
            None if is_limited => ShortageCause::Limit,
            None if self.in_use.is_some() && self.free.is_some() => ShortageCause::WorkingSet,
            None => ShortageCause::Unknown,
        }
    }
}

fn request(process: &ProcessInfo, place: Place, failure: &OutOfMemory, facts: &Facts) -> String {
    let asker = failure.source.as_ref().map_or("it".into(), |source| source.brief());
    let room = match (facts.free, facts.capacity) {
        (Some(free), Some(all)) => format!(", with {} of {} free", size(free.0), size(all.0)),
        (None, Some(all)) => format!(" of a GPU with {}", size(all.0)),
        _ => String::new(),
    };
    format!(
        "Process {} ran out of {} at {}: {asker} asked for {}{room}.",
        process.pid(),
        memory_noun(place.space),
        moment(failure.at_ns),
        size(facts.asked.0)
    )
}

fn explanation(cause: ShortageCause, facts: &Facts, growth: Option<&Growth>, is_pytorch: bool) -> String {
    let (cause_text, advice) = match cause {
        ShortageCause::Growth => ("growth".into(), "Look for what keeps the memory of the lines that grow."),
        ShortageCause::LargeRequest => ("that one large request".into(), "Check its size, or split it."),
        ShortageCause::Fragmentation => (
            format!(
                "fragmentation: {} were cached, in pieces that are each too small",
                size(facts.cached().0)
            ),
            match is_pytorch {
                true => "Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
                false => "Trim the pool (cudaMemPoolTrimTo), or use fewer sizes.",
            },
        ),
        ShortageCause::OtherProcess => (
            format!(
                "another process: {} were taken, but not by this one's allocations",
                size(facts.outside.unwrap_or_default().0)
            ),
            "See nvidia-smi or amd-smi.",
        ),
        ShortageCause::Limit => (
            "a limit on the allocator, as the GPU had room".into(),
            match is_pytorch {
                true => "See torch.cuda.set_per_process_memory_fraction.",
                false => "See the most that its pool may hold.",
            },
        ),
        ShortageCause::WorkingSet => {
            ("that the program needs more at once than there is".into(), "Use a smaller batch or model.")
        }
        ShortageCause::Unknown => ("not known, as the trace does not show all that was in use".into(), ""),
    };
    let history = growth.map(|growth| format!(" {}.", growth.sentence())).unwrap_or_default();
    format!("The cause is {cause_text}.{history} {advice}").trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::ShortageCause::*;
    use super::*;

    #[test]
    fn the_cause_is_the_largest_that_would_have_been_enough() {
        // In GiB, on a GPU of 80: asked, held, in use, grown and free.
        for (figures, cause) in [
            ([100, 1, 1, 0, 78], LargeRequest),
            ([50, 40, 40, 0, 39], LargeRequest),
            ([1, 79, 79, 70, 0], Growth),
            ([1, 8, 8, 6, 71], Growth),
            ([4, 77, 2, 0, 2], Fragmentation),
            ([8, 79, 74, 0, 0], WorkingSet),
            ([1, 5, 5, 0, 0], OtherProcess),
            ([1, 60, 60, 55, 0], Growth),
            ([1, 8, 8, 0, 71], Limit),
            ([2, 78, 77, 0, 1], WorkingSet),
        ] {
            let [asked, held, in_use, grown, free] = figures.map(|gib| Bytes(gib << 30));
            let capacity = Bytes(80 << 30);
            let outside = Some(capacity.saturating_sub(held + free));
            let facts = Facts {
                asked,
                held,
                in_use: Some(in_use),
                grown,
                capacity: Some(capacity),
                free: Some(free),
                outside,
            };
            assert_eq!(facts.cause(), cause, "{figures:?}");
        }
    }
}

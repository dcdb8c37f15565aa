//! Device memory that is still growing when the loop ends.

use crate::findings::advice::{Advice, Framework};
use crate::findings::rule::{Case, MIN_CASES, Method, Rule};
use crate::metadata::ProcessInfo;
use crate::snapshot::Snapshot;
use crate::steps::{Budget, Lines};
use crate::text::size;
use gputrace_trace::units::{Bytes, Nanos, Time};

pub const RULE: Rule = Rule {
    name: "memory-growth",
    method: Method::InProcess(find),
    advice: Advice {
        pytorch: Some(
            "Look for tensors that each step adds to a list or a cache, or a loss that is kept without detach().",
        ),
        jax: Some("Look for arrays that each step adds to a list or a cache."),
        ..Advice::general("Look for memory that a step allocates and nothing frees.")
    },
};

/// It grows by this much, and by a twentieth of the peak.
const MIN_GROWTH: Bytes = Bytes(64 << 20);
const PART_OF_PEAK: u64 = 20;
/// A cache that levels off has less than this part of its growth in the last quarter of the loop.
const LATE_PART: u64 = 6;

fn find(snapshot: &Snapshot, process: &ProcessInfo) -> Option<Case> {
    let chief = *snapshot.steps.loops(process).first()?;
    let (began, last) = (chief.began?, chief.trend.stretches.last()?);
    let ended = last.began + last.time;
    let rises = &snapshot.growth.0[process.index];
    let until = |time: Time| &rises[..rises.partition_point(|rise| rise.time <= time)];
    let (first, end) = (until(began).last()?, until(ended).last()?);
    let late = until(began + Nanos(ended.since(began).0 / 4 * 3)).last()?;
    let (growth, count) = (
        end.peak.0.saturating_sub(first.peak.0),
        until(ended).len().saturating_sub(until(began).len()) as u64,
    );
    let is_still_growing = end.peak.0.saturating_sub(late.peak.0) >= growth / LATE_PART;
    if count < MIN_CASES
        || growth < MIN_GROWTH.0.max(end.peak.0 / PART_OF_PEAK)
        || !is_still_growing
        || process.losses.others > 0
    {
        return None;
    }
    let mut lines = Lines::new(&snapshot.metadata, process.index, &Budget::default());
    let line = lines.of(end.stack);
    let is_all_there = until(ended)[until(began).len()..].iter().all(|rise| lines.of(rise.stack) == line);
    // Under a caching allocator, any line may be the one that has to grow the cache.
    let allocates_itself = Framework::of(&snapshot.metadata, process) == Framework::Native;
    Some(Case {
        message: format!(
            "After warm-up, GPU memory grew from {} to {}, or by {} a step, and was still growing.",
            size(first.peak.0),
            size(end.peak.0),
            size(growth / chief.count.max(1))
        ),
        count,
        source: lines.get(line).source.clone().filter(|_| allocates_itself && is_all_there),
        began: Some(end.time),
        ..Case::default()
    })
}

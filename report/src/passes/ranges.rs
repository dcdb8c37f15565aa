//! Ranges and marks by name, with the work that was submitted inside each range.
//!
//! Work is added up once, for its lane. A name takes what that sum grew by while any of its ranges was in the
//! lane, so an operation costs the same however many ranges are open.

use super::Pass;
use super::work::WorkTotals;
use crate::attribute::{Event, Lane, RangeChange, RangeName, Selection};
use crate::folding::{FoldingTable, Lineage, NodeId};
use crate::metadata::{Metadata, ProcessIndex};
use crate::op::Work;
use crate::stats::{LastKeyCache, add_time};
use foldhash::HashMap;
use gputrace_trace::record::AnnotationKind;
use gputrace_trace::text::Texts;
use gputrace_trace::units::{Bytes, Nanos, Time};
use std::collections::hash_map::Entry;

#[derive(Clone, Default)]
pub struct RangeTotals {
    pub count: u64,
    /// The host's time in those that ended.
    pub host_time: Option<Nanos>,
    /// What the ranges that these were directly inside have in common.
    pub parent: Lineage,
    /// Until the pass is finished, it is short by the sum of each lane that the name is in.
    pub work: WorkTotals,
    /// The most that memory in use rose by in one of them, and what they allocated and nothing freed.
    pub peak: Bytes,
    pub leaked: Bytes,
}

type LaneKey = (ProcessIndex, Lane);

#[derive(Clone, Default)]
pub struct Ranges {
    pub by_name: FoldingTable<RangeTotals>,
    pub marks: FoldingTable<u64>,
    pub unmatched_ends: u64,
    lanes: LastKeyCache<LaneKey, WorkTotals>,
    /// How many ranges of a name are in a lane.
    open: HashMap<(NodeId, LaneKey), u64>,
    /// The size at which `open` is next cleared of names that have folded.
    next_sweep: usize,
}

impl Ranges {
    /// Whether no range was selected.
    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// Takes the rise of memory in use during one range.
    pub fn raise_peak(&mut self, name: RangeName, rise: Bytes, texts: &Texts) {
        if rise.0 == 0 {
            return;
        }
        for &node in self.by_name.known_lineage(name, texts).nodes() {
            if let Some(totals) = self.by_name.value_mut(node) {
                totals.peak = totals.peak.max(rise);
            }
        }
    }

    /// Takes memory that was allocated inside all of `names`. It counts once for each row.
    pub fn add_leak(&mut self, names: &[RangeName], bytes: Bytes, texts: &Texts) {
        let mut nodes = Vec::new();
        for &name in names {
            nodes.extend(self.by_name.known_lineage(name, texts).nodes());
        }
        nodes.sort_unstable();
        nodes.dedup();
        for node in nodes {
            if let Some(totals) = self.by_name.value_mut(node) {
                totals.leaked += bytes;
            }
        }
    }

    fn apply_changes(&mut self, event: &Event<'_>, lane: LaneKey) {
        for &change in event.range_changes {
            match change {
                RangeChange::Joined { name, parent } => self.join(event, lane, name, parent),
                RangeChange::Left { name, start, end } => {
                    self.leave(event, lane, name, selected_time(event, start, end));
                }
                RangeChange::UnmatchedEnd => self.unmatched_ends += 1,
                RangeChange::HeldBy(_) | RangeChange::NotHeldBy(_) => {}
            }
        }
        if event.is_activity() {
            self.correct_late_call(event, lane);
        }
    }

    fn join(&mut self, event: &Event<'_>, lane: LaneKey, name: RangeName, parent: Option<RangeName>) {
        let texts = &event.metadata.texts;
        let parent = parent.map(|parent| self.by_name.lineage(parent, texts)).unwrap_or_default();
        let so_far = self.lanes.entry(lane, WorkTotals::default);
        for &node in self.by_name.lineage(name, texts).nodes() {
            let Some(totals) = self.by_name.value_mut(node) else { continue };
            let is_recursive = parent.nodes().contains(&node);
            if totals.count == 0 {
                totals.parent = parent;
            } else if !is_recursive {
                totals.parent.intersect(&parent);
            }
            totals.count += 1;
            let open = self.open.entry((node, lane)).or_default();
            if *open == 0 {
                totals.work.combine(so_far, u64::wrapping_sub);
            }
            *open += 1;
        }
        if self.open.len() > self.next_sweep {
            self.open.retain(|&(node, _), _| self.by_name.contains(node));
            self.next_sweep = self.open.capacity().max(2 * self.open.len());
        }
    }

    fn leave(&mut self, event: &Event<'_>, lane: LaneKey, name: RangeName, host_time: Nanos) {
        let so_far = self.lanes.entry(lane, WorkTotals::default);
        for &node in self.by_name.lineage(name, &event.metadata.texts).nodes() {
            let Some(totals) = self.by_name.value_mut(node) else { continue };
            let Entry::Occupied(mut open) = self.open.entry((node, lane)) else { continue };
            add_time(&mut totals.host_time, Some(host_time));
            *open.get_mut() -= 1;
            if *open.get() == 0 {
                open.remove();
                totals.work.combine(so_far, u64::wrapping_add);
            }
        }
    }

    /// Mends the names that were in the lane at the time of the call and are not now, or the other way round.
    fn correct_late_call(&mut self, event: &Event<'_>, lane: LaneKey) {
        let mut more_then = HashMap::<NodeId, i64>::default();
        for &change in event.range_changes {
            let (name, difference) = match change {
                RangeChange::HeldBy(name) => (name, 1),
                RangeChange::NotHeldBy(name) => (name, -1),
                _ => continue,
            };
            for &node in self.by_name.lineage(name, &event.metadata.texts).nodes() {
                *more_then.entry(node).or_default() += difference;
            }
        }
        let mut work = WorkTotals::default();
        work.add(event);
        for (node, difference) in more_then {
            let Some(totals) = self.by_name.value_mut(node) else { continue };
            let now = self.open.get(&(node, lane)).copied().unwrap_or(0);
            let then = now.saturating_add_signed(difference);
            if then > 0 && now == 0 {
                totals.work.combine(&work, u64::wrapping_add);
            } else if then == 0 && now > 0 {
                totals.work.combine(&work, u64::wrapping_sub);
            }
        }
    }

    fn add_mark(&mut self, event: &Event<'_>, name: RangeName) {
        for &node in self.marks.lineage(name, &event.metadata.texts).nodes() {
            if let Some(count) = self.marks.value_mut(node) {
                *count += 1;
            }
        }
    }
}

/// The part of a range's time that `--from`, `--to` and a trim leave.
fn selected_time(event: &Event<'_>, start: Time, end: Time) -> Nanos {
    let start = start.max(event.run().detail_from.unwrap_or_default());
    if !event.selection.limits_time() {
        return end.since(start);
    }
    let [start, end] = [start, end].map(|time| event.metadata.since_start(event.process, time));
    let Selection { from, to, .. } = *event.selection;
    to.map_or(end, |to| end.min(to)).saturating_sub(start.max(from.unwrap_or_default()))
}

impl Pass for Ranges {
    #[inline(always)]
    fn follow(&mut self, event: &Event<'_>) {
        if !event.range_changes.is_empty()
            && let Some(lane) = event.lane
        {
            self.apply_changes(event, (event.process.index, lane));
        }
    }

    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        let Some(lane) = event.lane else { return };
        if event.is_activity() {
            self.lanes.entry((event.process.index, lane), WorkTotals::default).add(event);
        } else if let Work::Annotation(mark) = event.op.work
            && mark.kind == AnnotationKind::Mark
        {
            self.add_mark(event, RangeName { domain: mark.domain, name: mark.name });
        }
    }

    fn finish(&mut self, _: &Metadata, _: &Selection) {
        for (node, lane) in std::mem::take(&mut self.open).into_keys() {
            if let (Some(totals), Some(in_all)) = (self.by_name.value_mut(node), self.lanes.get(&lane)) {
                totals.work.combine(in_all, u64::wrapping_add);
            }
        }
    }
}

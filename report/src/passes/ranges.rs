//! Ranges and marks by name, with the work that was submitted inside each range.

use super::Pass;
use super::work::WorkTotals;
use crate::attribute::{Event, RangeChange, RangeIndex, RangeName};
use crate::stats::add_time;
use gputrace_trace::units::Nanos;
use std::collections::BTreeMap;

#[derive(Clone, Default)]
pub struct RangeTotals {
    pub count: u64,
    /// The host's time in those that ended.
    pub host_time: Option<Nanos>,
    /// The range that each of these was directly inside, if that was always the same.
    pub parent: Option<RangeIndex>,
    pub work: WorkTotals,
}

#[derive(Clone, Default)]
pub struct Ranges {
    /// By [`RangeIndex`].
    pub totals: Vec<RangeTotals>,
    pub marks: BTreeMap<RangeName, u64>,
    pub unmatched_ends: u64,
}

impl Ranges {
    fn change(&mut self, change: RangeChange) {
        match change {
            RangeChange::Began { range, parent } => {
                if range.0 == self.totals.len() {
                    self.totals.push(RangeTotals { parent, ..RangeTotals::default() });
                }
                let totals = &mut self.totals[range.0];
                totals.count += 1;
                let is_recursive = parent == Some(range);
                if totals.parent != parent && !is_recursive {
                    totals.parent = None;
                }
            }
            RangeChange::Ended { range, duration } => {
                add_time(&mut self.totals[range.0].host_time, Some(duration))
            }
            RangeChange::UnmatchedEnd => self.unmatched_ends += 1,
            RangeChange::Mark(name) => *self.marks.entry(name).or_default() += 1,
        }
    }
}

impl Pass for Ranges {
    #[inline(always)]
    fn follow(&mut self, event: &Event<'_>) {
        if let Some(change) = event.range_change {
            self.change(change);
        }
    }

    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        if event.is_activity() {
            for range in event.ranges {
                self.totals[range.0].work.add(event);
            }
        }
    }
}

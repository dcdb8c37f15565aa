//! How much time a set of intervals covers, counting overlaps once.

use gputrace_trace::units::{Nanos, Time};

/// When this many intervals are held, the older half is added up and forgotten.
const HELD: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct IntervalSet {
    intervals: Vec<(Time, Time)>,
    /// The time covered before `floor`.
    before: Nanos,
    floor: Time,
    /// An interval came too late to be counted whole.
    pub is_lower_bound: bool,
}

impl IntervalSet {
    #[inline]
    pub fn add(&mut self, start: Time, end: Time) {
        self.is_lower_bound |= start < self.floor;
        self.intervals.push((start.max(self.floor), end.max(self.floor)));
        if self.intervals.len() >= HELD {
            self.shrink_to(HELD / 2);
        }
    }

    pub fn held(&self) -> usize {
        self.intervals.len()
    }

    /// Adds up and forgets all but the latest `count` intervals.
    pub fn shrink_to(&mut self, count: usize) {
        merge_intervals(&mut self.intervals);
        let surplus = self.intervals.len().saturating_sub(count);
        for (start, end) in self.intervals.drain(..surplus) {
            self.before += end.since(start);
            self.floor = end;
        }
        self.intervals.shrink_to(2 * count);
    }

    /// `None` if nothing was added.
    pub fn total(&self) -> Option<Nanos> {
        if self.intervals.is_empty() {
            return None;
        }
        let mut intervals = self.intervals.clone();
        merge_intervals(&mut intervals);
        Some(self.before + intervals.iter().map(|&(start, end)| end.since(start)).sum::<Nanos>())
    }
}

impl From<Vec<(Time, Time)>> for IntervalSet {
    fn from(intervals: Vec<(Time, Time)>) -> Self {
        Self { intervals, ..Self::default() }
    }
}

/// Sorts them, and joins those that overlap.
pub fn merge_intervals(intervals: &mut Vec<(Time, Time)>) {
    intervals.sort();
    intervals.dedup_by(|later, earlier| {
        let overlaps = later.0 <= earlier.1;
        if overlaps {
            earlier.1 = earlier.1.max(later.1);
        }
        overlaps
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlaps_count_once() {
        let mut set = IntervalSet::default();
        assert_eq!(set.total(), None);
        for (start, end) in [(50, 60), (0, 10), (5, 20), (6, 7)] {
            set.add(Time(start), Time(end));
        }
        assert_eq!(set.total(), Some(Nanos(30)));
    }

    #[test]
    fn a_long_run_stays_exact_until_an_interval_is_too_late() {
        let mut set = IntervalSet::default();
        for index in 0..3_000_000 {
            set.add(Time(index * 10), Time(index * 10 + 3));
        }
        assert_eq!((set.total(), set.is_lower_bound), (Some(Nanos(9_000_000)), false));
        set.add(Time(4), Time(6));
        assert!(set.is_lower_bound);
    }
}

//! The total, extremes and median of many durations.

use super::histogram::Histogram;
use gputrace_trace::record::{Digest, DigestKind};
use gputrace_trace::units::Nanos;

/// Up to this many are kept, and give an exact median.
const EXACT: usize = 1 << 16;

#[derive(Default)]
pub struct Durations {
    pub count: u64,
    total: u64,
    squares: u128,
    extremes: Option<(Nanos, Nanos)>,
    values: Vec<u64>,
    /// Replaces `values` once there are too many. It is right to 0.1%.
    histogram: Option<Histogram>,
}

impl Durations {
    #[inline(always)]
    pub fn add(&mut self, duration: Nanos) {
        self.count += 1;
        self.total = self.total.saturating_add(duration.0);
        self.squares = self.squares.saturating_add(u128::from(duration.0).pow(2));
        let (min, max) = self.extremes.unwrap_or((duration, duration));
        self.extremes = Some((min.min(duration), max.max(duration)));
        match &mut self.histogram {
            Some(histogram) => histogram.add(duration.0),
            None if self.values.len() < EXACT => self.values.push(duration.0),
            None => self.give_up_exactness(duration),
        }
    }

    #[cold]
    fn give_up_exactness(&mut self, next: Nanos) {
        let histogram = self.histogram.insert(Histogram::default());
        std::mem::take(&mut self.values).into_iter().chain([next.0]).for_each(|value| histogram.add(value));
    }

    pub fn total(&self) -> Option<Nanos> {
        (self.count > 0).then_some(Nanos(self.total))
    }

    pub fn digest(&self, kind: DigestKind) -> Digest {
        let (min, max) = self.extremes.unwrap_or_default();
        Digest { kind, times: self.count, total: Nanos(self.total), min, max, ..Digest::default() }
    }

    /// Adds values that are no longer known singly, and so have no part in the median.
    pub fn absorb(&mut self, it: &Digest) {
        if it.times > 0 {
            let (min, max) = self.extremes.unwrap_or((it.min, it.max));
            self.extremes = Some((min.min(it.min), max.max(it.max).max(it.min)));
            (self.count, self.total) =
                (self.count.saturating_add(it.times), self.total.saturating_add(it.total.0));
            self.squares = self.squares.saturating_add(u128::from(it.total.0).pow(2) / u128::from(it.times));
        }
    }

    pub fn mean(&self) -> f64 {
        self.total as f64 / self.count.max(1) as f64
    }

    /// The standard deviation of a sample.
    pub fn deviation(&self) -> f64 {
        let spread =
            self.squares.saturating_sub(u128::from(self.total).pow(2) / u128::from(self.count.max(1)));
        (spread as f64 / (self.count.max(2) - 1) as f64).sqrt()
    }

    pub fn min(&self) -> Option<Nanos> {
        self.extremes.map(|(min, _)| min)
    }

    pub fn max(&self) -> Option<Nanos> {
        self.extremes.map(|(_, max)| max)
    }

    pub fn is_median_exact(&self) -> bool {
        self.values.len() as u64 == self.count
    }

    pub fn median(&self) -> Option<Nanos> {
        self.middle().map(|[low, high]| Nanos(low.midpoint(high)))
    }

    /// The two values that the median lies between.
    pub fn middle(&self) -> Option<[u64; 2]> {
        let (min, max) = self.extremes?;
        if let Some(histogram) = &self.histogram {
            return Some([histogram.median().clamp(min.0, max.0); 2]);
        }
        let mut values = self.values.clone();
        values.sort_unstable();
        Some([*values.get(values.len().checked_sub(1)? / 2)?, values[values.len() / 2]])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: impl IntoIterator<Item = u64>) -> Durations {
        let mut durations = Durations::default();
        values.into_iter().for_each(|value| durations.add(Nanos(value)));
        durations
    }

    #[test]
    fn few_values_give_the_exact_median() {
        assert_eq!(of([]).median(), None);
        assert_eq!(of([]).total(), None);
        assert_eq!(of([9, 1, 5]).median(), Some(Nanos(5)));
        assert_eq!(of([10, 2, 4, 100]).median(), Some(Nanos(7)));
    }

    #[test]
    fn many_values_give_a_close_median_that_says_so() {
        let durations = of(1..=1_000_001);
        assert!(!durations.is_median_exact());
        assert!(durations.median().unwrap().0.abs_diff(500_001) <= 500);
        assert_eq!((durations.min(), durations.max()), (Some(Nanos(1)), Some(Nanos(1_000_001))));
        assert_eq!(durations.total(), Some(Nanos(1_000_001 * 500_001)));
    }
}

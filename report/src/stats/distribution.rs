//! The total, extremes and median of many times or sizes.

use super::histogram::Histogram;
use crate::digest::Times;
use gputrace_trace::units::Nanos;
use std::marker::PhantomData;

/// Up to this many values are kept, and give an exact median.
const EXACT: usize = 1 << 16;

/// The least that is known of any of the values.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Detail {
    Total,
    TotalAndExtremes,
    #[default]
    Each,
}

#[derive(Clone, Default)]
pub struct Distribution<T> {
    pub count: u64,
    total: u64,
    squares: u128,
    /// The least and the most.
    extremes: Option<(u64, u64)>,
    values: Vec<u64>,
    /// Replaces `values` once there are too many. It is right to 0.1%.
    histogram: Option<Histogram>,
    detail: Detail,
    unit: PhantomData<T>,
}

/// What is printed of a [`Distribution`]. All is 0 or `None` if that is empty.
/// What would take values that a trim has removed is `None` too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics<T> {
    pub count: u64,
    pub total: Option<T>,
    pub min: Option<T>,
    pub max: Option<T>,
    /// Rounded down.
    pub median: Option<T>,
    pub unrounded_median: Option<f64>,
    pub is_median_exact: bool,
    pub mean: f64,
    /// That of a sample.
    pub standard_deviation: Option<f64>,
}

impl<T: From<u64> + Into<u64>> Distribution<T> {
    #[inline(always)]
    pub fn add(&mut self, value: T) {
        let value = value.into();
        self.count += 1;
        self.total = self.total.saturating_add(value);
        self.squares = self.squares.saturating_add(u128::from(value).pow(2));
        self.widen(value, value);
        match &mut self.histogram {
            Some(histogram) => histogram.add(value),
            None if self.values.len() < EXACT => self.values.push(value),
            None => self.switch_to_histogram(value),
        }
    }

    #[inline(always)]
    fn widen(&mut self, min: u64, max: u64) {
        let (old_min, old_max) = self.extremes.unwrap_or((min, max));
        self.extremes = Some((old_min.min(min), old_max.max(max)));
    }

    #[cold]
    fn switch_to_histogram(&mut self, next: u64) {
        let histogram = self.histogram.insert(Histogram::default());
        for value in std::mem::take(&mut self.values) {
            histogram.add(value);
        }
        histogram.add(next);
    }

    pub fn total(&self) -> Option<T> {
        if self.count == 0 { None } else { Some(self.total.into()) }
    }

    /// Adds values of which only the sum is known.
    pub fn merge_total(&mut self, count: u64, total: T) {
        self.merge(count, total.into(), Detail::Total);
    }

    fn merge(&mut self, count: u64, total: u64, detail: Detail) {
        if count > 0 {
            self.count = self.count.saturating_add(count);
            self.total = self.total.saturating_add(total);
            self.detail = self.detail.min(detail);
        }
    }

    fn extremes(&self) -> Option<(u64, u64)> {
        if self.detail == Detail::Total { None } else { self.extremes }
    }

    pub fn min(&self) -> Option<T> {
        self.extremes().map(|(min, _)| min.into())
    }

    pub fn max(&self) -> Option<T> {
        self.extremes().map(|(_, max)| max.into())
    }

    pub fn is_median_exact(&self) -> bool {
        self.values.len() as u64 == self.count
    }

    pub fn is_median_approximate(&self) -> bool {
        self.histogram.is_some() && self.detail == Detail::Each
    }

    pub fn statistics(&self) -> Statistics<T> {
        let middle = self.middle();
        let count = self.count.max(1);
        let spread = self.squares.saturating_sub(u128::from(self.total).pow(2) / u128::from(count));
        Statistics {
            count: self.count,
            total: self.total(),
            min: self.min(),
            max: self.max(),
            median: middle.map(|(low, high)| low.midpoint(high).into()),
            unrounded_median: middle.map(|(low, high)| (low as f64).midpoint(high as f64)),
            is_median_exact: self.is_median_exact(),
            mean: self.total as f64 / count as f64,
            standard_deviation: middle.and(Some((spread as f64 / (count.max(2) - 1) as f64).sqrt())),
        }
    }

    /// The least value that this percentage of them does not exceed.
    pub fn percentile(&self, percent: u64) -> Option<T> {
        let (min, max) = self.extremes.filter(|_| self.detail == Detail::Each)?;
        let rank = (self.count * percent).div_ceil(100).max(1);
        let value = match &self.histogram {
            Some(histogram) => histogram.at_rank(rank).clamp(min, max),
            None => *self.values.clone().select_nth_unstable(rank as usize - 1).1,
        };
        Some(value.into())
    }

    /// The two values that the median lies between.
    fn middle(&self) -> Option<(u64, u64)> {
        if self.detail != Detail::Each {
            return None;
        }
        let (min, max) = self.extremes?;
        if let Some(histogram) = &self.histogram {
            let median = histogram.at_rank(self.count.div_ceil(2)).clamp(min, max);
            return Some((median, median));
        }
        let last = self.values.len().checked_sub(1)?;
        let mut values = self.values.clone();
        values.sort_unstable();
        Some((values[last / 2], values[values.len() / 2]))
    }
}

impl Distribution<Nanos> {
    /// What a trimmed trace keeps of it.
    pub fn digest(&self) -> Times {
        let (min, max) = self.extremes.unwrap_or_default();
        Times { count: self.count, total: Nanos(self.total), min: Nanos(min), max: Nanos(max) }
    }

    /// Adds values that are no longer known singly. There is no median then.
    pub fn merge_digest(&mut self, times: &Times) {
        if times.count > 0 {
            self.widen(times.min.0, times.max.max(times.min).0);
        }
        self.merge(times.count, times.total.0, Detail::TotalAndExtremes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: impl IntoIterator<Item = u64>) -> Statistics<Nanos> {
        let mut distribution = Distribution::default();
        for value in values {
            distribution.add(Nanos(value));
        }
        distribution.statistics()
    }

    #[test]
    fn few_values_give_the_exact_median() {
        assert_eq!(of([]).median, None);
        assert_eq!(of([]).total, None);
        assert_eq!(of([9, 1, 5]).median, Some(Nanos(5)));
        assert_eq!(of([10, 2, 4, 100]).median, Some(Nanos(7)));
    }

    #[test]
    fn many_values_give_a_close_median_that_says_so() {
        let times = of(1..=1_000_001);
        assert!(!times.is_median_exact);
        assert!(times.median.unwrap().0.abs_diff(500_001) <= 500);
        assert_eq!((times.min, times.max), (Some(Nanos(1)), Some(Nanos(1_000_001))));
        assert_eq!(times.total, Some(Nanos(1_000_001 * 500_001)));
    }
}

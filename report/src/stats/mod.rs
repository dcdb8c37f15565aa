//! Sums, distributions and maps that know nothing of GPUs.

mod distribution;
mod histogram;
mod interval_set;
mod last_key_cache;
pub mod series;

pub use distribution::{Distribution, Statistics};
pub use interval_set::{IntervalSet, merge_intervals};
pub use last_key_cache::LastKeyCache;

use gputrace_trace::units::Nanos;

/// Counts saturate, since a damaged trace can hold any number.
#[inline]
pub fn add_count(total: &mut u64, more: u64) {
    *total = total.saturating_add(more);
}

pub fn sum_counts(counts: impl IntoIterator<Item = u64>) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

/// The middle value, or the greater of the two in the middle.
pub fn upper_median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut values = Vec::from_iter(values);
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable(middle).1)
}

/// The total stays `None` until a time is known.
#[inline]
pub fn add_time(total: &mut Option<Nanos>, more: Option<Nanos>) {
    if let Some(more) = more {
        *total.get_or_insert_default() += more;
    }
}

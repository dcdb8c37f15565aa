//! The figures of a report that are compared: for the whole run, and for each test.

use crate::model::Quantity;
use crate::model::{Balance, Leak, Report, Test, Work};
use crate::text::{count, size, time};
use foldhash::{HashMap, HashSet};
use gputrace_trace::units::{Bytes, Nanos};
use std::collections::BTreeMap;
use std::hash::Hash;

pub const LEAKED: &str = "leaked";

/// Each is `None` where it is unknown, or does not apply. A test's are means over its runs.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Amounts {
    /// For a transfer it is the count.
    pub launches: Option<f64>,
    pub bytes: Option<f64>,
    pub syncs: Option<f64>,
    pub allocations: Option<f64>,
    pub time: Option<f64>,
    /// Both are bytes of memory.
    pub leaked: Option<f64>,
    pub peak: Option<f64>,
}

impl Amounts {
    pub fn new(launches: u64, bytes: Option<Bytes>, time: Option<Nanos>) -> Self {
        Self {
            launches: Some(launches as f64),
            bytes: bytes.map(|bytes| bytes.0 as f64),
            time: time.map(|time| time.0 as f64),
            ..Self::default()
        }
    }

    /// The leaks are those of `runs` runs together.
    fn with_memory(self, memory: &Balance, runs: u64) -> Self {
        Self {
            leaked: memory.leaked_bytes.map(|bytes| bytes.0 as f64 / runs as f64),
            peak: memory.peak_bytes.map(|bytes| bytes.0 as f64),
            ..self
        }
    }

    pub fn of_whole_run(Report { totals, memory, .. }: &Report) -> Self {
        Self {
            syncs: Some(totals.syncs as f64),
            allocations: Some(totals.allocations as f64),
            ..Self::new(totals.launches, Some(totals.bytes), totals.kernel_ns)
        }
        .with_memory(&memory.balance, 1)
    }

    /// The means over the steady steps of the chief loop.
    pub fn of_step(report: &Report) -> Option<Self> {
        let work = report.steps.as_ref()?.chief.steady;
        let mean = |total: u64| total as f64 / work.steps.max(1) as f64;
        Some(Self {
            launches: Some(mean(work.kernels)),
            bytes: Some(mean(work.bytes.0)),
            syncs: Some(mean(work.syncs)),
            allocations: Some(mean(work.allocations)),
            time: work.kernel_ns.map(|time| mean(time.0)),
            // A run without a leak has the same peak, however long it is.
            peak: Self::of_whole_run(report).peak,
            leaked: None,
        })
    }

    pub fn of_work(work: &Work) -> Self {
        Self {
            syncs: Some(work.syncs as f64),
            allocations: Some(work.allocations as f64),
            ..Self::new(work.kernels, Some(work.bytes), work.kernel_ns)
        }
    }

    fn of_test(test: &Test) -> Self {
        let runs = test.runs.unwrap_or(1).max(1);
        let mean = |total: u64| Some(total as f64 / runs as f64);
        let time = if test.status.is_some() { test.best_kernel_ns } else { test.work.kernel_ns };
        Self {
            launches: mean(test.work.kernels),
            bytes: mean(test.work.bytes.0),
            syncs: mean(test.work.syncs),
            allocations: mean(test.work.allocations),
            time: time.map(|time| time.0 as f64),
            ..Self::default()
        }
        .with_memory(&test.memory, runs)
    }

    pub fn outside_tests(report: &Report) -> Self {
        let total = |quantity| {
            report
                .outside_tests
                .iter()
                .try_fold(0.0, |total, row| Some(total + Self::of_test(row).get(quantity)?))
        };
        Self {
            launches: total(Quantity::Launches),
            bytes: total(Quantity::Bytes),
            syncs: total(Quantity::Syncs),
            allocations: total(Quantity::Allocations),
            time: total(Quantity::Time),
            leaked: total(Quantity::Memory),
            peak: report
                .outside_tests
                .iter()
                .try_fold(0.0, |peak, row| Some(Self::of_test(row).peak?.max(peak))),
        }
    }

    /// The name of each figure of memory that both have and that differs, and its two values.
    pub fn memory_changes(self, new: Self) -> impl Iterator<Item = (&'static str, f64, f64)> {
        let figures = [(LEAKED, self.leaked, new.leaked), ("peak memory", self.peak, new.peak)];
        figures
            .into_iter()
            .filter_map(|(name, from, to)| Some((name, from?, to?)))
            .filter(|(_, from, to)| from != to)
    }

    /// For memory it is what was leaked.
    pub fn get(&self, quantity: Quantity) -> Option<f64> {
        match quantity {
            Quantity::Launches => self.launches,
            Quantity::Bytes => self.bytes,
            Quantity::Syncs => self.syncs,
            Quantity::Allocations => self.allocations,
            Quantity::Time => self.time,
            Quantity::Memory => self.leaked,
        }
    }
}

/// By how many nanoseconds the time of this many kernels differs between two runs of the same work.
pub fn time_noise(base: &Report, new: &Report, launches: f64) -> f64 {
    let has_event_times = base.completeness.corrected > 0 || new.completeness.corrected > 0;
    if has_event_times { 20_000.0 + 3_000.0 * launches } else { 5_000.0 + 250.0 * launches }
}

pub fn describe(quantity: Quantity, value: f64) -> String {
    match quantity {
        Quantity::Time => time(Nanos(value as u64)),
        Quantity::Memory => size(value as u64),
        Quantity::Bytes if value >= 1024.0 || value.fract() == 0.0 => size(value as u64),
        Quantity::Bytes => format!("{value:.2} B"),
        _ if value.fract() != 0.0 => format!("{value:.2}"),
        _ => count(value as u64),
    }
}

/// Such as `2 -> 3 (+1)`.
pub fn describe_change(quantity: Quantity, from: f64, to: f64) -> String {
    if from == to {
        return describe(quantity, to);
    }
    let growth = if quantity == Quantity::Time && from > 0.0 {
        format!("{:+.0}%", (to / from - 1.0) * 100.0)
    } else {
        format!("{}{}", if to > from { '+' } else { '-' }, describe(quantity, (to - from).abs()))
    };
    format!("{} -> {} ({growth})", describe(quantity, from), describe(quantity, to))
}

/// What each of the two reports has for one name.
pub struct Pair<T> {
    pub base: Option<T>,
    pub new: Option<T>,
}

/// Each key of either side, with what each has for it.
pub fn paired<K: Ord + Hash, T>(
    base: impl IntoIterator<Item = (K, T)>,
    new: impl IntoIterator<Item = (K, T)>,
) -> BTreeMap<K, Pair<T>> {
    let mut pairs: HashMap<_, _> =
        base.into_iter().map(|(key, value)| (key, Pair { base: Some(value), new: None })).collect();
    for (key, value) in new {
        pairs.entry(key).or_insert(Pair { base: None, new: None }).new = Some(value);
    }
    pairs.into_iter().collect()
}

/// One test in one report.
#[derive(Clone, Copy)]
pub struct TestResult<'a> {
    pub amounts: Amounts,
    pub status: &'a str,
    pub runs: u64,
    pub leaks: &'a [Leak],
}

impl TestResult<'_> {
    pub fn is_comparable(&self) -> bool {
        matches!(self.status, "passed" | "ran")
    }
}

pub fn paired_tests<'a>(base: &'a Report, new: &'a Report) -> BTreeMap<String, Pair<TestResult<'a>>> {
    let shared = &shared_names(base) | &shared_names(new);
    paired(tests_by_name(base, &shared), tests_by_name(new, &shared))
}

fn name(test: &Test) -> &str {
    test.name.as_deref().unwrap_or_default()
}

/// The names that several programs have a test of.
fn shared_names(report: &Report) -> HashSet<&str> {
    let mut seen = HashSet::default();
    report.tests.iter().map(name).filter(|name| !seen.insert(*name)).collect()
}

/// A `shared` name gets its program's file name, or its path if that is shared too.
fn tests_by_name<'a>(report: &'a Report, shared: &HashSet<&str>) -> HashMap<String, TestResult<'a>> {
    let mut tests = HashMap::default();
    for test in &report.tests {
        let mut key = name(test).to_owned();
        if shared.contains(name(test)) {
            let exe = test.exe.as_deref().unwrap_or_default();
            key = format!("{} in {}", name(test), exe.rsplit('/').next().unwrap_or_default());
            if tests.contains_key(&key) {
                key = format!("{} in {exe}", name(test));
            }
        }
        let status = test.status.as_deref().unwrap_or_default();
        tests.insert(
            key,
            TestResult {
                amounts: Amounts::of_test(test),
                status,
                runs: test.runs.unwrap_or(1),
                leaks: &test.memory.leaks,
            },
        );
    }
    tests
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_mean_bytes_of_a_step_have_a_unit() {
        assert_eq!(describe_change(Quantity::Bytes, 0.16, 2_097_154.0), "0.16 B -> 2.00 MiB (+2.00 MiB)");
    }
}

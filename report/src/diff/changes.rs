//! What appeared, vanished or changed.

use super::amounts::{Amounts, Pair, paired, paired_tests, time_noise};
use super::lines::paired_lines;
use super::rule::Rule;
use crate::model::Quantity;
use crate::model::Report;
use serde::Serialize;
use std::cmp::Reverse;

/// In the order in which they are listed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Test,
    Kernel,
    Rank,
    Transfer,
    Source,
    Step,
}

#[derive(Clone, PartialEq)]
pub struct Side {
    pub amounts: Amounts,
    /// Only a test has one.
    pub status: Option<String>,
}

impl From<Amounts> for Side {
    fn from(amounts: Amounts) -> Self {
        Self { amounts, status: None }
    }
}

pub struct Change {
    pub kind: Kind,
    pub name: String,
    pub base: Option<Side>,
    pub new: Option<Side>,
}

impl Change {
    fn new<T>(kind: Kind, name: String, pair: Pair<T>, side: impl Fn(T) -> Side) -> Self {
        Self { kind, name, base: pair.base.map(&side), new: pair.new.map(&side) }
    }

    pub fn verb(&self) -> &'static str {
        match (&self.base, &self.new) {
            (None, _) => "appeared",
            (_, None) => "vanished",
            _ => "changed",
        }
    }

    /// By how much a quantity grew. What is not there counts as 0.
    pub fn growth(&self, quantity: Quantity) -> Option<f64> {
        let value = |side: &Option<Side>| side.as_ref().map_or(Some(0.0), |side| side.amounts.get(quantity));
        Some(value(&self.new)? - value(&self.base)?)
    }

    /// As in [`Amounts::memory_changes`].
    pub fn memory_changes(&self) -> impl Iterator<Item = (&'static str, f64, f64)> {
        let [before, after] = [&self.base, &self.new].map(|side| side.as_ref().map(|side| side.amounts));
        before.zip(after).into_iter().flat_map(|(before, after)| before.memory_changes(after))
    }

    /// Whether the sides differ in a count or a status, or in time by more than noise.
    fn is_notable(&self, base: &Report, new: &Report) -> bool {
        let (Some(before), Some(after)) = (&self.base, &self.new) else { return true };
        let counts = |side: &Side| Amounts { time: None, leaked: None, peak: None, ..side.amounts };
        if counts(before) != counts(after)
            || self.memory_changes().next().is_some()
            || before.status != after.status
        {
            return true;
        }
        let (Some(from), Some(to)) = (before.amounts.time, after.amounts.time) else { return false };
        let noise = time_noise(base, new, before.amounts.launches.unwrap_or(0.0));
        let rule = Rule::from(Quantity::Time);
        self.kind != Kind::Transfer && (rule.is_broken(from, to, noise) || rule.is_broken(to, from, noise))
    }
}

pub const MEAN_STEP: &str = "(mean step)";

/// How the mean step has changed. `None` unless both have steps.
pub fn of_step(base: &Report, new: &Report) -> Option<Vec<Change>> {
    let pair = Pair { base: Some(Amounts::of_step(base)?), new: Some(Amounts::of_step(new)?) };
    let change = Change::new(Kind::Step, MEAN_STEP.into(), pair, Side::from);
    Some(Vec::from_iter(change.is_notable(base, new).then_some(change)))
}

/// The largest effect comes first in each kind: on time, then on launches, then on bytes.
pub fn between(base: &Report, new: &Report) -> Vec<Change> {
    let mut changes = Vec::new();
    for (name, pair) in paired_tests(base, new) {
        changes.push(Change::new(Kind::Test, name, pair, |test| Side {
            amounts: test.amounts,
            status: Some(test.status.into()),
        }));
    }
    let reports = Pair { base: Some(base), new: Some(new) };
    changes.push(Change::new(Kind::Test, "(outside tests)".into(), reports, |report| {
        Amounts::outside_tests(report).into()
    }));

    for pair in paired_lines(base, new) {
        let name = pair.new.or(pair.base).map(|line| line.source.brief()).unwrap_or_default();
        changes.push(Change::new(Kind::Source, name, pair, |line| Amounts::of_work(&line.work).into()));
    }

    let [before, after] =
        [base, new].map(|report| report.kernels.iter().map(|kernel| (&kernel.mangled, kernel)));
    for pair in paired(before, after).into_values() {
        let name = pair.new.or(pair.base).map(|kernel| kernel.name.clone()).unwrap_or_default();
        changes.push(Change::new(Kind::Kernel, name, pair, |kernel| {
            Amounts::new(kernel.count, None, kernel.total_ns).into()
        }));
    }

    if base.ranks.len().max(new.ranks.len()) > 1 {
        let [before, after] = [base, new].map(|report| report.ranks.iter().map(|rank| (rank.rank, rank)));
        for (number, pair) in paired(before, after) {
            changes.push(Change::new(Kind::Rank, number.to_string(), pair, |rank| {
                Amounts::new(rank.kernels, Some(rank.bytes), rank.compute_ns).into()
            }));
        }
    }

    let [before, after] =
        [base, new].map(|report| report.transfers.iter().map(|transfer| (&transfer.kind, transfer)));
    for (direction, pair) in paired(before, after) {
        changes.push(Change::new(Kind::Transfer, direction.clone(), pair, |transfer| {
            Amounts::new(transfer.count, Some(transfer.bytes), transfer.total_ns).into()
        }));
    }

    changes.retain(|change| change.is_notable(base, new));
    changes.sort_by_cached_key(|change| {
        let effects = [Quantity::Time, Quantity::Launches, Quantity::Bytes]
            .map(|quantity| change.growth(quantity).unwrap_or(0.0).abs() as u64);
        (change.kind, Reverse(effects))
    });
    changes
}

//! What appeared, vanished or changed.

use super::figures::{Amounts, Figures, paired, paired_cases};
use super::rule::{Quantity, Rule};
use std::collections::BTreeMap;

pub struct Change {
    /// `test`, `kernel`, `rank` or `transfer`.
    pub kind: &'static str,
    pub name: String,
    /// Before and after. A transfer has its count in place of launches.
    pub sides: [Option<Amounts>; 2],
    pub statuses: [Option<String>; 2],
}

impl Change {
    pub fn verb(&self) -> &'static str {
        match self.sides {
            [None, _] => "appeared",
            [_, None] => "vanished",
            _ => "changed",
        }
    }

    /// By how much a quantity grew. What is not there counts as 0.
    pub fn growth(&self, quantity: Quantity) -> Option<f64> {
        let [base, new] = self.sides.map(|side| side.map_or(Some(0.0), |it| it.of(quantity)));
        Some(new? - base?)
    }
}

/// The largest effect comes first in each kind: on time, then on launches, then on bytes.
pub fn between(base: &Figures, new: &Figures) -> Vec<Change> {
    let amounts = |count: u64, bytes: Option<u64>, time: Option<u64>| {
        Amounts([Some(count), bytes, None, None, time].map(|it| it.map(|it| it as f64)))
    };
    let kernels = |side: &Figures| -> BTreeMap<_, _> {
        side.kernels
            .iter()
            .map(|it| (it.mangled.clone(), (it.name.clone(), amounts(it.count, None, it.total_ns))))
            .collect()
    };
    let transfers = |side: &Figures| -> BTreeMap<_, _> {
        side.transfers
            .iter()
            .map(|it| (it.kind.clone(), amounts(it.count, Some(it.bytes), it.total_ns)))
            .collect()
    };
    let ranks = |side: &Figures| -> BTreeMap<_, _> {
        let ranks = side.ranks.iter().filter(|_| base.ranks.len().max(new.ranks.len()) > 1);
        ranks.map(|it| (it.rank, amounts(it.kernels, Some(it.bytes), it.compute_ns))).collect()
    };
    let change = |kind, name, sides| Change { kind, name, sides, statuses: [None, None] };
    let tests = paired_cases(base, new).into_iter().map(|(name, cases)| Change {
        statuses: cases.map(|case| Some(case?.status.into())),
        ..change("test", name, cases.map(|case| Some(case?.amounts)))
    });
    let outside = change("test", "(outside tests)".into(), [base, new].map(|it| Some(it.outside_tests())));
    let kernels = paired(kernels(base), kernels(new)).into_values().map(|sides| {
        let name = sides.iter().flatten().map(|it| it.0.clone()).next_back().unwrap_or_default();
        change("kernel", name, sides.map(|side| Some(side?.1)))
    });
    let transfers = paired(transfers(base), transfers(new))
        .into_iter()
        .map(|(name, sides)| change("transfer", name, sides));

    let ranks = paired(ranks(base), ranks(new))
        .into_iter()
        .map(|(rank, sides)| change("rank", rank.to_string(), sides));
    let differs = |change: &Change| {
        let [Some(before), Some(after)] = change.sides else { return true };
        let noise = |side: &Figures| side.noise(before.of(Quantity::Launches).unwrap_or(0.0));
        let is_slower =
            |a: f64, b: f64| Rule::from(Quantity::Time).is_broken(a, b, noise(base).max(noise(new)));
        let times =
            before.of(Quantity::Time).zip(after.of(Quantity::Time)).filter(|_| change.kind != "transfer");
        before.0[..Quantity::Time as usize] != after.0[..Quantity::Time as usize]
            || change.statuses[0] != change.statuses[1]
            || times.is_some_and(|(a, b)| is_slower(a, b) || is_slower(b, a))
    };
    let mut changes: Vec<_> =
        tests.chain([outside]).chain(kernels).chain(ranks).chain(transfers).filter(differs).collect();
    changes.sort_by_cached_key(|change| {
        let effect = [Quantity::Time, Quantity::Launches, Quantity::Bytes]
            .map(|it| change.growth(it).unwrap_or(0.0).abs() as u64);
        (change.kind != "test", change.kind, std::cmp::Reverse(effect))
    });
    changes
}

//! Applies the rules. docs/ci.md states them.

use super::amounts::{Amounts, LEAKED, Pair, TestResult, describe_change, paired_tests, time_noise};
use super::changes::{Change, Kind, MEAN_STEP};
use super::lines::line_that_leaks_more;
use super::rule::Rule;
use crate::model::{Completeness, Leak, Quantity, Report};
use serde::Serialize;
use std::collections::BTreeSet;

/// How many lines are named for a rule.
const LINES: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    /// No rule was given.
    Unjudged,
    Passed,
    Failed,
    /// Nothing failed, but a rule could not be applied.
    Refused,
}

/// A rule that is broken.
pub struct Breach {
    pub quantity: Quantity,
    pub message: String,
}

/// A test, the work outside tests, or the whole run.
pub struct Judged {
    pub name: String,
    /// Why it was not compared.
    pub skipped: Option<String>,
    pub breaches: Vec<Breach>,
}

impl Judged {
    fn skipped(name: &str, why: impl Into<String>) -> Self {
        Self { name: name.into(), skipped: Some(why.into()), breaches: Vec::new() }
    }
}

#[derive(Default)]
pub struct Gate {
    has_rules: bool,
    /// Why the new run is no whole, successful one.
    pub failures: Vec<String>,
    pub refusals: Vec<String>,
    pub judged: Vec<Judged>,
    /// For each rule that is broken, the lines where its quantity grew most in the whole run.
    pub lines: Vec<(String, Breach)>,
}

impl Gate {
    pub fn name_lines(&mut self, changes: &[Change]) {
        for &quantity in Quantity::ALL {
            if !self
                .judged
                .iter()
                .flat_map(|judged| &judged.breaches)
                .any(|breach| breach.quantity == quantity)
            {
                continue;
            }
            let lines = changes.iter().filter(|change| change.kind == Kind::Source);
            let mut grown: Vec<_> = lines
                .filter_map(|line| Some((line.growth(quantity).filter(|&growth| growth > 0.0)?, line)))
                .collect();
            grown.sort_by(|(a, _), (b, _)| b.total_cmp(a));
            for (growth, line) in grown.into_iter().take(LINES) {
                let from = line.base.as_ref().and_then(|side| side.amounts.get(quantity)).unwrap_or(0.0);
                let message = format!("{quantity} {}", describe_change(quantity, from, from + growth));
                self.lines.push((line.name.clone(), Breach { quantity, message }));
            }
        }
    }

    pub fn standing(&self) -> Standing {
        if !self.has_rules {
            Standing::Unjudged
        } else if !self.failures.is_empty() || self.judged.iter().any(|judged| !judged.breaches.is_empty()) {
            Standing::Failed
        } else if !self.refusals.is_empty() {
            Standing::Refused
        } else {
            Standing::Passed
        }
    }
}

/// The name of the first side of which `holds` is true.
fn side_where(base: &Report, new: &Report, holds: fn(&Report) -> bool) -> Option<&'static str> {
    [("base", base), ("new", new)].into_iter().find(|(_, report)| holds(report)).map(|(name, _)| name)
}

fn has_opaque_replays(report: &Report) -> bool {
    report.completeness.opaque_replays > 0
}

fn may_hide(report: &Report, quantity: Quantity) -> bool {
    let Completeness { is_whole, uncertain, .. } = &report.completeness;
    // The reports of 0.1.0 do not say which figures are uncertain.
    !is_whole && (uncertain.is_empty() || uncertain.contains(&quantity))
}

fn may_hide_anything(report: &Report) -> bool {
    Quantity::ALL.iter().all(|&quantity| may_hide(report, quantity))
}

/// The end of a sentence.
fn what_is_missing(report: &Report) -> String {
    let sentences = report.completeness.missing.join(" ");
    if sentences.is_empty() {
        "; see its report".into()
    } else {
        format!(". {}", sentences.trim_end_matches('.'))
    }
}

fn why_no_rule_applies(base: &Report, new: &Report) -> Option<String> {
    if let Some(failure) = base.failures.first() {
        Some(format!("the base is no whole, successful run. {}", failure.trim_end_matches('.')))
    } else if let Some(side) = side_where(base, new, may_hide_anything) {
        let report = if side == "base" { base } else { new };
        Some(format!("the {side} run has dropped or missing records{}", what_is_missing(report)))
    } else if base.filter != new.filter {
        Some("the two were not reported with the same filters".into())
    } else if new.completeness.seen == 0 && !has_opaque_replays(new) {
        Some("the new run has no GPU work; its report says why".into())
    } else {
        None
    }
}

fn why_rule_does_not_apply(base: &Report, new: &Report, quantity: Quantity) -> Option<String> {
    for (side, report) in [("base", base), ("new", new)] {
        if may_hide(report, quantity) {
            return Some(format!("the {side} run is not whole{}", what_is_missing(report)));
        }
    }
    match quantity {
        Quantity::Launches | Quantity::Bytes => {
            let side = side_where(base, new, has_opaque_replays)?;
            Some(format!(
                "the {side} run has graph replays whose nodes were not seen; use --timer vendor --graphs nodes"
            ))
        }
        Quantity::Time => why_times_do_not_compare(base, new),
        Quantity::Memory => {
            let side = side_where(base, new, |report| report.memory.balance.leaked_bytes.is_none())?;
            let why = if side == "base" { base } else { new }.memory.missing.join(" ");
            let why = if why.is_empty() {
                "Its report was saved by a release that had no such figures"
            } else {
                &why
            };
            Some(format!("the leaks of the {side} run are not known. {}", why.trim_end_matches('.')))
        }
        Quantity::Syncs | Quantity::Allocations => None,
    }
}

fn why_times_do_not_compare(base: &Report, new: &Report) -> Option<String> {
    let has_untimed_work = |report: &Report| {
        report.completeness.timed < report.completeness.seen || report.totals.kernel_ns.is_none()
    };
    if gpus(base) != gpus(new) {
        Some(format!("the GPUs differ ({} and {})", gpus(base), gpus(new)))
    } else if timers(base) != timers(new) {
        Some(format!("the timers differ ({} and {})", timers(base), timers(new)))
    } else if let Some(side) = side_where(base, new, has_untimed_work) {
        Some(format!("some work of the {side} run has no GPU time"))
    } else if has_opaque_replays(base) != has_opaque_replays(new) {
        Some("only one run has graphs that were timed as a whole".into())
    } else {
        None
    }
}

fn joined<'a>(names: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(names.collect::<BTreeSet<_>>()).join(" and ")
}

fn gpus(report: &Report) -> String {
    joined(report.devices.iter().map(|device| device.name.as_deref().unwrap_or("unknown")))
}

/// Those of the processes that ran kernels, if any did.
fn timers(report: &Report) -> String {
    let has_kernels = report.processes.iter().any(|process| process.kernels > 0);
    let processes = report.processes.iter().filter(|process| process.kernels > 0 || !has_kernels);
    joined(processes.map(|process| process.timer.as_str()))
}

/// The rules that can be applied to two reports.
struct Rules<'a> {
    rules: Vec<Rule>,
    base: &'a Report,
    new: &'a Report,
}

impl Rules<'_> {
    /// `leaks` are the largest of either side.
    fn apply(&self, name: &str, before: Amounts, after: Amounts, leaks: [&[Leak]; 2]) -> Judged {
        let mut breaches = Vec::new();
        for rule in &self.rules {
            match rule.quantity {
                Quantity::Memory => breaches.extend(memory_breaches(rule, before, after, leaks)),
                _ => breaches.extend(self.breach(rule, before, after)),
            }
        }
        Judged { name: name.into(), skipped: None, breaches }
    }

    /// It has nothing to be compared with, but it had leaked nothing before.
    fn apply_to_new_test(&self, name: &str, test: TestResult<'_>) -> Judged {
        let nothing = Amounts { leaked: Some(0.0), ..Amounts::default() };
        let judged = self.apply(name, nothing, test.amounts, [&[], test.leaks]);
        if judged.breaches.is_empty() || !test.is_comparable() {
            Judged::skipped(name, "new")
        } else {
            judged
        }
    }

    fn breach(&self, rule: &Rule, before: Amounts, after: Amounts) -> Option<Breach> {
        let quantity = rule.quantity;
        let noise =
            if quantity == Quantity::Time { time_noise(self.base, self.new, before.launches?) } else { 0.0 };
        let from = before.get(quantity)?;
        let to = after.get(quantity)?;
        if !rule.is_broken(from, to, noise) {
            return None;
        }
        Some(Breach { quantity, message: format!("{quantity} {}", describe_change(quantity, from, to)) })
    }
}

fn memory_breaches(
    rule: &Rule,
    before: Amounts,
    after: Amounts,
    leaks: [&[Leak]; 2],
) -> impl Iterator<Item = Breach> {
    let broken = before.memory_changes(after).filter(|&(_, from, to)| rule.is_broken(from, to, 0.0));
    broken.map(move |(figure, from, to)| {
        let mut message = format!("{figure} {}", describe_change(Quantity::Memory, from, to));
        if let Some(source) = line_that_leaks_more(leaks).filter(|_| figure == LEAKED) {
            message += &format!(" at {}", source.brief());
        }
        Breach { quantity: Quantity::Memory, message }
    })
}

/// With `is_per_step` both have steps, and the rules apply to the mean one.
pub fn judge(base: &Report, new: &Report, asked: &[Rule], is_per_step: bool) -> Gate {
    if asked.is_empty() {
        return Gate::default();
    }
    let mut gate = Gate { has_rules: true, failures: new.failures.clone(), ..Gate::default() };
    if let Some(why) = why_no_rule_applies(base, new) {
        gate.refusals.push(format!("No rule can be applied: {why}."));
        return gate;
    }
    let mut rules = Rules { rules: Vec::new(), base, new };
    for &rule in asked {
        match why_rule_does_not_apply(base, new, rule.quantity) {
            Some(why) => gate.refusals.push(format!("The rule {} cannot be applied: {why}.", rule.quantity)),
            None => rules.rules.push(rule),
        }
    }

    if is_per_step {
        let steps = Amounts::of_step(base).zip(Amounts::of_step(new));
        gate.judged.extend(steps.map(|(before, after)| rules.apply(MEAN_STEP, before, after, [&[]; 2])));
        return gate;
    }
    let tests = paired_tests(base, new);
    let mut is_same_suite = true;
    for (name, &Pair { base: before, new: after }) in &tests {
        is_same_suite &=
            before.map(|test| (test.runs, test.status)) == after.map(|test| (test.runs, test.status));
        gate.judged.push(match (before, after) {
            (_, None) => Judged::skipped(name, "not in the new run"),
            (None, Some(after)) => rules.apply_to_new_test(name, after),
            (_, Some(after)) if !after.is_comparable() => Judged::skipped(name, after.status),
            (Some(before), _) if !before.is_comparable() => {
                Judged::skipped(name, format!("{} in the base", before.status))
            }
            (Some(before), Some(after)) => {
                rules.apply(name, before.amounts, after.amounts, [before.leaks, after.leaks])
            }
        });
    }
    if tests.is_empty() {
        let [before, after] = [base, new].map(Amounts::of_whole_run);
        let leaks = [base, new].map(|report| &report.memory.balance.leaks[..]);
        gate.judged.push(rules.apply("(whole run)", before, after, leaks));
    } else if gate.judged.iter().all(|judged| judged.skipped.is_some()) {
        gate.refusals.push("No rule can be applied: no test ran to its end in both runs.".into());
    } else if is_same_suite {
        let [before, after] = [base, new].map(Amounts::outside_tests);
        let leaks = [base, new].map(|report| {
            Vec::from_iter(report.outside_tests.iter().flat_map(|row| &row.memory.leaks).cloned())
        });
        gate.judged.push(rules.apply("(outside tests)", before, after, [&leaks[0], &leaks[1]]));
    } else {
        gate.judged.push(Judged::skipped("(outside tests)", "other tests ran"));
    }
    gate
}

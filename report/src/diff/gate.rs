//! Applies the rules. docs/ci.md states them.

use super::figures::{Amounts, Figures, paired_cases};
use super::rule::{Quantity, Rule};
use super::show::transition;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// No rule was given.
    Unjudged,
    Passed,
    Failed,
    /// Nothing failed, but a rule could not be applied.
    Refused,
}

/// A test, the work outside tests, or the whole run.
pub struct Judged {
    pub name: String,
    /// Why it was not compared.
    pub skipped: Option<String>,
    pub breaches: Vec<(Quantity, String)>,
}

#[derive(Default)]
pub struct Gate {
    has_rules: bool,
    /// Why the new run is no whole, successful one.
    pub failures: Vec<String>,
    pub refusals: Vec<String>,
    pub judged: Vec<Judged>,
}

impl Gate {
    pub fn standing(&self) -> Standing {
        match () {
            () if !self.has_rules => Standing::Unjudged,
            () if !self.failures.is_empty() || self.judged.iter().any(|it| !it.breaches.is_empty()) => {
                Standing::Failed
            }
            () if !self.refusals.is_empty() => Standing::Refused,
            () => Standing::Passed,
        }
    }
}

/// Why no rule at all can be applied.
fn obstacle(base: &Figures, new: &Figures) -> Option<String> {
    let is_empty = |side: &Figures| side.completeness.seen == 0 && side.completeness.opaque_replays == 0;
    if let Some(failure) = base.failures.first() {
        return Some(format!("the base is no whole, successful run. {}", failure.trim_end_matches('.')));
    }
    match [("base", base), ("new", new)].iter().find(|(_, side)| !side.completeness.is_whole) {
        Some((name, _)) => Some(format!("the {name} run has dropped or missing records; see its report")),
        None if base.filter != new.filter => Some("the two were not reported with the same filters".into()),
        None if is_empty(new) => Some("the new run has no GPU work; its report says why".into()),
        None => None,
    }
}

/// Why the rule on `quantity` cannot be applied.
fn objection(base: &Figures, new: &Figures, quantity: Quantity) -> Option<String> {
    let side = |test: fn(&Figures) -> bool| {
        [("base", base), ("new", new)].into_iter().find(|it| test(it.1)).map(|it| it.0)
    };
    let differ = |what: &str, of: fn(&Figures) -> String| {
        (of(base) != of(new)).then(|| format!("the {what} differ ({} and {})", of(base), of(new)))
    };
    match quantity {
        Quantity::Launches | Quantity::Bytes => side(|it| it.completeness.opaque_replays > 0).map(|name| {
            format!("the {name} run has graph replays whose nodes were not seen; use --timer vendor --graphs nodes")
        }),
        Quantity::Time => differ("GPUs", Figures::gpus).or_else(|| differ("timers", Figures::timers)).or_else(|| {
            let is_untimed = |it: &Figures| it.completeness.timed < it.completeness.seen || it.whole().of(Quantity::Time).is_none();
            let replays = [base, new].map(|it| it.completeness.opaque_replays > 0);
            let unlike = (replays[0] != replays[1]).then(|| "only one run has graphs that were timed as a whole".into());
            side(is_untimed).map(|name| format!("some work of the {name} run has no GPU time")).or(unlike)
        }),
        Quantity::Syncs | Quantity::Allocations => None,
    }
}

pub fn judge(base: &Figures, new: &Figures, rules: &[Rule]) -> Gate {
    if rules.is_empty() {
        return Gate::default();
    }
    let mut gate = Gate { has_rules: true, failures: new.failures.clone(), ..Gate::default() };
    if let Some(why) = obstacle(base, new) {
        gate.refusals.push(format!("No rule can be applied: {why}."));
        return gate;
    }
    let mut rules = rules.to_vec();
    rules.retain(|rule| {
        let refusal = objection(base, new, rule.quantity);
        refusal
            .map(|why| {
                gate.refusals.push(format!("The rule {} cannot be applied: {why}.", rule.quantity.name()))
            })
            .is_none()
    });
    let compare = |name: &str, before: Amounts, after: Amounts| {
        let breach = |rule: &Rule| {
            let (quantity, launches) = (rule.quantity, before.of(Quantity::Launches)?);
            let noise =
                if quantity == Quantity::Time { base.noise(launches).max(new.noise(launches)) } else { 0.0 };
            let (from, to) = (before.of(quantity)?, after.of(quantity)?);
            rule.is_broken(from, to, noise)
                .then(|| (quantity, format!("{} {}", quantity.name(), transition(quantity, from, to))))
        };
        Judged { name: name.into(), skipped: None, breaches: rules.iter().filter_map(breach).collect() }
    };
    let skip =
        |name: &str, why: String| Judged { name: name.into(), skipped: Some(why), breaches: Vec::new() };

    let cases = paired_cases(base, new);
    let mut is_same_suite = true;
    for (name, sides) in &cases {
        is_same_suite &= matches!(sides, [Some(a), Some(b)] if (a.runs, a.status) == (b.runs, b.status));
        gate.judged.push(match sides {
            [Some(a), Some(b)] if a.is_comparable() && b.is_comparable() => {
                compare(name, a.amounts, b.amounts)
            }
            [None, _] => skip(name, "new".into()),
            [_, None] => skip(name, "not in the new run".into()),
            [_, Some(b)] if !b.is_comparable() => skip(name, b.status.into()),
            [Some(a), _] => skip(name, format!("{} in the base", a.status)),
        });
    }
    if cases.is_empty() {
        gate.judged.push(compare("(whole run)", base.whole(), new.whole()));
    } else if gate.judged.iter().all(|it| it.skipped.is_some()) {
        gate.refusals.push("No rule can be applied: no test ran to its end in both runs.".into());
    } else if is_same_suite {
        gate.judged.push(compare("(outside tests)", base.outside_tests(), new.outside_tests()));
    } else {
        gate.judged.push(skip("(outside tests)", "other tests ran".into()));
    }
    gate
}

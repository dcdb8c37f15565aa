//! What is worth changing in a program, ranked by the time at stake.
//!
//! To add a finding, write a file with a [`Rule`] and name it in `rules!`.

mod allocation;
mod blocking;
mod idle;
mod launch_bound;
mod pageable;
mod steady;
mod step;
mod throttling;
mod tiny_copies;

pub use steady::History;

use crate::measure::Totals;
use crate::read::Context;
use crate::show::{Cell, counted};
use gputrace_trace::units::Nanos;
use steady::Evidence;
use step::Step;

/// Less than this is no habit, or not worth anyone's time.
const OFTEN: u64 = 8;
const COSTLY: Nanos = Nanos(1_000_000);

/// Declares `RULES`, and a function that asks each. Through a loop, that would be a tenth of a report's time.
macro_rules! rules {
    ($($file:ident),*) => {
        const RULES: &[Rule] = &[$($file::RULE),*];

        #[inline(always)]
        fn weigh(step: &Step<'_>, evidence: &mut [Evidence; RULES.len()]) {
            let [$($file),*] = evidence;
            $(if let Some(case) = ($file::RULE.weigh)(step) {
                $file.merge(&case);
            })*
        }
    };
}

rules!(idle, launch_bound, pageable, tiny_copies, blocking, allocation);

struct Rule {
    name: &'static str,
    /// The part of the steady state that it must cost.
    least_share: f64,
    /// What one operation adds to the case, if anything.
    weigh: fn(&Step<'_>) -> Option<Evidence>,
    describe: fn(&Context, &Evidence) -> String,
    advice: &'static str,
}

pub struct Finding {
    pub rule: &'static str,
    pub message: String,
    pub advice: &'static str,
    pub cost: Nanos,
    /// Of the steady state, in the process that it costs most.
    pub share: Option<f64>,
    pub count: u64,
}

impl Rule {
    fn judge(&self, index: usize, context: &Context, totals: &Totals) -> Option<Finding> {
        let cases = totals.processes.iter().zip(&context.processes).filter_map(|(own, info)| {
            let steady = own.history.steady()?;
            let (evidence, length) = (steady.evidence[index], steady.length.0 as f64);
            let share = (evidence.cost.0 as f64 / length).min(1.0);
            (evidence.count >= OFTEN && evidence.cost >= COSTLY && share >= self.least_share)
                .then_some((evidence, share, info))
        });
        let cases: Vec<_> = cases.collect();
        let &(evidence, share, info) = cases.iter().max_by_key(|case| case.0.cost)?;
        let mut message = (self.describe)(context, &evidence);
        if context.processes.len() > 1 {
            message += &format!(" That is in {}", info.label());
            message += &if cases.len() > 1 {
                format!(", the worst of {}.", Cell::Count(cases.len() as u64))
            } else {
                ".".into()
            };
        }
        Some(Finding {
            rule: self.name,
            message,
            advice: self.advice,
            cost: evidence.cost,
            share: Some(share),
            count: evidence.count,
        })
    }
}

/// The costliest comes first. A test suite has no steady state, and so only the GPU's own findings.
pub fn findings(context: &Context, totals: &Totals) -> Vec<Finding> {
    let rules = RULES.iter().enumerate().filter(|_| totals.tests.is_empty());
    let mut findings: Vec<_> = rules.filter_map(|(index, rule)| rule.judge(index, context, totals)).collect();
    findings.extend(throttling::finding(context, totals));
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.cost));
    findings
}

/// Such as "3 copies of 2.00 MiB each".
fn each(evidence: &Evidence, noun: &str) -> String {
    format!(
        "{} of {} on average",
        counted(evidence.count, noun),
        Cell::Size(evidence.amount / evidence.count.max(1))
    )
}

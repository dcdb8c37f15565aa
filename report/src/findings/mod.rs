//! What is worth changing in a program, ranked by the time at stake.
//!
//! Each rule is a file in `rules`. Most weigh each call of a process's steady state.

mod rule;
mod rules;
mod steady_state;
mod submission;

pub use crate::model::Finding;
pub use steady_state::SteadyStates;

/// The name of the rule that a warning repeats.
pub(crate) const THROTTLING: &str = "throttling";

use crate::metadata::Metadata;
use crate::model::Share;
use crate::passes::Passes;
use crate::text;
use rule::{Case, MIN_CASES, MIN_COST, Method, PerCall};
use rules::RULES;
use std::cmp::Reverse;

/// The costliest comes first. A test suite has no steady state, so `steady_states` is `None` for one.
pub fn findings(metadata: &Metadata, passes: &Passes, steady_states: Option<&SteadyStates>) -> Vec<Finding> {
    let has_all_work = metadata.has_all_gpu_work();
    let mut findings = Vec::new();
    for (index, rule) in RULES.iter().enumerate() {
        let case = match &rule.method {
            Method::PerCall(method) if method.needs_all_work && !has_all_work => None,
            Method::PerCall(method) => {
                steady_states.and_then(|states| worst_process(method, index, metadata, states))
            }
            Method::WholeRun(find) => find(metadata, passes),
        };
        if let Some(Case { message, advice, cost, share, count }) = case {
            findings.push(Finding {
                rule: rule.name,
                message,
                advice: advice.unwrap_or(rule.advice),
                cost_ns: cost,
                share: share.map(Share),
                count,
            });
        }
    }
    findings.sort_by_key(|finding| Reverse(finding.cost_ns));
    findings
}

/// The case of the rule at `index`, in the process that it costs most.
fn worst_process(method: &PerCall, index: usize, metadata: &Metadata, states: &SteadyStates) -> Option<Case> {
    let mut affected = Vec::new();
    for process in &metadata.processes {
        let Some(steady) = states[process.index].steady_state() else { continue };
        let evidence = steady.evidence[index];
        let share = (evidence.cost.0 as f64 / steady.length.0 as f64).min(1.0);
        let is_habit = evidence.count >= MIN_CASES && evidence.amount >= method.min_amount;
        if is_habit && evidence.cost >= MIN_COST && share >= method.min_share {
            affected.push((process, evidence, share));
        }
    }
    let &(process, evidence, share) = affected.iter().max_by_key(|(_, evidence, _)| evidence.cost)?;
    let mut message = (method.describe)(metadata, &evidence);
    if affected.len() > 1 {
        message +=
            &format!(" That is in {}, the worst of {}.", process.label(), text::count(affected.len() as u64));
    } else if metadata.processes.len() > 1 {
        message += &format!(" That is in {}.", process.label());
    }
    Some(Case { message, advice: None, cost: evidence.cost, share: Some(share), count: evidence.count })
}

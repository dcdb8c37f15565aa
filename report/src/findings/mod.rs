//! What is worth changing in a program, where, and what that would save.
//!
//! Each rule is a file in `rules`. Most find their evidence in the budget of a loop, and say how the calls
//! would differ once mended. [`what_if`] then plays some of its steps again.

mod advice;
mod evidence;
mod in_loop;
mod rule;
mod rules;
mod trial;
mod what_if;

pub use crate::model::Finding;

use crate::metadata::ProcessInfo;
use crate::model::{Share, Source};
use crate::snapshot::Snapshot;
use crate::steps::knows_idle_time;
use crate::text;
use advice::Framework;
use foldhash::HashMap;
use rule::{Case, LoopInRun, Method, Rule};
use rules::RULES;
use std::cmp::Reverse;

/// The name of the rule that a warning repeats.
pub(crate) const THROTTLING: &str = "throttling";
const MEMORY_GROWTH: &str = "memory-growth";
/// A flaw of another loop must save this part of the chief loop's time.
const PART_OF_CHIEF_LOOP: u64 = 20;

/// What saves most comes first, unless a leak has ended the run.
pub fn findings(snapshot: &Snapshot) -> Vec<Finding> {
    let mut findings = Vec::new();
    for rule in RULES {
        if let Method::WholeRun(find) = rule.method {
            findings.extend(find(snapshot).map(|case| finding(snapshot, rule, None, case)));
        }
    }
    // The ranks of a job have the same flaws, so each is told once.
    let mut positions = HashMap::<(&str, Option<Source>), usize>::default();
    let mut flaws: Vec<(&Rule, Vec<(&ProcessInfo, Case)>)> = Vec::new();
    for process in snapshot.processes_with_steps() {
        for (rule, case) in cases_in(snapshot, process) {
            let position = *positions.entry((rule.name, case.source.clone())).or_insert(flaws.len());
            if position == flaws.len() {
                flaws.push((rule, Vec::new()));
            }
            flaws[position].1.push((process, case));
        }
    }
    findings.extend(flaws.into_iter().filter_map(|(rule, cases)| worst(snapshot, rule, cases)));
    let has_run_out = snapshot.selected_processes().any(|process| snapshot.ran_out_of_memory(process));
    findings.sort_by_key(|finding| {
        Reverse((has_run_out && finding.rule == MEMORY_GROWTH, finding.saving_ns.unwrap_or(finding.cost_ns)))
    });
    findings
}

fn cases_in(snapshot: &Snapshot, process: &ProcessInfo) -> Vec<(&'static Rule, Case)> {
    let mut cases = Vec::new();
    let loops = snapshot.steps.loops(process);
    for (number, totals) in loops.iter().enumerate() {
        let is_known = |began| knows_idle_time(&snapshot.metadata, process, began);
        if process.is_sampled() && number == 0 && snapshot.metadata.has_lost_nothing() {
            cases.extend(in_loop::sampled_cases(&mut LoopInRun::new(snapshot, process, totals)));
        } else if totals.began.is_some_and(is_known) && !totals.budget.lacks_times {
            let least = if number == 0 { 0 } else { loops[0].budget.time.0 / PART_OF_CHIEF_LOOP };
            let found = in_loop::cases(&mut LoopInRun::new(snapshot, process, totals));
            cases.extend(found.into_iter().filter(|(_, case)| case.saving.unwrap_or(case.cost).0 >= least));
        }
    }
    for rule in RULES {
        if let Method::InProcess(find) = rule.method {
            cases.extend(find(snapshot, process).map(|case| (rule, case)));
        }
    }
    cases
}

/// The finding of one flaw, in the process and the loop that it costs most.
fn worst(snapshot: &Snapshot, rule: &Rule, cases: Vec<(&ProcessInfo, Case)>) -> Option<Finding> {
    let affected = cases.chunk_by(|one, next| one.0.index == next.0.index).count();
    let (process, mut case) = cases.into_iter().rev().max_by_key(|(_, case)| (case.saving, case.cost))?;
    if affected > 1 {
        case.message +=
            &format!(" That is in {}, the worst of {}.", process.label(), text::count(affected as u64));
    } else if snapshot.metadata.processes.len() > 1 {
        case.message += &format!(" That is in {}.", process.label());
    }
    Some(finding(snapshot, rule, Some(process), case))
}

fn finding(snapshot: &Snapshot, rule: &Rule, process: Option<&ProcessInfo>, case: Case) -> Finding {
    let framework = process.map_or(Framework::Unknown, |process| Framework::of(&snapshot.metadata, process));
    Finding {
        rule: rule.name,
        message: case.message,
        advice: case.advice.unwrap_or(rule.advice.of(framework)),
        cost_ns: case.cost,
        share: case.share.map(Share),
        count: case.count,
        source: case.source,
        at_ns: process.zip(case.began).map(|(process, began)| snapshot.metadata.since_start(process, began)),
        moment: process.zip(case.began).map(|(process, began)| snapshot.since_origin(process.run, began)),
        saving_ns: case.saving,
        step_saving_ns: case.step_saving,
    }
}

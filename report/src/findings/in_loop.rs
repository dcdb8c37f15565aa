//! Finds the flaws of one loop, and what mending each would save.
//!
//! Flaws overlap: host code costs nothing once the wait before it is gone, and that wait little once the code is.
//! So they are mended one after the other, and each saves only what those before it have left.

use super::evidence::Evidence;
use super::rule::{Case, Flaw, LoopInRun, MIN_COST, Method, Rule, Scope};
use super::rules::RULES;
use super::trial::Trial;
use crate::steps::LineId;
use gputrace_trace::units::Nanos;
use std::cmp::Reverse;

/// How many lines of each flaw are tried.
const LINES: usize = 6;
/// No smaller part of a step is told. Once a loop has a finding, a further wait needs no more than that.
const LEAST_SHARE: f64 = 0.01;
const MIN_SHARE_OF_A_LONE_WAIT: f64 = 0.1;
/// One saving is far more than another from this ratio on.
const FAR_MORE: f64 = 1.15;

struct Suspect {
    rule: &'static Rule,
    flaw: &'static Flaw,
    evidence: Evidence,
}

impl Suspect {
    /// Healthy programs wait once in a step too, for its result.
    fn is_lone_wait(&self, run: &LoopInRun<'_>) -> bool {
        self.flaw.scope == Scope::EachLineThenAll && run.is_once_a_step(self.evidence.calls.count)
    }
}

pub fn cases(run: &mut LoopInRun<'_>) -> Vec<(&'static Rule, Case)> {
    if run.is_compilers_trial() {
        return Vec::new();
    }
    let untraced = Trial::new(run);
    let mut confirmed = confirm(run, &untraced);

    // The savings depend on the order, which is to be that in which they are told.
    if !confirmed.is_sorted_by_key(|&(_, saving)| Reverse(saving)) {
        confirmed.sort_by_key(|&(_, saving)| Reverse(saving));
        let mut trial = untraced.clone();
        confirmed.retain_mut(|(suspect, saving)| {
            (trial, *saving) = trial.mended(run, suspect.flaw, &suspect.evidence);
            untraced.share(run, *saving) >= LEAST_SHARE
        });
    }
    let mut cases =
        Vec::from_iter(confirmed.iter().map(|(suspect, saving)| (suspect.rule, case(run, suspect, *saving))));
    for rule in RULES {
        if let Method::InLoop(find) | Method::InSampledLoop(find) = rule.method {
            cases.extend(find(run).map(|case| (rule, case)));
        }
    }
    cases
}

/// Those that a sample of the times shows.
pub fn sampled_cases(run: &mut LoopInRun<'_>) -> Vec<(&'static Rule, Case)> {
    let case = |rule: &'static Rule| match rule.method {
        Method::InSampledLoop(find) => Some((rule, find(run)?)),
        _ => None,
    };
    RULES.iter().filter_map(case).collect()
}

/// The suspects whose repair saves enough, each with its saving. The most evident is tried first.
fn confirm(run: &mut LoopInRun<'_>, untraced: &Trial<'_>) -> Vec<(Suspect, Nanos)> {
    let mut confirmed: Vec<(Suspect, Nanos)> = Vec::new();
    let mut trial = untraced.clone();
    for mut suspect in suspects(run, untraced) {
        if suspect.flaw.scope == Scope::EachLineThenAll {
            let is_mended = |line: &LineId| {
                confirmed.iter().any(|(other, _)| {
                    other.rule.name == suspect.rule.name && other.evidence.lines[0] == *line
                })
            };
            if suspect.evidence.lines.iter().any(is_mended) {
                let all = Evidence::by_line(suspect.flaw, &run.totals.budget, &run.idle, &mut run.lines);
                suspect.evidence = Evidence::merged(all.iter().filter(|one| !is_mended(&one.lines[0])));
            }
        }
        let evidence = &suspect.evidence;
        if !evidence.is_habit(suspect.flaw) || !(suspect.flaw.applies)(run, evidence) {
            continue;
        }
        let is_further_wait = suspect.flaw.scope == Scope::EachLineThenAll && !confirmed.is_empty();
        let least = match (evidence.is_at_own_line(&run.lines), suspect.flaw.min_share) {
            (true, _) if is_further_wait => LEAST_SHARE,
            _ if suspect.is_lone_wait(run) => MIN_SHARE_OF_A_LONE_WAIT,
            (true, [least, _]) | (false, [_, least]) => least,
        };
        let (mended, saving) = trial.mended(run, suspect.flaw, evidence);
        if saving >= MIN_COST && untraced.share(run, saving) >= least {
            trial = mended;
            confirmed.push((suspect, saving));
        }
    }
    confirmed
}

fn suspects(run: &mut LoopInRun<'_>, untraced: &Trial<'_>) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    for rule in RULES {
        let Method::Mend(flaw) = &rule.method else { continue };
        let by_line = Evidence::by_line(flaw, &run.totals.budget, &run.idle, &mut run.lines);
        let suspect =
            |evidence: Evidence| Suspect { rule, flaw, evidence: evidence.without_lone_stall(flaw) };
        if matches!(flaw.scope, Scope::EachLine | Scope::EachLineThenAll) {
            suspects.extend(by_line.iter().take(LINES).cloned().map(suspect));
        }
        let least = if flaw.scope == Scope::EachLineThenAll { 2 } else { 1 };
        if flaw.scope != Scope::EachLine && by_line.len() >= least {
            suspects.push(suspect(Evidence::merged(&by_line)));
        }
    }
    // Only a wait can cost far more than the idle time that is put down to it.
    suspects.retain(|suspect| {
        suspect.flaw.scope == Scope::EachLineThenAll || run.share(suspect.evidence.cost()) >= LEAST_SHARE
    });
    // Without its one wait, a loop of brief kernels would hide some of its launches, but would still be launch-bound.
    let last = suspects.iter().find(|suspect| suspect.flaw.scope == Scope::AllLinesLast);
    let saved_last = last.map_or(Nanos(0), |last| untraced.mended(run, last.flaw, &last.evidence).1);
    suspects.sort_by_cached_key(|suspect| {
        let Suspect { flaw, evidence, .. } = suspect;
        let is_outdone = suspect.is_lone_wait(run)
            && saved_last.0 as f64 > untraced.mended(run, flaw, evidence).1.0 as f64 * FAR_MORE;
        let are_waits_together = flaw.scope == Scope::EachLineThenAll && evidence.lines.len() > 1;
        (is_outdone, flaw.scope == Scope::AllLinesLast, are_waits_together, Reverse(evidence.cost()))
    });
    suspects
}

fn case(run: &mut LoopInRun<'_>, Suspect { flaw, evidence, .. }: &Suspect, saving: Nanos) -> Case {
    let line = (flaw.chief_line)(run, evidence);
    let advice = (flaw.advice)(run, line);
    let line = run.lines.get(line);
    let mut message = (flaw.describe)(run, evidence);
    if let Some(inside) = &line.in_package {
        message += &format!(" Below it, the costliest line is {}.", inside.brief());
    }
    Case {
        message,
        advice,
        cost: evidence.cost(),
        share: Some(run.share(evidence.cost())),
        count: evidence.count(),
        source: line.source.clone(),
        began: Some(evidence.worst().began),
        saving: Some(saving),
        step_saving: Some(run.per_step(saving)),
    }
}

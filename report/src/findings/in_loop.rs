//! Finds the flaws of one loop, and what mending each would save.
//!
//! Flaws overlap: host code costs nothing once the wait before it is gone, and that wait little once the code is.
//! So they are mended one after the other, and each saves only what those before it have left.

use super::evidence::Evidence;
use super::rule::{Case, Flaw, LoopInRun, MIN_COST, Method, Rule, Scope};
use super::rules::RULES;
use super::what_if::time_of;
use crate::model::Cause;
use crate::steps::{Excerpt, LONG, LineId, Submission};
use foldhash::HashSet;
use gputrace_trace::units::Nanos;
use std::cmp::Reverse;

/// How many lines of each flaw are tried.
const LINES: usize = 6;
/// Once a loop has a finding, a wait is told if it costs this part of a step. It keeps the host from getting ahead.
const MIN_SHARE_OF_A_FURTHER_WAIT: f64 = 0.01;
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

/// The loop's excerpts, as they are with some flaws mended.
#[derive(Clone)]
struct Trial {
    calls: Vec<Vec<Submission>>,
    time: Nanos,
}

pub fn cases(run: &mut LoopInRun<'_>) -> Vec<(&'static Rule, Case)> {
    let calls = Vec::from_iter(run.totals.excerpts.ends().map(|excerpt| excerpt.calls.clone()));
    let untraced = Trial { time: calls.iter().map(|calls| time_of(calls)).sum(), calls };
    let mut confirmed = confirm(run, &untraced);

    // The savings depend on the order, which is now that in which they are told.
    confirmed.sort_by_key(|&(_, saving)| Reverse(saving));
    let mut cases = Vec::new();
    let mut trial = untraced.clone();
    for (suspect, _) in confirmed {
        let (mended, saving) = try_mending(run, &trial, &suspect);
        if share(run, &untraced, saving) >= MIN_SHARE_OF_A_FURTHER_WAIT {
            trial = mended;
            cases.push((suspect.rule, case(run, &suspect, saving)));
        }
    }
    for rule in RULES {
        if let Method::InLoop(find) = rule.method {
            cases.extend(find(run).map(|case| (rule, case)));
        }
    }
    cases
}

/// The suspects whose repair saves enough, each with its saving. The most evident is tried first.
fn confirm(run: &mut LoopInRun<'_>, untraced: &Trial) -> Vec<(Suspect, Nanos)> {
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
            (true, _) if is_further_wait => MIN_SHARE_OF_A_FURTHER_WAIT,
            _ if suspect.is_lone_wait(run) => MIN_SHARE_OF_A_LONE_WAIT,
            (true, [least, _]) | (false, [_, least]) => least,
        };
        let (mended, saving) = try_mending(run, &trial, &suspect);
        if saving >= MIN_COST && share(run, untraced, saving) >= least {
            trial = mended;
            confirmed.push((suspect, saving));
        }
    }
    confirmed
}

fn suspects(run: &mut LoopInRun<'_>, untraced: &Trial) -> Vec<Suspect> {
    let mut suspects = Vec::new();
    for rule in RULES {
        let Method::Mend(flaw) = &rule.method else { continue };
        let by_line = Evidence::by_line(flaw, &run.totals.budget, &run.idle, &mut run.lines);
        let suspect = |evidence| Suspect { rule, flaw, evidence };
        if matches!(flaw.scope, Scope::EachLine | Scope::EachLineThenAll) {
            suspects.extend(by_line.iter().take(LINES).cloned().map(suspect));
        }
        let least = if flaw.scope == Scope::EachLineThenAll { 2 } else { 1 };
        if flaw.scope != Scope::EachLine && by_line.len() >= least {
            suspects.push(suspect(Evidence::merged(&by_line)));
        }
    }
    // Without its one wait, a loop of brief kernels would hide some of its launches, but would still be launch-bound.
    let last = suspects.iter().find(|suspect| suspect.flaw.scope == Scope::AllLinesLast);
    let saved_last = last.map_or(Nanos(0), |last| try_mending(run, untraced, last).1);
    suspects.sort_by_cached_key(|suspect| {
        let Suspect { flaw, evidence, .. } = suspect;
        let is_outdone = suspect.is_lone_wait(run)
            && saved_last.0 as f64 > try_mending(run, untraced, suspect).1.0 as f64 * FAR_MORE;
        let are_waits_together = flaw.scope == Scope::EachLineThenAll && evidence.lines.len() > 1;
        (is_outdone, flaw.scope == Scope::AllLinesLast, are_waits_together, Reverse(evidence.cost()))
    });
    suspects
}

/// The part of an untraced step that a saving over the whole loop is.
fn share(run: &LoopInRun<'_>, untraced: &Trial, saving: Nanos) -> f64 {
    let excerpts: Nanos = run.totals.excerpts.ends().map(|excerpt| excerpt.budget.time).sum();
    run.share(saving) * excerpts.0 as f64 / untraced.time.0.max(1) as f64
}

/// The trial with one more flaw mended, and what that saves over the whole loop.
fn try_mending(run: &mut LoopInRun<'_>, trial: &Trial, suspect: &Suspect) -> (Trial, Nanos) {
    let Suspect { flaw, evidence, .. } = suspect;
    let lines = HashSet::from_iter(evidence.lines.iter().copied());
    let mut mended = Trial { calls: trial.calls.clone(), time: Nanos(0) };
    let mut in_excerpts = Evidence::default();
    for (calls, excerpt) in mended.calls.iter_mut().zip(run.totals.excerpts.ends()) {
        mend(run, flaw, &lines, excerpt, calls);
        mended.time += time_of(calls);
        let idle = run.lines.idle(&excerpt.budget);
        let by_line = Evidence::by_line(flaw, &excerpt.budget, &idle, &mut run.lines);
        in_excerpts.merge(&Evidence::merged(by_line.iter().filter(|one| lines.contains(&one.lines[0]))));
    }
    // The excerpts may have more or less of the flaw than the other steps. Where they have none, it is a rare
    // stall of the host, which no queue is long enough to hide.
    let [whole, part] =
        [evidence, &in_excerpts].map(|it| if flaw.host_code.is_empty() { it.count() } else { it.cost().0 });
    let saved = trial.time.saturating_sub(mended.time);
    let saving = match u128::from(saved.0).saturating_mul(whole.into()).checked_div(part.into()) {
        Some(saving) => Nanos(saving.try_into().unwrap_or(u64::MAX)),
        None => evidence.idle.time,
    };
    let budget = &run.totals.budget;
    (mended, saving.min(budget.time.saturating_sub(budget.busy()) + evidence.calls.time))
}

fn mend(
    run: &mut LoopInRun<'_>,
    flaw: &Flaw,
    lines: &HashSet<LineId>,
    traced: &Excerpt,
    calls: &mut [Submission],
) {
    let is_everywhere = matches!(flaw.scope, Scope::AllLines | Scope::AllLinesLast);
    let mut is_before_sleep = false;
    for (call, traced) in calls.iter_mut().zip(&traced.calls).rev() {
        let (mut removed, mut asleep) = (0.0, 0.0);
        if traced.before >= LONG {
            for filler in run.lines.fillers(traced.stack) {
                if flaw.host_code.contains(&filler.cause) && lines.contains(&filler.line) {
                    removed += filler.share;
                } else if filler.cause == Cause::Waiting {
                    asleep += filler.share;
                }
            }
        }
        call.before = call.before.saturating_sub(Nanos((traced.before.0 as f64 * removed) as u64));
        // A program that then waits for input has an answer to give first.
        let is_needed = is_before_sleep && traced.awaits.is_some() && flaw.scope == Scope::EachLineThenAll;
        let [own, holder] =
            [traced.stack, traced.held_by.unwrap_or(traced.stack)].map(|stack| run.lines.of(stack));
        // Without a line, other calls cannot be told from the flaw's own.
        let has_line = run.lines.get(own).source.as_ref().is_some_and(|source| source.line.is_some());
        let is_its_own =
            has_line || is_everywhere || flaw.calls.contains(&traced.class) || traced.held_by.is_some();
        if (is_everywhere || lines.contains(&own) || lines.contains(&holder)) && is_its_own && !is_needed {
            (flaw.mend)(run, call);
        }
        is_before_sleep = asleep > 0.5 || is_needed;
    }
}

fn case(run: &mut LoopInRun<'_>, Suspect { flaw, evidence, .. }: &Suspect, saving: Nanos) -> Case {
    let line = (flaw.chief_line)(run, evidence);
    let line = run.lines.get(line);
    let mut message = (flaw.describe)(run, evidence);
    if let Some(inside) = &line.in_package {
        message += &format!(" Below it, the costliest line is {}.", inside.brief());
    }
    Case {
        message,
        advice: None,
        cost: evidence.cost(),
        share: Some(run.share(evidence.cost())),
        count: evidence.count(),
        source: line.source.clone(),
        began: Some(evidence.worst().began),
        saving: Some(saving),
        step_saving: Some(run.per_step(saving)),
    }
}

//! The excerpts of a loop, as they would be with some flaws mended.

use super::evidence::Evidence;
use super::rule::{Flaw, LoopInRun, Scope};
use super::what_if::time_of;
use crate::model::Cause;
use crate::steps::{Cases, Excerpt, LONG, LineId, Reason, Submission};
use foldhash::{HashMap, HashSet};
use gputrace_trace::units::Nanos;
use std::rc::Rc;

/// A stall is this many times as long as any other gap of its excerpt.
const LONE: u64 = 10;

/// An excerpt as it was traced, with its lines.
struct Traced<'a> {
    excerpt: &'a Excerpt,
    /// That of each call.
    lines: Vec<LineId>,
    idle: HashMap<Reason, Cases>,
    /// The call after a lone stall of the host, and how much of that is left out of the play. With it in, any
    /// wait would seem to keep the queue from hiding such a stall in every few steps.
    stall: Option<(usize, Nanos)>,
}

impl Traced<'_> {
    fn calls(&self) -> Vec<Submission> {
        let mut calls = self.excerpt.calls.clone();
        if let Some((index, excess)) = self.stall {
            calls[index].before = calls[index].before.saturating_sub(excess);
        }
        calls
    }

    /// How much of its stall is host code of the flaw.
    fn stalled_by(&self, run: &mut LoopInRun<'_>, flaw: &Flaw, lines: &HashSet<LineId>) -> Nanos {
        let Some((index, excess)) = self.stall else { return Nanos(0) };
        let fillers = run.lines.fillers(self.excerpt.calls[index].stack).iter();
        let own =
            fillers.filter(|filler| flaw.host_code.contains(&filler.cause) && lines.contains(&filler.line));
        Nanos((excess.0 as f64 * own.map(|filler| filler.share).sum::<f64>()) as u64)
    }
}

fn lone_stall(excerpt: &Excerpt) -> Option<(usize, Nanos)> {
    let gaps = || excerpt.calls.iter().map(|call| call.before).enumerate();
    let (index, longest) = gaps().max_by_key(|&(_, gap)| gap)?;
    let next = gaps().filter(|&(other, _)| other != index).map(|(_, gap)| gap).max()?;
    let is_lone = longest >= LONG && longest.0 / LONE > next.0 && excerpt.steps > 1;
    if is_lone { Some((index, longest.saturating_sub(next))) } else { None }
}

#[derive(Clone)]
pub struct Trial<'a> {
    traced: Rc<[Traced<'a>]>,
    calls: Vec<Vec<Submission>>,
    time: Nanos,
}

impl<'a> Trial<'a> {
    /// With nothing mended, and no tracer.
    pub fn new(run: &mut LoopInRun<'a>) -> Self {
        let traced = run.totals.excerpts.ends().map(|excerpt| Traced {
            excerpt,
            lines: excerpt.calls.iter().map(|call| run.lines.of(call.stack)).collect(),
            idle: run.lines.idle(&excerpt.budget),
            stall: lone_stall(excerpt),
        });
        let traced = Rc::from_iter(traced);
        let calls = Vec::from_iter(traced.iter().map(|traced: &Traced<'_>| traced.calls()));
        Self { time: calls.iter().map(|calls| time_of(calls)).sum(), calls, traced }
    }

    /// The part of its step that a saving over the whole loop is.
    pub fn share(&self, run: &LoopInRun<'_>, saving: Nanos) -> f64 {
        let traced: Nanos = self.traced.iter().map(|traced| traced.excerpt.budget.time).sum();
        run.share(saving) * traced.0 as f64 / self.time.0.max(1) as f64
    }

    /// It with one more flaw mended, and what that saves over the whole loop.
    pub fn mended(&self, run: &mut LoopInRun<'_>, flaw: &Flaw, evidence: &Evidence) -> (Self, Nanos) {
        let lines = HashSet::from_iter(evidence.lines.iter().copied());
        let mut mended = Self { time: Nanos(0), ..self.clone() };
        let mut in_excerpts = Evidence::default();
        let mut stalls = Nanos(0);
        for (calls, traced) in mended.calls.iter_mut().zip(&*self.traced) {
            mend(run, flaw, &lines, traced, calls);
            mended.time += time_of(calls);
            stalls += traced.stalled_by(run, flaw, &lines);
            let by_line = Evidence::by_line(flaw, &traced.excerpt.budget, &traced.idle, &mut run.lines);
            in_excerpts.merge(&Evidence::merged(by_line.iter().filter(|one| lines.contains(&one.lines[0]))));
        }
        // The excerpts may have more or less of the flaw than the other steps. Where they have none, it is a rare
        // stall of the host, which no queue is long enough to hide.
        let [whole, part] = [evidence, &in_excerpts]
            .map(|it| if flaw.host_code.is_empty() { it.count() } else { it.cost().0 });
        let saved = self.time.saturating_sub(mended.time) + stalls;
        let saving = match (u128::from(saved.0) * u128::from(whole)).checked_div(part.into()) {
            Some(saving) => Nanos(saving.try_into().unwrap_or(u64::MAX)),
            None => evidence.idle.time,
        };
        let idle: Nanos = run.idle.values().map(|cases| cases.time).sum();
        (mended, saving.min(idle + evidence.calls.time))
    }
}

/// Changes the `calls` of an excerpt as mending the flaw at these lines would.
fn mend(
    run: &mut LoopInRun<'_>,
    flaw: &Flaw,
    lines: &HashSet<LineId>,
    traced: &Traced<'_>,
    calls: &mut [Submission],
) {
    let is_everywhere = matches!(flaw.scope, Scope::AllLines | Scope::AllLinesLast);
    let may_serve_requests = run.may_serve_requests();
    let mut is_before_sleep = false;
    for ((call, original), line) in calls.iter_mut().zip(&traced.excerpt.calls).zip(&traced.lines).rev() {
        let mut asleep = 0.0;
        if original.before >= LONG {
            asleep = f64::from(may_serve_requests);
            for filler in run.lines.fillers(original.stack) {
                if flaw.host_code.contains(&filler.cause) && lines.contains(&filler.line) {
                    call.before =
                        call.before.saturating_sub(Nanos((original.before.0 as f64 * filler.share) as u64));
                } else if filler.cause == Cause::Waiting {
                    asleep += filler.share;
                }
            }
        }
        // A program that then waits for input has an answer to give first.
        let is_needed = is_before_sleep && original.awaits.is_some() && flaw.scope == Scope::EachLineThenAll;
        is_before_sleep = asleep > 0.5 || is_needed;
        // Without a line number, the other calls of the flaw's line cannot be told from the rest.
        let is_its_own = || {
            flaw.calls.contains(&original.class)
                || run.lines.get(*line).source.as_ref().is_some_and(|source| source.line.is_some())
        };
        let is_at_line = lines.contains(line) && is_its_own();
        let is_held_by_line = original.held_by.is_some_and(|stack| lines.contains(&run.lines.of(stack)));
        if !is_needed && (is_everywhere || is_at_line || is_held_by_line) {
            (flaw.mend)(run, call);
        }
    }
}

//! A loop whose steps take longer and longer.

use crate::findings::advice::Advice;
use crate::findings::rule::{Case, LoopInRun, Method, Rule};
use crate::model::{Cause, Source};
use crate::steps::Stretch;
use crate::text::time;
use foldhash::HashMap;
use gputrace_trace::units::Nanos;

pub const RULE: Rule = Rule {
    name: "slowing-down",
    method: Method::InSampledLoop(find),
    advice: Advice::general(
        "Look for something that grows from step to step, such as a cache, a list or a sequence.",
    ),
};

/// A briefer or a shorter run has no trend.
const MIN_TIME: Nanos = Nanos(2_000_000_000);
const MIN_STRETCHES: usize = 32;
/// Each of the last few stretches must be slower than nearly all of the first third, by this much.
const LAST: usize = 3;
const SLOWER: f64 = 1.2;
/// In a loop that waits for input this much, a step's time follows the input.
const WAITING: f64 = 0.1;

fn find(run: &mut LoopInRun<'_>) -> Option<Case> {
    let is_sampled = run.process.is_sampled();
    let stretches = &if is_sampled { &run.totals.sampled_trend } else { &run.totals.trend }.stretches;
    if stretches.len() < MIN_STRETCHES || run.totals.budget.time < MIN_TIME {
        return None;
    }
    // A sample does not tell waiting from other idle time.
    let waits = is_sampled || run.share(run.idle_for(Cause::Waiting).time) >= WAITING;
    let mean = |stretch: &Stretch| Nanos(if waits { stretch.busy } else { stretch.time }.0 / stretch.steps);
    let mut early = Vec::from_iter(stretches[..stretches.len() / 3].iter().map(mean));
    early.sort_unstable();
    let (usual, slow) = (early[early.len() / 2], early[early.len() * 3 / 4]);
    let late = stretches.iter().rev().take(LAST).map(mean).min()?;
    if (late.0 as f64) < slow.0 as f64 * SLOWER || late <= usual {
        return None;
    }
    let slower = stretches.iter().rev().take_while(|stretch| mean(stretch) > slow);
    let step_time = |stretch: &Stretch| Nanos(stretch.time.0 / stretch.steps);
    let usual_step = stretches[..stretches.len() / 3].iter().map(step_time).min()?;
    let (mut cost, mut saving, mut count) = (Nanos(0), Nanos(0), 0);
    for stretch in slower.clone() {
        let growth = mean(stretch).saturating_sub(usual);
        // Where the GPU was idle, it can do more in a step that takes no longer.
        let lost =
            if is_sampled { growth.min(step_time(stretch).saturating_sub(usual_step)) } else { growth };
        cost += Nanos(growth.0.saturating_mul(stretch.steps));
        saving += Nanos(lost.0.saturating_mul(stretch.steps));
        count += stretch.steps;
    }
    let worst = slower.max_by_key(|stretch| mean(stretch))?;
    let what = if waits { "The GPU's work in a step" } else { "A step" };
    Some(Case {
        message: format!(
            "{what} took {} at first, and {} at the end.",
            time(usual),
            time(mean(stretches.last()?))
        ),
        cost,
        share: Some(run.share(cost)),
        count,
        began: Some(worst.began),
        saving: Some(saving),
        source: line_that_grew(run, late.saturating_sub(usual), waits),
        ..Case::default()
    })
}

/// The line whose GPU time or host code has grown most, if it accounts for a third of the `growth` of a step.
fn line_that_grew(run: &mut LoopInRun<'_>, growth: Nanos, waits: bool) -> Option<Source> {
    let mut grown = HashMap::<Source, f64>::default();
    for (excerpt, sign) in run.totals.excerpts.ends().zip([-1.0, 1.0]) {
        let mut times = Vec::from_iter(excerpt.calls.iter().map(|call| (run.lines.of(call.stack), call.gpu)));
        if !waits {
            times.extend(
                run.lines.idle(&excerpt.budget).iter().map(|(reason, cases)| (reason.line, cases.time)),
            );
        }
        let mut by_line = HashMap::<_, Nanos>::default();
        times.into_iter().for_each(|(line, time)| *by_line.entry(line).or_default() += time);
        for (line, time) in by_line {
            if let Some(source) = &run.lines.get(line).source {
                *grown.entry(source.clone()).or_default() += sign * time.0 as f64 / excerpt.steps as f64;
            }
        }
    }
    let (source, most) = grown.into_iter().max_by(|one, other| one.1.total_cmp(&other.1))?;
    if most * 3.0 >= growth.0 as f64 { Some(source) } else { None }
}

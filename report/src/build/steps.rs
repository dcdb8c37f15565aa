//! The steps of the chief process, or its budget as a whole if no process has steps.

use crate::metadata::ProcessInfo;
use crate::model::{Budget, Cause, Idle, Loop, Phase, Source, Step, StepWork, Steps, WholeBudget};
use crate::snapshot::Snapshot;
use crate::steps::{self, Lines, knows_idle_time};
use foldhash::HashMap;
use gputrace_trace::units::{Nanos, Time};
use std::cmp::Reverse;

pub fn steps(snapshot: &Snapshot) -> Option<Steps> {
    let weighed = snapshot.processes_with_steps().filter_map(|process| {
        Some((snapshot.steps.loops(process).first()?.weight(), Reverse(process.index), process))
    });
    let (.., process) = weighed.max_by_key(|&(weight, index, _)| (weight, index))?;
    let loops = snapshot.steps.loops(process);
    let mut rows = loops.iter().filter_map(|each| one_loop(snapshot, process, each));
    let has_start = process.windows.is_empty()
        && snapshot.metadata.run(process.run).detail_from.is_none()
        && snapshot.selection.from.is_none();
    let warm_up = snapshot.steps.end_of_warm_up(process).filter(|_| has_start);
    let mut each = Vec::from_iter(each_step(snapshot, process));
    each.sort_by_key(|row| row.start_ns);
    Some(Steps {
        chief: rows.next()?,
        pid: process.pid(),
        warm_up_ns: warm_up.map(|end| snapshot.metadata.since_start(process, end)),
        other_loops: rows.collect(),
        each,
    })
}

/// That of the process with the most kernels.
pub fn whole_budget(snapshot: &Snapshot) -> Option<WholeBudget> {
    let kernels = |process: &ProcessInfo| snapshot.passes.processes[process.index].kernels;
    let process =
        snapshot.processes_with_steps().max_by_key(|process| (kernels(process), Reverse(process.index)))?;
    let whole = snapshot.steps.whole_budget(process);
    let budget = budget(snapshot, process, &whole, 1, Time(0));
    budget.busy_ns.filter(|busy| busy.0 > 0)?;
    Some(WholeBudget { pid: process.pid(), duration_ns: whole.time, budget })
}

/// The idle times of two processes over the run. If both have loops, it is over equally many of their steady steps.
pub fn comparable_idle_times(snapshot: &Snapshot, pair: [&ProcessInfo; 2]) -> [Vec<Idle>; 2] {
    let chief = |process| one_loop(snapshot, process, snapshot.steps.loops(process).first()?);
    let [Some(first), Some(second)] = pair.map(chief) else {
        return pair.map(|process| {
            budget(snapshot, process, &snapshot.steps.whole_budget(process), 1, Time(0)).idle
        });
    };
    let count = first.count;
    [first, second].map(|each| {
        let over_the_run = |idle: Idle| Idle { ns: Nanos(idle.ns.0.saturating_mul(count)), ..idle };
        each.budget.idle.into_iter().map(over_the_run).collect()
    })
}

fn one_loop(snapshot: &Snapshot, process: &ProcessInfo, totals: &steps::Loop) -> Option<Loop> {
    let moment = |time| snapshot.metadata.since_start(process, time);
    let (slowest_step, slowest) = totals.slowest?;
    let mean_ns = Nanos(totals.budget.time.0 / totals.times.count);
    Some(Loop {
        count: totals.count,
        mean_ns,
        median_ns: totals.times.statistics().median?,
        p99_ns: totals.times.percentile(99)?,
        budget: if process.is_sampled() {
            sampled_budget(snapshot, totals, mean_ns).unwrap_or_default()
        } else {
            budget(snapshot, process, &totals.budget, totals.times.count, totals.began?)
        },
        slowest_ns: slowest.time,
        slowest_step,
        slowest_at_ns: moment(slowest.began),
        start_ns: moment(totals.began?),
        warm_up_steps: totals.warm_up_steps,
        interrupted: totals.interrupted,
        interrupted_ns: totals.interrupted_time,
        steady: StepWork { kernel_ns: totals.work.kernel_ns.filter(|_| process.has_times()), ..totals.work },
    })
}

fn sampled_budget(snapshot: &Snapshot, totals: &steps::Loop, mean: Nanos) -> Option<Budget> {
    let known = Some(totals.sampled_trend.whole()).filter(|_| snapshot.metadata.has_lost_nothing())?;
    let busy = Nanos(known.busy.0.checked_div(known.steps)?).min(mean);
    let idle = Idle { cause: Cause::Unknown, ns: mean.saturating_sub(busy), source: None, is_before: false };
    Some(Budget { busy_ns: Some(busy), idle: Vec::from_iter(Some(idle).filter(|idle| idle.ns.0 > 0)) })
}

/// The mean of `count` equal parts of `totals`, which begin at `from`.
fn budget(
    snapshot: &Snapshot,
    process: &ProcessInfo,
    totals: &steps::Budget,
    count: u64,
    from: Time,
) -> Budget {
    if totals.lacks_times || !knows_idle_time(&snapshot.metadata, process, from) {
        return Budget::default();
    }
    let mut lines = Lines::new(&snapshot.metadata, process.index, totals);
    let mut by_line = HashMap::<(Cause, Option<Source>, bool), Nanos>::default();
    by_line.insert((Cause::Tracing, None, false), totals.tracing);
    for (reason, cases) in lines.idle(totals) {
        let source = lines.get(reason.line).source.clone();
        let is_before = reason.is_before && source.is_some();
        *by_line.entry((reason.cause, source, is_before)).or_default() += cases.time;
    }
    let means = by_line.into_iter().map(|((cause, source, is_before), time)| Idle {
        cause,
        ns: Nanos(time.0 / count),
        source,
        is_before,
    });
    let mut idle = Vec::from_iter(means.filter(|idle| idle.ns.0 > 0));
    idle.sort_by_cached_key(|idle| (Reverse(idle.ns), idle.cause, idle.source.clone(), idle.is_before));
    // What the divisions round off goes to the busy time, so that all adds up.
    let busy = Nanos(totals.time.0 / count).saturating_sub(idle.iter().map(|idle| idle.ns).sum());
    Budget { busy_ns: Some(busy), idle }
}

/// Loop by loop.
pub fn each_step(snapshot: &Snapshot, process: &ProcessInfo) -> impl Iterator<Item = Step> {
    let rows = (1..).zip(snapshot.steps.loops(process)).flat_map(move |(loop_number, totals)| {
        (1..).zip(totals.steps.iter()).map(move |(number, step)| {
            let time = Some(step.time).filter(|_| step.phase != Phase::Untimed);
            let knows_idle_time = knows_idle_time(&snapshot.metadata, process, step.began);
            Step {
                loop_number,
                step: number,
                phase: step.phase,
                start_ns: snapshot.metadata.since_start(process, step.began),
                duration_ns: time,
                busy_ns: time
                    .filter(|_| knows_idle_time)
                    .map(|time| time.saturating_sub(step.idle))
                    .or(step.expected),
                calls: step.calls,
            }
        })
    });
    rows.filter(|row| !snapshot.selection.is_steady || row.phase != Phase::WarmUp)
}

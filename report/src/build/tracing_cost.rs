//! What tracing itself is estimated to have cost. docs/report.md describes the method.

use crate::metadata::ProcessInfo;
use crate::model::{Completeness, Share, Totals, TracingCost};
use crate::snapshot::Snapshot;
use crate::stats::sum_counts;
use crate::steps::knows_idle_time;
use gputrace_trace::record::TimerKind;
use gputrace_trace::units::{Nanos, Time};

/// Rough allowances, in nanoseconds, for what is added to any call, to any call once CUPTI is attached,
/// to a timed call, to a timed node, and to any node once CUPTI is attached.
const CALL: u64 = 700;
const CALL_UNDER_VENDOR: u64 = 3_000;
const TIMED_CALL: u64 = 8_000;
const TIMED_NODE: u64 = 1_000;
const NODE_UNDER_VENDOR: u64 = 300;

/// It is the mean over the processes that used a GPU.
pub fn tracing_cost(
    snapshot: &Snapshot,
    totals: &Totals,
    completeness: &Completeness,
) -> Option<TracingCost> {
    let processes =
        Vec::from_iter(snapshot.selected_processes().filter(|process| !process.devices.is_empty()));
    let idle: Option<Nanos> = processes.iter().map(|process| idle_time(snapshot, process)).sum();
    let cost = idle.unwrap_or_else(|| hosts_time(snapshot, &processes, totals, completeness));
    let cost_ns = Nanos(cost.0.checked_div(processes.len() as u64)?);
    let cost_ns = totals.recorded_ns.map_or(cost_ns, |recorded| cost_ns.min(recorded));
    let share = totals.recorded_ns.and_then(|recorded| Share::of(cost_ns, recorded));
    Some(TracingCost { cost_ns, share, is_upper_bound: idle.is_none() })
}

/// The idle time that is put down to the tracer, where that is known for the whole run.
fn idle_time(snapshot: &Snapshot, process: &ProcessInfo) -> Option<Nanos> {
    let budget = snapshot.steps.whole_budget(process);
    let is_known = process.timer() == TimerKind::Vendor
        && knows_idle_time(&snapshot.metadata, process, Time(0))
        && snapshot.metadata.run(process.run).detail_from.is_none()
        && budget.time.0 > 0
        && !budget.lacks_times;
    is_known.then_some(budget.tracing)
}

/// A queue of work on the GPU hides any part of this.
fn hosts_time(
    snapshot: &Snapshot,
    processes: &[&ProcessInfo],
    totals: &Totals,
    completeness: &Completeness,
) -> Nanos {
    let calls = sum_counts(snapshot.passes.calls.by_function.values().map(|calls| calls.times.count));
    let has_vendor = processes.iter().any(|process| process.timer() == TimerKind::Vendor);
    let nodes = scale(totals.graph_kernels, snapshot.passes.graphs.replays.times.count, totals.graph_replays);
    let nodes = if has_vendor { nodes } else { 0 };
    let timed_calls =
        completeness.timed.saturating_sub(nodes).saturating_add(snapshot.passes.graphs.replays.times.count);
    let per_call = if has_vendor && completeness.is_sampled { CALL_UNDER_VENDOR } else { CALL };
    let other_nodes = if has_vendor { totals.graph_kernels.saturating_sub(nodes) } else { 0 };
    let parts =
        [(calls, per_call), (timed_calls, TIMED_CALL), (nodes, TIMED_NODE), (other_nodes, NODE_UNDER_VENDOR)];
    Nanos(sum_counts(parts.map(|(count, each)| count.saturating_mul(each))))
}

fn scale(count: u64, part: u64, whole: u64) -> u64 {
    (count as f64 * part as f64 / whole.max(1) as f64) as u64
}

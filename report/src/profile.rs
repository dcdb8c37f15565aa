//! What each call stack costs, for flame graphs and pprof.

use crate::memory::{HolderNames, Moment};
use crate::metadata::{ProcessIndex, ProcessInfo};
use crate::model::{Cause, Report};
use crate::passes::stacks::Subject;
use crate::snapshot::Snapshot;
use crate::sources::{CallStack, CallStacks};
use crate::steps::{Budget, knows_idle_time};
use crate::text::KernelName;
use foldhash::HashMap;
use gputrace_trace::units::{Bytes, Nanos, StackId, Time};
use std::collections::BTreeMap;
use std::sync::Arc;

/// What stands below a stack's last frame and its operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Leaf {
    Kernel,
    Copy,
    Idle,
    Memory,
}

#[derive(Clone, Copy, Default)]
pub struct Costs {
    pub gpu: Nanos,
    pub launches: u64,
    pub copied: Bytes,
    /// In the steady steps, or in all of a process that has no steps.
    pub idle: Nanos,
    /// What it held on the GPU at its process's peak.
    pub memory: Bytes,
}

pub struct StackCosts {
    pub rank: Option<u32>,
    pub stack: Option<Arc<CallStack>>,
    pub leaf: Leaf,
    pub name: Arc<str>,
    pub costs: Costs,
}

type Rows = BTreeMap<(Option<(ProcessIndex, StackId)>, Leaf, Arc<str>), Costs>;

/// In an order that depends on the traces alone.
pub fn profile(snapshot: &Snapshot, report: &Report) -> Vec<StackCosts> {
    let mut rows = Rows::new();
    if report.has_stacks {
        add_work(snapshot, &mut rows);
    } else {
        add_totals(report, &mut rows);
    }
    let mut names = HolderNames::new(&snapshot.metadata);
    for process in snapshot.selected_processes() {
        add_idle_time(snapshot, process, &mut rows);
        add_memory(snapshot, process, &mut names, &mut rows);
    }
    let (metadata, mut stacks) = (&snapshot.metadata, CallStacks::default());
    let row = |((place, leaf, name), costs): ((Option<(ProcessIndex, StackId)>, _, _), _)| StackCosts {
        rank: place.and_then(|(process, _)| metadata.process(process).rank()),
        stack: place.and_then(|(process, stack)| stacks.get(metadata, process, stack)),
        leaf,
        name,
        costs,
    };
    rows.into_iter().map(row).collect()
}

fn add_work(Snapshot { metadata, passes, .. }: &Snapshot, rows: &mut Rows) {
    let mut kernels = HashMap::<_, Arc<str>>::default();
    for &((process, stack, subject), ref totals) in
        passes.stacks.totals.iter().filter(|(_, totals)| totals.work.operations > 0)
    {
        let (leaf, name) = match subject {
            Subject::Kernel(name) => {
                let demangle = || KernelName::new(metadata.texts.get(name)).short.into();
                (Leaf::Kernel, kernels.entry(name).or_insert_with(demangle).clone())
            }
            Subject::Transfer(direction) => (Leaf::Copy, direction.label().into()),
            Subject::Call(_) => (Leaf::Kernel, "graph".into()),
            Subject::Unknown => (Leaf::Kernel, "(work with no stack)".into()),
        };
        let costs = rows.entry((Some((process, stack)), leaf, name)).or_default();
        costs.gpu += totals.work.time().unwrap_or_default();
        costs.launches += totals.work.kernels;
        costs.copied += totals.work.copied_bytes;
    }
}

/// For traces with no stacks.
fn add_totals(report: &Report, rows: &mut Rows) {
    for kernel in &report.kernels {
        let costs = rows.entry((None, Leaf::Kernel, kernel.name.as_str().into())).or_default();
        costs.gpu += kernel.total_ns.unwrap_or_default();
        costs.launches = costs.launches.saturating_add(kernel.count);
    }
    let in_kernels = report.kernels.iter().filter_map(|kernel| kernel.total_ns).sum();
    if report.completeness.opaque_replays > 0 {
        let in_graphs = report.totals.kernel_ns.unwrap_or_default().saturating_sub(in_kernels);
        rows.entry((None, Leaf::Kernel, "graph".into())).or_default().gpu += in_graphs;
    }
    for transfer in &report.transfers {
        let costs = rows.entry((None, Leaf::Copy, transfer.kind.as_str().into())).or_default();
        costs.gpu += transfer.total_ns.filter(|_| transfer.kind != "HtoH").unwrap_or_default();
        costs.copied += if transfer.kind == "memset" { Bytes(0) } else { transfer.bytes };
    }
}

fn add_idle_time(snapshot: &Snapshot, process: &ProcessInfo, rows: &mut Rows) {
    let mut add = |budget: &Budget, from: Time| {
        if budget.lacks_times || !knows_idle_time(&snapshot.metadata, process, from) {
            return;
        }
        let tracing = (Cause::Tracing, StackId(0), budget.tracing);
        for (cause, stack, time) in budget.idle_by_stack().into_iter().chain([tracing]) {
            let name = format!("idle, {}", cause.wording()).into();
            rows.entry((Some((process.index, stack)), Leaf::Idle, name)).or_default().idle += time;
        }
    };
    match &snapshot.steps.loops(process)[..] {
        _ if !snapshot.suites.tests.is_empty() => {}
        [] => add(&snapshot.steps.whole_budget(process), Time(0)),
        loops => loops.iter().for_each(|each| add(&each.budget, each.began.unwrap_or_default())),
    }
}

fn add_memory(snapshot: &Snapshot, process: &ProcessInfo, names: &mut HolderNames<'_>, rows: &mut Rows) {
    for (&place, ledger) in
        snapshot.holdings[process.index].ledgers.iter().filter(|(place, _)| place.is_gpu())
    {
        for (holder, amount) in ledger.holders(Some(Moment::Peak)) {
            // The line that happened to grow an allocator's pool is not to blame for it.
            let (stack, name) = match names.of(process.index, place, holder).0 {
                name if name.source.is_none() => (StackId(0), name.brief()),
                _ => (holder.stack, "memory".into()),
            };
            rows.entry((Some((process.index, stack)), Leaf::Memory, name.into())).or_default().memory +=
                amount.bytes;
        }
    }
}

//! The rows of source lines and operators.

use super::scopes::work;
use crate::model::{Operator, Source, SourceLine};
use crate::passes::stacks::{StackTotals, Subject};
use crate::snapshot::Snapshot;
use crate::sources::{CallStacks, Lack, NO_STACKS};
use crate::text::KernelName;
use foldhash::HashMap;
use gputrace_trace::text::TextId;
use gputrace_trace::units::Nanos;
use std::cmp::Reverse;
use std::collections::BTreeSet;

/// How many modules a note names.
const NAMED: usize = 3;

#[derive(Default)]
pub struct Sources {
    pub has_stacks: bool,
    pub lines: Vec<SourceLine>,
    pub operators: Vec<Operator>,
    /// The operator for which each kernel spent most time.
    pub of_kernels: HashMap<TextId, String>,
    /// On how to get more.
    pub remarks: Vec<String>,
}

/// What a line does: an operator if it has one.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Action {
    Operator(String),
    Other(Subject),
}

#[derive(Default)]
struct Line {
    totals: StackTotals,
    backward: StackTotals,
    /// The operations, and then the other calls.
    actions: HashMap<Action, (u64, u64)>,
    inside: HashMap<Source, Line>,
}

impl Line {
    fn add(&mut self, totals: &StackTotals, action: &Action, is_backward: bool) {
        self.totals.merge(totals);
        if is_backward {
            self.backward.merge(totals);
        } else {
            let counts = self.actions.entry(action.clone()).or_default();
            counts.0 = counts.0.saturating_add(totals.work.operations);
            counts.1 += totals.work.syncs + totals.work.allocations + totals.work.replays;
        }
    }
}

pub fn sources(snapshot: &Snapshot) -> Sources {
    let Snapshot { metadata, passes, .. } = snapshot;
    if metadata.processes.iter().all(|process| process.stacks.is_empty()) {
        let is_asked_for = !snapshot.selection.sources.is_empty();
        return Sources {
            remarks: Vec::from_iter(is_asked_for.then(|| NO_STACKS.into())),
            ..Sources::default()
        };
    }
    let mut stacks = CallStacks::default();
    let mut lines = HashMap::<Source, Line>::default();
    let mut operators = HashMap::<Option<String>, StackTotals>::default();
    let mut kernels = HashMap::<(TextId, String), (Nanos, u64)>::default();
    let mut lacks = BTreeSet::new();
    for &((process, id, subject), ref totals) in
        passes.stacks.totals.iter().filter(|(_, totals)| totals.work.has_work())
    {
        let stack = stacks.get(metadata, process, id).unwrap_or_default();
        let operator = stack.operator().map(String::from);
        let action = operator.clone().map_or(Action::Other(subject), Action::Operator);
        let line =
            lines.entry(stack.source.as_ref().map(|frame| frame.source()).unwrap_or_default()).or_default();
        line.add(totals, &action, stack.is_backward);
        if let Some(frame) = &stack.in_package {
            line.inside.entry(frame.source()).or_default().add(totals, &action, stack.is_backward);
        }
        if let Some(frame) = &stack.source {
            lacks.extend(frame.lack.map(|lack| (lack, frame.file.clone())));
        }
        if let (Subject::Kernel(name), Some(operator)) = (subject, &operator) {
            let (time, count) = kernels.entry((name, operator.clone())).or_default();
            *time += totals.work.time().unwrap_or_default();
            *count += totals.work.kernels;
        }
        operators.entry(operator).or_default().merge(totals);
    }

    let mut kernels = Vec::from_iter(kernels);
    kernels.sort_by(|(a, a_cost), (b, b_cost)| a_cost.cmp(b_cost).then_with(|| a.cmp(b)));
    if operators.keys().all(Option::is_none) {
        operators.clear();
    }
    let mut operators: Vec<_> =
        operators.into_iter().map(|(name, totals)| Operator { name, work: work(&totals.work) }).collect();
    operators.sort_by_cached_key(|row| (Reverse((row.work.gpu_ns, row.work.operations)), row.name.clone()));
    Sources {
        has_stacks: true,
        lines: rows(snapshot, lines),
        operators,
        of_kernels: kernels.into_iter().map(|(pair, _)| pair).collect(),
        remarks: remarks(&lacks),
    }
}

/// A line costs the GPU's time, and the time that the host waits in it.
fn rows(snapshot: &Snapshot, lines: HashMap<Source, Line>) -> Vec<SourceLine> {
    let mut rows: Vec<_> = lines.into_iter().map(|(source, line)| row(snapshot, source, line)).collect();
    let cost = |row: &SourceLine| (row.work.gpu_ns.unwrap_or_default() + row.waiting_ns, row.work.operations);
    rows.sort_by(|a, b| cost(b).cmp(&cost(a)).then_with(|| a.source.cmp(&b.source)));
    rows
}

fn row(snapshot: &Snapshot, source: Source, line: Line) -> SourceLine {
    let metadata = &snapshot.metadata;
    let most = line.actions.values().max().copied();
    // Ties go by the recorded names, so that two runs agree and only one is demangled.
    let name = |action: &Action| match action {
        Action::Operator(name) => name.clone().into_bytes(),
        Action::Other(Subject::Kernel(name) | Subject::Call(name)) => metadata.texts.get(*name).into(),
        Action::Other(Subject::Transfer(direction)) => direction.label().into(),
        Action::Other(Subject::Unknown) => Vec::new(),
    };
    let mostly = line
        .actions
        .iter()
        .filter(|&(_, counts)| Some(*counts) == most)
        .map(|(action, _)| name(action))
        .min();
    SourceLine {
        source,
        backward_ns: line.backward.work.time(),
        work: work(&line.totals.work),
        copies: line.totals.copies,
        waiting_ns: line.totals.waiting,
        mostly: mostly.filter(|name| !name.is_empty()).map(|name| KernelName::new(&name).short),
        inside: rows(snapshot, line.inside),
    }
}

fn remarks(lacks: &BTreeSet<(Lack, String)>) -> Vec<String> {
    let mut remarks = Vec::new();
    for (lack, advice) in [
        (
            Lack::DebugInformation,
            "has no debug information, so sources are functions. For lines, build with -g; it does not slow the program.",
        ),
        (
            Lack::Symbols,
            "has no symbols, so sources are offsets. For lines, build with -g and do not strip it, or keep a debug file beside it.",
        ),
        (Lack::File, "was deleted or replaced before it could be read, so sources are offsets."),
        (
            Lack::LookUp,
            "has not been read for its lines, so some sources are offsets. The run is still going, or its helper process failed.",
        ),
    ] {
        let modules = lacks.iter().filter(|(its_lack, _)| *its_lack == lack).take(NAMED);
        remarks.extend(modules.map(|(_, module)| format!("{module} {advice}")));
    }
    remarks
}

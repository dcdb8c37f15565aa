//! The third stage: gives each operation its test, its ranges and its stack, and decides whether it is selected.
//!
//! Calls carry no test or range in the trace. Those are found here by time, and nowhere else.

mod filter;
mod graphs;
mod likeness;
mod range_patterns;
mod ranges;
mod replay_check;
mod replays;
mod selection;

pub use graphs::GraphOrigins;
pub use likeness::{Expected, GraphKey, GroupKey, Likeness};
pub use range_patterns::RangePatterns;
pub use ranges::{Lane, RangeChange, RangeName, RangeTracker, UnendedRanges};
pub use selection::Selection;

use crate::metadata::{Metadata, PerProcess, ProcessIndex, ProcessInfo, RunInfo};
use crate::op::{Op, Work};
use filter::{Candidate, Filter};
use gputrace_trace::record::{GraphNode, NodeAction, Scope, ScopeKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, StackId, ThreadId, Time};
use likeness::Groups;
use ranges::OpenRange;
use replay_check::ReplayCheck;
use replays::Replays;

/// An operation, with all that is known of where in the program it was submitted.
pub struct Event<'a> {
    pub op: &'a Op,
    /// False if its call failed, or was only captured.
    pub ran: bool,
    /// It passes the filters, and was not submitted in a pause.
    pub is_selected: bool,
    /// It passes the filters, apart from `--name`.
    pub matches_all_but_name: bool,
    pub process: &'a ProcessInfo,
    /// The test, or the other part of a suite's run.
    pub scope: Option<&'a Scope>,
    /// For a node it is the stack that made it, or else that of its replay.
    pub stack: StackId,
    /// `Some` for the GPU work of a process that timed only a sample.
    pub likeness: Option<&'a Likeness>,
    /// It is inside the ranges that are open in this lane. `None` if it is in no range.
    pub lane: Option<Lane>,
    /// What the passes have to know of the ranges before they take it.
    pub range_changes: &'a [RangeChange],
    /// The last kernel that the process has launched, which may be this one.
    pub last_kernel: Option<TextId>,
    /// As of the segment that is being read.
    pub metadata: &'a Metadata,
    pub selection: &'a Selection,
    tracker: &'a RangeTracker,
}

impl Event<'_> {
    pub fn run(&self) -> &RunInfo {
        self.metadata.run(self.process.run)
    }

    /// For how long it is taken to have kept the GPU busy, if its process timed only a sample.
    #[inline(always)]
    pub fn expected_time(&self) -> Option<Expected> {
        self.likeness
            .map(|likeness| if self.op.work.is_on_host() { Expected::Time(Nanos(0)) } else { likeness.time })
    }

    /// The name of the test whose own process submitted it.
    pub fn test(&self) -> Option<TextId> {
        self.scope.filter(|scope| scope.kind == ScopeKind::Test).map(|scope| scope.name)
    }

    /// Whether it is a call that ran or work on the GPU, and not an annotation.
    #[inline]
    pub fn is_activity(&self) -> bool {
        self.ran && !matches!(self.op.work, Work::Annotation(_))
    }

    /// The innermost ranges that hold its call, and for a backward pass those that ran it.
    pub fn open_ranges(&self) -> Vec<RangeName> {
        let mut open = Vec::new();
        if let Some(call) = &self.op.call {
            self.tracker.open_on(self.process.index, call.thread, call.start, &mut open);
        }
        let others = self.range_changes.iter().filter_map(|change| match change {
            RangeChange::HeldBy(name) => Some(*name),
            _ => None,
        });
        open.iter().map(|range| range.name).chain(others).collect()
    }

    /// The shortest range that `thread` was in for most of a stretch that has just ended.
    pub fn range_around(&self, thread: ThreadId, from: Time, to: Time) -> Option<RangeName> {
        self.tracker.around(self.process.index, thread, from, to)
    }
}

#[derive(Clone, Default)]
pub struct Attributor {
    pub selection: Selection,
    pub ranges: RangeTracker,
    pub graphs: GraphOrigins,
    /// The ranges that hold the operation in hand, besides those of its own thread.
    holders: Vec<OpenRange>,
    /// `None` if the selection has no filter.
    filter: Option<Filter>,
    last_kernels: PerProcess<Option<TextId>>,
    groups: Groups,
    replay_check: ReplayCheck,
    replays: Replays,
    likeness: Option<Likeness>,
}

impl Attributor {
    pub fn new(selection: Selection) -> Self {
        let filter = if selection.has_filters() { Some(Filter::new(&selection)) } else { None };
        let ranges = RangeTracker::new(selection.ranges_span_threads);
        Self { selection, ranges, filter, ..Self::default() }
    }

    /// Takes what happens to the nodes of graphs, in order among the operations.
    pub fn follow_node(&mut self, metadata: &Metadata, process: ProcessIndex, node: &GraphNode) {
        self.holders.clear();
        if node.action == NodeAction::Create {
            self.ranges.open_on(process, node.thread, node.time, &mut self.holders);
            self.add_callers_ranges(metadata.process(process), node.stack, node.time);
        }
        self.graphs.follow(process, node, &self.holders);
    }

    /// Takes each operation before it is attributed, and adds those to `ops` that come next. A replay loses the nodes
    /// that its timer got wrong, and in a sampled process gets those that it lacks.
    pub fn correct_replays(&mut self, process: &ProcessInfo, op: Op, ops: &mut Vec<Op>) {
        let first = ops.len();
        if process.checks_replays {
            self.replay_check.take(&self.graphs, process.index, op, ops);
        } else {
            ops.push(op);
        }
        if process.is_sampled() {
            // A replay that lacks its nodes is the last.
            for at in first..ops.len() {
                let nodes = self.replays.complete(&self.graphs, process.index, &mut ops[at]);
                ops.extend(nodes);
            }
        }
    }

    #[inline(never)]
    fn find_likeness(&mut self, process: &ProcessInfo, op: &Op) -> Option<Likeness> {
        let graph = match op.work {
            Work::Replay { graph, .. } => replays::key(&self.graphs, process.index, graph),
            _ => GraphKey::default(),
        };
        self.groups.follow(process, op, graph)
    }

    /// PyTorch runs the backward pass on a thread of its own, while the caller waits.
    fn add_callers_ranges(&mut self, process: &ProcessInfo, stack: StackId, time: Time) {
        if let Some(stack) = process.stacks.get(&stack).filter(|stack| stack.caller_thread.0 != 0) {
            self.ranges.open_on(process.index, stack.caller_thread, time, &mut self.holders);
        }
    }

    /// Takes the operations of each process in order.
    #[inline(always)]
    pub fn attribute<'a>(
        &'a mut self,
        metadata: &'a Metadata,
        process: ProcessIndex,
        op: &'a Op,
    ) -> Event<'a> {
        let info = metadata.process(process);
        let ran = op.ran();
        if let Work::Kernel { name, .. } = op.work
            && ran
        {
            self.last_kernels[process] = Some(name);
        }
        let scope = op.time().and_then(|time| info.scope_at(time));
        self.holders.clear();
        let mut stack = op.stack;
        let is_sampled = ran && info.is_sampled();
        if is_sampled {
            self.likeness = self.find_likeness(info, op);
            stack = self.likeness.map_or(stack, |likeness| likeness.stack);
        }
        if let Some(origin) = self.graphs.of(process, op) {
            stack = if origin.stack.0 == 0 { stack } else { origin.stack };
            self.holders.extend_from_slice(&origin.ranges);
        } else if self.ranges.has_ranges(process) && stack.0 != 0 {
            self.add_callers_ranges(info, stack, op.time().unwrap_or_default());
        }
        let mut is_selected = !is_in_a_pause(info, op);
        let mut matches_all_but_name = true;
        let mut begins_wanted_range = false;
        if let Some(filter) = &mut self.filter {
            begins_wanted_range = filter.ranges.is_begun_by(metadata, op);
            let candidate = Candidate { op, process: info, scope, stack, metadata };
            matches_all_but_name = filter.passes(&self.selection, &candidate)
                && (self.selection.ranges.is_empty()
                    || begins_wanted_range
                    || self.holders.iter().any(|range| range.is_wanted)
                    || self.ranges.is_in_wanted_range(process, op));
            let names = &self.selection.names;
            is_selected &= matches_all_but_name && (names.is_empty() || filter.has_name(names, &candidate));
        }
        let lane = self.ranges.follow(process, op, is_selected && ran, begins_wanted_range);
        if !self.holders.is_empty() && is_selected {
            self.ranges.add_holders(&self.holders);
        }
        Event {
            op,
            ran,
            is_selected,
            matches_all_but_name,
            process: info,
            scope,
            stack,
            likeness: self.likeness.as_ref().filter(|_| is_sampled),
            lane,
            range_changes: self.ranges.changes(),
            last_kernel: self.last_kernels[process],
            metadata,
            selection: &self.selection,
            tracker: &self.ranges,
        }
    }
}

/// Allocations and migrations are the only operations that are recorded in a pause.
#[inline(always)]
fn is_in_a_pause(process: &ProcessInfo, op: &Op) -> bool {
    match op.work {
        Work::Memory(memory) => memory.paused,
        // A trim restates it.
        Work::Tensor(_) => op.time() == Some(Time(0)),
        Work::Migration(..) => {
            let earlier = process.windows.partition_point(|window| Some(window.time) <= op.time());
            process.windows[..earlier].last().is_some_and(|window| !window.is_open)
        }
        _ => false,
    }
}

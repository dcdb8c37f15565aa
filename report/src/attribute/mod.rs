//! The third stage: gives each operation its test and its ranges, and decides whether it is selected.
//!
//! Calls carry neither in the trace. They are found here by time, and nowhere else.

mod filter;
mod ranges;
mod selection;

pub use ranges::{Lane, RangeChange, RangeName, RangeTracker, UnendedRanges};
pub use selection::Selection;

use crate::metadata::{Metadata, PerProcess, ProcessIndex, ProcessInfo, RunInfo};
use crate::op::{Op, Work};
use filter::{Candidate, Filter};
use gputrace_trace::record::{Scope, ScopeKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{ThreadId, Time};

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

    /// The name of the test whose own process submitted it.
    pub fn test(&self) -> Option<TextId> {
        self.scope.filter(|scope| scope.kind == ScopeKind::Test).map(|scope| scope.name)
    }

    /// Whether it is a call that ran or work on the GPU, and not an annotation.
    #[inline]
    pub fn is_activity(&self) -> bool {
        self.ran && !matches!(self.op.work, Work::Annotation(_))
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
    /// `None` if the selection has no filter.
    filter: Option<Filter>,
    last_kernels: PerProcess<Option<TextId>>,
}

impl Attributor {
    pub fn new(selection: Selection) -> Self {
        let filter = if selection.has_filters() { Some(Filter::new(&selection)) } else { None };
        let ranges = RangeTracker::new(selection.ranges_span_threads);
        Self { selection, ranges, filter, ..Self::default() }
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
        let mut is_selected = !is_in_a_pause(info, op);
        let mut matches_all_but_name = true;
        let mut begins_wanted_range = false;
        if let Some(filter) = &mut self.filter {
            begins_wanted_range = filter.begins_wanted_range(metadata, op);
            let candidate = Candidate { op, process: info, scope, metadata };
            matches_all_but_name = filter.passes(&self.selection, &candidate)
                && (self.selection.ranges.is_empty()
                    || begins_wanted_range
                    || self.ranges.is_in_wanted_range(process, op));
            let names = &self.selection.names;
            is_selected &= matches_all_but_name && (names.is_empty() || filter.has_name(names, &candidate));
        }
        let lane = self.ranges.follow(process, op, is_selected && ran, begins_wanted_range);
        Event {
            op,
            ran,
            is_selected,
            matches_all_but_name,
            process: info,
            scope,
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
        Work::Migration(..) => {
            let earlier = process.windows.partition_point(|window| Some(window.time) <= op.time());
            process.windows[..earlier].last().is_some_and(|window| !window.is_open)
        }
        _ => false,
    }
}

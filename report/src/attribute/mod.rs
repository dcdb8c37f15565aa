//! The third stage: gives each operation its test and its ranges, and decides whether it is selected.
//!
//! Calls carry neither in the trace. They are found here by time, and nowhere else.

mod filter;
mod ranges;
mod selection;

pub use ranges::{RangeChange, RangeIndex, RangeName, RangeTracker};
pub use selection::Selection;

use crate::metadata::{Metadata, PerProcess, ProcessIndex, ProcessInfo, RunInfo};
use crate::op::{Op, Work};
use filter::Filter;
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
    pub process: &'a ProcessInfo,
    /// The test, or the other part of a suite's run.
    pub scope: Option<&'a Scope>,
    /// The ranges that it is inside. Each name counts once.
    pub ranges: &'a [RangeIndex],
    /// What it does to the ranges, if it is an annotation.
    pub range_change: Option<RangeChange>,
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
    /// The ranges of the operation in hand.
    enclosing: Vec<RangeIndex>,
}

impl Attributor {
    pub fn new(selection: Selection) -> Self {
        let filter = if selection.has_filters() { Some(Filter::default()) } else { None };
        Self { selection, filter, ..Self::default() }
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
        let mut range_change = None;
        match op.work {
            Work::Kernel { name, .. } if ran => self.last_kernels[process] = Some(name),
            Work::Annotation(annotation) => range_change = self.ranges.follow(process, &annotation),
            _ => {}
        }
        self.ranges.find_enclosing(process, op, self.selection.ranges_span_threads, &mut self.enclosing);
        let mut event = Event {
            op,
            ran,
            is_selected: !is_in_a_pause(info, op),
            process: info,
            scope: op.time().and_then(|time| info.scope_at(time)),
            ranges: &self.enclosing,
            range_change,
            last_kernel: self.last_kernels[process],
            metadata,
            selection: &self.selection,
            tracker: &self.ranges,
        };
        if let Some(filter) = &mut self.filter {
            event.is_selected = event.is_selected && filter.passes(&event);
        }
        event
    }
}

/// Allocations and migrations are the only operations that are recorded in a pause.
#[inline(always)]
fn is_in_a_pause(process: &ProcessInfo, op: &Op) -> bool {
    match op.work {
        Work::Memory(memory) => memory.paused,
        Work::Migration(..) => {
            let window = process.windows.iter().rfind(|window| Some(window.time) <= op.time());
            window.is_some_and(|window| !window.is_open)
        }
        _ => false,
    }
}

//! Follows the NVTX and ROCTx ranges that are open, to tell which of them a call is inside.

use crate::metadata::{PerProcess, ProcessIndex};
use crate::op::Op;
use foldhash::HashMap;
use gputrace_trace::record::{Annotation, AnnotationKind, Call};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, ThreadId, Time};
use std::collections::{BTreeMap, VecDeque};

/// How many ranges that have ended are kept for calls whose records come late.
const ENDED: usize = 4096;

/// The name of a range or a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RangeName {
    pub domain: TextId,
    pub name: TextId,
}

/// Stands for all ranges of one name. Names are numbered from 0 as they first appear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RangeIndex(pub usize);

#[derive(Clone, Copy)]
pub enum RangeChange {
    /// `parent` is the range that it is directly inside.
    Began {
        range: RangeIndex,
        parent: Option<RangeIndex>,
    },
    Ended {
        range: RangeIndex,
        duration: Nanos,
    },
    /// A pop or an end that matches no range.
    UnmatchedEnd,
    Mark(RangeName),
}

#[derive(Clone, Copy)]
struct Range {
    index: RangeIndex,
    thread: ThreadId,
    start: Time,
}

#[derive(Clone, Default)]
struct ProcessRanges {
    /// Each thread's, by id, which is the order that they began in.
    open: HashMap<ThreadId, BTreeMap<u64, Range>>,
    threads: HashMap<u64, ThreadId>,
    ended: VecDeque<(Range, Time)>,
}

impl ProcessRanges {
    fn open_in(&self, thread: ThreadId) -> impl Iterator<Item = &Range> {
        self.open.get(&thread).into_iter().flat_map(BTreeMap::values)
    }

    fn all_open(&self) -> impl Iterator<Item = &Range> {
        self.open.values().flat_map(BTreeMap::values)
    }

    fn ended_since(&self, time: Time) -> impl Iterator<Item = &(Range, Time)> {
        self.ended.iter().rev().take_while(move |&&(_, end)| end >= time)
    }

    fn end(&mut self, id: u64, time: Time) -> Option<Range> {
        let thread = self.threads.remove(&id)?;
        let range = self.open.get_mut(&thread)?.remove(&id)?;
        if self.ended.len() == ENDED {
            self.ended.pop_front();
        }
        self.ended.push_back((range, time));
        Some(range)
    }

    fn find_enclosing(&self, call: &Call, any_thread: bool, found: &mut Vec<RangeIndex>) {
        let holds = |range: &&Range| range.start <= call.start && (any_thread || range.thread == call.thread);
        if any_thread {
            found.extend(self.all_open().filter(holds).map(|range| range.index));
        } else {
            found.extend(self.open_in(call.thread).filter(holds).map(|range| range.index));
        }
        let ended = self.ended_since(call.start).map(|(range, _)| range);
        found.extend(ended.filter(holds).map(|range| range.index));
        found.sort_unstable();
        found.dedup();
    }
}

#[derive(Clone, Default)]
pub struct RangeTracker {
    names: Vec<RangeName>,
    indexes: HashMap<RangeName, RangeIndex>,
    processes: PerProcess<ProcessRanges>,
}

impl RangeTracker {
    pub fn name(&self, range: RangeIndex) -> RangeName {
        self.names[range.0]
    }

    /// The ranges that `process` has not ended.
    pub fn unended(&self, process: ProcessIndex) -> impl Iterator<Item = RangeName> {
        self.processes[process].all_open().map(|range| self.name(range.index))
    }

    pub(super) fn follow(&mut self, process: ProcessIndex, annotation: &Annotation) -> Option<RangeChange> {
        let Annotation { kind, time, thread, id, name, domain } = *annotation;
        let name = RangeName { domain, name };
        let ranges = &mut self.processes[process];
        match kind {
            AnnotationKind::Push | AnnotationKind::Start => {
                let index = *self.indexes.entry(name).or_insert_with(|| {
                    self.names.push(name);
                    RangeIndex(self.names.len() - 1)
                });
                let open = ranges.open.entry(thread).or_default();
                let parent = open.values().next_back().map(|range| range.index);
                open.insert(id, Range { index, thread, start: time });
                ranges.threads.insert(id, thread);
                Some(RangeChange::Began { range: index, parent })
            }
            AnnotationKind::End => Some(match ranges.end(id, time) {
                Some(range) => RangeChange::Ended { range: range.index, duration: time.since(range.start) },
                None => RangeChange::UnmatchedEnd,
            }),
            AnnotationKind::Mark => Some(RangeChange::Mark(name)),
            _ => None,
        }
    }

    /// Sets `found` to the ranges that `op` was submitted in: its own thread's, or those of `any_thread`.
    #[inline]
    pub(super) fn find_enclosing(
        &self,
        process: ProcessIndex,
        op: &Op,
        any_thread: bool,
        found: &mut Vec<RangeIndex>,
    ) {
        found.clear();
        if !self.names.is_empty()
            && let Some(call) = &op.call
        {
            self.processes[process].find_enclosing(call, any_thread, found);
        }
    }

    pub(super) fn around(
        &self,
        process: ProcessIndex,
        thread: ThreadId,
        from: Time,
        to: Time,
    ) -> Option<RangeName> {
        let ranges = &self.processes[process];
        let open = ranges.open_in(thread).map(|&range| (range, Time(u64::MAX)));
        let covers_most = |(range, end): &(Range, Time)| {
            range.thread == thread && to.min(*end).since(from.max(range.start)).0 > to.since(from).0 / 2
        };
        let candidates = ranges.ended_since(from).copied().chain(open).filter(covers_most);
        let (shortest, _) = candidates.min_by_key(|(range, end)| end.since(range.start))?;
        Some(self.name(shortest.index))
    }
}

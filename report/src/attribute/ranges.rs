//! Follows the NVTX and ROCTx ranges that are open.
//!
//! Any number may be open, as where a pop is skipped at each step. So an operation is not given its ranges
//! one by one. It is given a [`Lane`], and the passes are told when a range joins or leaves a lane.
//!
//! A range joins with the first selected operation that it holds, which without filters is its own beginning.

use crate::metadata::{PerProcess, ProcessIndex};
use crate::op::{Op, Work};
use foldhash::HashMap;
use gputrace_trace::record::{Annotation, AnnotationKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{ThreadId, Time};
use std::collections::{BTreeMap, BTreeSet, VecDeque};

/// How many beginnings and how many ends are kept for calls whose records come late.
const RECENT: usize = 4096;
/// How many of a process's unended ranges are known singly once the analysis is over.
const OLDEST: usize = 256;
/// How many ranges of one thread hold work that is done for it elsewhere or later.
const INNERMOST: usize = 32;

/// The name of a range or a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RangeName {
    pub domain: TextId,
    pub name: TextId,
}

/// A range that is open on some thread.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct OpenRange {
    pub(super) name: RangeName,
    /// `--range` names it.
    pub(super) is_wanted: bool,
}

/// Within a process, the work that a range can hold: that of one thread, or with `None` that of all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lane(Option<ThreadId>);

/// What happens in the lane of an operation.
#[derive(Clone, Copy)]
pub enum RangeChange {
    /// `parent` is the range that it is directly inside.
    Joined {
        name: RangeName,
        parent: Option<RangeName>,
    },
    Left {
        name: RangeName,
        start: Time,
        end: Time,
    },
    /// This range is not in the lane, and yet holds the operation. That one's record came late, or it is a
    /// node that was captured in the range, or part of a backward pass that the range ran.
    HeldBy(RangeName),
    /// Likewise, this range is in the lane, but began after it.
    NotHeldBy(RangeName),
    /// A pop or an end that matches no range.
    UnmatchedEnd,
}

/// The ranges that one process has not ended.
#[derive(Clone, Default)]
pub struct UnendedRanges {
    pub count: u64,
    /// The beginnings of the first few.
    pub oldest: Vec<Annotation>,
}

/// Ids rise in the order in which ranges begin.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RangeKey {
    thread: ThreadId,
    id: u64,
}

#[derive(Clone, Copy)]
struct Range {
    name: RangeName,
    start: Time,
    kind: AnnotationKind,
    /// `--range` names it.
    is_wanted: bool,
    has_joined: bool,
}

#[derive(Clone, Copy)]
struct EndedRange {
    key: RangeKey,
    range: Range,
    end: Time,
}

#[derive(Clone, Default)]
struct ProcessRanges {
    spans_threads: bool,
    open: BTreeMap<RangeKey, Range>,
    /// Who began each range that any thread may end. A push is popped by its own.
    starters: HashMap<u64, ThreadId>,
    /// The open ranges that have not joined their lane.
    waiting: BTreeSet<(Lane, RangeKey)>,
    /// How many wanted ranges are open.
    wanted: HashMap<Lane, u64>,
    begun: VecDeque<(RangeKey, Time)>,
    ended: VecDeque<EndedRange>,
}

fn push_recent<T>(recent: &mut VecDeque<T>, value: T) {
    if recent.len() == RECENT {
        recent.pop_front();
    }
    recent.push_back(value);
}

impl ProcessRanges {
    #[inline]
    fn lane(&self, thread: ThreadId) -> Lane {
        Lane(if self.spans_threads { None } else { Some(thread) })
    }

    /// The range that an annotation begins or ends.
    fn key(&self, annotation: &Annotation) -> RangeKey {
        let Annotation { kind, thread, id, .. } = *annotation;
        let starter = if kind == AnnotationKind::End { self.starters.get(&id).copied() } else { None };
        RangeKey { thread: starter.unwrap_or(thread), id }
    }

    /// The open ranges of the same thread that began earlier, the latest first.
    fn open_before(&self, key: RangeKey) -> impl Iterator<Item = &Range> {
        self.open.range(RangeKey { id: 0, ..key }..key).rev().map(|(_, range)| range)
    }

    fn joined(&self, key: RangeKey, name: RangeName) -> RangeChange {
        RangeChange::Joined { name, parent: self.open_before(key).next().map(|parent| parent.name) }
    }

    /// The open ranges of `lane` that began after `time`.
    fn begun_after(&self, lane: Lane, time: Time) -> impl Iterator<Item = &Range> {
        let later = self.begun.iter().rev().take_while(move |&&(_, start)| start > time);
        later.filter(move |(key, _)| self.lane(key.thread) == lane).filter_map(|(key, _)| self.open.get(key))
    }

    /// The positions in `ended` of the ranges of `lane` that were open at `time`.
    fn ended_around(&self, lane: Lane, time: Time) -> impl Iterator<Item = usize> {
        let later = self.ended.iter().enumerate().rev().take_while(move |(_, ended)| ended.end >= time);
        let holding =
            later.filter(move |(_, ended)| self.lane(ended.key.thread) == lane && ended.range.start <= time);
        holding.map(|(position, _)| position)
    }

    fn is_in_wanted_range(&self, op: &Op) -> bool {
        let open_in = |lane| self.wanted.get(&lane).copied().unwrap_or(0);
        if let Work::Annotation(annotation) = &op.work {
            return open_in(self.lane(self.key(annotation).thread)) > 0;
        }
        let Some(call) = &op.call else { return false };
        let lane = self.lane(call.thread);
        open_in(lane) > self.begun_after(lane, call.start).filter(|range| range.is_wanted).count() as u64
            || self.ended_around(lane, call.start).any(|position| self.ended[position].range.is_wanted)
    }

    /// Lets the waiting ranges of `lane` that had begun by `time` join it.
    fn join_waiting(&mut self, lane: Lane, time: Time, changes: &mut Vec<RangeChange>) {
        let mut from = RangeKey { thread: ThreadId(0), id: 0 };
        while let Some(&(its_lane, key)) = self.waiting.range((lane, from)..).next()
            && its_lane == lane
            && let Some(range) = self.open.get_mut(&key)
        {
            if range.start <= time {
                range.has_joined = true;
                let name = range.name;
                self.waiting.remove(&(lane, key));
                changes.push(self.joined(key, name));
            } else if let Some(next) = key.thread.0.checked_add(1) {
                from.thread = ThreadId(next);
            } else {
                break;
            }
        }
    }

    /// Follows a selected call.
    #[inline]
    fn call(&mut self, lane: Lane, time: Time, changes: &mut Vec<RangeChange>) {
        if !self.waiting.is_empty() {
            self.join_waiting(lane, time, changes);
        }
        let is_late = self.begun.back().is_some_and(|&(_, start)| start > time)
            || self.ended.back().is_some_and(|ended| ended.end >= time);
        if is_late {
            self.late_call(lane, time, changes);
        }
    }

    #[cold]
    fn late_call(&mut self, lane: Lane, time: Time, changes: &mut Vec<RangeChange>) {
        let later = self.begun_after(lane, time).filter(|range| range.has_joined);
        changes.extend(later.map(|range| RangeChange::NotHeldBy(range.name)));
        for position in Vec::from_iter(self.ended_around(lane, time)) {
            let EndedRange { key, range: Range { name, start, has_joined, .. }, end } = self.ended[position];
            if !has_joined {
                self.ended[position].range.has_joined = true;
                changes.extend([self.joined(key, name), RangeChange::Left { name, start, end }]);
            }
            changes.push(RangeChange::HeldBy(name));
        }
    }

    fn annotation(
        &mut self,
        annotation: &Annotation,
        is_selected: bool,
        is_wanted: bool,
        changes: &mut Vec<RangeChange>,
    ) -> Lane {
        let Annotation { kind, time, name, domain, .. } = *annotation;
        let key = self.key(annotation);
        let lane = self.lane(key.thread);
        if is_selected && !self.waiting.is_empty() {
            self.join_waiting(lane, time, changes);
        }
        match kind {
            AnnotationKind::Push | AnnotationKind::Start => {
                let name = RangeName { domain, name };
                self.begin(
                    key,
                    Range { name, start: time, kind, is_wanted, has_joined: is_selected },
                    changes,
                );
            }
            AnnotationKind::End => match self.open.remove(&key) {
                Some(range) => self.end(EndedRange { key, range, end: time }, changes),
                None => changes.push(RangeChange::UnmatchedEnd),
            },
            _ => {}
        }
        lane
    }

    fn begin(&mut self, key: RangeKey, range: Range, changes: &mut Vec<RangeChange>) {
        // Only a damaged trace uses an id twice.
        if let Some(earlier) = self.open.insert(key, range) {
            self.end(EndedRange { key, range: earlier, end: range.start }, changes);
        }
        let lane = self.lane(key.thread);
        if range.has_joined {
            changes.push(self.joined(key, range.name));
        } else {
            self.waiting.insert((lane, key));
        }
        if range.kind == AnnotationKind::Start {
            self.starters.insert(key.id, key.thread);
        }
        if range.is_wanted {
            *self.wanted.entry(lane).or_default() += 1;
        }
        push_recent(&mut self.begun, (key, range.start));
    }

    fn end(&mut self, ended: EndedRange, changes: &mut Vec<RangeChange>) {
        let EndedRange { key, range, end } = ended;
        let lane = self.lane(key.thread);
        if range.has_joined {
            changes.push(RangeChange::Left { name: range.name, start: range.start, end });
        } else {
            self.waiting.remove(&(lane, key));
        }
        if range.kind == AnnotationKind::Start {
            self.starters.remove(&key.id);
        }
        if range.is_wanted {
            self.wanted.entry(lane).and_modify(|open| *open -= 1);
        }
        push_recent(&mut self.ended, ended);
    }
}

#[derive(Clone, Default)]
pub struct RangeTracker {
    spans_threads: bool,
    /// `None` until the process has an annotation.
    processes: PerProcess<Option<ProcessRanges>>,
    /// Those of the operation in hand.
    changes: Vec<RangeChange>,
}

impl RangeTracker {
    pub(super) fn new(spans_threads: bool) -> Self {
        Self { spans_threads, ..Self::default() }
    }

    pub fn unended(&self, process: ProcessIndex) -> UnendedRanges {
        let Some(ranges) = &self.processes[process] else { return UnendedRanges::default() };
        let mut oldest = BTreeMap::new();
        for (&key, range) in &ranges.open {
            oldest.insert((range.start, key), range);
            if oldest.len() > OLDEST {
                oldest.pop_last();
            }
        }
        let beginnings = oldest.into_iter().map(|((time, RangeKey { thread, id }), range)| {
            let RangeName { domain, name } = range.name;
            Annotation { kind: range.kind, time, thread, id, name, domain }
        });
        UnendedRanges { count: ranges.open.len() as u64, oldest: beginnings.collect() }
    }

    /// Whether `op` is inside a range that was begun as wanted, or ends one.
    pub(super) fn is_in_wanted_range(&self, process: ProcessIndex, op: &Op) -> bool {
        self.processes[process].as_ref().is_some_and(|ranges| ranges.is_in_wanted_range(op))
    }

    /// Adds the innermost ranges that `thread` was in at `time` to `found`.
    pub(super) fn open_on(
        &self,
        process: ProcessIndex,
        thread: ThreadId,
        time: Time,
        found: &mut Vec<OpenRange>,
    ) {
        let Some(ranges) = &self.processes[process] else { return };
        let open = ranges.open_before(RangeKey { thread, id: u64::MAX }).take(INNERMOST);
        let begun = open.filter(|range| range.start <= time);
        found.extend(begun.map(|range| OpenRange { name: range.name, is_wanted: range.is_wanted }));
    }

    #[inline]
    pub(super) fn has_ranges(&self, process: ProcessIndex) -> bool {
        self.processes[process].is_some()
    }

    /// Says that `ranges` hold the operation in hand too.
    pub(super) fn add_holders(&mut self, ranges: &[OpenRange]) {
        self.changes.extend(ranges.iter().map(|range| RangeChange::HeldBy(range.name)));
    }

    /// Takes each operation, and gives its lane. `is_wanted` is about the range that it begins, if any.
    #[inline(always)]
    pub(super) fn follow(
        &mut self,
        process: ProcessIndex,
        op: &Op,
        is_selected: bool,
        is_wanted: bool,
    ) -> Option<Lane> {
        self.changes.clear();
        let ranges = &mut self.processes[process];
        if let Work::Annotation(annotation) = &op.work {
            let spans_threads = self.spans_threads;
            let ranges = ranges.get_or_insert_with(|| ProcessRanges { spans_threads, ..Default::default() });
            return Some(ranges.annotation(annotation, is_selected, is_wanted, &mut self.changes));
        }
        let (ranges, call) = (ranges.as_mut()?, op.call.as_ref()?);
        let lane = ranges.lane(call.thread);
        if is_selected {
            ranges.call(lane, call.start, &mut self.changes);
        }
        Some(lane)
    }

    #[inline(always)]
    pub(super) fn changes(&self) -> &[RangeChange] {
        &self.changes
    }

    pub(super) fn around(
        &self,
        process: ProcessIndex,
        thread: ThreadId,
        from: Time,
        to: Time,
    ) -> Option<RangeName> {
        let ranges = self.processes[process].as_ref()?;
        let covers_most =
            |range: &Range, end: Time| to.min(end).since(from.max(range.start)).0 > to.since(from).0 / 2;
        let ended = ranges.ended.iter().rev().take_while(|ended| ended.end >= from);
        let shortest_ended = ended
            .filter(|ended| ended.key.thread == thread && covers_most(&ended.range, ended.end))
            .min_by_key(|ended| ended.end.since(ended.range.start));
        let mut open = ranges.open_before(RangeKey { thread, id: u64::MAX }).take(RECENT);
        let shortest =
            shortest_ended.map(|ended| &ended.range).or_else(|| open.find(|range| covers_most(range, to)));
        Some(shortest?.name)
    }
}

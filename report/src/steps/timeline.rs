//! The latest calls of one process, and the time that each of them accounts for.
//!
//! Time is the GPU's, as the host may be many steps ahead of it. A call accounts for the time from the end of all
//! earlier work to the end of its own. That is cut into spans, each with the cause of any idle time in it.

use super::counts::Counts;
use crate::model::Cause;
use crate::op::{Op, Work};
use crate::passes::work::busy_time;
use crate::stats::merge_intervals;
use foldhash::{HashMap, HashSet};
use gputrace_trace::record::Call;
use gputrace_trace::units::{Nanos, StackId, Time};
use std::ops::Range;

/// Work that starts this soon after its call was not waiting in a queue.
pub const PROMPT: Nanos = Nanos(50_000);
/// A longer gap is more than the cost of a call.
pub const LONG: Nanos = Nanos(200_000);

/// A timeline is full at this many calls, or at this many pieces of GPU work.
const CALLS: usize = 1 << 17;
const INTERVALS: usize = 1 << 19;
/// A longer run of allocations and frees goes to the line of the last one that has a span.
const SPANS_OF_A_CALL: usize = 1 << 10;

/// Calls have the same site if they do the same thing from the same stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site(u32);

impl Site {
    /// The beginning of a range that `--step-range` names.
    pub const STEP_RANGE: Self = Self(0);
}

/// A launch, a replay, a copy, a memset or a wait.
#[derive(Clone, Copy, Default)]
struct Entry {
    called: Time,
    /// The end of its last span, and the index after that span.
    until: Time,
    spans_end: usize,
    /// Those of all calls up to it.
    counts: Counts,
}

/// It begins where the one before it ends.
#[derive(Clone, Copy)]
pub struct Span {
    until: Time,
    pub cause: Cause,
    pub stack: StackId,
    /// It is known after [`Timeline::measure_idle_time`].
    pub idle: Nanos,
}

#[derive(Clone, Default)]
pub struct Timeline {
    /// One for each entry.
    pub sites: Vec<Site>,
    entries: Vec<Entry>,
    spans: Vec<Span>,
    busy: Vec<(Time, Time)>,
    /// The entry before the first.
    origin: Entry,
    counts: Counts,
    /// The end of the last span. It is 0 before the first call.
    clock: Time,
    /// The stack of the call that waited for the GPU to run dry, if no work has been submitted since.
    waited: Option<StackId>,
    known_sites: HashMap<(u64, StackId), Site>,
    known_kinds: HashSet<u64>,
}

impl Timeline {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.entries.len() >= CALLS || self.spans.len() >= 2 * CALLS || self.busy.len() >= INTERVALS
    }

    /// Takes a call that ran. Without `has_times` the clock is the host's.
    #[inline(always)]
    pub fn add_call(&mut self, op: &Op, call: &Call, has_times: bool) {
        let stack = op.stack;
        let returned = call.start + call.duration;
        self.counts.add(op);
        let is_entry = matches!(op.work, Work::Wait) || (op.work.is_gpu_work() && !op.work.is_on_host());
        let is_allocation = op.work.allocation().is_some();
        if self.clock.0 == 0 && is_entry {
            self.clock = call.start;
            self.origin.until = call.start;
        }
        if self.clock.0 == 0 || !(is_entry || is_allocation) {
            return;
        }
        if is_allocation
            && self.spans.len() - self.before(self.len()).spans_end >= SPANS_OF_A_CALL
            && let Some(last) = self.spans.last_mut().filter(|last| last.cause == Cause::DriverCall)
        {
            self.clock = self.clock.max(returned);
            last.until = self.clock;
            return;
        }
        if call.start.since(self.clock) >= LONG || !has_times {
            self.advance(call.start, Cause::HostCode, stack);
        }
        if is_allocation {
            return self.advance(returned, Cause::DriverCall, stack);
        }
        match op.gpu.filter(|_| has_times) {
            Some(gpu) => self.add_work(op, returned, gpu.start..gpu.end(), stack),
            None if op.awaits_time() && has_times => self.counts.untimed += 1,
            None => {}
        }
        let waits = match op.work {
            Work::Transfer(copy) => copy.is_blocking_copy(),
            work => matches!(work, Work::Wait),
        };
        if waits && returned >= self.clock {
            self.waited = Some(stack);
        }
        let site = self.site(&op.work, call, stack);
        self.push(site, call.start);
    }

    /// The spans of a call that `returned`, and whose work ran `during` that time.
    #[inline(always)]
    fn add_work(&mut self, op: &Op, returned: Time, during: Range<Time>, stack: StackId) {
        if returned.min(during.start).since(self.clock) >= LONG {
            self.advance(returned.min(during.start), Cause::DriverCall, stack);
        }
        let (mut cause, mut blamed) =
            self.waited.take().map_or((Cause::Launching, stack), |wait| (Cause::Synchronization, wait));
        if during.start.since(self.clock.max(returned)) >= PROMPT {
            self.advance(returned, cause, blamed);
            (cause, blamed) = (Cause::Queued, stack);
        }
        if matches!(op.work, Work::Replay { nodes: 1.., .. }) {
            self.advance(during.start, cause, blamed);
            (cause, blamed) = (Cause::InsideGraph, stack);
        }
        self.advance(during.end, cause, blamed);
    }

    /// Takes a graph's node or a further part of a batch, which belongs to the last call.
    #[inline(always)]
    pub fn add_part(&mut self, op: &Op) {
        self.counts.add(op);
        self.counts.untimed += u32::from(op.gpu.is_none() && op.in_graph);
        if let Some(last) = self.entries.last_mut() {
            last.counts = self.counts;
        }
    }

    /// Takes the GPU work of each call, after that call.
    #[inline(always)]
    pub fn add_busy_time(&mut self, op: &Op) {
        let (Some(gpu), Some(time)) = (op.gpu, busy_time(op)) else { return };
        if matches!(op.work, Work::Replay { nodes: 1.., .. }) {
            return;
        }
        if self.busy.len() < 2 * INTERVALS {
            self.busy.push((gpu.start, gpu.start + time));
        } else if let Some(replay) = self.entries.last_mut() {
            self.counts.untimed += 1;
            replay.counts = self.counts;
        }
    }

    pub fn add_step_range(&mut self, time: Time) {
        if self.clock.0 == 0 {
            self.clock = time;
            self.origin.until = time;
        }
        self.push(Site::STEP_RANGE, time);
    }

    #[inline(always)]
    fn advance(&mut self, until: Time, cause: Cause, stack: StackId) {
        if until > self.clock {
            self.clock = until;
            self.spans.push(Span { until, cause, stack, idle: Nanos(0) });
        }
    }

    #[inline(always)]
    fn site(&mut self, work: &Work, call: &Call, stack: StackId) -> Site {
        let kind = work.kind(call);
        if let Some(&site) = self.known_sites.get(&(kind, stack)) {
            return site;
        }
        if matches!(work, Work::Kernel { .. }) && self.known_kinds.insert(kind) {
            self.counts.new_kernels += 1;
        }
        let site = Site(self.known_sites.len() as u32 + 1);
        self.known_sites.insert((kind, stack), site);
        site
    }

    #[inline(always)]
    fn push(&mut self, site: Site, called: Time) {
        self.sites.push(site);
        self.entries.push(Entry {
            called,
            until: self.clock,
            spans_end: self.spans.len(),
            counts: self.counts,
        });
    }

    /// Finds how much of each span no work covers. Work that was submitted later, to another stream, may.
    pub fn measure_idle_time(&mut self) {
        merge_intervals(&mut self.busy);
        let mut busy = self.busy.as_slice();
        let mut from = self.origin.until;
        for span in &mut self.spans {
            span.idle = span.until.since(from);
            while let Some((&(start, end), later)) =
                busy.split_first().filter(|(first, _)| first.0 < span.until)
            {
                span.idle = span.idle.saturating_sub(end.min(span.until).since(start.max(from)));
                if end > span.until {
                    break;
                }
                busy = later;
            }
            from = span.until;
        }
    }

    #[inline(always)]
    fn before(&self, index: usize) -> &Entry {
        index.checked_sub(1).map_or(&self.origin, |last| &self.entries[last])
    }

    /// When the host made the call.
    #[inline(always)]
    pub fn called(&self, index: usize) -> Time {
        self.entries[index].called
    }

    /// The time that these calls account for.
    #[inline(always)]
    pub fn time(&self, calls: &Range<usize>) -> Nanos {
        self.before(calls.end).until.since(self.before(calls.start).until)
    }

    #[inline(always)]
    pub fn spans(&self, calls: &Range<usize>) -> &[Span] {
        &self.spans[self.before(calls.start).spans_end..self.before(calls.end).spans_end]
    }

    #[inline(always)]
    pub fn counts(&self, calls: &Range<usize>) -> Counts {
        self.before(calls.end).counts.since(&self.before(calls.start).counts)
    }

    /// Forgets the first `count` calls.
    pub fn forget(&mut self, count: usize) {
        let last = *self.before(count);
        self.origin = Entry { spans_end: 0, ..last };
        self.sites.drain(..count);
        self.entries.drain(..count);
        self.spans.drain(..last.spans_end);
        // Work that no later call accounts for must not keep the timeline full.
        let has_calls = !self.entries.is_empty();
        self.busy.retain(|&(_, end)| has_calls && end > last.until);
        for entry in &mut self.entries {
            entry.spans_end -= last.spans_end;
        }
    }

    /// Forgets all but the sites, so that the time until the next call counts for nothing.
    pub fn restart(&mut self) {
        let Self { known_sites, known_kinds, .. } = std::mem::take(self);
        *self = Self { known_sites, known_kinds, ..Self::default() };
    }
}

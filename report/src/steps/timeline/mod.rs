//! The latest calls of one process, and the time that each of them accounts for.
//!
//! Time is the GPU's, as the host may be many steps ahead of it. A call accounts for the time from the end of all
//! earlier work to the end of its own. That is cut into spans, each with the cause of any idle time in it.

mod causes;

use super::counts::Counts;
use super::feed::Label;
use super::holds::Holds;
use super::sites::{Site, Sites};
use super::submissions::{Class, Submission, Submissions};
use crate::attribute::Expected;
use crate::model::Cause;
use crate::op::{Op, Work};
use crate::passes::work::busy_time;
use crate::stats::merge_intervals;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, StackId, Time};
use std::ops::Range;

/// A longer gap is more than the cost of a call.
pub const LONG: Nanos = Nanos(200_000);

/// A timeline is full at this many calls, or at this many pieces of GPU work.
const CALLS: usize = 1 << 17;
const INTERVALS: usize = 1 << 19;

/// A launch, a replay, a copy, a memset or a wait, or a free or a host function just after a kernel.
#[derive(Clone, Copy, Default)]
struct Entry {
    called: Time,
    /// The end of its last span.
    until: Time,
    /// The indexes after its last span, submission and sample.
    spans_end: u32,
    submissions_end: u32,
    samples_end: u32,
    /// Those of all calls up to it.
    counts: Counts,
}

/// The call that some idle time is put down to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blame {
    pub cause: Cause,
    pub class: Class,
    pub stack: StackId,
}

/// It begins where the one before it ends.
#[derive(Clone, Copy)]
pub struct Span {
    pub until: Time,
    pub blame: Blame,
    /// For host code, the range that it ran in.
    pub range: TextId,
    /// Up to this much of its idle time is the tracer's.
    pub tracing: u32,
    /// It is known after [`Timeline::measure_idle_time`].
    pub idle: Nanos,
}

/// What the host was seen doing before a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sighted {
    /// That call's stack.
    pub before: StackId,
    pub cause: Cause,
    pub stack: StackId,
}

#[derive(Clone, Copy, Default)]
pub struct Seen {
    pub time: Nanos,
    pub gaps: u64,
}

impl Seen {
    pub fn merge(&mut self, other: &Self) {
        self.time += other.time;
        self.gaps += other.gaps;
    }
}

/// What holds for all calls of a process.
#[derive(Clone, Copy)]
pub struct Setting {
    /// Without GPU times, the clock is the host's.
    pub has_times: bool,
    pub is_sampled: bool,
    /// The least number of SMs among its GPUs, or 0.
    pub multiprocessors: u32,
}

#[derive(Clone, Default)]
pub struct Timeline {
    /// One for each entry.
    pub sites: Vec<Site>,
    entries: Vec<Entry>,
    spans: Vec<Span>,
    submissions: Submissions,
    samples: Vec<(Sighted, Seen)>,
    /// How many of the latest samples still wait for their call.
    open_samples: usize,
    busy: Vec<(Time, Time)>,
    /// The entry before the first.
    origin: Entry,
    counts: Counts,
    /// The end of the last span. It is 0 before the first call.
    clock: Time,
    /// The call that waited for the GPU to run dry, if no work has been submitted since.
    waited: Option<Blame>,
    holds: Holds,
    known_sites: Sites,
}

impl Timeline {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        let longest = self.spans.len().max(self.submissions.log.len()).max(self.samples.len());
        self.entries.len() >= CALLS || longest >= 2 * CALLS || self.busy.len() >= INTERVALS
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

    /// Takes any operation of a process that timed only a sample. Its own time would tell it from those like it.
    pub fn add_sampled(&mut self, op: &Op, label: &Label, setting: Setting) {
        let time = if let Some(Expected::Time(time)) = label.time { time } else { Nanos(0) };
        self.counts.expected_nanos += time.0;
        self.counts.unestimated += u32::from(label.time == Some(Expected::Unknown));
        let op = Op { gpu: None, stack: label.stack, ..*op };
        match &op.own_call() {
            Some(call) => self.add_call(&op, call, label.gap, setting),
            None => self.add_part(&Op { in_graph: false, ..op }),
        }
        if let Some(last) = self.submissions.log.last_mut() {
            last.gpu += time;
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
    fn push(&mut self, site: Site, called: Time) {
        self.sites.push(site);
        self.entries.push(Entry {
            called,
            until: self.clock,
            spans_end: self.spans.len() as u32,
            submissions_end: self.submissions.log.len() as u32,
            samples_end: (self.samples.len() - self.open_samples) as u32,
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

    /// When the time of these calls begins.
    #[inline(always)]
    pub fn start(&self, calls: &Range<usize>) -> Time {
        self.before(calls.start).until
    }

    /// The time that these calls account for.
    #[inline(always)]
    pub fn time(&self, calls: &Range<usize>) -> Nanos {
        self.before(calls.end).until.since(self.before(calls.start).until)
    }

    #[inline(always)]
    pub fn spans(&self, calls: &Range<usize>) -> &[Span] {
        &self.spans[self.indexes(calls, |entry| entry.spans_end)]
    }

    #[inline(always)]
    pub fn submissions(&self, calls: &Range<usize>) -> &[Submission] {
        &self.submissions.log[self.indexes(calls, |entry| entry.submissions_end)]
    }

    #[inline(always)]
    pub fn samples(&self, calls: &Range<usize>) -> &[(Sighted, Seen)] {
        &self.samples[self.indexes(calls, |entry| entry.samples_end)]
    }

    /// For how long the host was seen to be in that state.
    pub fn time_seen(&self, calls: &Range<usize>, cause: Cause) -> Nanos {
        self.samples(calls)
            .iter()
            .filter(|(sighted, _)| sighted.cause == cause)
            .map(|(_, seen)| seen.time)
            .sum()
    }

    #[inline(always)]
    fn indexes(&self, calls: &Range<usize>, end: fn(&Entry) -> u32) -> Range<usize> {
        end(self.before(calls.start)) as usize..end(self.before(calls.end)) as usize
    }

    #[inline(always)]
    pub fn counts(&self, calls: &Range<usize>) -> Counts {
        self.before(calls.end).counts.since(&self.before(calls.start).counts)
    }

    /// Forgets the first `count` calls.
    pub fn forget(&mut self, count: usize) {
        let last = *self.before(count);
        self.origin = Entry { spans_end: 0, submissions_end: 0, samples_end: 0, ..last };
        self.sites.drain(..count);
        self.entries.drain(..count);
        self.spans.drain(..last.spans_end as usize);
        self.submissions.forget(last.submissions_end as usize);
        self.samples.drain(..last.samples_end as usize);
        // Work that no later call accounts for must not keep the timeline full.
        let has_calls = !self.entries.is_empty();
        self.busy.retain(|&(_, end)| has_calls && end > last.until);
        for entry in &mut self.entries {
            entry.spans_end -= last.spans_end;
            entry.submissions_end -= last.submissions_end;
            entry.samples_end -= last.samples_end;
        }
    }

    /// An empty one, in its memory. Fresh memory would cost a short process more than its steps do.
    pub fn recycled(mut self) -> Self {
        self.forget(self.len());
        let Self { sites, entries, mut spans, submissions, mut busy, .. } = self;
        spans.clear();
        busy.clear();
        Self { sites, entries, spans, submissions: submissions.recycled(), busy, ..Self::default() }
    }

    /// Forgets all but the sites, so that the time until the next call counts for nothing.
    pub fn restart(&mut self) {
        *self = Self { known_sites: std::mem::take(&mut self.known_sites), ..Self::default() };
    }
}

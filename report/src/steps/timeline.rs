//! The latest calls of one process, and the time that each of them accounts for.
//!
//! Time is the GPU's, as the host may be many steps ahead of it. A call accounts for the time from the end of all
//! earlier work to the end of its own. That is cut into spans, each with the cause of any idle time in it.

use super::counts::Counts;
use super::gaps::Gap;
use super::holds::{Hold, Holds};
use super::sites::{Site, Sites};
use super::submissions::{Class, Submission, Submissions, UPLOAD};
use crate::model::Cause;
use crate::op::{Interval, Op, Work};
use crate::passes::work::busy_time;
use crate::stats::merge_intervals;
use gputrace_trace::record::{Call, CallKind, HostActivity, HostSample};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, StackId, Time};
use std::ops::Range;

/// Work that starts this soon after its call was not waiting in a queue.
const PROMPT: Nanos = Nanos(50_000);
/// A longer gap is more than the cost of a call.
pub const LONG: Nanos = Nanos(200_000);

/// A timeline is full at this many calls, or at this many pieces of GPU work.
const CALLS: usize = 1 << 17;
const INTERVALS: usize = 1 << 19;
/// Between two entries, further samples are dropped, and further driver calls go to the line of the last.
const BETWEEN_ENTRIES: usize = 1 << 10;
/// Timing each node of a graph puts about this much between it and the next.
const COST_OF_A_NODE: u64 = 1_000;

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

    /// Takes a call that ran.
    #[inline(always)]
    pub fn add_call(&mut self, op: &Op, call: &Call, gap: Gap, setting: Setting) {
        self.counts.add(op);
        match op.work {
            Work::Other(CallKind::StreamWait) => self.holds.add(call.stream, None),
            Work::Other(CallKind::HostFunction) => self.holds.add(call.stream, Some(op.stack)),
            _ => {}
        }
        let Some(class) = self.submissions.classify(op, setting.multiprocessors) else { return };
        if op.work.is_gpu_work() || class.is_wait() {
            self.add_entry(op, call, class, gap, setting.has_times);
        } else if self.clock.0 != 0 {
            self.add_driver_call(op, call, class, gap);
            // Such a call may be all that tells one step of equal kernels from the next.
            if matches!(class, Class::Free | Class::HostFunction) && self.is_after_kernel() {
                let site = self.known_sites.see(op, call).site;
                self.push(site, call.start);
            }
        }
    }

    /// Whether the call before the latest launched a kernel, or waited for one.
    fn is_after_kernel(&self) -> bool {
        self.submissions
            .log
            .iter()
            .nth_back(1)
            .is_some_and(|call| call.class.is_kernel() || call.class.is_wait())
    }

    fn add_driver_call(&mut self, op: &Op, call: &Call, class: Class, gap: Gap) {
        let returned = call.start + call.duration;
        if self.submissions.log.len() - self.before(self.len()).submissions_end as usize >= BETWEEN_ENTRIES {
            let own = self.before(self.len()).spans_end as usize;
            if let Some(last) = self.spans[own..].last_mut() {
                self.clock = self.clock.max(returned);
                last.until = self.clock;
            }
            return;
        }
        let blame = Blame { cause: Cause::DriverCall, class, stack: op.stack };
        self.add_host_code(call.start, blame, gap, LONG);
        let tracing = self.submissions.add(op, call, class);
        self.advance_traced(returned, blame, tracing);
    }

    #[inline(always)]
    fn add_entry(&mut self, op: &Op, call: &Call, class: Class, gap: Gap, has_times: bool) {
        let returned = call.start + call.duration;
        if self.clock.0 == 0 {
            self.clock = call.start;
            self.origin.until = call.start;
        }
        let sighting = self.known_sites.see(op, call);
        self.counts.new_kernels += u32::from(sighting.is_new_kernel);
        let tracing = self.submissions.add(op, call, class);
        if let (Some(lost), Some(last)) = (sighting.lost, self.submissions.log.last_mut()) {
            (last.class, last.amount) = (Class::Interrupted, lost.0);
        }
        let blame = Blame { cause: Cause::Launching, class, stack: op.stack };
        self.add_host_code(call.start, blame, gap, if has_times { LONG } else { Nanos(0) });
        match op.gpu.filter(|_| has_times) {
            Some(gpu) => self.add_work(op, call, gpu, blame, tracing),
            None if op.awaits_time() && has_times => self.counts.untimed += 1,
            None if class.is_wait() && has_times => self.add_wait(call, blame),
            None => {}
        }
        let waits = class.is_wait() || matches!(op.work, Work::Transfer(copy) if copy.is_blocking_copy());
        if waits && returned >= self.clock {
            self.waited = Some(Blame { cause: Cause::Synchronization, ..blame });
        }
        self.push(sighting.site, call.start);
    }

    /// The time before the call of `next`, which began `until`, is host code if it is at `least` so long.
    #[inline(always)]
    fn add_host_code(&mut self, until: Time, next: Blame, gap: Gap, least: Nanos) {
        if self.open_samples > 0 {
            self.close_samples(until, next.stack);
        }
        if until > self.clock && until.since(self.clock) >= least {
            self.clock = until;
            let (cause, range) = match gap {
                Gap::InRange(range) => (Cause::HostCode, range),
                Gap::InLauncher => (Cause::Launching, TextId::NONE),
            };
            self.spans.push(Span {
                until,
                blame: Blame { cause, ..next },
                range,
                tracing: 0,
                idle: Nanos(0),
            });
        }
    }

    /// The gap counts as a case of one of its samples, drawn by their times. So a single stall is no habit.
    fn close_samples(&mut self, until: Time, before: StackId) {
        let first = self.samples.len() - std::mem::take(&mut self.open_samples);
        let samples = &mut self.samples[first..];
        let mut drawn = until.0.checked_rem(samples.iter().map(|(_, seen)| seen.time).sum::<Nanos>().0);
        for (sighted, seen) in samples {
            sighted.before = before;
            seen.gaps = u64::from(drawn.is_some_and(|drawn| drawn < seen.time.0));
            drawn = drawn.and_then(|drawn| drawn.checked_sub(seen.time.0));
        }
    }

    /// The spans of a call with work. `own` blames it for launching, to which `tracing` has added.
    #[inline(always)]
    fn add_work(&mut self, op: &Op, call: &Call, gpu: Interval, own: Blame, tracing: Nanos) {
        let returned = call.start + call.duration;
        let nodes = if let Work::Replay { nodes, .. } = op.work { nodes } else { 0 };
        let submitted = returned.min(gpu.start);
        if submitted.since(self.clock) >= LONG {
            self.add_long_call(submitted, own, nodes);
        }
        let hold = self.holds.take(call.stream);
        let mut blame = self.waited.take().unwrap_or(own);
        if gpu.start.since(self.clock.max(returned)) >= PROMPT {
            self.advance_traced(returned, blame, tracing);
            self.add_hold(gpu.start, hold, own);
        } else if nodes > 0 {
            self.advance_traced(gpu.start, blame, tracing);
        }
        let mut tracing = tracing;
        if nodes > 0 {
            blame = Blame { cause: Cause::InsideGraph, ..own };
            tracing = Nanos(nodes.saturating_mul(COST_OF_A_NODE));
        }
        self.advance_traced(gpu.end(), blame, tracing);
    }

    /// In a replay's call the timer prepares each node. The first after an instantiation uploads the graph too.
    fn add_long_call(&mut self, until: Time, own: Blame, nodes: u64) {
        let driver = Blame { cause: Cause::DriverCall, ..own };
        if nodes == 0 {
            return self.advance(until, driver);
        }
        if let Some(&Submission { class: class @ Class::GraphInstantiation, stack, .. }) =
            self.submissions.log.iter().nth_back(1)
        {
            self.advance(
                self.clock + Nanos(until.since(self.clock).0 / UPLOAD),
                Blame { class, stack, ..driver },
            );
        }
        self.advance_traced(until, driver, Nanos(u64::MAX));
    }

    /// A wait that outlasts all work was for something else.
    fn add_wait(&mut self, call: &Call, own: Blame) {
        let returned = call.start + call.duration;
        if returned.since(self.clock.max(call.start)) >= LONG {
            let hold = if call.stream.0 == 0 {
                self.holds.take_host_function()
            } else {
                self.holds.take(call.stream)
            };
            self.add_hold(returned, hold, own);
        }
    }

    fn add_hold(&mut self, until: Time, hold: Option<Hold>, own: Blame) {
        let host_function = hold.and_then(|hold| hold.stack);
        self.submissions.hold_last(until.since(self.clock), host_function);
        let cause = hold.map_or(Cause::Queued, |hold| hold.cause);
        let blame = match host_function {
            Some(stack) => Blame { cause, class: Class::HostFunction, stack },
            None => Blame { cause, ..own },
        };
        self.advance(until, blame);
    }

    /// Host code that a queue hides delays the next call as much as any. But a thread that sleeps while the GPU
    /// works may well be waiting for it.
    pub fn add_sample(&mut self, sample: &HostSample) {
        let (cause, time) = match sample.activity {
            HostActivity::Asleep => (Cause::Waiting, sample.duration.min(sample.time.since(self.clock))),
            HostActivity::DataLoading => (Cause::DataLoading, sample.duration),
            HostActivity::Compilation => (Cause::Compilation, sample.duration),
            HostActivity::GarbageCollection => (Cause::GarbageCollection, sample.duration),
            HostActivity::Dispatch => (Cause::Launching, sample.duration),
            HostActivity::Running | HostActivity::Unknown => (Cause::HostCode, sample.duration),
        };
        if self.clock.0 != 0 && time.0 > 0 && self.open_samples < BETWEEN_ENTRIES {
            self.samples
                .push((Sighted { before: StackId(0), cause, stack: sample.stack }, Seen { time, gaps: 0 }));
            self.open_samples += 1;
        }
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
    fn advance(&mut self, until: Time, blame: Blame) {
        self.advance_traced(until, blame, Nanos(0));
    }

    #[inline(always)]
    fn advance_traced(&mut self, until: Time, blame: Blame, tracing: Nanos) {
        if until > self.clock {
            self.clock = until;
            let tracing = u32::try_from(tracing.0).unwrap_or(u32::MAX);
            self.spans.push(Span { until, blame, range: TextId::NONE, tracing, idle: Nanos(0) });
        }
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

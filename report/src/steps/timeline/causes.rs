//! Cuts the time that each call accounts for into spans, and gives each its cause.

use super::{Blame, LONG, Seen, Setting, Sighted, Span, Timeline};
use crate::model::Cause;
use crate::op::{Interval, Op, Work};
use crate::steps::gaps::Gap;
use crate::steps::holds::Hold;
use crate::steps::submissions::{Class, Submission, UPLOAD};
use gputrace_trace::record::{Call, CallKind, HostActivity, HostSample};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, StackId, Time};

/// Work that starts this soon after its call was not waiting in a queue.
const PROMPT: Nanos = Nanos(50_000);
/// Between two entries, further samples are dropped, and further driver calls go to the line of the last.
const BETWEEN_ENTRIES: usize = 1 << 10;
/// Timing each node of a graph puts about this much between it and the next.
const COST_OF_A_NODE: u64 = 1_000;

impl Timeline {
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
            self.add_entry(op, call, class, gap, setting);
        } else if self.clock.0 != 0 {
            self.add_driver_call(op, call, class, gap);
            // Such a call may be all that tells one step of equal kernels from the next.
            if matches!(class, Class::Free | Class::HostFunction) && self.is_after_kernel() {
                let site = self.known_sites.see(op, call, op.stack).site;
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
    fn add_entry(&mut self, op: &Op, call: &Call, class: Class, gap: Gap, setting: Setting) {
        let (returned, has_times) = (call.start + call.duration, setting.has_times);
        if self.clock.0 == 0 {
            self.clock = call.start;
            self.origin.until = call.start;
        }
        // The stack of sampled work is a guess, which may change.
        let stack = if setting.is_sampled && op.work.is_gpu_work() { StackId(0) } else { op.stack };
        let sighting = self.known_sites.see(op, call, stack);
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
        let since_entry = self.samples.len() - self.before(self.len()).samples_end as usize;
        if self.clock.0 != 0 && time.0 > 0 && since_entry < BETWEEN_ENTRIES {
            self.samples
                .push((Sighted { before: StackId(0), cause, stack: sample.stack }, Seen { time, gaps: 0 }));
            self.open_samples += 1;
        }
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
}

//! Starts, polls, replaces and finishes the process's timer.

use super::choice::{self, TimedLibrary};
use super::cupti;
use super::flush::Requests;
use super::prior_work::{PriorWork, Readiness};
use super::timer::{EXIT_WAIT, Timer};
use crate::context::Window;
use crate::runtime::{self, AtomicRef, CancelGuard, Writer, leak, options};
use gputrace_collect::options::GraphDetail;
use gputrace_trace::record::{Collected, Managed, TimerKind, Timing, Topic};
use gputrace_trace::units::Time;
use parking_lot::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::Duration;

/// How long a thread waits for another to start the timer. That one may need a lock that this one holds.
const START_WAIT: Duration = Duration::from_secs(5);

/// The process's timer, which starts once and may be replaced later.
/// Every launch reads it, so it shares no cache line with what other threads write.
#[repr(align(128))]
pub struct Timers {
    current: AtomicRef<&'static dyn Timer>,
    started: AtomicBool,
    has_managed_memory: AtomicBool,
    /// Events are in use, and the vendor's timer is to take over as soon as it can.
    is_switch_due: AtomicBool,
    pub prior_work: PriorWork,
    /// Held while the timer starts, collects or is replaced.
    control: Mutex<()>,
    writer: &'static Writer,
    at_exit: extern "C" fn(),
}

impl Timers {
    /// `at_exit` is to call [`Timers::finish`]. It becomes an exit handler once a timer runs.
    pub fn new(writer: &'static Writer, at_exit: extern "C" fn()) -> Self {
        Self {
            current: AtomicRef::none(),
            started: AtomicBool::new(false),
            has_managed_memory: AtomicBool::new(false),
            is_switch_due: AtomicBool::new(false),
            prior_work: PriorWork::default(),
            control: Mutex::new(()),
            writer,
            at_exit,
        }
    }

    #[inline]
    pub fn current(&self) -> Option<&'static dyn Timer> {
        self.current.get().copied()
    }

    #[inline]
    pub fn is_started(&self) -> bool {
        self.started.load(Acquire)
    }

    /// Starts the timer that the options ask for, unless that has been done.
    #[cold]
    pub fn start(&'static self, library: &'static impl TimedLibrary, window: &'static Window) {
        let _no_cancel = CancelGuard::new();
        let Some(_control) = self.control.try_lock_for(START_WAIT) else { return };
        if self.is_started() {
            return;
        }
        let is_gpu_busy = match library.readiness(&self.prior_work) {
            Readiness::Idle => false,
            Readiness::Busy => true,
            Readiness::Capturing if window.was_open() => {
                let text =
                    "Recording began during a stream capture. Work has no GPU times until that has ended.";
                return self.writer.note(Topic::Warning, text);
            }
            Readiness::Capturing => return,
        };
        self.install(choice::first(library, self.writer, window, is_gpu_busy));
        self.started.store(true, Release);
        if self.current().is_some() {
            self.finish_at_exit();
            let requests = Requests::new();
            runtime::spawn("gputrace-timer", || self.collect_periodically(requests));
        }
    }

    /// Handlers run in reverse, so one that is registered after the vendor's libraries have started runs before
    /// they shut down.
    fn finish_at_exit(&self) {
        // SAFETY: it only notes a function of this library, which is never unloaded.
        unsafe { libc::atexit(self.at_exit) };
    }

    /// Runs before a graph that is to be timed as a whole is instantiated.
    pub fn begin_instantiation(&self) {
        let _control = self.control.try_lock_for(START_WAIT);
        self.current().map_or_else(cupti::note_early_graph, Timer::begin_instantiation);
    }

    /// Says that events will not do for `--light`, as they cannot time the nodes of a graph.
    pub fn want_vendor(&self, library: &impl TimedLibrary) {
        if choice::spares_vendor(library)
            && options().graphs == GraphDetail::Nodes
            && let Some(_control) = self.control.try_lock_for(START_WAIT)
            && choice::spares_vendor(library)
        {
            choice::want_vendor();
            self.is_switch_due.store(self.current().is_some(), Release);
        }
    }

    /// Replaces events by the vendor's timer, if that is due and no stream is being captured.
    pub fn switch_if_wanted(&self, library: &'static impl TimedLibrary, window: &'static Window) {
        if !self.is_switch_due.load(Acquire) {
            return;
        }
        let Some(_control) = self.control.try_lock_for(START_WAIT) else { return };
        let Some(events) = self.current().filter(|_| self.is_switch_due.load(Acquire)) else { return };
        self.prior_work.add();
        let is_gpu_busy = match library.readiness(&self.prior_work) {
            Readiness::Capturing => return,
            readiness => matches!(readiness, Readiness::Busy),
        };
        self.is_switch_due.store(false, Release);
        match choice::vendor_timer(library, self.writer, window, is_gpu_busy) {
            Ok(timer) => {
                self.install(Some(timer));
                events.finish();
                self.finish_at_exit();
                // Each thread starts its counts anew, and so times the next runs of each graph.
                runtime::forget_names();
            }
            Err(why) => self.writer.note(Topic::Info, &format!("Graphs were timed as a whole: {why}.")),
        }
    }

    fn install(&self, timer: Option<&'static dyn Timer>) {
        self.writer.push(&Timing {
            timer: timer.map_or(TimerKind::Off, Timer::kind),
            source: self.writer.intern(timer.map_or(&[], Timer::source)),
            is_sampled: options().light,
            checks_replays: timer.is_some_and(Timer::misreports_graphs),
        });
        self.current.set(timer.map(leak));
        runtime::fast_path::invalidate();
        if self.has_managed_memory.load(Acquire) {
            self.writer.push(&Managed { counted: timer.is_some_and(Timer::watch_migrations) });
        }
    }

    fn collect_periodically(&self, mut requests: Requests) {
        while let Some(period) = self.locked_current().map(Timer::period) {
            let is_requested = requests.answer_and_wait(period);
            let _control = self.control.lock();
            let Some(timer) = self.current() else { return };
            let time = Time::now();
            if timer.has_failed() {
                self.install(choice::replacement(self.writer, "CUPTI has stopped"));
            } else if !is_requested {
                timer.collect();
            } else if timer.flush() {
                self.writer.push(&Collected { time });
            }
        }
    }

    /// The timer, once no thread is replacing it.
    fn locked_current(&self) -> Option<&'static dyn Timer> {
        let _control = self.control.lock();
        self.current()
    }

    /// Finishes the vendor's timer, if it is in use, for the profiler that is about to call `function`.
    pub fn replace_vendor(&self, function: usize) {
        let Some(_control) = self.control.try_lock_for(START_WAIT) else { return };
        if let Some(timer) = self.current().filter(|timer| timer.kind() == TimerKind::Vendor) {
            self.current.set(None);
            timer.hand_over(function);
            self.install(choice::replacement(self.writer, "The program started a profiler of its own"));
        }
    }

    /// Runs when the program turns out to use managed memory. Watching migrations makes each
    /// collection slow, so other programs are spared it.
    pub fn note_managed_memory(&self) {
        if !self.has_managed_memory.swap(true, AcqRel) {
            // A timer that has not started has had nothing to record, and will say whether it can.
            let counted = !self.is_started() || self.current().is_some_and(Timer::watch_migrations);
            self.writer.push(&Managed { counted });
        }
    }

    pub fn resume(&self) {
        if !self.is_started() {
            return;
        }
        let _control = self.control.try_lock_for(START_WAIT);
        if let Some(timer) = self.current() {
            timer.resume();
        }
    }

    /// Collects the last times, at exit.
    pub fn finish(&self) {
        let Some(_control) = self.control.try_lock_for(EXIT_WAIT) else { return };
        if let Some(timer) = self.current() {
            self.current.set(None);
            timer.finish();
        }
    }
}

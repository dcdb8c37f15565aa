//! Starts, polls, replaces and finishes the process's timer.

use super::choice::{self, TimedLibrary};
use super::timer::{EXIT_WAIT, Timer};
use crate::context::Window;
use crate::runtime::{self, AtomicRef, CancelGuard, Writer, leak, options};
use gputrace_trace::record::{Managed, TimerKind, Timing};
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
        self.install(choice::first(library, self.writer, window));
        self.started.store(true, Release);
        if self.current().is_some() {
            // Handlers run in reverse, so one that is registered after the vendor's libraries have
            // started runs before they shut down.
            // SAFETY: it only notes a function of this library, which is never unloaded.
            unsafe { libc::atexit(self.at_exit) };
            runtime::spawn("gputrace-timer", || self.collect_periodically());
        }
    }

    fn install(&self, timer: Option<&'static dyn Timer>) {
        self.writer.push(&Timing {
            timer: timer.map_or(TimerKind::Off, Timer::kind),
            source: self.writer.intern(timer.map_or(&[], Timer::source)),
            is_sampled: options().light,
        });
        self.current.set(timer.map(leak));
    }

    fn collect_periodically(&self) {
        let mut period = self.current().map_or(Duration::ZERO, Timer::period);
        loop {
            std::thread::sleep(period);
            let _control = self.control.lock();
            let Some(timer) = self.current() else { return };
            timer.collect();
            period = timer.period();
        }
    }

    /// Finishes the vendor's timer, if it is in use, for the profiler that is about to call `function`.
    pub fn replace_vendor(&self, function: usize) {
        let Some(_control) = self.control.try_lock_for(START_WAIT) else { return };
        if let Some(timer) = self.current().filter(|timer| timer.kind() == TimerKind::Vendor) {
            self.current.set(None);
            timer.hand_over(function);
            self.install(choice::replacement(self.writer));
            if self.has_managed_memory.load(Acquire) {
                self.writer.push(&Managed { counted: false });
            }
        }
    }

    /// Runs when the program turns out to use managed memory. Watching migrations makes each
    /// collection slow, so other programs are spared it.
    pub fn note_managed_memory(&self) {
        if !self.has_managed_memory.swap(true, AcqRel) {
            self.writer.push(&Managed { counted: self.current().is_some_and(Timer::watch_migrations) });
        }
    }

    pub fn resume(&self) {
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

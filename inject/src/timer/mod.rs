//! Where GPU times come from. A timer writes a `Span` for each piece of work, and gives each call
//! the correlation id that its spans will carry.

use crate::latest::{Latest, leak};
use crate::session::Session;
use crate::{lifecycle, shield};
use gputrace_trace::record::{TimerKind, Timing};
use gputrace_trace::units::Correlation;
use parking_lot::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

/// How often finished work is collected, which bounds the times that a kill can lose.
const COLLECT: Duration = Duration::from_millis(100);
/// How long exit waits for work that is still on the GPU.
pub const EXIT_WAIT: Duration = Duration::from_millis(500);
/// How long a thread waits for another to start the timer. That one may need a lock that this one holds.
const START_WAIT: Duration = Duration::from_secs(5);

/// Work that is about to be given to the GPU.
pub struct Submission;

/// What a timer carries from before a call to after it.
pub struct Ticket;

pub trait Timer: Sync {
    fn kind(&self) -> TimerKind;
    /// The library behind it.
    fn source(&self) -> &[u8];
    /// Runs on the calling thread, just before the real call.
    fn begin(&self, work: &Submission) -> Ticket;
    /// Runs on the same thread, just after it.
    fn end(&self, ticket: Ticket, accepted: bool) -> Correlation;
    /// Writes the spans of the work that has finished. It does not wait for the GPU.
    fn collect(&self);
    /// Writes all that it can within [`EXIT_WAIT`]. The timer is not used again.
    fn finish(&self);
}

/// The process's timer, which starts once and may be replaced later.
pub struct Timers {
    current: Latest<&'static dyn Timer>,
    started: AtomicBool,
    /// Held while the timer starts, collects or is replaced.
    control: Mutex<()>,
}

impl Timers {
    pub fn new() -> Self {
        Self { current: Latest::none(), started: AtomicBool::new(false), control: Mutex::new(()) }
    }

    #[inline]
    pub fn current(&self) -> Option<&'static dyn Timer> {
        self.current.get().copied()
    }

    #[inline]
    pub fn is_started(&self) -> bool {
        self.started.load(Acquire)
    }

    /// Starts the timer that `choose` gives, unless that has been done.
    #[cold]
    pub fn start(&'static self, session: &Session, choose: impl FnOnce() -> Option<&'static dyn Timer>) {
        let Some(_control) = self.control.try_lock_for(START_WAIT) else { return };
        if self.is_started() {
            return;
        }
        self.install(session, choose());
        self.started.store(true, Release);
        if self.current().is_some() {
            lifecycle::finish_timer_at_exit();
            shield::spawn("gputrace-timer", || self.collect_periodically());
        }
    }

    fn install(&self, session: &Session, timer: Option<&'static dyn Timer>) {
        let (kind, source) = timer.map_or((TimerKind::Off, &[][..]), |timer| (timer.kind(), timer.source()));
        session.push(&Timing { timer: kind, source: session.text(source) });
        self.current.set(timer.map(leak));
    }

    fn collect_periodically(&self) {
        loop {
            std::thread::sleep(COLLECT);
            let _control = self.control.lock();
            let Some(timer) = self.current() else { return };
            timer.collect();
        }
    }

    /// Finishes the vendor's timer, if it is in use, and goes on with the one that `next` gives.
    pub fn replace_vendor(&self, session: &Session, next: impl FnOnce() -> Option<&'static dyn Timer>) {
        let Some(_control) = self.control.try_lock_for(START_WAIT) else { return };
        if let Some(timer) = self.current().filter(|timer| timer.kind() == TimerKind::Vendor) {
            self.current.set(None);
            timer.finish();
            self.install(session, next());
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

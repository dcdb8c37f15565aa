//! Where GPU times come from. A timer writes a `GpuActivity` for each piece of work, and gives each call
//! the correlation id that its spans will carry.

mod events;
mod lane;
mod sampler;

pub use events::{Elapsed, EventTimer, Events};
pub use lane::{Lane, Turn};
pub use sampler::Sampler;

use crate::latest::{Latest, leak};
use crate::options::options;
use crate::session::Session;
use crate::{lifecycle, shield};
use gputrace_trace::record::{Call, Managed, TimerKind, Timing};
use gputrace_trace::units::{Correlation, DeviceId, Handle, StreamId};
use parking_lot::{Mutex, RwLockReadGuard, RwLockWriteGuard};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::Duration;

/// How long exit waits for work that is still on the GPU.
pub const EXIT_WAIT: Duration = Duration::from_millis(500);
/// How long a thread waits for another to start the timer. That one may need a lock that this one holds.
const START_WAIT: Duration = Duration::from_secs(5);

/// Work that is about to be given to the GPU.
pub struct Submission {
    /// The copy of the vendor's library that takes it.
    pub library: &'static dyn Events,
    /// The stream's handle, if the work goes to one valid stream.
    pub handle: Option<Handle>,
    pub stream: StreamId,
    pub device: DeviceId,
    pub shape: Shape,
    pub is_graph: bool,
    /// The same for each run of one kernel, graph or copy function.
    pub kind: u64,
}

impl Submission {
    pub fn goes_to(&self, library: &dyn Events) -> bool {
        std::ptr::addr_eq(self.library, library)
    }
}

/// When in its call the work reaches the GPU.
#[derive(Clone, Copy)]
pub enum Shape {
    HandedOverAtReturn,
    MayRunDuringCall,
}

/// What a timer carries from before a call to after it.
#[derive(Default)]
pub struct Ticket(Option<events::Open>);

/// What a call may do to a context.
pub enum ContextChange {
    Begin,
    End { context: Handle, is_certain: bool },
}

/// Keeps a timer off a context until the call that changes it has been recorded.
#[derive(Default)]
pub struct ContextGuard {
    _shared: Option<RwLockReadGuard<'static, ()>>,
    _alone: Option<RwLockWriteGuard<'static, ()>>,
}

pub trait Timer: Sync {
    fn kind(&self) -> TimerKind;
    /// The library behind it.
    fn source(&self) -> &[u8] {
        &[]
    }
    /// How often to collect, which bounds the times that a kill can lose.
    fn period(&self) -> Duration {
        Duration::from_millis(80)
    }
    /// Runs on the calling thread, just before the real call.
    fn begin(&self, work: &Submission, ticket: &mut Ticket);
    /// Runs on the same thread, just after it.
    fn end(&self, ticket: &mut Ticket, call: &Call) -> Correlation;
    /// Runs in place of both, before a call that is not to be timed.
    fn skip(&self) {}
    /// Writes the spans of the work that has finished. It does not wait for the GPU.
    fn collect(&self);
    /// Writes all that it can within [`EXIT_WAIT`]. The timer is not used again.
    fn finish(&self);
    /// Finishes, and leaves the vendor's interface to the profiler that is about to call `function`.
    fn hand_over(&self, _function: usize) {
        self.finish();
    }
    /// Recording was paused, and the next call is to be timed.
    fn resume(&self) {}
    /// Starts to write spans for migrations of managed memory. False if it cannot.
    fn watch_migrations(&self) -> bool {
        false
    }
    fn before_context_change(&'static self, _: ContextChange) -> ContextGuard {
        ContextGuard::default()
    }
    /// Says that an end which was not certain has happened.
    fn context_ended(&self, _: Handle) {}
}

/// The process's timer, which starts once and may be replaced later.
/// Every launch reads it, so it shares no cache line with what other threads write.
#[repr(align(128))]
pub struct Timers {
    current: Latest<&'static dyn Timer>,
    started: AtomicBool,
    has_managed_memory: AtomicBool,
    /// Held while the timer starts, collects or is replaced.
    control: Mutex<()>,
}

impl Timers {
    pub fn new() -> Self {
        Self {
            current: Latest::none(),
            started: AtomicBool::new(false),
            has_managed_memory: AtomicBool::new(false),
            control: Mutex::new(()),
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
        session.push(&Timing { timer: kind, source: session.text(source), is_sampled: options().light });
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

    /// Finishes the vendor's timer, if it is in use, and goes on with the one that `next` gives.
    pub fn replace_vendor(
        &self,
        session: &Session,
        function: usize,
        next: impl FnOnce() -> Option<&'static dyn Timer>,
    ) {
        let Some(_control) = self.control.try_lock_for(START_WAIT) else { return };
        if let Some(timer) = self.current().filter(|timer| timer.kind() == TimerKind::Vendor) {
            self.current.set(None);
            timer.hand_over(function);
            self.install(session, next());
            if self.has_managed_memory.load(Acquire) {
                session.push(&Managed { counted: false });
            }
        }
    }

    /// Runs when the program turns out to use managed memory. Watching migrations makes each
    /// collection slow, so other programs are spared it.
    pub fn note_managed_memory(&self, session: &Session) {
        if !self.has_managed_memory.swap(true, AcqRel) {
            session.push(&Managed { counted: self.current().is_some_and(Timer::watch_migrations) });
        }
    }

    pub fn resume(&self) {
        let _control = self.control.try_lock_for(START_WAIT);
        self.current().into_iter().for_each(Timer::resume);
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

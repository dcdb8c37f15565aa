//! The `events` timer: an event before and after each call. It needs nothing but the driver.
//!
//! The program's threads only record the events. The collector reads them later, and never waits
//! for a stream.

mod bias;
mod clock;
mod scope;

use super::{ContextChange, ContextGuard, EXIT_WAIT, Shape, Submission, Ticket, Timer, Turn};
use crate::session::Session;
use crate::shield::Uncancelled;
use gputrace_ffi::Failure;
use gputrace_ffi::gpu::ERROR_NOT_READY;
use gputrace_trace::record::{Call, TimerKind};
use gputrace_trace::units::{Correlation, DeviceId, Handle, Nanos, StreamId, Time};
use parking_lot::{Mutex, RwLock};
use scope::Scope;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// The clocks drift by a microsecond or so in this time, which the correction can bear.
const PERIOD: Duration = Duration::from_millis(25);
/// How long a call that makes or ends a context waits for another, or for the collector.
const GATE_WAIT: Duration = Duration::from_secs(2);
/// Far from the ids of a vendor's timer that this one may be taking over from.
const FIRST_ID: u32 = 1 << 31;

/// What the driver says of two events.
pub enum Elapsed {
    /// From the first to the second, which may be negative.
    Nanoseconds(i64),
    NotYet,
    /// The context is broken.
    Failed,
}

impl From<Result<f32, Failure>> for Elapsed {
    fn from(milliseconds: Result<f32, Failure>) -> Self {
        match milliseconds {
            Ok(milliseconds) => Self::Nanoseconds((f64::from(milliseconds) * 1e6).round() as i64),
            Err(Failure::Code(_, ERROR_NOT_READY)) => Self::NotYet,
            Err(_) => Self::Failed,
        }
    }
}

/// A vendor's events and marks. A handle is passed in only while its context lives.
pub trait Events: Sync {
    /// The context of `stream`, if an event may be recorded there now.
    fn context_of(&self, stream: Handle, device: DeviceId) -> Option<Handle>;
    /// Runs `work` with `context` current, in such a way that it cannot disturb a capture.
    fn within(&self, context: Handle, work: &mut dyn FnMut());
    /// A stream that never synchronizes with the program's.
    fn create_stream(&self) -> Option<Handle>;
    fn create_event(&self) -> Option<Handle>;
    fn record(&self, event: Handle, stream: Handle) -> bool;
    fn elapsed(&self, from: Handle, to: Handle) -> Elapsed;
    /// Lets the current context's GPU write to `memory`, which is never unmapped. Gives its address there.
    fn share(&self, memory: std::ops::Range<usize>) -> Result<u64, Failure>;
    /// Has `stream` write `value` to a shared address, once the work before has finished.
    fn write(&self, stream: Handle, address: u64, value: u64) -> Result<(), Failure>;
}

/// The events around one call.
#[derive(Clone, Copy)]
struct Pair {
    events: [Handle; 2],
    id: Correlation,
    device: DeviceId,
    stream: StreamId,
    shape: Shape,
    /// Just before and just after the first event was submitted.
    submitting: Time,
    submitted: Time,
    /// When the call was made, and how long it took.
    called: Time,
    call: Nanos,
}

/// A call under way.
pub struct Open {
    scope: Arc<Scope>,
    stream: Handle,
    turn: Turn,
    pair: Option<Pair>,
}

pub struct EventTimer {
    api: &'static dyn Events,
    session: &'static Session,
    scopes: Mutex<Vec<Arc<Scope>>>,
    ids: AtomicU32,
    /// Held alone while a context may be ending, and its events with it.
    gate: RwLock<()>,
}

impl EventTimer {
    pub fn new(session: &'static Session, api: &'static dyn Events) -> Self {
        Self { api, session, scopes: Mutex::default(), ids: AtomicU32::new(FIRST_ID), gate: RwLock::new(()) }
    }

    fn scope(&self, context: Handle) -> Arc<Scope> {
        let mut scopes = self.scopes.lock();
        scopes.iter().find(|scope| scope.context == context).cloned().unwrap_or_else(|| {
            let scope = Arc::new(Scope::new(context));
            scopes.push(scope.clone());
            scope
        })
    }

    fn open(&self, work: &Submission) -> Option<Open> {
        let stream = work.handle.filter(|_| work.goes_to(self.api))?;
        let scope = self.scope(self.api.context_of(stream, work.device)?);
        let turn = scope.lane(work.stream).enter();
        let events = turn.is_alone().then(|| scope.take_events(self.api, self.session)).flatten();
        let submitting = Time::now();
        let pair = events.filter(|&[start, _]| self.api.record(start, stream)).map(|events| Pair {
            events,
            id: Correlation(self.ids.fetch_add(1, Relaxed) % u32::MAX + 1),
            device: work.device,
            stream: work.stream,
            shape: work.shape,
            submitting,
            submitted: Time::now(),
            called: Time(0),
            call: Nanos(0),
        });
        Some(Open { scope, stream, turn, pair })
    }

    /// Collects from `scopes` until they have nothing left, or for `limit`.
    fn collect_from(&self, scopes: &[Arc<Scope>], limit: Duration) {
        let deadline = Instant::now() + limit;
        let round = || scopes.iter().map(|scope| scope.collect(self.api, self.session)).sum::<usize>();
        while round() > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    fn collect_all(&self, limit: Duration) {
        if let Some(_gate) = self.gate.try_read_for(limit) {
            let scopes = self.scopes.lock().clone();
            self.collect_from(&scopes, limit);
        }
    }
}

impl Timer for EventTimer {
    fn kind(&self) -> TimerKind {
        TimerKind::Events
    }

    fn period(&self) -> Duration {
        PERIOD
    }

    fn begin(&self, work: &Submission, ticket: &mut Ticket) {
        let _uncancelled = Uncancelled::new();
        ticket.0 = self.open(work);
    }

    fn end(&self, ticket: &mut Ticket, call: &Call) -> Correlation {
        let _uncancelled = Uncancelled::new();
        let Some(Open { scope, stream, turn, pair: Some(mut pair) }) = ticket.0.take() else {
            return Correlation(0);
        };
        (pair.called, pair.call) = (call.start, call.duration);
        if call.ran() && self.api.record(pair.events[1], stream) && turn.is_alone() {
            scope.submit(pair);
            return pair.id;
        }
        scope.give_back(pair.events);
        Correlation(0)
    }

    fn collect(&self) {
        self.collect_all(Duration::ZERO);
    }

    fn finish(&self) {
        self.collect_all(EXIT_WAIT);
    }

    fn before_context_change(&'static self, change: ContextChange) -> ContextGuard {
        let ContextChange::End { context, is_certain } = change else {
            return ContextGuard { _shared: self.gate.try_read_for(GATE_WAIT), _alone: None };
        };
        let alone = self.gate.try_write_for(GATE_WAIT);
        // Releasing a context that stays alive must not wait for its work.
        self.collect_from(&[self.scope(context)], if is_certain { EXIT_WAIT } else { Duration::ZERO });
        if is_certain {
            self.context_ended(context);
        }
        ContextGuard { _shared: None, _alone: alone }
    }

    fn context_ended(&self, context: Handle) {
        self.scopes.lock().retain(|scope| scope.context != context);
    }
}

//! The `events` timer: an event before and after each call. It needs nothing but the driver.
//!
//! The program's threads only record the events. The timer's thread reads them later, and never waits
//! for a stream.

use super::event_api::EventApi;
use super::events::{EventPool, OpenPair, Pair};
use super::submission::Submission;
use super::timer::{ContextChange, ContextGuard, EXIT_WAIT, Timer, TimerState};
use crate::runtime::{CancelGuard, Writer};
use gputrace_trace::record::{Call, TimerKind};
use gputrace_trace::units::{Correlation, Handle, Nanos, Time};
use parking_lot::{Mutex, RwLock};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// The clocks drift by a microsecond or so in this time, which the correction can bear.
const PERIOD: Duration = Duration::from_millis(25);
/// How long a call that makes or ends a context waits for another, or for the timer's thread.
const GATE_WAIT: Duration = Duration::from_secs(2);
/// How long a flush goes on while some work is unfinished.
const FLUSH_LIMIT: Duration = Duration::from_millis(20);
/// Far from the ids of a vendor's timer that this one may be taking over from.
const FIRST_ID: u32 = 1 << 31;

pub struct EventTimer {
    api: &'static dyn EventApi,
    writer: &'static Writer,
    pools: Mutex<Vec<Arc<EventPool>>>,
    ids: AtomicU32,
    /// Held exclusively while a context may be ending, and its events with it.
    gate: RwLock<()>,
}

impl EventTimer {
    pub fn new(writer: &'static Writer, api: &'static dyn EventApi) -> Self {
        Self { api, writer, pools: Mutex::default(), ids: AtomicU32::new(FIRST_ID), gate: RwLock::new(()) }
    }

    fn pool(&self, context: Handle) -> Arc<EventPool> {
        let mut pools = self.pools.lock();
        if let Some(pool) = pools.iter().find(|pool| pool.context == context) {
            return pool.clone();
        }
        let pool = Arc::new(EventPool::new(context));
        pools.push(pool.clone());
        pool
    }

    fn open(&self, work: &Submission) -> Option<OpenPair> {
        if !work.goes_to(self.api) {
            return None;
        }
        let stream = work.handle?;
        let pool = self.pool(self.api.context_of(stream, work.device)?);
        let stream_guard = pool.stream_lock(work.stream).enter();
        let events = if stream_guard.is_alone() { pool.take_events(self.api, self.writer) } else { None };
        let submitting = Time::now();
        let pair = events.filter(|&[start, _]| self.api.record(start, stream)).map(|events| Pair {
            events,
            id: Correlation(self.ids.fetch_add(1, Relaxed) % u32::MAX + 1),
            device: work.device,
            stream: work.stream,
            handover: work.handover,
            submitting,
            submitted: Time::now(),
            called: Time(0),
            call: Nanos(0),
        });
        Some(OpenPair { pool, stream, stream_guard, pair })
    }

    /// Collects from `pools` for at most `limit`. True once they have nothing left.
    fn collect_from(&self, pools: &[Arc<EventPool>], limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        while pools.iter().map(|pool| pool.collect(self.api, self.writer)).sum::<usize>() > 0 {
            if Instant::now() >= deadline {
                return false;
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        true
    }

    fn collect_all(&self, limit: Duration) -> bool {
        let Some(_gate) = self.gate.try_read_for(limit) else { return false };
        let pools = self.pools.lock().clone();
        self.collect_from(&pools, limit)
    }
}

impl Timer for EventTimer {
    fn kind(&self) -> TimerKind {
        TimerKind::Events
    }

    fn period(&self) -> Duration {
        PERIOD
    }

    fn begin(&self, work: &Submission, timer_state: &mut TimerState) {
        let _no_cancel = CancelGuard::new();
        timer_state.0 = self.open(work);
    }

    fn end(&self, timer_state: &mut TimerState, call: &Call) -> Correlation {
        let _no_cancel = CancelGuard::new();
        let Some(OpenPair { pool, stream, stream_guard, pair: Some(mut pair) }) = timer_state.0.take() else {
            return Correlation(0);
        };
        pair.called = call.start;
        pair.call = call.duration;
        if call.ran() && self.api.record(pair.events[1], stream) && stream_guard.is_alone() {
            pool.submit(pair);
            return pair.id;
        }
        pool.give_back(pair.events);
        Correlation(0)
    }

    fn collect(&self) {
        self.collect_all(Duration::ZERO);
    }

    fn flush(&self) -> bool {
        self.collect_all(FLUSH_LIMIT)
    }

    fn finish(&self) {
        self.collect_all(EXIT_WAIT);
    }

    fn before_context_change(&'static self, change: ContextChange) -> ContextGuard {
        let ContextChange::End { context, is_certain } = change else {
            return ContextGuard { _shared: self.gate.try_read_for(GATE_WAIT), _exclusive: None };
        };
        let exclusive = self.gate.try_write_for(GATE_WAIT);
        // Releasing a context that stays alive must not wait for its work.
        self.collect_from(&[self.pool(context)], if is_certain { EXIT_WAIT } else { Duration::ZERO });
        if is_certain {
            self.context_ended(context);
        }
        ContextGuard { _shared: None, _exclusive: exclusive }
    }

    fn context_ended(&self, context: Handle) {
        self.pools.lock().retain(|pool| pool.context != context);
    }
}

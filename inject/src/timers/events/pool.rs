//! The events of one context: those that are spare, and those that wait to be read.

use super::bias::EventTimes;
use super::clock::ContextClock;
use super::pair::Pair;
use crate::runtime::Writer;
use crate::timers::event_api::{Elapsed, EventApi};
use crate::timers::stream_lock::{StreamGuard, StreamLock};
use foldhash::{HashMap, HashSet};
use gputrace_trace::record::Topic;
use gputrace_trace::ring::Loss;
use gputrace_trace::units::{Handle, Nanos, StreamId, Time};
use parking_lot::Mutex;
use std::sync::Arc;

/// How many calls can await their times. It is far more than a driver queues.
const MAX_PAIRS: usize = 1 << 16;

/// What the program's threads and the timer's hand each other. No driver call is made under its lock.
#[derive(Default)]
struct Shared {
    spare: Vec<[Handle; 2]>,
    submitted: Vec<Pair>,
    made: usize,
    stream_locks: HashMap<StreamId, Arc<StreamLock>>,
}

#[derive(Default)]
struct Reader {
    clock: ContextClock,
    waiting: Vec<Pair>,
    /// When each stream's latest event passed.
    ends: HashMap<StreamId, Time>,
}

pub struct EventPool {
    pub context: Handle,
    shared: Mutex<Shared>,
    reader: Mutex<Reader>,
}

/// A call under way.
pub struct OpenPair {
    pub pool: Arc<EventPool>,
    pub stream: Handle,
    pub stream_guard: StreamGuard,
    /// `None` if the call cannot be timed.
    pub pair: Option<Pair>,
}

impl EventPool {
    pub fn new(context: Handle) -> Self {
        Self { context, shared: Mutex::default(), reader: Mutex::default() }
    }

    pub fn stream_lock(&self, stream: StreamId) -> Arc<StreamLock> {
        self.shared.lock().stream_locks.entry(stream).or_default().clone()
    }

    pub fn take_events(&self, api: &dyn EventApi, writer: &Writer) -> Option<[Handle; 2]> {
        let mut shared = self.shared.lock();
        if let Some(events) = shared.spare.pop() {
            return Some(events);
        }
        if shared.made >= MAX_PAIRS {
            drop(shared);
            let text = "Some calls have no GPU time: more than 65,536 awaited their events at once. Use --timer \
                        vendor, or --light.";
            writer.note(Topic::Warning, text);
            return None;
        }
        shared.made += 1;
        drop(shared);
        let mut events = None;
        api.within(self.context, &mut || events = api.create_event().zip(api.create_event()).map(Into::into));
        events
    }

    pub fn give_back(&self, events: [Handle; 2]) {
        self.shared.lock().spare.push(events);
    }

    pub fn submit(&self, pair: Pair) {
        self.shared.lock().submitted.push(pair);
    }

    /// Writes the activities of the calls whose work has finished, and returns how many have not.
    pub fn collect(&self, api: &dyn EventApi, writer: &Writer) -> usize {
        let Reader { clock, waiting, ends } = &mut *self.reader.lock();
        let mut shared = self.shared.lock();
        waiting.append(&mut shared.submitted);
        // Streams come and go, and a lock that nobody holds has nothing to remember.
        shared.stream_locks.retain(|_, stream_lock| Arc::strong_count(stream_lock) > 1);
        drop(shared);
        if waiting.is_empty() {
            ends.clear();
            return 0;
        }
        let mut read = Vec::new();
        let mut is_alive = false;
        api.within(self.context, &mut || {
            let Ok(reading) = clock.read(waiting, api) else { return };
            is_alive = true;
            let Some(reading) = reading else { return };
            if ends.len() > MAX_PAIRS {
                ends.clear();
            }
            let mut behind = HashSet::default();
            waiting.retain(|pair| {
                let [start, end] = pair.events;
                if behind.contains(&pair.stream) {
                    return true;
                }
                match api.elapsed(start, end) {
                    Elapsed::NotYet => {
                        behind.insert(pair.stream);
                        return true;
                    }
                    Elapsed::Nanoseconds(raw) => {
                        if let Some(first) = reading.time_of(start, api) {
                            let raw = Nanos(raw.max(0) as u64);
                            let previous_end = ends.insert(pair.stream, first + raw).unwrap_or_default();
                            let times = EventTimes { first, raw, previous_end };
                            writer
                                .push_or_lose(&times.activity(pair, reading.event_cost), Loss::Activities(1));
                        }
                    }
                    Elapsed::Failed => {}
                }
                read.push(pair.events);
                false
            });
        });
        if !is_alive {
            read.extend(waiting.drain(..).map(|pair| pair.events));
        }
        self.shared.lock().spare.append(&mut read);
        waiting.len()
    }
}

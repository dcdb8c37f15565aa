//! The events of one context: those that are spare, and those that wait to be read.

use super::clock::{ContextClock, Reading};
use super::lane::Lane;
use super::{Elapsed, Events, Pair};
use crate::session::Session;
use crate::timer::Shape;
use foldhash::{HashMap, HashSet};
use gputrace_trace::record::{Span, SpanKind};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::{GpuTime, Handle, Nanos, StreamId};
use parking_lot::Mutex;
use std::sync::Arc;

/// How many calls can await their times. It is far more than a driver queues.
const MAX_PAIRS: usize = 1 << 16;
/// The longest that a call is believed to take before its copy or graph reaches the GPU.
const HANDOVER: Nanos = Nanos(5_000);

/// What the program's threads and the collector hand each other. No driver call is made under its lock.
#[derive(Default)]
struct Shelf {
    spare: Vec<[Handle; 2]>,
    submitted: Vec<Pair>,
    made: usize,
    lanes: HashMap<StreamId, Arc<Lane>>,
}

#[derive(Default)]
struct Collector {
    clock: ContextClock,
    waiting: Vec<Pair>,
}

pub struct Scope {
    pub context: Handle,
    shelf: Mutex<Shelf>,
    collector: Mutex<Collector>,
}

impl Scope {
    pub fn new(context: Handle) -> Self {
        Self { context, shelf: Mutex::default(), collector: Mutex::default() }
    }

    pub fn lane(&self, stream: StreamId) -> Arc<Lane> {
        self.shelf.lock().lanes.entry(stream).or_default().clone()
    }

    pub fn take_events(&self, api: &dyn Events, session: &Session) -> Option<[Handle; 2]> {
        let mut shelf = self.shelf.lock();
        if let Some(events) = shelf.spare.pop() {
            return Some(events);
        }
        if shelf.made >= MAX_PAIRS {
            session.lose(Loss::Spans(1));
            return None;
        }
        shelf.made += 1;
        drop(shelf);
        let mut events = None;
        api.within(self.context, &mut || events = api.create_event().zip(api.create_event()).map(Into::into));
        events
    }

    pub fn give_back(&self, events: [Handle; 2]) {
        self.shelf.lock().spare.push(events);
    }

    pub fn submit(&self, pair: Pair) {
        self.shelf.lock().submitted.push(pair);
    }

    /// Writes the spans of the calls whose work has finished, and returns how many have not.
    pub fn collect(&self, api: &dyn Events, session: &Session) -> usize {
        let Collector { clock, waiting } = &mut *self.collector.lock();
        let mut shelf = self.shelf.lock();
        waiting.append(&mut shelf.submitted);
        // Streams come and go, and a lane that nobody holds has nothing to remember.
        shelf.lanes.retain(|_, lane| Arc::strong_count(lane) > 1);
        drop(shelf);
        if waiting.is_empty() {
            return 0;
        }
        let (mut read, mut is_alive) = (Vec::new(), false);
        api.within(self.context, &mut || {
            let Ok(reading) = clock.read(waiting, api) else { return };
            is_alive = true;
            let Some(reading) = reading else { return };
            let mut behind = HashSet::default();
            waiting.retain(|pair| {
                let [start, end] = pair.events;
                match if behind.contains(&pair.stream) { Elapsed::NotYet } else { api.elapsed(start, end) } {
                    Elapsed::NotYet => {
                        behind.insert(pair.stream);
                        return true;
                    }
                    Elapsed::Nanoseconds(raw) => {
                        if let Some(span) = span(pair, Nanos(raw.max(0) as u64), &reading, api) {
                            session.push_or_lose(&span, Loss::Spans(1));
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
        self.shelf.lock().spare.append(&mut read);
        waiting.len()
    }
}

/// The work between the events of `pair`, which are `raw` apart.
///
/// On a busy stream the pair reads high by what its two events cost. On an idle one the first event
/// passes at once, and the GPU then waits while the call is still on its way.
fn span(pair: &Pair, raw: Nanos, reading: &Reading, api: &dyn Events) -> Option<Span> {
    let first = reading.time_of(pair.events[0], api)?.max(pair.submitted);
    let on_its_way = match pair.shape {
        Shape::HandedOverAtReturn => pair.call,
        Shape::MayRunDuringCall => pair.call.min(HANDOVER),
    };
    let waited = (pair.submitted + on_its_way).since(first);
    let lead = waited.max(reading.event_cost);
    // Work too short to be told from its events still took some time.
    let least = reading.event_cost.0 / 2;
    let correction = Nanos((lead.0 + reading.event_cost.0).min(raw.0.saturating_sub(least)));
    Some(Span {
        kind: SpanKind::Call,
        correlation: pair.id,
        start: GpuTime((first + lead.min(correction)).0),
        duration: Nanos(raw.0 - correction.0),
        device: pair.device,
        correction,
        ..Span::default()
    })
}

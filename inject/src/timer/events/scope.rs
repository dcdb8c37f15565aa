//! The events of one context: those that are spare, and those that wait to be read.

use super::bias::Passage;
use super::clock::ContextClock;
use super::{Elapsed, Events, Pair};
use crate::session::Session;
use crate::timer::Lane;
use foldhash::{HashMap, HashSet};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::{Handle, Nanos, StreamId, Time};
use parking_lot::Mutex;
use std::sync::Arc;

/// How many calls can await their times. It is far more than a driver queues.
const MAX_PAIRS: usize = 1 << 16;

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
    /// When each stream's latest event passed.
    ends: HashMap<StreamId, Time>,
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
        let Collector { clock, waiting, ends } = &mut *self.collector.lock();
        let mut shelf = self.shelf.lock();
        waiting.append(&mut shelf.submitted);
        // Streams come and go, and a lane that nobody holds has nothing to remember.
        shelf.lanes.retain(|_, lane| Arc::strong_count(lane) > 1);
        drop(shelf);
        if waiting.is_empty() {
            ends.clear();
            return 0;
        }
        let (mut read, mut is_alive) = (Vec::new(), false);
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
                match if behind.contains(&pair.stream) { Elapsed::NotYet } else { api.elapsed(start, end) } {
                    Elapsed::NotYet => {
                        behind.insert(pair.stream);
                        return true;
                    }
                    Elapsed::Nanoseconds(raw) => {
                        if let Some(first) = reading.time_of(start, api) {
                            let raw = Nanos(raw.max(0) as u64);
                            let previous_end = ends.insert(pair.stream, first + raw).unwrap_or_default();
                            let passage = Passage { first, raw, previous_end };
                            session.push_or_lose(&passage.span(pair, reading.event_cost), Loss::Spans(1));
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

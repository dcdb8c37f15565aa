//! Measures what an event costs on a context's device, and ties its events to the host's clock.
//!
//! Both use a stream of our own. Even that can be held up, behind another process or a stream that
//! shares its queue, so nothing here waits for long: what is late is picked up the next time.

use super::pair::Pair;
use crate::timers::event_api::{Elapsed, EventApi};
use gputrace_trace::units::{Handle, Nanos, Time};

/// The cost of an event is the least average over `WINDOW` neighbours in a burst. A single gap will
/// not do, as older GPUs count in whole microseconds.
const BURST: usize = 64;
const WINDOW: usize = 8;
/// How many gaps between the program's own queued calls settle that cost.
const GAPS: u64 = 32;
const BURST_WAIT: Nanos = Nanos(1_000_000);
const PROBE_WAIT: Nanos = Nanos(100_000);
/// An event that is back within this time passed when it was submitted, near enough.
const PROMPT: Nanos = Nanos(20_000);
/// A probe is slow after a pause, and when it meets the program in the driver.
const PROBES: usize = 6;

/// The context no longer works.
pub struct Broken;

/// An event of ours, and a moment on the host's clock.
#[derive(Clone, Copy)]
struct TimedEvent {
    event: Handle,
    host: Time,
}

pub struct Reading {
    pub event_cost: Nanos,
    anchor: TimedEvent,
}

impl Reading {
    /// When `event` passed.
    pub fn time_of(&self, event: Handle, api: &dyn EventApi) -> Option<Time> {
        self.anchor.time_of(event, api)
    }
}

impl TimedEvent {
    fn time_of(self, event: Handle, api: &dyn EventApi) -> Option<Time> {
        let Elapsed::Nanoseconds(offset) = api.elapsed(self.event, event) else { return None };
        Some(Time(self.host.0.saturating_add_signed(offset)))
    }

    /// Whether the event passes within `limit`.
    fn passes(self, limit: Nanos, api: &dyn EventApi) -> Result<bool, Broken> {
        loop {
            let is_overdue = Time::now().since(self.host) > limit;
            match api.elapsed(self.event, self.event) {
                Elapsed::Nanoseconds(_) => return Ok(true),
                Elapsed::NotYet if is_overdue => return Ok(false),
                Elapsed::NotYet => std::hint::spin_loop(),
                Elapsed::Failed => return Err(Broken),
            }
        }
    }
}

#[derive(Default)]
pub struct ContextClock {
    stream: Option<Handle>,
    /// The burst's events, which serve as probes afterwards.
    spare: Vec<Handle>,
    event_cost: Option<Nanos>,
    /// The gaps that were seen between queued calls.
    gap_count: u64,
    gap_sum: u64,
    /// An event that has passed, with the moment that it did.
    anchor: Option<TimedEvent>,
    /// An event that has not been seen to pass, with the moment that it was submitted.
    late: Option<TimedEvent>,
}

impl ContextClock {
    /// Renews the anchor. `None` until the burst has passed.
    pub fn read(&mut self, waiting: &[Pair], api: &dyn EventApi) -> Result<Option<Reading>, Broken> {
        let stream = self.stream.map_or_else(|| self.send_burst(api), Ok)?;
        if let Some(late) = self.late
            && late.passes(BURST_WAIT, api)?
        {
            self.late = None;
            self.event_cost = self.event_cost.or_else(|| self.measure_burst(api));
            self.adopt_late(late, api);
        }
        if self.late.is_none() {
            self.probe(stream, api)?;
        }
        self.refine_cost(waiting, api);
        Ok(self.event_cost.zip(self.anchor).map(|(event_cost, anchor)| Reading { event_cost, anchor }))
    }

    fn send_burst(&mut self, api: &dyn EventApi) -> Result<Handle, Broken> {
        let stream = api.create_stream().ok_or(Broken)?;
        self.spare = (0..BURST).map(|_| api.create_event()).collect::<Option<_>>().ok_or(Broken)?;
        if !self.spare.iter().all(|&event| api.record(event, stream)) {
            return Err(Broken);
        }
        self.late = self.spare.pop().map(|event| TimedEvent { event, host: Time::now() });
        Ok(*self.stream.insert(stream))
    }

    fn measure_burst(&self, api: &dyn EventApi) -> Option<Nanos> {
        let length = |events: &[Handle]| match api.elapsed(events[0], events[WINDOW]) {
            Elapsed::Nanoseconds(length) => Some(Nanos(length.max(0) as u64 / WINDOW as u64)),
            _ => None,
        };
        self.spare.windows(WINDOW + 1).filter_map(length).min()
    }

    /// A slow host cannot submit the burst as fast as the GPU takes it, and so reads the cost high.
    /// One call's last event and the next one's first, both queued, are as close as events get.
    fn refine_cost(&mut self, waiting: &[Pair], api: &dyn EventApi) -> Option<()> {
        if self.gap_count >= GAPS {
            return None;
        }
        let cost = self.event_cost?;
        let anchor = self.anchor?;
        for neighbours in waiting.windows(2).filter(|pairs| pairs[0].stream == pairs[1].stream) {
            let last = neighbours[0].events[1];
            let next = neighbours[1];
            let Elapsed::Nanoseconds(gap) = api.elapsed(last, next.events[0]) else { break };
            // A longer gap has something in it, such as a wait for another stream.
            if (0..=2 * cost.0 as i64).contains(&gap) && anchor.time_of(last, api)? > next.submitted + PROMPT
            {
                self.gap_count += 1;
                self.gap_sum += gap as u64;
            }
            if self.gap_count == GAPS {
                self.event_cost = Some(cost.min(Nanos(self.gap_sum / GAPS)));
                break;
            }
        }
        Some(())
    }

    fn probe(&mut self, stream: Handle, api: &dyn EventApi) -> Result<(), Broken> {
        let mut best = PROMPT;
        for _ in 0..PROBES {
            let before = Time::now();
            let event = self.spare.pop().filter(|&event| api.record(event, stream)).ok_or(Broken)?;
            let probe = TimedEvent { event, host: Time::now() };
            if !probe.passes(PROBE_WAIT, api)? {
                self.late = Some(TimedEvent { event, host: before });
                break;
            }
            let round_trip = Time::now().since(before);
            if round_trip < best {
                best = round_trip;
                self.adopt(probe);
            } else if best == PROMPT {
                self.adopt_late(TimedEvent { event, host: before }, api);
            } else {
                self.spare.push(event);
            }
        }
        Ok(())
    }

    /// Takes as the anchor an event that passed at some time since `late.host`. A young anchor
    /// matters even so, because the driver gives times as `float` milliseconds.
    fn adopt_late(&mut self, late: TimedEvent, api: &dyn EventApi) {
        let expected = self.anchor.and_then(|anchor| anchor.time_of(late.event, api)).unwrap_or(late.host);
        self.adopt(TimedEvent { host: expected.max(late.host).min(Time::now()), ..late });
    }

    fn adopt(&mut self, anchor: TimedEvent) {
        self.spare.extend(self.anchor.replace(anchor).map(|old| old.event));
    }
}

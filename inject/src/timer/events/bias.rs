//! From the times of two events to the time of the work between them.
//!
//! On a busy stream the pair reads high by what its two events cost. On an idle one the first event
//! passes at once, and the GPU then waits while the call is still on its way.

use super::Pair;
use crate::timer::Shape;
use gputrace_trace::record::{ActivityKind, GpuActivity};
use gputrace_trace::units::{GpuTime, Nanos, Time};

/// The longest that a call is believed to take before its copy or graph reaches the GPU.
const HANDOVER: Nanos = Nanos(5_000);
/// How far off an anchor may be.
const DOUBT: Nanos = Nanos(30_000);

/// How the events of a pair passed, on the host's clock.
pub struct Passage {
    pub first: Time,
    /// From the first event to the second.
    pub raw: Nanos,
    /// When the event before these passed on their stream.
    pub previous_end: Time,
}

impl Passage {
    pub fn span(&self, pair: &Pair, event_cost: Nanos) -> GpuActivity {
        // An event that did not follow closely on another was not queued, and so passed as it was
        // submitted. That is surer than the anchor, unless the stream was waiting for something else.
        let was_idle =
            self.first.since(self.previous_end).0 > 3 * event_cost.0 && self.first < pair.submitted + DOUBT;
        let first = if was_idle { self.first.min(pair.submitted) } else { self.first }.max(pair.submitting);
        let on_its_way = match pair.shape {
            Shape::HandedOverAtReturn => pair.call,
            Shape::MayRunDuringCall => pair.call.min(HANDOVER),
        };
        let lead = (pair.called + on_its_way).since(first).max(event_cost);
        // Work too short to be told from its events still took some time.
        let correction = Nanos((lead.0 + event_cost.0).min(self.raw.0.saturating_sub(event_cost.0 / 2)));
        GpuActivity {
            kind: ActivityKind::Call,
            correlation: pair.id,
            start: GpuTime((first + lead.min(correction)).max(pair.called).0),
            duration: Nanos(self.raw.0 - correction.0),
            device: pair.device,
            correction,
            ..GpuActivity::default()
        }
    }
}

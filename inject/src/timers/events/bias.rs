//! From the times of two events to the time of the work between them.
//!
//! On a busy stream the pair reads high by what its two events cost. On an idle one the first event
//! passes at once, and the GPU then waits while the call is still on its way.

use super::pair::Pair;
use crate::timers::submission::Handover;
use gputrace_trace::record::{ActivityKind, GpuActivity};
use gputrace_trace::units::{GpuTime, Nanos, Time};

/// The longest that a call is believed to take before its copy or graph reaches the GPU.
const HANDOVER: Nanos = Nanos(5_000);
/// How far off an anchor may be.
const ANCHOR_ERROR: Nanos = Nanos(30_000);

/// When the events of a pair passed, on the host's clock.
pub struct EventTimes {
    pub first: Time,
    /// From the first event to the second.
    pub raw: Nanos,
    /// When the event before these passed on their stream.
    pub previous_end: Time,
}

impl EventTimes {
    pub fn activity(&self, pair: &Pair, event_cost: Nanos) -> GpuActivity {
        // An event that did not follow closely on another was not queued, and so passed as it was
        // submitted. That is surer than the anchor, unless the stream was waiting for something else.
        let was_idle = self.first.since(self.previous_end).0 > 3 * event_cost.0
            && self.first < pair.submitted + ANCHOR_ERROR;
        let first = if was_idle { self.first.min(pair.submitted) } else { self.first }.max(pair.submitting);
        let on_its_way = match pair.handover {
            Handover::AtReturn => pair.call,
            Handover::DuringCall => pair.call.min(HANDOVER),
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

#[cfg(test)]
mod tests {
    use super::*;
    use gputrace_trace::units::{Correlation, DeviceId, Handle, StreamId};

    const COST: Nanos = Nanos(1_000);

    /// A call that is made at 101 µs, just after its first event, and takes 8 µs.
    fn pair(handover: Handover) -> Pair {
        Pair {
            events: [Handle(1), Handle(2)],
            id: Correlation(7),
            device: DeviceId(1),
            stream: StreamId(1),
            handover,
            submitting: Time(100_000),
            submitted: Time(101_000),
            called: Time(101_000),
            call: Nanos(8_000),
        }
    }

    /// The start and the duration of the work.
    fn work(handover: Handover, previous_end: u64, first: u64, raw: u64) -> (u64, u64) {
        let times = EventTimes { first: Time(first), raw: Nanos(raw), previous_end: Time(previous_end) };
        let activity = times.activity(&pair(handover), COST);
        assert_eq!(activity.duration.0 + activity.correction.0, raw);
        assert_eq!((activity.correlation, activity.device), (Correlation(7), DeviceId(1)));
        (activity.start.0, activity.duration.0)
    }

    #[test]
    fn on_a_busy_stream_only_the_two_events_are_taken_off() {
        assert_eq!(work(Handover::AtReturn, 499_000, 500_000, 52_000), (501_000, 50_000));
    }

    #[test]
    fn on_an_idle_stream_a_kernel_starts_when_its_call_returns() {
        assert_eq!(work(Handover::AtReturn, 0, 101_000, 59_000), (109_000, 50_000));
    }

    #[test]
    fn a_copy_may_start_before_its_call_returns() {
        assert_eq!(work(Handover::DuringCall, 0, 101_000, 56_000), (106_000, 50_000));
    }

    #[test]
    fn on_an_idle_stream_the_submission_counts_for_more_than_the_anchor() {
        assert_eq!(work(Handover::AtReturn, 0, 120_000, 59_000), (109_000, 50_000));
        assert_eq!(work(Handover::AtReturn, 0, 80_000, 60_000), (109_000, 50_000));
    }

    #[test]
    fn a_stream_that_waited_for_another_was_not_idle() {
        assert_eq!(work(Handover::AtReturn, 0, 500_000, 52_000), (501_000, 50_000));
    }

    #[test]
    fn short_work_keeps_half_an_event_and_never_starts_before_its_call() {
        assert_eq!(work(Handover::AtReturn, 499_000, 500_000, 1_500).1, 500);
        assert_eq!(work(Handover::AtReturn, 0, 100_000, 200), (101_000, 200));
    }
}

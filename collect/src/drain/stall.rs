//! Follows the present state of a process: how far its streams have got, which calls its threads
//! wait in, and whether it has stopped making progress.

use foldhash::HashMap;
use gputrace_trace::record::{InFlightCall, Progress, Record, Stall};
use gputrace_trace::ring::{self, Mark, SharedRing};
use gputrace_trace::units::{Nanos, StreamId, Time};

/// A call that is younger than this is not waiting, but merely under way.
const WAITING: Nanos = Nanos(100_000_000);

#[derive(Default)]
pub struct StallDetector {
    /// Each stream's progress, and since when it has been waiting for its next mark.
    streams: HashMap<StreamId, (Progress, Time)>,
    calls: Vec<InFlightCall>,
    /// When any work was last seen to finish.
    pub last_progress: Time,
    stall: Option<Stall>,
    /// What the trace says so far.
    written_streams: HashMap<StreamId, Progress>,
    written_state: Vec<Record>,
}

impl StallDetector {
    /// Reads the ring. The calls of a dead process count however young they are.
    pub fn observe(&mut self, shared: &SharedRing, is_dead: bool) {
        let now = Time::now();
        let calls = ring::in_flight_calls(shared.ring());
        self.calls = calls.filter(|call| is_dead || now.since(call.start) >= WAITING).collect();
        self.follow(shared.marks().iter().filter_map(Mark::read), now);
    }

    fn follow(&mut self, marks: impl Iterator<Item = Progress>, now: Time) {
        let before = std::mem::take(&mut self.streams);
        for progress in marks {
            let unmoved = before.get(&progress.stream).filter(|(old, _)| old.reached == progress.reached);
            if unmoved.is_none() {
                self.last_progress = now;
            }
            let since = unmoved.filter(|(old, _)| old.is_behind()).map_or(now, |&(_, since)| since);
            self.streams.insert(progress.stream, (progress, since));
        }
    }

    /// Whether a stall of `limit` has begun that was not known before.
    pub fn detect(&mut self, limit: Nanos, now: Time) -> bool {
        let streams = self.streams.values().filter(|(progress, _)| progress.is_behind());
        let calls = self.calls.iter().map(|call| call.start.max(self.last_progress));
        let since = streams.map(|&(_, since)| since).chain(calls).min();
        let stall =
            since.filter(|&since| now.since(since) >= limit).map(|since| Stall { since, noticed: now });
        let is_new = stall.map(|new| new.since) != self.stall.map(|old| old.since);
        if is_new {
            self.stall = stall;
        }
        is_new && stall.is_some()
    }

    fn state(&self) -> Vec<Record> {
        self.calls.iter().map(|&call| call.into()).chain(self.stall.map(Record::from)).collect()
    }

    fn moved(&self) -> impl Iterator<Item = Progress> {
        let streams = self.streams.values().map(|&(progress, _)| progress);
        streams.filter(|progress| self.written_streams.get(&progress.stream) != Some(progress))
    }

    pub fn has_changes(&self) -> bool {
        self.moved().next().is_some() || self.state() != self.written_state
    }

    /// What the next segment has to hold.
    pub fn records(&self) -> Vec<Record> {
        self.moved().map(Record::from).chain(self.state()).collect()
    }

    /// Notes that [`StallDetector::records`] are in the trace.
    pub fn mark_written(&mut self) {
        self.written_streams =
            self.streams.iter().map(|(&stream, &(progress, _))| (stream, progress)).collect();
        self.written_state = self.state();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Looks at one stream at each `(now, submitted, reached)`, and gives the moments of new stalls.
    fn stalls(calls: &[u64], looks: &[(u64, u64, u64)]) -> Vec<u64> {
        let calls = calls.iter().map(|&start| InFlightCall { start: Time(start), ..InFlightCall::default() });
        let mut detector = StallDetector { calls: calls.collect(), ..StallDetector::default() };
        let mut is_new = |&&(now, submitted, reached): &&(u64, u64, u64)| {
            let progress =
                Progress { stream: StreamId(1), submitted: Time(submitted), reached: Time(reached) };
            detector.follow([progress].into_iter(), Time(now));
            detector.detect(Nanos(100), Time(now))
        };
        looks.iter().filter(&mut is_new).map(|look| look.0).collect()
    }

    #[test]
    fn a_stall_is_reported_once_and_again_only_after_progress() {
        let looks = [(10, 9, 1), (109, 9, 1), (110, 9, 1), (500, 9, 1), (510, 9, 2), (610, 9, 2)];
        assert_eq!(stalls(&[], &looks), [110, 610]);
    }

    #[test]
    fn idle_time_is_no_stall() {
        assert_eq!(stalls(&[], &[(10, 1, 1), (500, 1, 1), (510, 505, 1), (600, 505, 1)]), [0u64; 0]);
    }

    #[test]
    fn a_long_wait_is_a_stall_only_once_the_work_stops_moving() {
        assert_eq!(stalls(&[5], &[(10, 3, 1), (100, 3, 2), (190, 3, 3), (280, 3, 3), (290, 3, 3)]), [290]);
    }
}

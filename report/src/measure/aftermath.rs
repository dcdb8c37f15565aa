//! Keeps what a post-mortem needs from one process: its first fatal error and its last operations.

use crate::read::{Op, ProcessInfo, Work};
use gputrace_trace::record::{Call, Direction, fatal_error};
use gputrace_trace::units::{StreamId, Time};
use std::collections::{BTreeMap, VecDeque};

/// How many finished operations are kept for a stream, and how many unfinished ones.
const FINISHED: usize = 2;
const UNFINISHED: usize = 16;
/// How many are kept while a later mark may yet point at any of them. It is more than a driver queues.
const MARKED: usize = 1 << 16;

/// The end of one stream's history.
#[derive(Default)]
pub struct Tail {
    /// The last operations that are known to have finished.
    pub finished: VecDeque<Op>,
    /// The first of those after them, and how many there are in all.
    pub unfinished: VecDeque<Op>,
    pub unfinished_count: u64,
    /// The last of them, if it is not among the first.
    pub latest: Option<Op>,
    /// The GPU's marks show that it had got to the first unfinished operation, and no further.
    pub is_pinpointed: bool,
}

#[derive(Default)]
pub struct Aftermath {
    /// The call that first returned a fatal error, and what the error is.
    pub fault: Option<(Call, &'static str)>,
    pub streams: BTreeMap<StreamId, Tail>,
    pub last_submitted: Time,
    /// When the last work that has a GPU time ended.
    pub last_timed: Option<Time>,
}

impl Aftermath {
    pub fn add(&mut self, info: &ProcessInfo, op: &Op) {
        self.last_timed = self.last_timed.max(op.gpu.map(|gpu| gpu.end()));
        let Some(call) = op.call else { return };
        if call.result != 0 && self.fault.is_none() {
            self.fault = fatal_error(call.result).map(|error| (call, error));
        }
        if !call.ran() || op.in_graph {
            return;
        }
        match op.work {
            Work::Kernel { .. } | Work::Transfer(_) | Work::Replay(..) => {
                self.last_submitted = self.last_submitted.max(call.start);
                let reached = info.progress.get(&call.stream).map(|progress| progress.reached);
                self.streams.entry(call.stream).or_default().add(op, reached);
            }
            Work::Wait => self
                .streams
                .get_mut(&call.stream)
                .filter(|_| call.stream.0 != 0)
                .into_iter()
                .for_each(Tail::settle),
            _ => {}
        }
    }

    /// Applies the last marks.
    pub fn finish(&mut self, info: &ProcessInfo) {
        for (stream, tail) in &mut self.streams {
            let Some(progress) = info.progress.get(stream) else { continue };
            tail.settle_up_to(progress.reached);
            // With calls dropped, the first that is here need not be the first that is unfinished.
            tail.is_pinpointed =
                progress.reached.0 != 0 && !tail.unfinished.is_empty() && info.losses.operations == 0;
            if tail.unfinished.len() > UNFINISHED {
                tail.latest = tail.latest.or(tail.unfinished.back().copied());
                tail.unfinished.truncate(UNFINISHED);
            }
        }
    }
}

impl Tail {
    fn add(&mut self, op: &Op, reached: Option<Time>) {
        if op.gpu.is_some() && self.unfinished_count == 0 {
            if self.finished.len() == FINISHED {
                self.finished.pop_front();
            }
            return self.finished.push_back(*op);
        }
        self.unfinished_count += 1;
        if self.latest.is_none() && self.unfinished.len() < reached.map_or(UNFINISHED, |_| MARKED) {
            self.unfinished.push_back(*op);
        } else {
            self.latest = Some(*op);
        }
        // A stream runs in order, so one operation's end says that all before it have finished.
        let has_arrived =
            matches!(op.work, Work::Transfer(it) if it.blocking && it.direction == Direction::DeviceToHost);
        if op.gpu.is_some() || has_arrived {
            self.settle();
        } else if let Some(reached) = reached {
            self.settle_up_to(reached);
        }
    }

    fn settle(&mut self) {
        self.settle_up_to(Time(u64::MAX));
    }

    /// Takes the work of the calls that began by `moment` as finished.
    fn settle_up_to(&mut self, moment: Time) {
        let is_over = |op: &Op| op.call.is_some_and(|call| call.start <= moment);
        if let Some(latest) = self.latest.filter(is_over) {
            *self = Self { finished: [latest].into(), ..Self::default() };
        }
        let count = self.unfinished.iter().take_while(|op| is_over(op)).count();
        self.finished.extend(self.unfinished.drain(..count));
        self.finished.drain(..self.finished.len().saturating_sub(FINISHED));
        self.unfinished_count -= count as u64;
    }
}

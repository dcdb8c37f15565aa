//! Keeps what a post-mortem needs from one process: its first fatal error and its last operations.

use crate::read::{Op, Work};
use gputrace_trace::record::{Call, Direction};
use gputrace_trace::units::{StreamId, Time};
use std::collections::{BTreeMap, VecDeque};

/// How many finished operations are kept for a stream, and how many unfinished ones.
const FINISHED: usize = 2;
const UNFINISHED: usize = 16;

/// The errors after which a context cannot be used. HIP has the same codes, where it has the error.
const FATAL: [(u32, &str); 11] = [
    (214, "an uncorrectable ECC error"),
    (700, "an illegal memory access"),
    (702, "a launch that timed out"),
    (710, "a device-side assertion"),
    (714, "a hardware stack error"),
    (715, "an illegal instruction"),
    (716, "a misaligned address"),
    (717, "an invalid address space"),
    (718, "an invalid program counter"),
    (719, "a launch failure"),
    (911, "a fault in an external device"),
];

/// The end of one stream's history.
#[derive(Default)]
pub struct Tail {
    /// The last operations that are known to have finished.
    pub finished: VecDeque<Op>,
    /// The first of those after them, and how many there are in all.
    pub unfinished: Vec<Op>,
    pub unfinished_count: u64,
    /// The last of them, if it is not among the first.
    pub latest: Option<Op>,
}

#[derive(Default)]
pub struct Aftermath {
    /// The call that first returned a fatal error, and what the error is.
    pub fault: Option<(Call, &'static str)>,
    pub streams: BTreeMap<StreamId, Tail>,
    pub last_submitted: Time,
}

impl Aftermath {
    pub fn add(&mut self, op: &Op) {
        let Some(call) = op.call else { return };
        if call.result != 0 && self.fault.is_none() {
            self.fault = FATAL.iter().find(|it| it.0 == call.result).map(|it| (call, it.1));
        }
        if !call.ran() || op.in_graph {
            return;
        }
        match op.work {
            Work::Kernel { .. } | Work::Transfer(_) | Work::Replay(_) => {
                self.last_submitted = self.last_submitted.max(call.start);
                self.streams.entry(call.stream).or_default().add(op);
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
}

impl Tail {
    fn add(&mut self, op: &Op) {
        self.unfinished_count += 1;
        if self.unfinished.len() < UNFINISHED {
            self.unfinished.push(*op);
        } else {
            self.latest = Some(*op);
        }
        // A stream runs in order, so one operation's end says that all before it have finished.
        let has_arrived =
            matches!(op.work, Work::Transfer(it) if it.blocking && it.direction == Direction::DeviceToHost);
        if op.gpu.is_some() || has_arrived {
            self.settle();
        }
    }

    fn settle(&mut self) {
        match self.latest.take() {
            Some(latest) => self.finished = [latest].into(),
            None => self.finished.extend(&self.unfinished),
        }
        self.finished.drain(..self.finished.len().saturating_sub(FINISHED));
        self.unfinished.clear();
        self.unfinished_count = 0;
    }
}

//! Keeps what a post-mortem needs from each process: its first fatal error and its last operations.

use super::Pass;
use crate::attribute::{Event, Selection};
use crate::metadata::{Metadata, PerProcess, ProcessInfo};
use crate::op::{Op, Work};
use foldhash::HashMap;
use gputrace_trace::record::{Call, Direction, fatal_error};
use gputrace_trace::units::{StreamId, Time};
use std::collections::{BTreeMap, VecDeque};

/// How many finished operations are kept for a stream, and how many unfinished ones.
const FINISHED: usize = 2;
const UNFINISHED: usize = 16;
/// How many are kept while a later mark may yet point at any of them. It is more than a driver queues.
const MARKED: usize = 1 << 16;
/// The tails of at least this many streams of a process are kept: those with unfinished work, then the latest.
const STREAMS: usize = 1 << 13;

/// The end of one stream's history.
#[derive(Clone, Default)]
pub struct StreamTail {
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

/// The call that first returned a fatal error.
#[derive(Clone, Copy)]
pub struct Fault {
    pub call: Call,
    /// What the error is.
    pub error: &'static str,
}

#[derive(Clone, Default)]
pub struct CrashState {
    pub fault: Option<Fault>,
    pub streams: BTreeMap<StreamId, StreamTail>,
    /// The streams whose tails were ever dropped, and whether unfinished work went with them.
    forgotten: HashMap<StreamId, bool>,
    pub last_submitted: Time,
    /// When the last work that has a GPU time ended.
    pub last_timed: Option<Time>,
}

pub type Crashes = PerProcess<CrashState>;

impl Pass for Crashes {
    #[inline(always)]
    fn follow(&mut self, event: &Event<'_>) {
        self[event.process.index].add(event.process, event.op);
    }

    fn finish(&mut self, metadata: &Metadata, _: &Selection) {
        for process in &metadata.processes {
            self[process.index].finish(process);
        }
    }
}

impl CrashState {
    /// How many streams had work.
    pub fn stream_count(&self) -> usize {
        self.forgotten.len()
            + self.streams.keys().filter(|stream| !self.forgotten.contains_key(stream)).count()
    }

    #[inline(always)]
    fn add(&mut self, info: &ProcessInfo, op: &Op) {
        self.last_timed = self.last_timed.max(op.gpu.map(|gpu| gpu.end()));
        let Some(call) = op.call else { return };
        if call.result != 0 && self.fault.is_none() {
            self.fault = fatal_error(call.result).map(|error| Fault { call, error });
        }
        if !call.ran() || op.in_graph {
            return;
        }
        if op.work.is_gpu_work() {
            self.last_submitted = self.last_submitted.max(call.start);
            let reached = info.progress.get(&call.stream).map(|progress| progress.reached);
            self.streams.entry(call.stream).or_default().add(op, reached);
            if self.streams.len() > 2 * STREAMS {
                self.forget_streams(info);
            }
        } else if matches!(op.work, Work::Wait)
            && call.stream.0 != 0
            && let Some(tail) = self.streams.get_mut(&call.stream)
        {
            tail.mark_all_finished();
        }
    }

    #[cold]
    fn forget_streams(&mut self, info: &ProcessInfo) {
        let mut ranking = Vec::new();
        for (&stream, tail) in &mut self.streams {
            if let Some(progress) = info.progress.get(&stream) {
                tail.mark_finished_up_to(progress.reached);
            }
            let last = tail.latest.as_ref().or(tail.unfinished.back()).or(tail.finished.back());
            ranking.push((tail.unfinished_count > 0, last.and_then(Op::time), stream));
        }
        ranking.sort_unstable();
        for &(has_unfinished, _, stream) in &ranking[..STREAMS] {
            self.streams.remove(&stream);
            *self.forgotten.entry(stream).or_default() |= has_unfinished;
        }
    }

    /// Applies the last marks.
    fn finish(&mut self, info: &ProcessInfo) {
        for (stream, tail) in &mut self.streams {
            let Some(progress) = info.progress.get(stream) else { continue };
            tail.mark_finished_up_to(progress.reached);
            // With calls dropped, the first that is here need not be the first that is unfinished.
            let has_all_calls = info.losses.operations == 0 && self.forgotten.get(stream) != Some(&true);
            tail.is_pinpointed = progress.reached.0 != 0 && !tail.unfinished.is_empty() && has_all_calls;
            if tail.unfinished.len() > UNFINISHED {
                tail.latest = tail.latest.or(tail.unfinished.back().copied());
                tail.unfinished.truncate(UNFINISHED);
            }
        }
    }
}

impl StreamTail {
    fn add(&mut self, op: &Op, reached: Option<Time>) {
        if op.gpu.is_some() && self.unfinished_count == 0 {
            if self.finished.len() == FINISHED {
                self.finished.pop_front();
            }
            return self.finished.push_back(*op);
        }
        self.unfinished_count += 1;
        let room = if reached.is_some() { MARKED } else { UNFINISHED };
        if self.latest.is_none() && self.unfinished.len() < room {
            self.unfinished.push_back(*op);
        } else {
            self.latest = Some(*op);
        }
        // A stream runs in order, so one operation's end says that all before it have finished.
        let has_arrived = matches!(op.work, Work::Transfer(copy) if copy.blocking && copy.direction == Direction::DeviceToHost);
        if op.gpu.is_some() || has_arrived {
            self.mark_all_finished();
        } else if let Some(reached) = reached {
            self.mark_finished_up_to(reached);
        }
    }

    fn mark_all_finished(&mut self) {
        self.mark_finished_up_to(Time(u64::MAX));
    }

    /// Takes the work of the calls that began by `moment` as finished.
    fn mark_finished_up_to(&mut self, moment: Time) {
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

//! Joins one process's spans to its calls by correlation id, and puts the calls in order.
//!
//! Either half may come first, so both wait in a window of bounded size.

use super::entry::Entry;
use super::index::Index;
use super::op::{Op, Work};
use super::queue::{Key, Queue};
use foldhash::{HashMap, HashSet};
use gputrace_trace::record::MemoryAction;
use gputrace_trace::units::{Correlation, Time};
use std::collections::VecDeque;

/// How many calls and spans may wait. It is far more than a driver queues.
const WINDOW: usize = 1 << 19;

#[derive(Default)]
pub struct Joiner {
    entries: Queue<Entry>,
    /// The keys of the entries: in order of time, and those of the segment in hand.
    order: VecDeque<(Time, Key)>,
    unsorted: Vec<(Time, Key)>,
    keys: Index,
    /// Spans whose call has not come, and their ids in order of arrival.
    early: HashMap<Correlation, Vec<Op>>,
    early_order: VecDeque<Correlation>,
    waiting_spans: usize,
    waiting_early: usize,
    /// The latest call as of the segment before.
    settled: Time,
    /// Some call is counted although it is not here, so a span with no call may be its span.
    pub calls_missing: bool,
    /// Work was left out on purpose, and the timer may have seen some of that work.
    pub has_pauses: bool,
    /// The process lived to collect its last spans.
    pub is_whole: bool,
    /// How many spans have no call, or contradict the call with their id.
    pub unjoined: u64,
}

impl Joiner {
    #[inline(always)]
    pub fn call(&mut self, op: Op) {
        let Some(call) = op.call else { return };
        let id = call.correlation;
        if call.continued && self.grow(id, |entry| entry.add_part(op)) {
            return;
        }
        // An address is given out before its call returns, and given up after its call starts.
        let takes_address = matches!(op.work, Work::Memory(it) if it.action == MemoryAction::Allocate);
        let key = self.entries.push(Entry::new(op));
        self.unsorted.push((if takes_address { call.start + call.duration } else { call.start }, key));
        if id.0 != 0 {
            self.keys.insert(id, key, self.entries.size());
            if !self.early.is_empty() {
                self.take_early(id);
            }
        }
    }

    fn take_early(&mut self, id: Correlation) {
        for span in self.early.remove(&id).unwrap_or_default() {
            self.waiting_early -= 1;
            self.grow(id, |entry| entry.add_span(span));
        }
    }

    /// False if no call with this id is waiting.
    #[inline(always)]
    fn grow(&mut self, id: Correlation, add: impl FnOnce(&mut Entry)) -> bool {
        let Some(entry) = self.keys.get(id).and_then(|key| self.entries.get_mut(key)) else { return false };
        self.waiting_spans -= entry.weight();
        add(entry);
        self.waiting_spans += entry.weight();
        true
    }

    /// Puts an operation that has no call in its place among the calls.
    pub fn lone(&mut self, op: Op) {
        let key = self.entries.push(Entry::new(op));
        self.unsorted.push((op.time().unwrap_or(self.settled), key));
    }

    #[inline(always)]
    pub fn span(&mut self, id: Correlation, span: Op) {
        if matches!(span.work, Work::Migration(..)) {
            self.lone(span);
        } else if !self.grow(
            id,
            #[inline(always)]
            |entry| entry.add_span(span),
        ) {
            self.keep_early(id, span);
        }
    }

    fn keep_early(&mut self, id: Correlation, span: Op) {
        self.waiting_early += 1;
        let spans = self.early.entry(id).or_insert_with(|| {
            self.early_order.push_back(id);
            Vec::with_capacity(1)
        });
        spans.push(span);
    }

    fn sort(&mut self) {
        let Some(earliest) = self.unsorted.iter().map(|&(time, _)| time).min() else { return };
        let overlap = self.order.partition_point(|&(time, _)| time <= earliest);
        self.unsorted.splice(..0, self.order.drain(overlap..));
        self.unsorted.sort_by_key(|&(time, _)| time);
        self.order.extend(self.unsorted.drain(..));
    }

    /// Emits what is ready, after a segment. A thread's record can be one segment late.
    pub fn advance(&mut self, emit: &mut impl FnMut(&Op)) {
        self.sort();
        while let Some(&(time, key)) = self.order.front() {
            let has_room = self.entries.size() + self.waiting_spans <= WINDOW;
            let Some(entry) = self.entries.get_mut(key) else { break };
            if has_room && !(time < self.settled && entry.is_complete()) {
                break;
            }
            self.calls_missing |= entry.first.awaits_time() && !entry.has_spans();
            self.emit_first_call(emit);
        }
        self.settled = self.order.back().map_or(self.settled, |&(time, _)| time);
        while self.early_order.front().is_some_and(|id| !self.early.contains_key(id))
            || self.waiting_early.max(self.early_order.len()) > WINDOW
        {
            self.emit_first_stray(emit);
        }
    }

    /// Emits everything.
    pub fn finish(&mut self, emit: &mut impl FnMut(&Op)) {
        self.sort();
        let mut later_work = HashSet::default();
        for &(_, key) in self.order.iter().rev().filter(|_| !self.is_whole) {
            if let Some(entry) = self.entries.get_mut(key).filter(|entry| entry.has_spans())
                && later_work.insert(entry.first.call.map(|call| call.stream))
            {
                self.waiting_spans -= entry.weight();
                entry.cut();
                self.waiting_spans += entry.weight();
            }
        }
        while !self.order.is_empty() {
            self.emit_first_call(emit);
        }
        while !self.early_order.is_empty() {
            self.emit_first_stray(emit);
        }
        // A file may hold thousands of processes, one after the other.
        (self.entries, self.keys, self.order, self.unsorted) = Default::default();
    }

    #[inline(always)]
    fn emit_first_call(&mut self, emit: &mut impl FnMut(&Op)) {
        let Some((_, key)) = self.order.pop_front() else { return };
        let Some(entry) = self.entries.get_mut(key) else { return };
        self.keys.remove(entry.first.call.map(|call| call.correlation).unwrap_or_default(), key);
        self.waiting_spans -= entry.weight();
        self.unjoined += entry.emit(emit);
        self.entries.remove(key);
    }

    fn emit_first_stray(&mut self, emit: &mut impl FnMut(&Op)) {
        let spans = self.early_order.pop_front().and_then(|id| self.early.remove(&id)).unwrap_or_default();
        self.waiting_early -= spans.len();
        self.unjoined += if self.has_pauses { 0 } else { spans.len() as u64 };
        if !self.calls_missing && !self.has_pauses {
            spans.iter().for_each(emit);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::read::Interval;
    use gputrace_trace::record::{ActivityKind, Call, Direction, GpuActivity, Launch, Transfer};
    use gputrace_trace::text::TextId;
    use gputrace_trace::units::{Bytes, Nanos};

    fn call(id: u32, start: u64) -> Call {
        Call { correlation: Correlation(id), start: Time(start), ..Call::default() }
    }

    fn launch(id: u32, start: u64, name: u32) -> Op {
        Op::called(Launch { call: call(id, start), name: TextId(name), ..Launch::default() }.into()).unwrap()
    }

    fn span(span: GpuActivity, duration: u64) -> Op {
        Op::observed(
            &span,
            Some(Interval { start: Time(1), duration: Nanos(duration), correction: Nanos(0) }),
        )
    }

    fn kernel(name: u32, duration: u64) -> Op {
        span(
            GpuActivity { kind: ActivityKind::Kernel, name: TextId(name), ..GpuActivity::default() },
            duration,
        )
    }

    fn times(joiner: &mut Joiner) -> Vec<Option<u64>> {
        let mut times = Vec::new();
        joiner.finish(&mut |op: &Op| times.push(op.gpu.map(|gpu| gpu.duration.0)));
        times
    }

    #[test]
    fn either_half_may_come_first_and_calls_come_out_in_order() {
        let mut joiner = Joiner::default();
        joiner.span(Correlation(2), kernel(7, 20));
        joiner.call(launch(2, 200, 7));
        joiner.advance(&mut |_: &Op| panic!("too early"));
        joiner.call(launch(1, 100, 7));
        joiner.span(Correlation(1), kernel(7, 10));
        assert_eq!((times(&mut joiner), joiner.unjoined), (vec![Some(10), Some(20)], 0));
    }

    #[test]
    fn a_span_of_another_name_is_not_believed() {
        let mut joiner = Joiner::default();
        joiner.call(launch(1, 100, 7));
        joiner.span(Correlation(1), kernel(8, 10));
        assert_eq!((times(&mut joiner), joiner.unjoined), (vec![None], 1));
    }

    #[test]
    fn a_span_with_no_call_counts_unless_its_call_was_counted_as_dropped() {
        for (calls_missing, expected) in [(false, vec![Some(10)]), (true, vec![])] {
            let mut joiner = Joiner { calls_missing, ..Joiner::default() };
            joiner.span(Correlation(1), kernel(7, 10));
            assert_eq!((times(&mut joiner), joiner.unjoined), (expected, 1));
        }
    }

    #[test]
    fn an_id_that_wraps_goes_to_its_latest_call() {
        let mut joiner = Joiner::default();
        for round in 1..=2 {
            joiner.call(launch(1, round, 7));
            joiner.span(Correlation(1), kernel(7, round));
        }
        assert_eq!(times(&mut joiner), [Some(1), Some(2)]);
    }

    #[test]
    fn a_second_span_changes_what_the_first_one_meant() {
        let piece =
            |duration| span(GpuActivity { kind: ActivityKind::Piece, ..GpuActivity::default() }, duration);
        for (spans, expected) in [
            ([piece(10), piece(5)], (vec![Some(15)], 0)),
            ([kernel(7, 10), kernel(7, 5)], (vec![Some(10)], 1)),
        ] {
            let mut joiner = Joiner::default();
            joiner.call(launch(1, 100, 7));
            spans.into_iter().for_each(|span| joiner.span(Correlation(1), span));
            assert_eq!((times(&mut joiner), joiner.unjoined), expected);
        }
    }

    #[test]
    fn ids_that_are_far_apart_are_told_apart() {
        let mut joiner = Joiner::default();
        (1..3000).for_each(|id| joiner.call(launch(id << 12, id.into(), 7)));
        (1..3000).for_each(|id| joiner.span(Correlation(id << 12), kernel(7, id.into())));
        assert_eq!(times(&mut joiner), Vec::from_iter((1..3000).map(Some)));
    }

    #[test]
    fn the_parts_of_a_batch_are_joined_by_direction() {
        let (up, down) = (Direction::HostToDevice, Direction::DeviceToHost);
        let mut joiner = Joiner::default();
        for (direction, continued) in [(up, false), (down, true)] {
            let call = Call { continued, ..call(1, 100) };
            joiner.call(
                Op::called(Transfer { call, direction, bytes: Bytes(8), ..Transfer::default() }.into())
                    .unwrap(),
            );
        }
        for (direction, bytes, duration) in [(down, 8, 5), (up, 3, 10), (up, 5, 20)] {
            let piece = GpuActivity {
                kind: ActivityKind::Transfer,
                direction,
                bytes: Bytes(bytes),
                ..GpuActivity::default()
            };
            joiner.span(Correlation(1), span(piece, duration));
        }
        assert_eq!((times(&mut joiner), joiner.unjoined), (vec![Some(30), Some(5)], 0));
    }
}

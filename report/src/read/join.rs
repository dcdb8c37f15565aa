//! Joins one process's spans to its calls by correlation id, and puts the calls in order.
//!
//! Either half may come first, so both wait in a window of bounded size.

use super::op::{Interval, Op, Work};
use super::queue::Queue;
use foldhash::{HashMap, HashSet};
use gputrace_trace::record::{Call, MemoryAction};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Correlation, Nanos, Time};
use std::collections::VecDeque;

/// How many calls and spans may wait. It is far more than a driver queues.
const WINDOW: usize = 1 << 19;

/// The operations of one call, and the spans that carry its id.
struct Entry {
    first: Op,
    further: Vec<Op>,
    spans: Vec<Op>,
    /// Some of its spans may never have been collected.
    is_cut: bool,
}

#[derive(Default)]
pub struct Joiner {
    entries: Queue<Entry>,
    /// The keys of the entries: in order of time, and those of the segment in hand.
    order: VecDeque<(Time, usize)>,
    unsorted: Vec<(Time, usize)>,
    keys: HashMap<Correlation, usize>,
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
    pub fn call(&mut self, op: Op) {
        let Some(call) = op.call else { return };
        let id = call.correlation;
        if call.continued
            && let Some(entry) = self.keys.get(&id).and_then(|&key| self.entries.get_mut(key))
        {
            return entry.further.push(op);
        }
        // An address is given out before its call returns, and given up after its call starts.
        let takes_address = matches!(op.work, Work::Memory(it) if it.action == MemoryAction::Allocate);
        let spans = if id.0 == 0 { Vec::new() } else { self.early.remove(&id).unwrap_or_default() };
        self.waiting_early -= spans.len();
        self.waiting_spans += spans.len();
        let key = self.entries.push(Entry { first: op, further: Vec::new(), spans, is_cut: false });
        self.unsorted.push((if takes_address { call.start + call.duration } else { call.start }, key));
        if id.0 != 0 {
            self.keys.insert(id, key);
        }
    }

    /// Puts an operation that has no call in its place among the calls.
    pub fn lone(&mut self, op: Op) {
        let key =
            self.entries.push(Entry { first: op, further: Vec::new(), spans: Vec::new(), is_cut: false });
        self.unsorted.push((op.time().unwrap_or(self.settled), key));
    }

    pub fn span(&mut self, id: Correlation, span: Op) {
        if matches!(span.work, Work::Migration(..)) {
            return self.lone(span);
        }
        if let Some(entry) = self.keys.get(&id).and_then(|&key| self.entries.get_mut(key)) {
            self.waiting_spans += 1;
            return push_lean(&mut entry.spans, span);
        }
        self.waiting_early += 1;
        let spans = self.early.entry(id).or_insert_with(|| {
            self.early_order.push_back(id);
            Vec::new()
        });
        push_lean(spans, span);
    }

    fn sort(&mut self) {
        let Some(earliest) = self.unsorted.iter().map(|&(time, _)| time).min() else { return };
        let overlap = self.order.partition_point(|&(time, _)| time <= earliest);
        self.unsorted.splice(..0, self.order.drain(overlap..));
        self.unsorted.sort_by_key(|&(time, _)| time);
        self.order.extend(self.unsorted.drain(..));
    }

    /// Emits what is ready, after a segment. A thread's record can be one segment late.
    pub fn advance(&mut self, emit: &mut dyn FnMut(&Op)) {
        self.sort();
        while let Some(&(time, key)) = self.order.front() {
            let has_room = self.entries.size() + self.waiting_spans <= WINDOW;
            let Some(entry) = self.entries.get_mut(key) else { break };
            if has_room && !(time < self.settled && entry.is_complete()) {
                break;
            }
            self.calls_missing |= entry.first.awaits_time() && entry.spans.is_empty();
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
    pub fn finish(&mut self, emit: &mut dyn FnMut(&Op)) {
        self.sort();
        let mut later_work = HashSet::default();
        for &(_, key) in self.order.iter().rev().filter(|_| !self.is_whole) {
            if let Some(entry) = self.entries.get_mut(key).filter(|entry| !entry.spans.is_empty()) {
                entry.is_cut = later_work.insert(entry.first.call.map(|call| call.stream));
            }
        }
        while !self.order.is_empty() {
            self.emit_first_call(emit);
        }
        while !self.early_order.is_empty() {
            self.emit_first_stray(emit);
        }
    }

    fn emit_first_call(&mut self, emit: &mut dyn FnMut(&Op)) {
        let Some((_, key)) = self.order.pop_front() else { return };
        let Some(entry) = self.entries.remove(key) else { return };
        let id = entry.first.call.map(|call| call.correlation).unwrap_or_default();
        // Ids wrap, so a later call may have this one by now.
        if id.0 != 0 && self.keys.get(&id) == Some(&key) {
            self.keys.remove(&id);
        }
        self.waiting_spans -= entry.spans.len();
        self.unjoined += entry.emit(emit);
    }

    fn emit_first_stray(&mut self, emit: &mut dyn FnMut(&Op)) {
        let spans = self.early_order.pop_front().and_then(|id| self.early.remove(&id)).unwrap_or_default();
        self.waiting_early -= spans.len();
        self.unjoined += if self.has_pauses { 0 } else { spans.len() as u64 };
        if !self.calls_missing && !self.has_pauses {
            spans.iter().for_each(emit);
        }
    }
}

/// Nearly every call has one span, for which `push` alone would make room for four.
fn push_lean(spans: &mut Vec<Op>, span: Op) {
    if spans.is_empty() {
        spans.reserve_exact(1);
    }
    spans.push(span);
}

fn bytes(op: &Op) -> u64 {
    if let Work::Transfer(transfer) = op.work { transfer.bytes.0 } else { 0 }
}

fn total_bytes<'a>(ops: impl IntoIterator<Item = &'a Op>) -> u64 {
    ops.into_iter().map(bytes).fold(0, u64::saturating_add)
}

/// The time of a copy that the driver split. The time between the pieces is not the copy's.
fn total_time(pieces: impl Iterator<Item = Op>) -> Option<Interval> {
    pieces.map(|piece| piece.gpu).reduce(|a, b| {
        let duration = Nanos(a?.duration.0.saturating_add(b?.duration.0));
        Some(Interval { start: a?.start.min(b?.start), duration, ..a? })
    })?
}

impl Entry {
    fn parts(&self) -> impl Iterator<Item = &Op> {
        std::iter::once(&self.first).chain(&self.further)
    }

    /// Whether the timer knows the work only as that of the call, so that nothing can be checked.
    fn is_opaque(&self) -> bool {
        let is_blind = |span: &Op| matches!(span.work, Work::Opaque);
        let is_copy = matches!(self.first.work, Work::Transfer(_));
        // HIP makes some copies and memsets with kernels of its own.
        let is_own_kernel = |span: &Op| is_copy && matches!(span.work, Work::Kernel { .. });
        !self.spans.is_empty() && self.spans.iter().all(|span| is_blind(span) || is_own_kernel(span))
    }

    fn is_complete(&self) -> bool {
        match self.first.work {
            _ if !self.parts().any(Op::awaits_time) => true,
            _ if self.is_opaque() => true,
            // How many nodes a graph has is unknown.
            Work::Replay(..) => self.spans.iter().any(|span| matches!(span.work, Work::Replay(..))),
            Work::Transfer(_) => total_bytes(&self.spans) >= total_bytes(self.parts()),
            _ => self.spans.len() > self.further.len(),
        }
    }

    /// Emits the call's operations, and returns how many spans fitted none of them.
    fn emit(self, emit: &mut dyn FnMut(&Op)) -> u64 {
        if self.is_opaque() {
            // The parts of a batch have finished, but their one time cannot be shared out.
            let gpu = total_time(self.spans.iter().copied()).filter(|_| self.further.is_empty());
            for part in self.parts() {
                let correlation = |call: Call| if gpu.is_some() { call.correlation } else { Correlation(0) };
                emit(&Op {
                    gpu,
                    call: part.call.map(|call| Call { correlation: correlation(call), ..call }),
                    ..*part
                });
            }
            return 0;
        }
        let Self { first, further, mut spans, is_cut } = self;
        if matches!(first.work, Work::Replay(..)) {
            emit_replay(first, spans, is_cut, emit);
            return 0;
        }
        let is_alone = further.is_empty();
        for mut part in std::iter::once(first).chain(further) {
            take_spans(&mut part, &mut spans, is_alone);
            emit(&part);
        }
        spans.len() as u64
    }
}

/// Gives `part` the time of the spans that agree with it in name or size, and removes those.
fn take_spans(part: &mut Op, spans: &mut Vec<Op>, is_alone: bool) {
    match part.work {
        Work::Kernel { name, .. } => {
            let fits = |span: &Op| match span.work {
                Work::Kernel { name: seen, .. } => {
                    (seen == name || name == TextId::NONE || seen == TextId::NONE)
                        && (is_alone || span.device == part.device)
                }
                _ => false,
            };
            if let Some(span) = spans.iter().position(fits).map(|at| spans.swap_remove(at)) {
                part.gpu = span.gpu;
                if name == TextId::NONE {
                    part.work = span.work;
                }
            }
        }
        Work::Transfer(transfer) => {
            let fits = |span: &Op| matches!(span.work, Work::Transfer(seen) if is_alone || seen.direction == transfer.direction);
            if total_bytes(spans.iter().filter(|span| fits(span))) == transfer.bytes.0 {
                part.gpu = total_time(spans.extract_if(.., |span| fits(span)));
            }
        }
        _ => {}
    }
}

fn emit_replay(mut replay: Op, mut nodes: Vec<Op>, is_cut: bool, emit: &mut dyn FnMut(&Op)) {
    let times = || nodes.iter().filter_map(|node| node.gpu);
    let extent = times().map(|it| it.start).min().zip(times().map(Interval::end).max());
    // The time of some of its nodes is not the replay's.
    let is_whole = nodes.iter().all(|node| node.gpu.is_some())
        && (!is_cut || nodes.iter().any(|node| matches!(node.work, Work::Replay(..))));
    replay.gpu = extent.filter(|_| is_whole).map(|(start, end)| Interval {
        start,
        duration: end.since(start),
        correction: Nanos(0),
    });
    nodes.retain(|node| !matches!(node.work, Work::Replay(..)));
    nodes.sort_by_key(|node| node.gpu.map_or(Time(u64::MAX), |it| it.start));
    if let Work::Replay(count, _) = &mut replay.work {
        *count = nodes.len() as u64;
    }
    emit(&replay);
    for node in nodes {
        emit(&Op { call: replay.call, in_graph: true, ..node });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gputrace_trace::record::{Direction, Launch, Span, SpanKind, Transfer};
    use gputrace_trace::units::Bytes;

    fn call(id: u32, start: u64) -> Call {
        Call { correlation: Correlation(id), start: Time(start), ..Call::default() }
    }

    fn launch(id: u32, start: u64, name: u32) -> Op {
        Op::called(Launch { call: call(id, start), name: TextId(name), ..Launch::default() }.into()).unwrap()
    }

    fn span(span: Span, duration: u64) -> Op {
        Op::observed(
            &span,
            Some(Interval { start: Time(1), duration: Nanos(duration), correction: Nanos(0) }),
        )
    }

    fn kernel(name: u32, duration: u64) -> Op {
        span(Span { kind: SpanKind::Kernel, name: TextId(name), ..Span::default() }, duration)
    }

    fn times(joiner: &mut Joiner) -> Vec<Option<u64>> {
        let mut times = Vec::new();
        joiner.finish(&mut |op| times.push(op.gpu.map(|gpu| gpu.duration.0)));
        times
    }

    #[test]
    fn either_half_may_come_first_and_calls_come_out_in_order() {
        let mut joiner = Joiner::default();
        joiner.span(Correlation(2), kernel(7, 20));
        joiner.call(launch(2, 200, 7));
        joiner.advance(&mut |_| panic!("too early"));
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
            let piece = Span { kind: SpanKind::Transfer, direction, bytes: Bytes(bytes), ..Span::default() };
            joiner.span(Correlation(1), span(piece, duration));
        }
        assert_eq!((times(&mut joiner), joiner.unjoined), (vec![Some(30), Some(5)], 0));
    }
}

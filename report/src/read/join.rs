//! Joins one process's spans to its calls by correlation id, and puts the calls in order.
//!
//! Either half may come first, so both wait in a window of bounded size.

use super::op::{Interval, Op, Work};
use foldhash::HashMap;
use gputrace_trace::record::MemoryAction;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Correlation, Nanos, Time};
use std::collections::{BTreeMap, VecDeque};

/// How many calls and spans may wait. It is far more than a driver queues.
const WINDOW: usize = 1 << 19;

/// A call's place in time. The number keeps calls of the same nanosecond apart.
type Place = (Time, u64);

/// The operations of one call, and the spans that carry its id.
struct Entry {
    first: Op,
    further: Vec<Op>,
    spans: Vec<Op>,
}

#[derive(Default)]
pub struct Joiner {
    calls: BTreeMap<Place, Entry>,
    places: HashMap<Correlation, Place>,
    /// Spans whose call has not come, and their ids in order of arrival.
    early: HashMap<Correlation, Vec<Op>>,
    early_order: VecDeque<Correlation>,
    waiting_spans: usize,
    waiting_early: usize,
    serial: u64,
    /// The latest call so far, and the latest as of the segment before.
    latest: Time,
    settled: Time,
    /// Some call is counted although it is not here, so a span with no call may be its span.
    pub calls_missing: bool,
    /// How many spans have no call, or contradict the call with their id.
    pub unjoined: u64,
}

impl Joiner {
    pub fn call(&mut self, op: Op) {
        let Some(call) = op.call else { return };
        let id = call.correlation;
        if call.continued
            && let Some(entry) = self.places.get(&id).and_then(|place| self.calls.get_mut(place))
        {
            return entry.further.push(op);
        }
        // An address is given out before its call returns, and given up after its call starts.
        let takes_address = matches!(op.work, Work::Memory(it) if it.action == MemoryAction::Allocate);
        self.serial += 1;
        let place = (if takes_address { call.start + call.duration } else { call.start }, self.serial);
        self.latest = self.latest.max(place.0);
        let mut spans = Vec::new();
        if id.0 != 0 {
            self.places.insert(id, place);
            spans = self.early.remove(&id).unwrap_or_default();
            self.waiting_early -= spans.len();
            self.waiting_spans += spans.len();
        }
        self.calls.insert(place, Entry { first: op, further: Vec::new(), spans });
    }

    pub fn span(&mut self, id: Correlation, span: Op) {
        if let Some(entry) = self.places.get(&id).and_then(|place| self.calls.get_mut(place)) {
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

    /// Emits what is ready, after a segment. A thread's record can be one segment late.
    pub fn advance(&mut self, emit: &mut dyn FnMut(&Op)) {
        while let Some((place, entry)) = self.calls.first_key_value() {
            let is_ready = place.0 < self.settled && entry.is_complete();
            if !is_ready && self.calls.len() + self.waiting_spans <= WINDOW {
                break;
            }
            self.calls_missing |= entry.first.awaits_time() && entry.spans.is_empty();
            self.emit_first_call(emit);
        }
        self.settled = self.latest;
        while self.early_order.front().is_some_and(|id| !self.early.contains_key(id))
            || self.waiting_early.max(self.early_order.len()) > WINDOW
        {
            self.emit_first_stray(emit);
        }
    }

    /// Emits everything.
    pub fn finish(&mut self, emit: &mut dyn FnMut(&Op)) {
        while !self.calls.is_empty() {
            self.emit_first_call(emit);
        }
        while !self.early_order.is_empty() {
            self.emit_first_stray(emit);
        }
    }

    fn emit_first_call(&mut self, emit: &mut dyn FnMut(&Op)) {
        let Some((place, entry)) = self.calls.pop_first() else { return };
        let id = entry.first.call.map(|call| call.correlation).unwrap_or_default();
        // Ids wrap, so a later call may have this one by now.
        if id.0 != 0 && self.places.get(&id) == Some(&place) {
            self.places.remove(&id);
        }
        self.waiting_spans -= entry.spans.len();
        self.unjoined += entry.emit(emit);
    }

    fn emit_first_stray(&mut self, emit: &mut dyn FnMut(&Op)) {
        let spans = self.early_order.pop_front().and_then(|id| self.early.remove(&id)).unwrap_or_default();
        self.waiting_early -= spans.len();
        self.unjoined += spans.len() as u64;
        if !self.calls_missing {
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

impl Entry {
    fn parts(&self) -> impl Iterator<Item = &Op> {
        std::iter::once(&self.first).chain(&self.further)
    }

    fn is_complete(&self) -> bool {
        match self.first.work {
            _ if !self.parts().any(Op::awaits_time) => true,
            // How many nodes a graph has is unknown.
            Work::Replay(_) => self.spans.iter().any(|span| matches!(span.work, Work::Replay(_))),
            Work::Transfer(_) => total_bytes(&self.spans) >= total_bytes(self.parts()),
            _ => self.spans.len() > self.further.len(),
        }
    }

    /// Emits the call's operations, and returns how many spans fitted none of them.
    fn emit(self, emit: &mut dyn FnMut(&Op)) -> u64 {
        let Self { first, further, mut spans } = self;
        if matches!(first.work, Work::Replay(_)) {
            emit_replay(first, spans, emit);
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
                // The driver may split a copy. The time between the pieces is not the copy's.
                let pieces = spans.extract_if(.., |span| fits(span)).map(|span| span.gpu);
                part.gpu = pieces
                    .reduce(|a, b| {
                        let duration = Nanos(a?.duration.0.saturating_add(b?.duration.0));
                        Some(Interval { start: a?.start.min(b?.start), duration })
                    })
                    .flatten();
            }
        }
        _ => {}
    }
}

fn emit_replay(mut replay: Op, mut nodes: Vec<Op>, emit: &mut dyn FnMut(&Op)) {
    let times = || nodes.iter().filter_map(|node| node.gpu);
    let extent = times().map(|it| it.start).min().zip(times().map(Interval::end).max());
    replay.gpu = extent.map(|(start, end)| Interval { start, duration: end.since(start) });
    nodes.retain(|node| !matches!(node.work, Work::Replay(_)));
    nodes.sort_by_key(|node| node.gpu.map_or(Time(u64::MAX), |it| it.start));
    replay.work = Work::Replay(nodes.len() as u64);
    emit(&replay);
    for node in nodes {
        emit(&Op { call: replay.call, in_graph: true, ..node });
    }
}

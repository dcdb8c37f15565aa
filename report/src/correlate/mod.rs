//! The second stage: from segments to operations, each a call joined to what the GPU did for it.
//!
//! It shares nothing with the later stages, so that it can run on a thread of its own.

mod bodies;
mod clocks;
mod dependent;
mod entry;
mod index;
mod join;
mod queue;

use crate::metadata::ProcessIndex;
use crate::op::{Op, Unjoined, Work};
use crate::read::Item;
use clocks::Clocks;
use dependent::DependentLaunches;
use foldhash::HashMap;
use gputrace_trace::file::{Origin, Segment};
use gputrace_trace::record::{AnnotationKind, DigestKind, GpuActivity, Record, Symbol, TimerKind};
use gputrace_trace::text::{StringTable, TextBlock, TextId, Texts};
use gputrace_trace::units::{Bytes, Key, Nanos, Time};
use join::Joiner;
use std::path::PathBuf;
use std::sync::Arc;

/// The GPU's clock is aligned with the host's to much less than this.
pub const CLOCK_ERROR: Nanos = Nanos(10_000_000);
/// How many operations are handed over at a time.
const BATCH: usize = 512;

/// What the later stages are sent, in order.
pub enum Message {
    File(PathBuf),
    /// A file that is no trace, and why.
    Skipped(PathBuf, String),
    Segment(SegmentMetadata),
    /// In the order of their calls.
    Ops(ProcessIndex, Vec<Op>),
    /// The process's GPU activities that have matched no call so far. It follows the operations of each segment.
    Unjoined(ProcessIndex, Unjoined),
    /// The file is over, and this much of it was no intact segment.
    EndOfFile(Bytes),
}

/// What a segment holds besides its operations.
pub struct SegmentMetadata {
    /// `None` for the run's own.
    pub process: Option<(ProcessIndex, Key)>,
    /// Those that are new.
    pub texts: Option<Arc<TextBlock>>,
    pub records: Vec<Record>,
    /// When its first call began, and its last one returned. Both are 0 if it has none.
    pub extent: [Time; 2],
    /// The part of all files that has been read with it.
    pub progress: f64,
}

#[derive(Clone, Default)]
pub struct Correlator {
    texts: StringTable,
    /// How many processes the earlier files had.
    earlier_processes: usize,
    /// The rest is about the file in hand.
    is_trimmed: bool,
    positions: HashMap<Key, usize>,
    processes: Vec<Process>,
}

impl Correlator {
    /// One that knows these texts from the start.
    pub fn with_texts(texts: Texts) -> Self {
        Self { texts: texts.into(), ..Self::default() }
    }

    /// The symbols in a segment, out of its turn.
    pub fn symbols_in(&mut self, segment: &Segment, mut add: impl FnMut(Symbol)) {
        if segment.origin.process == Origin::RUN {
            segment.records(&mut self.texts, |record| {
                if let Record::Symbol(symbol) = record {
                    add(symbol);
                }
            });
        }
    }

    /// Takes the next item of the traces, and sends what has become ready.
    pub fn feed(&mut self, item: Item, send: &mut dyn FnMut(Message)) {
        match item {
            Item::File(path) => send(Message::File(path)),
            Item::Skipped(path, why) => send(Message::Skipped(path, why)),
            Item::Segment { segment, is_past_detail, progress } => {
                self.add_segment(&segment, is_past_detail, progress, send);
            }
            Item::EndOfFile(damaged) => {
                self.earlier_processes += self.processes.len();
                for mut process in self.processes.drain(..) {
                    process.has_ended = true;
                    process.send_ready(send);
                }
                self.positions.clear();
                self.is_trimmed = false;
                send(Message::EndOfFile(damaged));
            }
        }
    }

    fn add_segment(
        &mut self,
        segment: &Segment,
        is_past_detail: bool,
        progress: f64,
        send: &mut dyn FnMut(Message),
    ) {
        let key = segment.origin.process;
        if is_past_detail && !self.positions.contains_key(&key) {
            return;
        }
        let ids = segment.intern(&mut self.texts);
        let texts = self.texts.share_new();
        let mut metadata =
            SegmentMetadata { process: None, texts, records: Vec::new(), extent: [Time(0); 2], progress };

        if key == Origin::RUN {
            segment.records_with(&ids, |record| {
                self.is_trimmed |= matches!(record, Record::Digest(digest) if digest.kind == DigestKind::Run);
                metadata.records.push(record);
            });
            return send(Message::Segment(metadata));
        }

        let position = *self.positions.entry(key).or_insert(self.processes.len());
        if position == self.processes.len() {
            let index = ProcessIndex(self.earlier_processes + position);
            self.processes.push(Process { index, ..Process::default() });
        }
        let process = &mut self.processes[position];
        metadata.process = Some((process.index, key));
        if is_past_detail {
            process.add_gpu_times_only(segment, &ids);
        } else {
            process.add_records(segment, &ids, &self.texts, &mut metadata);
        }
        process.joiner.has_pauses |= self.is_trimmed;
        send(Message::Segment(metadata));
        process.send_ready(send);
    }
}

#[derive(Clone, Default)]
struct Process {
    index: ProcessIndex,
    joiner: Joiner,
    clocks: Clocks,
    /// `Some` if the process has had CUPTI for its timer.
    dependent: Option<DependentLaunches>,
    has_ended: bool,
}

impl Process {
    #[inline(always)]
    fn add_activity(&mut self, activity: &GpuActivity) {
        let mut gpu = self.clocks.interval(activity);
        if let (Some(dependent), Some(raw)) = (&mut self.dependent, gpu) {
            gpu = Some(dependent.own_time(activity, raw));
        }
        let op = Op::from_activity(activity, gpu);
        if activity.graph == 0 {
            self.joiner.add_activity(activity.correlation, op);
        } else {
            self.joiner.add_body(activity.graph, op);
        }
    }

    /// Gives the operations to the joiner, and all else to `metadata`.
    fn add_records(
        &mut self,
        segment: &Segment,
        ids: &[TextId],
        texts: &StringTable,
        metadata: &mut SegmentMetadata,
    ) {
        let mut first = Time(u64::MAX);
        let mut last = Time(0);
        segment.records_with(
            ids,
            #[inline(always)]
            |record| match record {
                Record::Clock(clock) => self.clocks.add(clock),
                Record::GpuActivity(activity) => self.add_activity(&activity),
                Record::Timing(timing) => {
                    // HIP's queues can run kernels side by side, so an overlap there shows no wait.
                    if timing.timer == TimerKind::Vendor && !texts.get(timing.source).starts_with(b"hip") {
                        self.dependent.get_or_insert_default();
                    }
                    metadata.records.push(record);
                }
                Record::Replay(replay) if replay.bodies != 0 => {
                    first = first.min(replay.call.start);
                    last = last.max(replay.call.start + replay.call.duration);
                    self.joiner.add_conditional_replay(replay);
                }
                Record::Annotation(annotation)
                    if !matches!(
                        annotation.kind,
                        AnnotationKind::ThreadName | AnnotationKind::StreamName
                    ) =>
                {
                    self.joiner.add_without_call(Op::without_call(Work::Annotation(annotation)));
                }
                Record::GraphNode(node) => {
                    self.joiner.add_without_call(Op::without_call(Work::GraphNode(node)))
                }
                Record::Collective(call) => {
                    self.joiner.add_without_call(Op::without_call(Work::Collective(call)))
                }
                Record::HostSample(sample) => {
                    self.joiner.add_without_call(Op::without_call(Work::HostSample(sample)))
                }
                _ => match Op::from_call(record) {
                    Some(op @ Op { call: Some(call), .. }) => {
                        first = first.min(call.start);
                        last = last.max(call.start + call.duration);
                        self.joiner.add_call(op);
                    }
                    _ => metadata.records.push(record),
                },
            },
        );
        metadata.extent = [first.min(last), last];
        for record in &metadata.records {
            match record {
                Record::Losses(losses) => self.joiner.calls_missing |= losses.operations > 0,
                Record::Collected(collected) => self.joiner.collected = collected.time,
                Record::Window(_) => self.joiner.has_pauses = true,
                Record::Timing(timing) => self.joiner.has_pauses |= timing.leaves_work_out(),
                Record::ProcessEnd(end) => {
                    self.has_ended = true;
                    self.joiner.is_whole = end.orderly;
                }
                _ => {}
            }
        }
    }

    /// For the part of a trace that a trim keeps, which may hold the times of calls that it removes.
    fn add_gpu_times_only(&mut self, segment: &Segment, ids: &[TextId]) {
        segment.records_with(ids, |record| match record {
            Record::Clock(clock) => self.clocks.add(clock),
            Record::GpuActivity(activity) if activity.correlation.0 != 0 => self.add_activity(&activity),
            _ => {}
        });
        self.joiner.has_pauses = true;
        self.joiner.is_whole = true;
    }

    fn send_ready(&mut self, send: &mut dyn FnMut(Message)) {
        let mut batch = Vec::with_capacity(BATCH);
        let mut keep = |op: &Op| {
            batch.extend_from_slice(std::slice::from_ref(op));
            if batch.len() == BATCH {
                send(Message::Ops(self.index, std::mem::replace(&mut batch, Vec::with_capacity(BATCH))));
            }
        };
        if self.has_ended {
            self.joiner.finish(&mut keep);
        } else {
            self.joiner.advance(&mut keep);
        }
        send(Message::Ops(self.index, batch));
        send(Message::Unjoined(self.index, self.joiner.unjoined));
    }
}

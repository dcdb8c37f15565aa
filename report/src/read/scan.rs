//! The first half of a reading: from files to joined operations.
//!
//! It shares nothing with the second half, so that the two can run side by side.

use super::clocks::Clocks;
use super::join::Joiner;
use super::op::Op;
use super::{Error, Input};
use foldhash::HashMap;
use gputrace_trace::file::{Origin, Reader, Segment};
use gputrace_trace::record::{AnnotationKind, DigestKind, GpuActivity, Record};
use gputrace_trace::text::{StringTable, TextId};
use gputrace_trace::units::{Bytes, Correlation, Key, Time};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;

/// How many operations are handed over at a time.
const BATCH: usize = 512;

/// What a scan finds, in order. Processes are numbered from 0 as they first appear.
pub enum Found {
    File(PathBuf),
    /// A file that is no trace, and why.
    Skipped(PathBuf, String),
    Segment(Facts),
    Ops(usize, Vec<Op>),
    /// How many of the process's spans have matched no call so far.
    Unjoined(usize, u64),
    /// The file is over, and this much of it was no intact segment.
    End(Bytes),
}

/// What a segment says besides its operations.
pub struct Facts {
    /// `None` for the run's own.
    pub process: Option<(usize, Key)>,
    /// Those that are new, in the order of their ids.
    pub texts: Vec<Arc<[u8]>>,
    pub records: Vec<Record>,
    /// When its first call began, and its last one returned.
    pub extent: [Time; 2],
    /// The part of all files that has been read with it.
    pub progress: f64,
}

#[derive(Default)]
struct Process {
    joiner: Joiner,
    clocks: Clocks,
    has_ended: bool,
}

/// It takes what is found, and returns false to end the scan early.
pub type Give<'a> = dyn FnMut(Found) -> bool + 'a;

pub fn scan(inputs: Vec<Input>, give: &mut Give<'_>) -> Result<(), Error> {
    let (mut texts, mut first) = (StringTable::default(), 0);
    let (mut before, all) = (0, inputs.iter().map(Input::length).sum::<u64>().max(1));
    for input in inputs {
        let (path, length, detail) = (input.path.clone(), input.length(), input.detail);
        match input.into_reader()? {
            Ok(mut reader) if give(Found::File(path.clone())) => {
                let mut file = FileScan {
                    texts: &mut texts,
                    detail,
                    first,
                    is_trimmed: false,
                    numbers: HashMap::default(),
                    processes: Vec::new(),
                };
                let progress = |position| (before + position) as f64 / all as f64;
                file.run(&mut reader, progress, give).map_err(|error| Error::Read(path, error.into()))?;
                first += file.processes.len();
            }
            Ok(_) => break,
            Err(why) => _ = give(Found::Skipped(path, why)),
        }
        before += length;
    }
    Ok(())
}

struct FileScan<'a> {
    texts: &'a mut StringTable,
    /// From here on, only the times of earlier calls are read.
    detail: u64,
    /// The number of its first process.
    first: usize,
    is_trimmed: bool,
    numbers: HashMap<Key, usize>,
    processes: Vec<Process>,
}

impl FileScan<'_> {
    fn run(
        &mut self,
        reader: &mut Reader<impl Read>,
        progress: impl Fn(u64) -> f64,
        give: &mut Give<'_>,
    ) -> io::Result<()> {
        while let Some(segment) = reader.next_segment()? {
            let Some(facts) = self.take(&segment, reader.position()) else { continue };
            let process = facts.process;
            if !give(Found::Segment(Facts { progress: progress(reader.position()), ..facts })) {
                return Ok(());
            }
            if let Some((number, _)) = process {
                self.processes[number - self.first].emit(number, give);
            }
        }
        for (number, process) in (self.first..).zip(&mut self.processes) {
            process.has_ended = true;
            process.emit(number, give);
        }
        give(Found::End(reader.damaged));
        Ok(())
    }

    fn take(&mut self, segment: &Segment, position: u64) -> Option<Facts> {
        let (key, is_beyond) = (segment.origin.process, position > self.detail);
        if is_beyond && !self.numbers.contains_key(&key) {
            return None;
        }
        let known = self.texts.count();
        let ids = segment.intern(self.texts);
        let texts = self.texts.after(known).to_vec();
        let mut facts =
            Facts { process: None, texts, records: Vec::new(), extent: [Time(0); 2], progress: 0.0 };
        if key == Origin::RUN {
            segment.records_with(&ids, |record| facts.records.push(record));
            self.is_trimmed |=
                facts.records.iter().any(|it| matches!(it, Record::Digest(it) if it.kind == DigestKind::Run));
            return Some(facts);
        }
        let number = *self.numbers.entry(key).or_insert_with(|| {
            self.processes.push(Process::default());
            self.processes.len() - 1
        });
        facts.process = Some((self.first + number, key));
        let process = &mut self.processes[number];
        process.take(segment, &ids, is_beyond, &mut facts);
        process.joiner.has_pauses |= is_beyond || self.is_trimmed;
        process.joiner.is_whole |= is_beyond;
        Some(facts)
    }
}

impl Process {
    fn take(&mut self, segment: &Segment, ids: &[TextId], is_beyond: bool, facts: &mut Facts) {
        let (mut first, mut last) = (Time(u64::MAX), Time(0));
        segment.records_with(
            ids,
            #[inline(always)]
            |record| match (record, Op::called(record)) {
                (Record::Clock(clock), _) => self.clocks.add(clock),
                (Record::GpuActivity(GpuActivity { correlation: Correlation(0), .. }), _) if is_beyond => {}
                (Record::GpuActivity(span), _) => {
                    self.joiner.span(span.correlation, Op::observed(&span, self.clocks.place(&span)))
                }
                _ if is_beyond => {}
                (_, Some(op @ Op { call: Some(call), .. })) => {
                    (first, last) = (first.min(call.start), last.max(call.start + call.duration));
                    self.joiner.call(op);
                }
                (Record::Annotation(it), _)
                    if !matches!(it.kind, AnnotationKind::ThreadName | AnnotationKind::StreamName) =>
                {
                    self.joiner.lone(Op::annotating(it));
                }
                _ => facts.records.push(record),
            },
        );
        facts.extent = [first.min(last), last];
        for record in &facts.records {
            match record {
                Record::Losses(losses) => self.joiner.calls_missing |= losses.operations > 0,
                Record::Window(_) => self.joiner.has_pauses = true,
                Record::Timing(timing) => self.joiner.has_pauses |= timing.leaves_work_out(),
                Record::ProcessEnd(end) => (self.has_ended, self.joiner.is_whole) = (true, end.orderly),
                _ => {}
            }
        }
    }

    fn emit(&mut self, number: usize, give: &mut Give<'_>) {
        let mut batch = Vec::with_capacity(BATCH);
        let mut keep = |op: &Op| {
            batch.extend_from_slice(std::slice::from_ref(op));
            if batch.len() == BATCH {
                give(Found::Ops(number, std::mem::replace(&mut batch, Vec::with_capacity(BATCH))));
            }
        };
        if self.has_ended {
            self.joiner.finish(&mut keep);
        } else {
            self.joiner.advance(&mut keep);
        }
        give(Found::Ops(number, batch));
        give(Found::Unjoined(number, self.joiner.unjoined));
    }
}

//! The first stage: from trace files to their segments, in order.
//!
//! It can stop at the end of a file that is still growing, and go on from there later.

mod input;

pub use input::Input;

// This module had these in 0.1.0, and the deprecated `Seen` hands some of them out.
#[doc(hidden)]
pub use crate::{
    error::Error,
    metadata::{GAUGES, Metadata as Context, ProcessInfo, RunInfo, Telemetry, gauges},
    op::{Interval, MemoryChange, Op, Transfer, Work},
};

use gputrace_trace::file::{End, Reader, Segment};
use gputrace_trace::units::Bytes;
use input::Source;
use std::collections::VecDeque;
use std::fs::File;
use std::io::Take;
use std::path::PathBuf;

/// What comes next in the traces.
pub enum Item {
    /// A trace begins.
    File(PathBuf),
    /// A file is no trace, for this reason.
    Skipped(PathBuf, String),
    Segment {
        segment: Segment,
        /// Only the GPU times of earlier calls are wanted from it.
        is_past_detail: bool,
        /// The part of all files that has been read with it.
        progress: f64,
    },
    /// The trace is over, and this much of it was no intact segment.
    EndOfFile(Bytes),
}

struct OpenFile {
    path: PathBuf,
    reader: Reader<Take<File>>,
    length: u64,
    detail: u64,
}

/// Reads traces, one after the other.
pub struct TraceFiles {
    waiting: VecDeque<Input>,
    open: Option<OpenFile>,
    /// The length of the files that are finished, and that of all.
    finished_length: u64,
    total_length: u64,
}

impl TraceFiles {
    pub fn new(inputs: Vec<Input>) -> Self {
        let total_length = inputs.iter().map(Input::length).sum::<u64>().max(1);
        Self { waiting: inputs.into(), open: None, finished_length: 0, total_length }
    }

    /// The files that have not been begun, to be read once more.
    pub fn again(&self) -> Result<Self, Error> {
        Ok(Self::new(self.waiting.iter().map(Input::again).collect::<Result<_, _>>()?))
    }

    /// The next item, or `None` if there is no more for now. `end` is about the last file.
    pub fn next(&mut self, end: End) -> Result<Option<Item>, Error> {
        let Some(file) = &mut self.open else { return self.open_next() };
        let end = if self.waiting.is_empty() { end } else { End::Final };
        let segment = file.reader.next_segment_until(end);
        match segment.map_err(|error| Error::Read(file.path.clone(), error.into()))? {
            Some(segment) => {
                let position = file.reader.position();
                let progress =
                    (self.finished_length + position.min(file.length)) as f64 / self.total_length as f64;
                Ok(Some(Item::Segment { segment, is_past_detail: position > file.detail, progress }))
            }
            None if end == End::Growing => Ok(None),
            None => {
                self.finished_length += file.length;
                let item = self.end_here();
                self.open = None;
                Ok(item)
            }
        }
    }

    /// The item that would end the open file where the reading stands.
    pub fn end_here(&self) -> Option<Item> {
        self.open.as_ref().map(|file| Item::EndOfFile(file.reader.damaged))
    }

    fn open_next(&mut self) -> Result<Option<Item>, Error> {
        let Some(input) = self.waiting.pop_front() else { return Ok(None) };
        let length = input.length();
        let Input { path, source, detail } = input;
        let reader = match source {
            Source::File { length } => input::open(&path, length)?,
            Source::Held(file) => input::rewound(&file).map_err(|error| Error::Read(path.clone(), error))?,
            Source::Open(reader) => *reader,
            Source::NoTrace(why) => return Ok(Some(Item::Skipped(path, why))),
        };
        self.open = Some(OpenFile { path: path.clone(), reader, length, detail });
        Ok(Some(Item::File(path)))
    }
}

//! What a timeline shows. Its times are nanoseconds since the first run began.

use gputrace_report::metadata::ProcessIndex;
use gputrace_report::model::Occupancy;
use gputrace_report::op::{Op, Work};
use gputrace_report::passes::collectives::Communication;
use gputrace_report::passes::devices::GpuIndex;
use gputrace_report::sources::CallStack;
use gputrace_report::text::KernelName;
use gputrace_trace::record::{Annotation, Call, Sample};
use gputrace_trace::units::{Bytes, DeviceId, StreamId, ThreadId};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

/// The writer of one format.
pub trait Sink {
    fn take(&mut self, event: &Event<'_>) -> io::Result<()>;
    /// Whether a dependent launch starts when its wait ends, as in the report. Other tools expect raw times.
    fn leaves_waits_out(&self) -> bool {
        false
    }
    fn wants_stacks(&self) -> bool {
        false
    }
    /// Gives the files their names, and returns those.
    fn finish(self: Box<Self>) -> io::Result<Vec<PathBuf>>;
}

pub enum Event<'a> {
    Slice(Slice<'a>),
    /// The bytes that a process has on a device from now on.
    Memory {
        process: ProcessIndex,
        device: DeviceId,
        time: u64,
        bytes: Bytes,
    },
    /// How much of that is in use from now on, and how much a cache or a pool keeps unused.
    Cache {
        process: ProcessIndex,
        device: DeviceId,
        time: u64,
        in_use: Bytes,
        cached: Bytes,
    },
    Sample {
        gpu: GpuIndex,
        time: u64,
        sample: &'a Sample,
    },
}

/// A row of the timeline, within one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Track {
    Tests,
    /// Its calls, and the ranges that nest around them.
    Thread(ThreadId),
    /// Its other ranges.
    Ranges(ThreadId),
    Stream(DeviceId, StreamId),
}

pub enum SliceKind<'a> {
    Call(Call),
    Kernel(&'a Op, &'a KernelName),
    /// A copy, a memset, a migration, or a replay whose nodes were not seen.
    OtherWork(&'a Op),
    /// With how many ranges of its thread it began inside.
    Range(Annotation, usize),
    Mark(Annotation),
    Test,
}

pub struct Slice<'a> {
    pub process: ProcessIndex,
    pub track: Track,
    /// Slices that would overlap are in different lanes of their track.
    pub lane: usize,
    pub start: u64,
    pub end: u64,
    pub name: &'a str,
    pub kind: SliceKind<'a>,
    /// Ties GPU work to its call. It is unique in the export, or 0.
    pub correlation: u64,
    /// It is one end of the arrow from a call to its first work.
    pub has_arrow: bool,
    pub stack: Option<Arc<CallStack>>,
    /// For a kernel.
    pub occupancy: Occupancy,
}

impl<'a> Slice<'a> {
    pub(super) fn new(
        process: ProcessIndex,
        track: Track,
        [start, end]: [u64; 2],
        name: &'a str,
        kind: SliceKind<'a>,
    ) -> Self {
        Self {
            process,
            track,
            lane: 0,
            start,
            end: end.max(start),
            name,
            kind,
            correlation: 0,
            has_arrow: false,
            stack: None,
            occupancy: Occupancy::default(),
        }
    }

    /// `kernel`, `communication`, `memcpy`, `memset`, `graph`, `call`, `range`, `mark` or `test`.
    pub fn category(&self) -> &'static str {
        match self.kind {
            SliceKind::Kernel(_, name) if Communication::of(name.mangled.as_bytes()).is_some() => {
                "communication"
            }
            SliceKind::Kernel(..) => "kernel",
            SliceKind::OtherWork(op) => match op.work {
                Work::Transfer(transfer) if transfer.is_memset() => "memset",
                Work::Replay { .. } => "graph",
                _ => "memcpy",
            },
            SliceKind::Call(_) => "call",
            SliceKind::Range(..) => "range",
            SliceKind::Mark(_) => "mark",
            SliceKind::Test => "test",
        }
    }
}

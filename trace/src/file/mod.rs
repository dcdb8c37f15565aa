//! The trace file, as docs/format.md specifies it: a header, then self-contained segments.

mod budget;
mod decode;
mod encode;
mod limits;
mod reader;
#[cfg(test)]
mod tests;

pub use decode::Segment;
pub use encode::{SegmentBuilder, framed, segments};
pub use reader::{End, ReadError, Reader};

use crate::units::Key;

/// The format version that this release writes.
pub const VERSION: u32 = 1;

const MAGIC: &[u8; 8] = b"\x89GTRACE\n";
const HEADER: usize = 20;
const SEGMENT_MAGIC: &[u8; 4] = b"\xa7SEG";
const SEGMENT_HEADER: usize = 16;
/// The largest segment, before or after compression.
const MAX_SEGMENT: usize = 64 << 20;

/// Whether a file that starts so is a trace.
pub fn is_trace(start: &[u8]) -> bool {
    start.starts_with(MAGIC)
}

/// The first bytes of the trace of `run`.
pub fn header(run: Key) -> Vec<u8> {
    [&MAGIC[..], &VERSION.to_le_bytes(), &run.0.to_le_bytes()].concat()
}

/// Whose records a segment holds, and its place among that writer's segments.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The process, or [`Origin::RUN`] for records about the whole run.
    pub process: Key,
    pub batch: u64,
    pub part: u64,
}

impl Origin {
    pub const RUN: Key = Key(0);
}

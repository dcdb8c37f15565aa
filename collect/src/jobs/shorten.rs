//! Writes a shorter trace, whose older part is folded into totals.

use gputrace_report::trim::Digests;
use gputrace_trace::file::{self, End, Origin, Reader};
use gputrace_trace::fs::{copy_range, path_of};
use std::fs::File;
use std::io::{self, Read, Write};

/// Writes the first `size` bytes of `trace`, with all but the last `kept` of them folded.
pub fn shorten(trace: &File, size: u64, kept: u64, out: &mut dyn Write) -> io::Result<()> {
    let mut reader = Reader::new(trace.take(size)).map_err(io::Error::other)?;
    while reader.position() < size.saturating_sub(kept) && reader.next_segment_until(End::Growing)?.is_some()
    {
    }
    let cut = reader.position();
    let digests = Digests::of(&path_of(trace), cut).map_err(io::Error::other)?;
    out.write_all(&file::header(reader.run))?;
    let source = |id| digests.strings.get(id).to_vec();
    for &(process, ref records) in &digests.records {
        // A drain numbers its batches from 1.
        out.write_all(&file::segments(Origin { process, batch: 0, part: 0 }, records, &source))?;
    }
    copy_range(trace, cut..size, out).map(drop)
}

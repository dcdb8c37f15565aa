//! Keeps a growing trace within a size, by folding its older part into totals.
//!
//! The new file is made beside the old one, on a thread of its own, and then takes its name.

use crate::drain::POLL;
use gputrace_report::trim::Digests;
use gputrace_trace::file::{self, Origin, Reader, SegmentBuilder};
use gputrace_trace::output::Output;
use gputrace_trace::units::Bytes;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use tempfile::NamedTempFile;

struct Shorter {
    file: NamedTempFile,
    /// Its size, without what the trace grew by while it was made.
    trimmed: u64,
    /// How much of the old file it stands for.
    covered: u64,
}

pub struct Trimmer {
    limit: Bytes,
    working: Option<JoinHandle<io::Result<Shorter>>>,
    /// The size at which to trim next.
    due: u64,
    /// How many times the trace has been replaced.
    pub trims: u64,
}

impl Trimmer {
    /// Two thirds of the limit are for the trace, and the rest for its successor.
    pub fn new(limit: Bytes) -> Self {
        Self { limit, working: None, due: limit.0 / 3 * 2, trims: 0 }
    }

    /// True if `output` has become another file. The caller must be its only writer of segments of processes.
    pub fn poll(&mut self, output: &Output) -> io::Result<bool> {
        let size = output.size()?;
        if self.working.is_none() && size >= self.due {
            let path = output.path.clone();
            let kept = self.limit.0 / 4;
            // After a failure, or if the totals alone are too large, the next try is not at once.
            self.due = size + self.limit.0 / 8;
            self.working = Some(std::thread::Builder::new().spawn(move || shorten(path, size, kept))?);
        }
        // Near the limit, the rings have to hold what comes.
        let is_urgent = size >= self.limit.0 / 10 * 9;
        let Some(working) = self.working.take_if(|thread| is_urgent || thread.is_finished()) else {
            return Ok(false);
        };
        let Shorter { file: shorter, trimmed, covered } =
            working.join().map_err(|_| io::Error::other("an internal error"))??;
        copy(&output.path, covered, u64::MAX, shorter.as_file())?;
        output.switch_to(shorter.path())?;
        self.trims += 1;
        self.due = (self.limit.0 / 3 * 2).max(trimmed + self.limit.0 / 8);
        Ok(true)
    }

    /// Trims until none is due, so that the trace ends within its limit and no draft is left behind.
    pub fn finish(&mut self, output: &Output) -> io::Result<()> {
        while self.poll(output)? || self.working.is_some() {
            std::thread::sleep(POLL);
        }
        Ok(())
    }
}

fn copy(path: &Path, from: u64, to: u64, mut out: &File) -> io::Result<u64> {
    let mut source = File::open(path)?;
    source.seek(SeekFrom::Start(from))?;
    io::copy(&mut source.take(to - from), &mut out)
}

/// Folds all but the last `kept` of the first `size` bytes.
fn shorten(path: PathBuf, size: u64, kept: u64) -> io::Result<Shorter> {
    let mut reader = Reader::new(File::open(&path)?).map_err(io::Error::other)?;
    while reader.position() < size - kept && reader.next_segment()?.is_some() {}
    let cut = reader.position();
    let digests = Digests::of(&path, cut).map_err(io::Error::other)?;
    let folder = path.canonicalize()?.parent().map(Path::to_owned).unwrap_or_default();
    let mut shorter = tempfile::Builder::new().prefix(".gputrace-").tempfile_in(folder)?;
    shorter.write_all(&file::header(reader.run))?;
    let source = |id| digests.strings.get(id).to_vec();
    for &(process, ref records) in &digests.records {
        // A drain numbers its batches from 1.
        for (part, records) in (0..).zip(records.chunks(1 << 12)) {
            let mut segment = SegmentBuilder::new(&source);
            for record in records {
                segment.push(record);
            }
            shorter.write_all(&segment.finish(Origin { process, batch: 0, part }))?;
        }
    }
    let trimmed = shorter.stream_position()? + size.saturating_sub(cut);
    let covered = cut + copy(&path, cut, u64::MAX, shorter.as_file())?;
    Ok(Shorter { file: shorter, trimmed, covered })
}

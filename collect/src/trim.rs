//! Keeps a growing trace within a size, by folding its older part into totals.
//!
//! The new file is made beside the old one while the drain goes on, and then takes its place.

use crate::drain::POLL;
use crate::jobs::Job;
use gputrace_trace::fs::copy_range;
use gputrace_trace::output::{Draft, Output};
use gputrace_trace::units::Bytes;
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

struct Shorter {
    draft: Draft,
    /// Its size, without what the trace grew by while it was made.
    trimmed: u64,
    /// How much of the old file it stands for.
    covered: u64,
}

pub struct Trimmer {
    limit: Bytes,
    working: Option<JoinHandle<io::Result<Shorter>>>,
    /// The size of the trace between two writes. What lies beyond may yet be taken back.
    size: Arc<AtomicU64>,
    /// The size at which to trim next.
    due: u64,
    /// How many times the trace has been replaced.
    pub trims: u64,
}

impl Trimmer {
    /// Two thirds of the limit are for the trace, and the rest for its successor.
    pub fn new(limit: Bytes) -> Self {
        Self { limit, working: None, size: Arc::default(), due: limit.0 / 3 * 2, trims: 0 }
    }

    /// True if `output` has become another file. The caller must be its only writer of segments of processes.
    pub fn poll(&mut self, output: &Output) -> io::Result<bool> {
        let size = output.size()?;
        self.size.store(size, Relaxed);
        if self.working.is_none() && size >= self.due {
            // After a failure, or if the totals alone are too large, the next try is not at once.
            self.due = size + self.limit.0 / 8;
            let trace = output.reopen()?;
            let draft = output.draft()?;
            let kept = self.limit.0 / 4;
            let size = self.size.clone();
            self.working = Some(std::thread::Builder::new().spawn(move || fill(draft, &trace, &size, kept))?);
        }
        // Near the limit, the rings have to hold what comes.
        let is_urgent = size >= self.limit.0 / 10 * 9;
        let Some(working) = self.working.take_if(|thread| is_urgent || thread.is_finished()) else {
            return Ok(false);
        };
        let Shorter { draft, trimmed, covered } =
            working.join().map_err(|_| io::Error::other("an internal error"))??;
        output.switch_to(draft, covered)?;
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

/// Shortens `trace` into `draft`, and then adds what the trace has grown by.
fn fill(mut draft: Draft, trace: &File, size: &AtomicU64, kept: u64) -> io::Result<Shorter> {
    let first_size = size.load(Relaxed);
    Job::Shorten { size: first_size, kept }.write_to(trace, &draft.file)?;
    let trimmed = draft.file.metadata()?.len();
    let covered = copy_range(trace, first_size..size.load(Relaxed), &mut draft.file)?;
    Ok(Shorter { draft, trimmed, covered })
}

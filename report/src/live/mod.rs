//! The figures of a run while it goes on, for `top` and `--metrics`.
//!
//! A [`Follower`] keeps up with the trace, and takes a [`Reading`] of it when asked. It only reads the file, so the
//! program cannot tell.

mod measure;
mod reading;

pub use crate::digest::Tally;
pub use reading::{GpuReading, ProcessReading, RangeReading, Reading, StepReading};

use crate::analysis::Analysis;
use crate::attribute::Selection;
use crate::error::Error;
use crate::read::Input;
use gputrace_trace::file::Reader;
use gputrace_trace::units::{Key, Nanos};
use measure::KernelNames;
use std::collections::VecDeque;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

/// Readings are at least this many times as far apart as one takes.
const PAUSE: u32 = 10;

/// One file of the run's. Each trim makes another.
struct OpenTrace {
    inode: u64,
    analysis: Analysis,
    names: KernelNames,
}

pub struct Follower {
    run: Key,
    trace: OpenTrace,
    trims: u64,
    /// The readings of the last `window`, and one before it.
    history: VecDeque<Reading>,
    window: Nanos,
    next_reading: Instant,
    skips_lines: bool,
}

impl OpenTrace {
    /// With the run that it is of.
    fn open(path: &Path) -> Result<(Key, Self), Error> {
        let failed = |error| Error::Read(path.into(), error);
        if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(failed(std::io::Error::other("only an ordinary file can be followed").into()));
        }
        let file = File::open(path).map_err(|error| failed(error.into()))?;
        let inode = file.metadata().map_err(|error| failed(error.into()))?.ino();
        let run = Reader::new(&file).map_err(failed)?.run;
        let mut analysis = Analysis::new(vec![Input::from_file(file, path.into())?], Selection::default());
        analysis.measure_usage();
        Ok((run, Self { inode, analysis, names: KernelNames::default() }))
    }
}

impl Follower {
    /// Recent figures are to cover about `window`.
    pub fn open(path: &Path, window: Nanos) -> Result<Self, Error> {
        let (run, trace) = OpenTrace::open(path)?;
        Ok(Self {
            run,
            trace,
            trims: 0,
            history: VecDeque::new(),
            window,
            next_reading: Instant::now(),
            skips_lines: false,
        })
    }

    /// Saves the time of working out the source lines of each reading.
    pub fn without_lines(self) -> Self {
        Self { skips_lines: true, ..self }
    }

    pub fn run(&self) -> Key {
        self.run
    }

    /// Reads for at most `limit`. True once it has all that the trace holds, which is now at `path`.
    ///
    /// It starts anew after a trim, so its memory is bounded as the file is.
    pub fn catch_up(&mut self, path: &Path, limit: Duration) -> Result<bool, Error> {
        if path.metadata().is_ok_and(|metadata| metadata.ino() != self.trace.inode)
            && let Ok((run, trace)) = OpenTrace::open(path)
            && run == self.run
        {
            self.trace = trace;
            self.trims += 1;
        }
        let deadline = Instant::now() + limit;
        while self.trace.analysis.advance()? {
            if Instant::now() >= deadline {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether another reading now would keep to a tenth of one core.
    pub fn is_rested(&self) -> bool {
        Instant::now() >= self.next_reading
    }

    /// The whole run so far, and the recent part of it. `is_live` says that the trace may still grow.
    pub fn read(&mut self, is_live: bool) -> (&Reading, Reading) {
        let began = Instant::now();
        let snapshot = self.trace.analysis.snapshot();
        let mut whole = measure::reading(&snapshot, &mut self.trace.names, self.trims, is_live);
        if !self.skips_lines {
            whole.lines = measure::lines(&snapshot);
        }
        self.next_reading = began + began.elapsed() * PAUSE;
        while self.history.get(1).is_some_and(|next| whole.span.saturating_sub(next.span) >= self.window) {
            self.history.pop_front();
        }
        let same_file = self.history.iter().find(|earlier| earlier.trims == whole.trims);
        let recent = match self.history.front() {
            Some(earlier) if !whole.has_ended => whole.since(earlier, same_file),
            _ => whole.clone(),
        };
        self.history.push_back(whole);
        (&self.history[self.history.len() - 1], recent)
    }
}

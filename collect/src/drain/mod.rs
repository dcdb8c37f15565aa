//! Moves records from rings into the trace file.
//!
//! A [`RingDrain`] does it for one ring. The launcher has one for each ring of its run, in a
//! `RunDrain`. A process with no launcher has one for itself, in an `OwnDrain`.

mod ring;
mod run;
mod stall;

pub use ring::RingDrain;
pub(crate) use run::RunDrain;

use crate::symbolizer::Symbolizer;
use gputrace_trace::output::Output;
use gputrace_trace::units::Nanos;
use std::io;
use std::time::Duration;

/// How often a drain should be polled.
pub const POLL: Duration = Duration::from_millis(4);

/// Rings, and the trace that they go to.
pub(crate) trait Drain {
    fn output(&self) -> &Output;
    /// Writes all that has been published, with its source lines, and gives the size of the trace.
    fn flush(&mut self) -> io::Result<u64>;
    /// True if a process has newly gone for `limit` without progress, and the trace now says so.
    fn detect_stall(&mut self, limit: Nanos) -> bool;
}

/// Drains the ring of this process. The program may close the trace's descriptor at any time.
pub(crate) struct OwnDrain {
    pub ring: RingDrain,
    pub output: Output,
    pub symbolizer: Symbolizer,
}

impl OwnDrain {
    pub fn new(ring: RingDrain, output: Output) -> Self {
        Self { ring, output, symbolizer: Symbolizer::default() }
    }

    /// Writes a batch if one is due.
    pub fn poll(&mut self) -> io::Result<()> {
        if self.symbolizer.has_work() && self.output.is_open() {
            self.symbolizer.poll(&self.output);
        }
        if self.ring.is_due() && self.output.is_open() {
            self.ring.drain(&self.output, &mut self.symbolizer.addresses)?;
        }
        Ok(())
    }
}

impl Drain for OwnDrain {
    fn output(&self) -> &Output {
        &self.output
    }

    fn flush(&mut self) -> io::Result<u64> {
        if !self.output.is_open() {
            return Err(io::Error::other("the program closed its descriptor"));
        }
        self.ring.drain(&self.output, &mut self.symbolizer.addresses)?;
        self.symbolizer.finish(&self.output);
        self.output.size()
    }

    fn detect_stall(&mut self, limit: Nanos) -> bool {
        self.output.is_open() && self.ring.detect_stall(&self.output, &mut self.symbolizer.addresses, limit)
    }
}

impl Drain for RunDrain<'_> {
    fn output(&self) -> &Output {
        self.output
    }

    fn flush(&mut self) -> io::Result<u64> {
        self.discover();
        for ring in self.rings.values_mut() {
            ring.drain(self.output, &mut self.symbolizer.addresses)?;
        }
        self.symbolizer.finish(self.output);
        self.output.size()
    }

    fn detect_stall(&mut self, limit: Nanos) -> bool {
        let mut has_stalled = false;
        for ring in self.rings.values_mut() {
            has_stalled |= ring.detect_stall(self.output, &mut self.symbolizer.addresses, limit);
        }
        has_stalled
    }
}

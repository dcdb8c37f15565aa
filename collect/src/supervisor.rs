//! Collects a whole run, from the launcher: drains every ring, and does the housekeeping.

use crate::control::Control;
use crate::drain::{Drain, RunDrain};
use crate::folder::RunFolders;
use crate::host::Host;
use crate::housekeeping::Housekeeping;
use crate::options::Options;
use crate::reports::SummaryPolicy;
use crate::{recovery, run_records};
use gputrace_trace::output::Output;
use gputrace_trace::record::RunEnd;
use gputrace_trace::units::Time;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// Whether a trim has given the trace's name to another file. Whoever has the old one open must reopen it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraceFile {
    Same,
    Replaced,
}

/// How a run's collection ended.
pub struct Finished {
    pub wants_summary: bool,
    /// Since the last poll.
    pub trace_file: TraceFile,
}

pub struct Supervisor<'a> {
    host: Host,
    drain: RunDrain<'a>,
    control: Option<Control>,
    housekeeping: Housekeeping,
    trims_seen: u64,
}

impl<'a> Supervisor<'a> {
    /// Makes the run's control page, so it comes before the program starts.
    pub fn new(
        options: &Options,
        folders: &'a RunFolders,
        output: &'a Output,
        started: Time,
        host: Host,
    ) -> Result<Self, &'static str> {
        let control = Control::create(folders, options, started);
        if control.is_none() && (options.starts_paused() || options.duration.is_some()) {
            return Err(
                "cannot pause or stop recording: /dev/shm and the temporary folder take no mapped file",
            );
        }
        let mut housekeeping = Housekeeping::new(options, SummaryPolicy::new(options), started, host);
        housekeeping.trim_to(options.max_size);
        Ok(Self { host, drain: RunDrain::new(folders, output), control, housekeeping, trims_seen: 0 })
    }

    /// Does what is due. Call it every [`POLL`](crate::drain::POLL).
    pub fn poll(&mut self) -> TraceFile {
        self.drain.poll();
        self.housekeeping.poll(&mut self.drain, self.control.as_ref());
        self.trace_file()
    }

    /// Whether some process has called a GPU, and the run is not paused.
    pub fn is_recording(&self) -> bool {
        self.drain.has_seen_a_ring && self.control.as_ref().is_none_or(|control| control.state().is_on())
    }

    /// Completes the trace of the program `pid`, which has ended with `status`.
    pub fn finish(mut self, pid: u32, status: ExitStatus) -> Finished {
        self.housekeeping.finish(&mut self.drain);
        let finished = Finished {
            wants_summary: self.housekeeping.wants_summary(status.success(), self.control.as_ref()),
            trace_file: self.trace_file(),
        };
        self.housekeeping.wait_for_reports();
        let end = RunEnd {
            ended: Time::now(),
            code: status.code().unwrap_or(0) as u32,
            signal: status.signal().unwrap_or(0) as u32,
            pid,
        };
        let gaps = self.drain.finish(end.ended);
        let output = self.drain.output();
        if let Err(error) = gaps.and_then(|gaps| run_records::write_end(output, end, gaps)) {
            self.host.warn(recovery::advice(output, &error));
        }
        finished
    }

    fn trace_file(&mut self) -> TraceFile {
        if self.trims_seen == self.housekeeping.trims() {
            return TraceFile::Same;
        }
        self.trims_seen = self.housekeeping.trims();
        TraceFile::Replaced
    }
}

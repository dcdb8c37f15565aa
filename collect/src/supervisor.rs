//! Collects a whole run, from the launcher: drains every ring, does the housekeeping, and has the
//! trace analysed as it grows.

use crate::control::Control;
use crate::drain::{Drain, RunDrain};
use crate::folder::RunFolders;
use crate::host::Host;
use crate::housekeeping::Housekeeping;
use crate::live::LiveAnalysis;
use crate::options::Options;
use crate::reports::SummaryPolicy;
use crate::{recovery, reports, run_records};
use gputrace_report::Style;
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

/// A run whose trace is complete.
pub struct Finished {
    host: Host,
    wants_summary: bool,
    live: LiveAnalysis,
}

impl Finished {
    /// Prints the summary, if one is due.
    pub fn print_summary(self, output: Output) {
        if !self.wants_summary {
            return;
        }
        match self.live.summary(Style::for_stream(std::io::stderr())) {
            Some(summary) => (self.host.print)(&summary),
            None => reports::print_summary(output, self.host),
        }
    }
}

pub struct Supervisor<'a> {
    host: Host,
    drain: RunDrain<'a>,
    control: Option<Control>,
    housekeeping: Housekeeping,
    live: LiveAnalysis,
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
        let summaries = SummaryPolicy::new(options);
        let live = if summaries.wants_interim() { LiveAnalysis::NotStarted } else { LiveAnalysis::Off };
        let mut housekeeping = Housekeeping::new(options, summaries, started, host);
        housekeeping.trim_to(options.max_size);
        Ok(Self { host, drain: RunDrain::new(folders, output), control, housekeeping, live, trims_seen: 0 })
    }

    /// Does what is due. Call it every [`POLL`](crate::drain::POLL).
    pub fn poll(&mut self) -> TraceFile {
        self.drain.poll();
        self.housekeeping.poll(&mut self.drain, self.control.as_ref());
        let trace_file = self.notice_trims();
        self.live.poll(self.drain.output());
        trace_file
    }

    /// Whether some process has called a GPU, and the run is not paused.
    pub fn is_recording(&self) -> bool {
        self.drain.has_seen_a_ring && self.control.as_ref().is_none_or(|control| control.state().is_on())
    }

    /// Completes the trace of the program `pid`, which has ended with `status`.
    pub fn finish(mut self, pid: u32, status: ExitStatus) -> Finished {
        self.housekeeping.finish(&mut self.drain);
        self.notice_trims();
        let wants_summary = self.housekeeping.wants_summary(status.success(), self.control.as_ref());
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
        Finished { host: self.host, wants_summary, live: self.live }
    }

    fn notice_trims(&mut self) -> TraceFile {
        if self.trims_seen == self.housekeeping.trims() {
            return TraceFile::Same;
        }
        self.trims_seen = self.housekeeping.trims();
        self.live.restart();
        TraceFile::Replaced
    }
}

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
use crate::run_records::{Notes, RunStart};
use crate::unseen::{Address, Lookout};
use crate::{recovery, reports, run_records};
use gputrace_report::{Style, printable_path};
use gputrace_trace::output::Output;
use gputrace_trace::record::{RunEnd, Topic};
use gputrace_trace::units::{Nanos, Time};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// How long an earlier trace is kept for a program that has neither ended nor called a GPU.
const START_UP: Nanos = Nanos(2_000_000_000);
/// How `env`, a shell and the dynamic loader end when they cannot start a program.
const NOT_STARTED: [i32; 2] = [126, 127];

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
        match self.live.summary(&output, Style::for_stream(io::stderr())) {
            Some(summary) => (self.host.print)(&summary),
            None => reports::print_summary(output, self.host),
        }
    }
}

pub struct Supervisor<'a> {
    host: Host,
    folders: &'a RunFolders,
    /// The first record, for as long as the file still holds an earlier trace.
    unwritten: Option<RunStart<'a>>,
    drain: RunDrain<'a>,
    control: Option<Control>,
    housekeeping: Housekeeping,
    live: LiveAnalysis,
    trims_seen: u64,
    lookout: Lookout,
    /// What the lookout has noticed, until it is written.
    notes: Notes,
    /// The launcher that this one runs under, until that has been told of our GPU work.
    outer: Option<Address>,
}

impl<'a> Supervisor<'a> {
    /// Makes the run's control page, so it comes before the program starts.
    pub fn new(
        options: &Options,
        folders: &'a RunFolders,
        output: &'a Output,
        start: RunStart<'a>,
        host: Host,
    ) -> Result<Self, String> {
        let started = start.started;
        let control = Control::create(folders, options, started);
        if control.is_none() && (options.starts_paused() || options.duration.is_some()) {
            return Err(
                "cannot pause or stop recording: /dev/shm and the temporary folder take no mapped file"
                    .into(),
            );
        }
        let summaries = SummaryPolicy::new(options);
        let live = if summaries.wants_interim() { LiveAnalysis::NotStarted } else { LiveAnalysis::Off };
        let mut housekeeping = Housekeeping::new(options, summaries, started, host);
        housekeeping.trim_to(options.max_size);
        let drain = RunDrain::new(folders, output);
        let unwritten = Some(start);
        let mut supervisor = Self {
            host,
            folders,
            unwritten,
            drain,
            control,
            housekeeping,
            live,
            trims_seen: 0,
            lookout: Lookout::new(),
            notes: Notes::new(),
            outer: Address::inherited(),
        };
        if !output.is_reserved() {
            supervisor.begin_trace()?;
        }
        folders.link_trace(&output.path);
        Ok(supervisor)
    }

    /// Where the program's processes can say that they record elsewhere.
    pub fn inbox(&self) -> Option<&Address> {
        self.lookout.address()
    }

    /// Looks out for GPU work that the program `pid` and its descendants do out of our sight.
    pub fn watch(&mut self, pid: u32) {
        self.lookout.watch(pid, self.folders.run, self.host);
    }

    /// Writes the first record, in place of what the file held.
    fn begin_trace(&mut self) -> Result<(), String> {
        let Some(start) = self.unwritten.take() else { return Ok(()) };
        let output = self.drain.output();
        let written = output.overwrite().and_then(|()| run_records::write_start(output, self.folders, start));
        written.map_err(|error| format!("cannot write {}: {error}", printable_path(&output.name())))
    }

    /// Whether the trace has begun. It begins now if the program has shown that it started, which a
    /// successful `exec` does not: that may have been of `env` or a shell.
    fn has_begun(&mut self, status: Option<ExitStatus>) -> bool {
        let Some(started) = self.unwritten.as_ref().map(|start| start.started) else { return true };
        let is_controlled = self.control.as_ref().is_some_and(|control| {
            self.housekeeping.catch_up(control);
            control.state().since() > started || control.is_flush_requested()
        });
        let has_run = match status {
            Some(status) => !status.code().is_some_and(|code| NOT_STARTED.contains(&code)),
            None => Time::now().since(started) >= START_UP,
        };
        let has_started = has_run || is_controlled || self.folders.rings().next().is_some();
        if has_started && let Err(problem) = self.begin_trace() {
            self.host.warn(problem);
        }
        has_started
    }

    /// Does what is due. Call it every [`POLL`](crate::drain::POLL).
    pub fn poll(&mut self) -> TraceFile {
        if !self.has_begun(None) {
            return TraceFile::Same;
        }
        self.drain.poll();
        self.note_unseen_work();
        self.housekeeping.poll(&mut self.drain, self.folders, self.control.as_ref());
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
        if !self.has_begun(Some(status)) {
            let name = printable_path(&self.drain.output().name());
            self.host.warn(format!("the program did not start, so {name} still holds the earlier trace"));
            return Finished { host: self.host, wants_summary: false, live: self.live };
        }
        self.housekeeping.finish(&mut self.drain);
        self.housekeeping.follow(self.drain.output(), self.folders);
        self.notice_trims();
        let wants_summary = self.housekeeping.wants_summary(status.success(), self.control.as_ref());
        self.housekeeping.wait_for_reports();
        let end = RunEnd {
            ended: Time::now(),
            code: status.code().unwrap_or(0) as u32,
            signal: status.signal().unwrap_or(0) as u32,
            pid,
        };
        let drained = self.drain.finish(end.ended);
        let mut notes = std::mem::take(&mut self.notes);
        notes.extend(self.lookout.finish());
        notes.extend(drained.iter().flatten().map(|gap| (Topic::Gap, gap.clone())));
        if self.drain.has_seen_a_ring || !notes.is_empty() {
            self.tell_outer_launcher();
        }
        let output = self.drain.output();
        if let Err(error) = drained.and_then(|_| run_records::write_end(output, end, notes)) {
            self.host.warn(recovery::advice(output, &error));
        }
        Finished { host: self.host, wants_summary, live: self.live }
    }

    /// Writes the lookout's notes at once, so that they survive a kill.
    fn note_unseen_work(&mut self) {
        self.notes.extend(self.lookout.poll());
        if !self.notes.is_empty() && run_records::write_notes(self.drain.output(), self.notes.clone()).is_ok()
        {
            self.notes.clear();
        }
        if self.drain.has_seen_a_ring || self.lookout.has_noticed() {
            self.tell_outer_launcher();
        }
    }

    fn tell_outer_launcher(&mut self) {
        let Some(outer) = self.outer.take() else { return };
        let name = self.drain.output().name();
        let trace = printable_path(&std::path::absolute(&name).unwrap_or(name));
        outer.tell(
            self.folders.run,
            &format!(
                "Processes under a second gputrace used the GPU but are not in this trace: theirs is {trace}."
            ),
        );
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

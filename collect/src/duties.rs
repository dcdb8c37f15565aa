//! What whoever drains a run does besides: the launcher, or a process that has none.

use crate::trim::Trimmer;
use gputrace_report::{Error, Style};
use gputrace_trace::control::{Conductor, Control};
use gputrace_trace::drain::Drain;
use gputrace_trace::output::Output;
use gputrace_trace::settings::{MaxSize, Period, Schedule};
use gputrace_trace::units::Time;
use std::path::Path;

/// A report on a trace that is still growing.
pub type Bulletin = fn(&Path, Style) -> Result<String, Error>;

/// What the one on duty has to act on.
pub enum Notice {
    Print(Bulletin),
    Warn(String),
    /// The trace's name now belongs to another file.
    Trimmed,
}

pub struct Duties {
    hang_after: Option<Period>,
    is_quiet: bool,
    conductor: Conductor,
    trimmer: Option<Trimmer>,
}

impl Duties {
    /// `max_size` is only for the one writer of a trace.
    pub fn new(
        schedule: Schedule,
        started: Time,
        hang_after: Option<Period>,
        max_size: Option<MaxSize>,
        is_quiet: bool,
    ) -> Self {
        let (conductor, trimmer) = (Conductor::new(schedule, started), max_size.map(|it| Trimmer::new(it.0)));
        Self { hang_after, is_quiet, conductor, trimmer }
    }

    /// Switches recording as the schedule says, before there is anything to drain.
    pub fn catch_up(&mut self, control: &Control) {
        self.conductor.poll(control, Time::now(), || Ok(0));
    }

    /// Looks for a stall, keeps to the schedule, and keeps the trace to its size.
    pub fn poll(
        &mut self,
        drain: &mut impl Drain,
        output: &Output,
        control: Option<&Control>,
        mut act: impl FnMut(Notice),
    ) {
        if self.hang_after.is_some_and(|limit| drain.reports_stall(limit.0)) {
            act(Notice::Print(gputrace_report::state));
        }
        if control.is_some_and(|it| self.conductor.poll(it, Time::now(), || drain.flush())) && !self.is_quiet
        {
            act(Notice::Print(gputrace_report::summary_so_far));
        }
        match self.trimmer.as_mut().filter(|_| output.is_open()).map(|trimmer| trimmer.poll(output)) {
            Some(Ok(true)) => act(Notice::Trimmed),
            Some(Err(error)) => act(Notice::Warn(too_large(error))),
            _ => {}
        }
    }

    /// Trims for the last time. The error is a warning.
    pub fn finish(&mut self, drain: &mut impl Drain, output: &Output) -> Result<(), String> {
        let Some(trimmer) = &mut self.trimmer else { return Ok(()) };
        drain.flush().and_then(|_| trimmer.finish(output)).map_err(too_large)
    }

    /// Whether the summary of all that was recorded has been printed.
    pub fn is_summarized(&self, control: Option<&Control>) -> bool {
        control.is_some_and(|control| self.conductor.is_summarized(control))
    }
}

fn too_large(error: std::io::Error) -> String {
    format!("cannot keep the trace to --max-size: {error}")
}

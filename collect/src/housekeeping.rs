//! What whoever drains a run does besides: the launcher, or a process that has none.

use crate::control::Control;
use crate::drain::Drain;
use crate::folder::RunFolders;
use crate::host::Host;
use crate::options::{MaxSize, Options, Period};
use crate::reports::{InterimReport, InterimReports, SummaryPolicy};
use crate::scheduler::Scheduler;
use crate::trim::Trimmer;
use gputrace_trace::output::Output;
use gputrace_trace::units::{Nanos, Time};
use std::io;
use std::path::PathBuf;

/// How often to look whether the trace has been moved.
const FOLLOW: Nanos = Nanos(200_000_000);

pub struct Housekeeping {
    host: Host,
    policy: SummaryPolicy,
    hang_after: Option<Period>,
    scheduler: Scheduler,
    trimmer: Option<Trimmer>,
    reports: InterimReports,
    /// Where the trace was last moved to, and when that was last looked at.
    moved_to: Option<PathBuf>,
    followed: Time,
}

impl Housekeeping {
    pub fn new(options: &Options, policy: SummaryPolicy, started: Time, host: Host) -> Self {
        Self {
            host,
            policy,
            hang_after: options.hang_after,
            scheduler: Scheduler::new(options, started),
            trimmer: None,
            reports: InterimReports::new(host),
            moved_to: None,
            followed: started,
        }
    }

    /// Keeps the trace to `max_size`. Only the one writer of a trace may do that.
    pub fn trim_to(&mut self, max_size: Option<MaxSize>) {
        self.trimmer = max_size.map(|size| Trimmer::new(size.0));
    }

    /// Switches recording as the schedule says, before there is anything to drain.
    pub fn catch_up(&mut self, control: &Control) {
        self.scheduler.poll(control, Time::now());
    }

    /// Looks for a stall, keeps to the schedule, serves flush requests, and keeps the trace to its size.
    pub fn poll(&mut self, drain: &mut impl Drain, folders: &RunFolders, control: Option<&Control>) {
        if Time::now().since(self.followed) >= FOLLOW {
            self.follow(drain.output(), folders);
        }
        if self.hang_after.is_some_and(|limit| drain.detect_stall(limit.0)) {
            let _ = drain.flush();
            self.reports.print(InterimReport::Stall, drain.output());
        }
        if let Some(control) = control {
            let is_summary_due = self.scheduler.poll(control, Time::now());
            if is_summary_due || control.is_flush_requested() {
                self.follow(drain.output(), folders);
                control.serve_flush(|| drain.flush());
            }
            if is_summary_due && self.policy.wants_interim() {
                self.reports.print(InterimReport::Summary, drain.output());
            }
        }
        if let Some(trimmer) = &mut self.trimmer
            && drain.output().is_open()
            && let Err(error) = trimmer.poll(drain.output())
        {
            self.warn_too_large(error);
        }
    }

    /// Keeps the link in the run's folders on a trace that has been moved.
    pub fn follow(&mut self, output: &Output, folders: &RunFolders) {
        self.followed = Time::now();
        if let Some(path) = output.current_path()
            && path != *self.moved_to.as_ref().unwrap_or(&output.path)
        {
            folders.link_trace(&path);
            self.moved_to = Some(path);
        }
    }

    /// Trims for the last time.
    pub fn finish(&mut self, drain: &mut impl Drain) {
        let Some(trimmer) = &mut self.trimmer else { return };
        if let Err(error) = drain.flush().and_then(|_| trimmer.finish(drain.output())) {
            self.warn_too_large(error);
        }
    }

    /// How many times a trim has given the trace's name to another file.
    pub fn trims(&self) -> u64 {
        self.trimmer.as_ref().map_or(0, |trimmer| trimmer.trims)
    }

    pub fn wait_for_reports(&mut self) {
        self.reports.wait();
    }

    /// Whether the run is to end with a summary.
    pub fn wants_summary(&self, has_succeeded: bool, control: Option<&Control>) -> bool {
        let is_summarized = control.is_some_and(|control| self.scheduler.is_summarized(control));
        self.policy.wants_final(has_succeeded, is_summarized)
    }

    fn warn_too_large(&self, error: io::Error) {
        self.host.warn(format!("cannot keep the trace to --max-size: {error}"));
    }
}

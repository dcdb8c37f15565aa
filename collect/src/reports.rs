//! The reports that a run prints to stderr: interim ones while it lasts, and the summary at its end.

use crate::host::Host;
use crate::jobs::Job;
use crate::options::Options;
use crate::rank;
use gputrace_report::{Style, printable_path};
use gputrace_trace::output::Output;
use std::io;
use std::path::Path;
use std::thread::JoinHandle;

/// The name of a thread that prints one.
pub(crate) const THREAD: &str = "gputrace-report";

/// Which summaries this process prints.
#[derive(Clone, Copy)]
pub(crate) struct SummaryPolicy {
    is_quiet: bool,
    /// It is one of many ranks, and leaves the summary to rank 0.
    is_silent_rank: bool,
}

impl SummaryPolicy {
    pub const QUIET: Self = Self { is_quiet: true, is_silent_rank: false };

    pub fn new(options: &Options) -> Self {
        Self { is_quiet: options.quiet, is_silent_rank: !options.all_ranks && rank::among_many() > Some(0) }
    }

    pub fn wants_interim(self) -> bool {
        !self.is_quiet && !self.is_silent_rank
    }

    /// A failure is reported on any rank, and even if an interim summary has covered all that was recorded.
    pub fn wants_final(self, has_succeeded: bool, is_summarized: bool) -> bool {
        if has_succeeded { self.wants_interim() && !is_summarized } else { !self.is_quiet }
    }
}

/// A report on a trace that is still growing.
#[derive(Clone, Copy)]
pub(crate) enum InterimReport {
    /// What the program is stuck on.
    Stall,
    /// The summary so far, when recording stops.
    Summary,
}

/// Prints interim reports in order, from threads that leave the drain free.
pub(crate) struct InterimReports {
    host: Host,
    /// The thread of the latest one, which waits for those before it.
    latest: Option<JoinHandle<()>>,
}

impl InterimReports {
    pub fn new(host: Host) -> Self {
        Self { host, latest: None }
    }

    pub fn print(&mut self, report: InterimReport, output: &Output) {
        let Ok(trace) = output.reopen() else { return };
        let name = output.name();
        let mut earlier = std::mem::replace(self, Self::new(self.host));
        self.latest = self.host.start_thread(THREAD, move || {
            earlier.wait();
            let job = match report {
                InterimReport::Stall => Job::State { width: width() },
                InterimReport::Summary => Job::Summary { width: width(), name: name.clone() },
            };
            print(job.text(&trace), &name, earlier.host);
        });
    }

    pub fn wait(&mut self) {
        if let Some(thread) = self.latest.take() {
            let _ = thread.join();
        }
    }
}

/// Prints the summary of a finished trace.
pub fn print_summary(output: Output, host: Host) {
    let name = output.name();
    let job = Job::Summary { width: width(), name: name.clone() };
    print(output.into_contents().and_then(|trace| job.text(&trace)), &name, host);
}

fn width() -> Option<usize> {
    Style::for_stream(io::stderr()).width
}

fn print(report: io::Result<String>, trace: &Path, host: Host) {
    match report {
        Ok(text) => (host.print)(&text),
        Err(error) => {
            host.warn(format!("there is no summary: {error}. The trace is {}", printable_path(trace)))
        }
    }
}

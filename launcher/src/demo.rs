//! `gputrace demo`.

use crate::cli::{Demo, Tracing};
use crate::{Failure, run, say};
use gputrace_demo::RECORDING;
use gputrace_trace::file::{self, Reader};
use std::path::Path;
use std::process::ExitCode;

const LABEL: &str = "This is a recording that comes with gputrace. It was not made on this machine.";

pub fn demo(options: &Demo) -> Result<ExitCode, Failure> {
    let failed = |error: &dyn std::fmt::Display| Failure::error(format!("demo: {error}"));
    if let Some(obstacle) = gputrace_demo::obstacle() {
        if options.workload {
            return Err(failed(&format!("no GPU was found ({obstacle})")));
        }
        say(format!("No GPU was found ({obstacle}), so this is a recording."));
        return replay(&options.tracing).map_err(|error| failed(&error));
    }
    if options.workload {
        return gputrace_demo::run().map(|()| ExitCode::SUCCESS).map_err(|error| failed(&error));
    }
    let exe = std::env::current_exe().map_err(|error| failed(&error))?;
    let command = ["gputrace", "demo", "--workload"].map(Into::into);
    run::trace(&options.tracing, &command, &exe, Path::new("demo"))
}

/// Saves the recording as a run would, so that the reports can be tried on it.
fn replay(tracing: &Tracing) -> Result<ExitCode, Box<dyn std::error::Error>> {
    let key = Reader::new(RECORDING)?.run;
    let output = run::open_output(tracing, Path::new("demo"), key)?;
    output.append(&RECORDING[file::header(key).len()..])?;
    run::remark(&output, LABEL)?;
    run::summarize(tracing, output);
    Ok(ExitCode::SUCCESS)
}

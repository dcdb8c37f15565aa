//! `gputrace demo`.

use crate::cli::Demo;
use crate::console::{HOST, say};
use crate::failure::Failure;
use crate::run;
use gputrace_collect::options::Options;
use gputrace_collect::{naming, reports, run_records};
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
        return replay(&Options::from_flags(&options.tracing.0)).map_err(|error| failed(&error));
    }
    if options.workload {
        return gputrace_demo::run().map(|()| ExitCode::SUCCESS).map_err(|error| failed(&error));
    }
    let exe = std::env::current_exe().map_err(|error| failed(&error))?;
    let command = ["gputrace", "demo", "--workload"].map(Into::into);
    run::trace(&options.tracing.0, &command, &exe, Path::new("demo"))
}

/// Saves the recording as a run would, so that the reports can be tried on it.
fn replay(options: &Options) -> Result<ExitCode, Box<dyn std::error::Error>> {
    let key = Reader::new(RECORDING)?.run;
    let output = naming::open_output(options, Path::new("demo"), key)?;
    output.overwrite()?;
    output.append(&RECORDING[file::header(key).len()..])?;
    run_records::write_note(&output, LABEL)?;
    if !options.quiet {
        reports::print_summary(output, HOST);
    }
    Ok(ExitCode::SUCCESS)
}

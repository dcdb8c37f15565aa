//! Starts the trace file of a process that has no launcher.

use super::config::Config;
use crate::folder::RunFolders;
use crate::options::GPUTRACE_OUTPUT;
use crate::run_records::{self, RunStart};
use crate::{environment, naming};
use gputrace_report::printable_path;
use gputrace_trace::output::Output;
use gputrace_trace::units::{Key, Time};
use std::io;
use std::path::{Path, PathBuf};

pub fn cannot_write(path: &Path, error: io::Error) -> String {
    format!("cannot write {}: {error}", printable_path(path))
}

/// The name of the run that this process came too late for, or the one that the user gave.
fn requested_name(config: &Config, warnings: &mut Vec<String>) -> Option<PathBuf> {
    if let Some(launcher) = &config.launcher {
        return Some(launcher.trace.clone());
    }
    let template = config.options.output.as_ref()?;
    let warn = |error| warnings.push(environment::ignoring(GPUTRACE_OUTPUT.variable, template, error));
    naming::expand(template).map_err(warn).ok()
}

/// Creates the file, under the requested name if that can be written.
pub fn create(config: &Config, run: Key, warnings: &mut Vec<String>) -> Result<Output, String> {
    let exe = std::env::current_exe().unwrap_or_default();
    let usual = config.directory.join(naming::default_name(&exe));
    let Some(name) = requested_name(config, warnings) else {
        return Output::create_anywhere(&usual, run).map_err(|error| cannot_write(&usual, error));
    };
    let requested = config.directory.join(name);
    let problem = match Output::create(&requested, run) {
        Ok(output) => return Ok(output),
        Err(error) => cannot_write(&requested, error),
    };
    let Ok(output) = Output::create_anywhere(&usual, run) else { return Err(problem) };
    warnings.push(format!("{problem}; writing {} in its place", printable_path(&output.path)));
    Ok(output)
}

/// Writes the first record, and links the run's folders to the trace.
pub fn begin(output: &Output, folders: &RunFolders, started: Time) -> io::Result<()> {
    let command: Vec<_> = std::env::args_os().collect();
    let exe = std::env::current_exe().unwrap_or_default();
    let start = RunStart { started, command: &command, exe: &exe, clock_error: None, notes: Vec::new() };
    run_records::write_start(output, folders, start)?;
    folders.link_trace(&output.path);
    Ok(())
}

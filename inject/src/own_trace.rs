//! The trace file and the summary of a process that has no launcher.

use crate::logger::{self, warn};
use crate::options::Options;
use crate::shield;
use gputrace_collect::duties::Bulletin;
use gputrace_report::{Input, Style, printable_path};
use gputrace_trace::folder::RunFolders;
use gputrace_trace::output::{self, Output};
use gputrace_trace::record::RunEnd;
use gputrace_trace::settings;
use gputrace_trace::text::StringTable;
use gputrace_trace::units::Time;
use std::io;
use std::path::{Path, PathBuf};

/// The name that the user gave, or that of the run that this process came too late for.
fn asked_name(options: &Options) -> Option<PathBuf> {
    options.run.as_ref().map(|(_, trace)| trace.clone()).or_else(|| {
        let template = options.output.as_ref()?;
        let complain = |error| warn(format!("ignoring {}={template:?}: {error}", settings::OUTPUT));
        output::expand(template).map_err(complain).ok()
    })
}

/// Starts the trace, under the name asked for if that can be written.
pub fn create(options: &Options, folders: &RunFolders) -> Result<Output, String> {
    let exe = std::env::current_exe().unwrap_or_default();
    let asked = asked_name(options).map(|name| options.directory.join(name));
    let usual = options.directory.join(output::default_name(&exe));
    let problem = |path: &Path, error: io::Error| format!("cannot write {}: {error}", printable_path(path));
    let output =
        match asked.as_ref().map(|path| Output::create(path, folders.run).map_err(|it| problem(path, it))) {
            Some(Ok(output)) => output,
            Some(Err(problem)) => {
                let output = Output::create_anywhere(&usual, folders.run).map_err(|_| problem.clone())?;
                warn(format!("{problem}; writing {} in its place", printable_path(&output.path)));
                output
            }
            None => Output::create_anywhere(&usual, folders.run).map_err(|error| problem(&usual, error))?,
        };
    describe(&output, folders).map_err(|error| problem(&output.path, error))?;
    Ok(output)
}

/// Writes the first record.
pub fn describe(output: &Output, folders: &RunFolders) -> io::Result<()> {
    let mut texts = StringTable::default();
    let arguments: Vec<_> = std::env::args_os().collect();
    let exe = std::env::current_exe().unwrap_or_default();
    let run = folders.describe(crate::lifecycle::started(), &arguments, &exe, &mut texts);
    output.append_run(&[run.into()], &texts)?;
    folders.point_to(&output.path);
    Ok(())
}

/// Writes the last record, and prints the summary.
pub fn finish(output: Output, code: u8, is_summarized: bool) {
    let end = RunEnd { ended: Time::now(), code: code.into(), ..RunEnd::default() };
    let _ = output.append_run(&[end.into()], &StringTable::default());
    if Options::get().is_quiet || (code == 0 && (is_summarized || Options::get().is_silent_rank)) {
        return;
    }
    // The thread that exits may have a stack too small for demangling.
    let printing = shield::spawn("gputrace-report", || {
        let style = Style::for_stream(io::stderr());
        match Input::from_output(output).and_then(|input| gputrace_report::summary(input, style)) {
            Ok(summary) => logger::print(&summary),
            Err(error) => warn(error),
        }
    });
    printing.map(std::thread::JoinHandle::join);
}

/// Prints a report while the program runs, from a thread that leaves the drain free.
pub fn print_meanwhile(trace: PathBuf, report: Bulletin) {
    shield::spawn("gputrace-report", move || match report(&trace, Style::for_stream(io::stderr())) {
        Ok(state) => logger::print(&state),
        Err(error) => warn(error),
    });
}

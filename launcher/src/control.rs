//! `gputrace start`, `stop` and `snapshot`.

use crate::cli;
use crate::console::say;
use crate::failure::Failure;
use crate::running::Run;
use gputrace_report::{Input, Style, printable_path};
use gputrace_trace::file;
use gputrace_trace::output::Output;
use gputrace_trace::units::{Key, Time};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::process::ExitCode;

fn print_summary(trace: &Path) -> Result<ExitCode, Failure> {
    let summary =
        Input::open(trace).and_then(|input| gputrace_report::summary(input, Style::for_stream(io::stdout())));
    let _ = io::stdout().write_all(summary.map_err(Failure::error)?.as_bytes());
    Ok(ExitCode::SUCCESS)
}

pub fn start(pid: u32) -> Result<ExitCode, Failure> {
    let run = Run::of(pid)?;
    let adverb = if run.control.switch(true, Time::now()) { "now" } else { "already" };
    say(format!("{adverb} recording to {}", printable_path(&run.trace())));
    Ok(ExitCode::SUCCESS)
}

pub fn stop(pid: u32) -> Result<ExitCode, Failure> {
    let run = Run::of(pid)?;
    if !run.control.switch(false, Time::now()) {
        say("recording was paused already");
    }
    run.flush()?;
    run.open_trace()?;
    print_summary(&run.trace())
}

pub fn snapshot(options: &cli::Snapshot) -> Result<ExitCode, Failure> {
    let run = Run::of(options.process.pid)?;
    let length = run.flush()?;
    let mut source = run.open_trace()?;
    let trace = run.trace();
    let mut name = trace.file_stem().unwrap_or_default().to_owned();
    name.push("-snapshot.gtrace");
    let path = options.output.clone().unwrap_or_else(|| name.into());
    let copy = || {
        // Under a key of its own, it is never taken for the run's trace.
        let key = Key::random();
        let start = source.seek(SeekFrom::Start(file::header(key).len() as u64))?;
        let output =
            if options.output.is_some() { Output::replace(&path, key) } else { Output::create(&path, key) }?;
        output.append_from(source.take(length.saturating_sub(start))).map(|()| output.path)
    };
    let [from, to] = [&trace, &path].map(|path| printable_path(path));
    print_summary(&copy().map_err(|error| Failure::error(format!("cannot copy {from} to {to}: {error}")))?)
}

//! `gputrace PROGRAM`: runs the program, drains its rings, and ends as it did.

mod attendant;
mod bulletins;
mod job;
pub mod locale;
pub mod program;
mod relay;
mod telemetry;

pub use relay::{WITNESS, serve_as_witness};
pub use telemetry::{SAMPLER, serve_as_sampler, start_monitors};

use crate::cli::Tracing;
use crate::{Failure, library, say};
use attendant::Attendant;
use gputrace_ffi::posix::{clock, signals};
use gputrace_report::{Input, Style, printable_path};
use gputrace_trace::drain::{POLL, RunDrain};
use gputrace_trace::folder::{self, RunFolders};
use gputrace_trace::output::{self, Output};
use gputrace_trace::record::{Note, Record, Run, RunEnd, Topic};
use gputrace_trace::settings;
use gputrace_trace::text::StringTable;
use gputrace_trace::units::{Key, Time};
use relay::Relay;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

/// Sentences for the report.
type Notes = Vec<(Topic, String)>;

fn unstarted(message: impl ToString) -> Failure {
    Failure::new(Failure::BEFORE_START, message)
}

pub fn run(tracing: &Tracing, command: &[OsString]) -> Result<ExitCode, Failure> {
    let exe = program::find(&command[0])?;
    trace(tracing, command, &exe, &exe)
}

/// Traces `exe`, which gets the arguments `words`. The trace's default name comes from `name`.
pub fn trace(tracing: &Tracing, words: &[OsString], exe: &Path, name: &Path) -> Result<ExitCode, Failure> {
    let mut notes = program::obstacles(&words[0], exe);
    if let Some(advice) = job::better_form(words) {
        say(&advice);
        notes.push((Topic::Info, advice));
    }
    let mut command = Command::new(exe);
    command.arg0(&words[0]).args(&words[1..]);
    command.env("LD_PRELOAD", library::preload_list(&loadable_library(&mut notes)?));
    pass_options(tracing, &mut command).map_err(unstarted)?;
    let choice = tracing.locale.clone().or_else(|| settings::variable(settings::LOCALE));
    notes.extend(locale::apply(choice.as_deref(), &mut command).map_err(unstarted)?);

    let relay = Relay::start(&mut command);
    let folders = RunFolders::create(Key::random())
        .map_err(|error| unstarted(format!("cannot make a folder in /dev/shm or /tmp: {error}")))?;
    let outcome = open_output(tracing, name, folders.run).map_err(unstarted).and_then(|output| {
        let status = supervise(tracing, &mut command, words, relay, &folders, &output, notes);
        if status.is_err() {
            let _ = std::fs::remove_file(&output.path);
        }
        Ok((status?, output))
    });
    folders.remove_if_done();
    let ((status, is_summarized), output) = outcome?;
    if !status.success() || !(is_summarized || is_silent_rank(tracing)) {
        summarize(tracing, output);
    }
    match status.signal() {
        Some(signal) => signals::die_by(signal),
        None => Ok(ExitCode::from(status.code().unwrap_or_default() as u8)),
    }
}

fn loadable_library(notes: &mut Notes) -> Result<PathBuf, Failure> {
    library::extract().or_else(|problem| {
        let lent = library::lend().map_err(|_| unstarted(format!("{problem}; {}", library::REMEDY)))?;
        let text = "No folder would take the library, so programs that start after the launcher has ended are not \
                    traced (see gputrace doctor).";
        notes.push((Topic::Info, text.into()));
        Ok(lent)
    })
}

fn pass_options(tracing: &Tracing, command: &mut Command) -> Result<(), String> {
    let values = [
        (settings::TIMER, tracing.timer.map(|timer| timer.to_string())),
        (settings::GRAPHS, tracing.graphs.map(|graphs| graphs.to_string())),
        (settings::RING_SIZE, tracing.ring_size.map(|size| size.0.0.to_string())),
        (settings::PINPOINT, tracing.pinpoint.then(|| "1".into())),
        (settings::HANG_AFTER, tracing.hang_after.map(|period| period.to_string())),
        (settings::DELAY, tracing.delay.map(|period| period.to_string())),
        (settings::DURATION, tracing.duration.map(|period| period.to_string())),
        (settings::PAUSED, tracing.paused.then(|| "1".into())),
        (settings::NO_RANGES, tracing.no_ranges.then(|| "1".into())),
        (settings::LIGHT, tracing.light.then(|| "1".into())),
        (settings::MAX_SIZE, tracing.max_size.map(|size| size.0.0.to_string())),
        (settings::QUIET, tracing.quiet.then(|| "1".into())),
    ];
    command.envs(values.into_iter().filter_map(|(name, value)| Some((name, value?))));
    command.envs(tracing.capture_range.iter().map(|range| (settings::CAPTURE_RANGE, range)));
    if let Some(path) = &tracing.cupti {
        let found = path.canonicalize().map_err(|error| format!("--cupti {}: {error}", printable_path(path)));
        command.env(settings::CUPTI, found?);
    }
    Ok(())
}

/// Starts the trace file that the user asked for, or else a new one named after `program`.
pub fn open_output(tracing: &Tracing, program: &Path, run: Key) -> Result<Output, String> {
    let failed =
        |path: &Path, error| format!("cannot write {}: {error}; choose a file with -o", printable_path(path));
    let Some(template) = tracing.output.clone().or_else(|| settings::variable(settings::OUTPUT)) else {
        let name = output::default_name(program);
        return Output::create_anywhere(&name, run).map_err(|error| failed(&name, error));
    };
    let path = output::expand(&template).map_err(|error| format!("bad output name {template:?}: {error}"))?;
    let tells_ranks_apart = template.as_encoded_bytes().windows(2).any(|it| it == b"%r");
    let path = if tells_ranks_apart { path } else { gputrace_trace::job::own_name(&path) };
    if path.canonicalize().is_ok_and(|path| program.canonicalize().is_ok_and(|program| path == program)) {
        return Err(failed(&path, io::Error::other("it is the program itself")));
    }
    Output::replace(&path, run).map_err(|error| failed(&path, error))
}

fn append(output: &Output, first: Record, notes: Notes, mut texts: StringTable) -> io::Result<()> {
    let notes = notes.into_iter().map(|(topic, text)| Note { topic, text: texts.intern(text.as_bytes()) });
    let records: Vec<_> = std::iter::once(first).chain(notes.map(Record::from)).collect();
    output.append_run(&records, &texts)
}

/// Adds a note about the whole run to its trace.
pub fn remark(output: &Output, text: &str) -> io::Result<()> {
    let mut texts = StringTable::default();
    output.append_run(&[Note { topic: Topic::Info, text: texts.intern(text.as_bytes()) }.into()], &texts)
}

/// Runs the program to its end, and says whether its summary has been printed. An error means that it did not start.
fn supervise(
    tracing: &Tracing,
    command: &mut Command,
    words: &[OsString],
    mut relay: Relay,
    folders: &RunFolders,
    output: &Output,
    notes: Notes,
) -> Result<(ExitStatus, bool), Failure> {
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into());
    let exe = absolute(command.get_program().as_ref());
    command.env(settings::RUN, folders.list()).env(settings::RUN_FILE, absolute(&output.path));
    let _attending =
        folders.attend().map_err(|error| unstarted(format!("cannot lock its folder: {error}")))?;
    let mut texts = StringTable::default();
    let run = Run { clock_error: clock::error(), ..folders.describe(Time::now(), words, &exe, &mut texts) };
    append(output, run.into(), notes, texts)
        .map_err(|error| unstarted(format!("cannot write {}: {error}", printable_path(&output.path))))?;

    let mut attendant = Attendant::new(tracing, folders, output, run.started).map_err(unstarted)?;
    let mut child = command.spawn().map_err(|error| program::failed_to_start(&exe, &error))?;
    release_pipes();
    folders.point_to(&absolute(&output.path));
    let _ = std::thread::Builder::new().spawn(|| gputrace_trace::recovery::sweep(&folder::bases()));
    let mut drain = RunDrain::new(folders, output);
    let status = loop {
        relay.pass_on(&child, POLL);
        if let Some(status) = child.try_wait().map_err(unstarted)? {
            break status;
        }
        drain.poll();
        attendant.poll(&mut drain);
    };
    let is_summarized = attendant.finish(&mut drain);
    let [code, signal] = [status.code(), status.signal()].map(|number| number.unwrap_or(0) as u32);
    let end = RunEnd { ended: Time::now(), code, signal, pid: child.id() };
    let written = drain.finish(end.ended).and_then(|problems| {
        let notes = problems.into_iter().map(|it| (Topic::Gap, it)).collect();
        append(output, end.into(), notes, StringTable::default())
    });
    if let Err(error) = written {
        say(output.explain_failure(&error));
    }
    Ok((status, is_summarized))
}

/// Lets the other ends of stdin and stdout see it when the program closes them.
fn release_pipes() {
    if let Ok(null) = std::fs::File::options().read(true).write(true).open("/dev/null") {
        let _ = rustix::stdio::dup2_stdin(&null).and(rustix::stdio::dup2_stdout(&null));
    }
}

fn is_silent_rank(tracing: &Tracing) -> bool {
    !tracing.all_ranks && gputrace_trace::job::is_silent()
}

fn is_quiet(tracing: &Tracing) -> bool {
    tracing.quiet || settings::is_on(settings::QUIET, &mut Vec::new())
}

/// Prints the summary of a finished trace, unless the user wants none.
pub fn summarize(tracing: &Tracing, output: Output) {
    if is_quiet(tracing) {
        return;
    }
    match Input::from_output(output)
        .and_then(|it| gputrace_report::summary(it, Style::for_stream(io::stderr())))
    {
        Ok(summary) => drop(io::stderr().write_all(summary.as_bytes())),
        Err(error) => say(error),
    }
}

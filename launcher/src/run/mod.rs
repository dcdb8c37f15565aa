//! `gputrace PROGRAM`: runs the program, drains its rings, and ends as it did.

mod job;
pub mod locale;
pub mod program;
mod relay;
mod telemetry;

pub use relay::{WITNESS, serve_as_witness};
pub use telemetry::{SAMPLER, serve_as_sampler, start_monitors};

use crate::console::{HOST, say};
use crate::failure::Failure;
use crate::library;
use crate::metrics::{Exporter, Outlet};
use gputrace_collect::drain::POLL;
use gputrace_collect::folder::RunFolders;
use gputrace_collect::options::{Flags, GPUTRACE_METRICS, Options};
use gputrace_collect::run_records::{Notes, RunStart};
use gputrace_collect::supervisor::{Finished, Supervisor, TraceFile};
use gputrace_collect::{environment, naming, recovery};
use gputrace_ffi::posix::{clock, inherited, signals};
use gputrace_trace::output::Output;
use gputrace_trace::record::Topic;
use gputrace_trace::units::{Key, Time};
use relay::Relay;
use std::ffi::OsString;
use std::fs::File;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use telemetry::Telemetry;

/// A program that is ready to start.
struct Prepared<'a> {
    command: Command,
    words: &'a [OsString],
    relay: Relay,
    notes: Notes,
    metrics: Option<Outlet>,
}

fn unstarted(message: impl ToString) -> Failure {
    Failure::new(Failure::BEFORE_START, message)
}

pub fn run(flags: &Flags, command: &[OsString]) -> Result<ExitCode, Failure> {
    let exe = program::find(&command[0])?;
    trace(flags, command, &exe, &exe)
}

/// Traces `exe`, which gets the arguments `words`. The trace's default name comes from `name`.
pub fn trace(flags: &Flags, words: &[OsString], exe: &Path, name: &Path) -> Result<ExitCode, Failure> {
    let options = Options::from_flags(flags);
    let prepared = prepare(flags, &options, words, exe)?;
    let folders = RunFolders::create(Key::random())
        .map_err(|error| unstarted(format!("cannot make a folder in /dev/shm or /tmp: {error}")))?;
    let output = naming::open_output(&options, name, folders.run)
        .map_err(unstarted)
        .inspect_err(|_| folders.remove_if_done())?;
    let outcome = supervise(prepared, &options, &folders, &output);
    if outcome.is_err() {
        output.discard();
    }
    folders.remove_if_done();
    let (status, finished) = outcome?;
    finished.print_summary(output);
    match status.signal() {
        Some(signal) => signals::die_by(signal),
        None => Ok(ExitCode::from(status.code().unwrap_or_default() as u8)),
    }
}

/// Sets up the program's environment, and holds the launcher's signals from then on.
fn prepare<'a>(
    flags: &Flags,
    options: &Options,
    words: &'a [OsString],
    exe: &Path,
) -> Result<Prepared<'a>, Failure> {
    let mut notes = program::obstacles(&words[0], exe);
    if let Some(advice) = job::better_form(words) {
        say(&advice);
        notes.push((Topic::Info, advice));
    }
    let mut command = Command::new(exe);
    command.arg0(&words[0]).args(&words[1..]);
    command.env("LD_PRELOAD", library::preload_list(&loadable_library(&mut notes)?));
    command.envs(flags.variables().map_err(unstarted)?);
    if let Some(change) = locale::apply(&options.locale, &mut command).map_err(unstarted)? {
        notes.push((Topic::Info, change));
    }
    let metrics = options.metrics.as_ref().map(|target| Outlet::claim(target, options.quiet));
    let metrics = metrics.transpose().map_err(unstarted)?;
    command.env_remove(GPUTRACE_METRICS.variable);
    let relay = Relay::start(&mut command);
    Ok(Prepared { command, words, relay, notes, metrics })
}

fn loadable_library(notes: &mut Notes) -> Result<PathBuf, Failure> {
    library::extract().or_else(|problem| {
        let path = library::in_memory().map_err(|_| unstarted(format!("{problem}; {}", library::REMEDY)))?;
        let text = "No folder would take the library, so programs that start after the launcher has ended are not \
                    traced (see gputrace doctor).";
        notes.push((Topic::Info, text.into()));
        Ok(path)
    })
}

/// Runs the program to its end, and completes its trace. An error means that it did not start.
fn supervise(
    prepared: Prepared<'_>,
    options: &Options,
    folders: &RunFolders,
    output: &Output,
) -> Result<(ExitStatus, Finished), Failure> {
    let Prepared { mut command, words, mut relay, notes, metrics } = prepared;
    if metrics.is_some() && !output.path.is_file() {
        return Err(unstarted("--metrics reads the trace as it grows, so -o must name an ordinary file"));
    }
    let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.into());
    let exe = absolute(command.get_program().as_ref());
    command.env(environment::RUN, folders.list()).env(environment::RUN_FILE, absolute(&output.path));
    let _locks = folders.lock().map_err(|error| unstarted(format!("cannot lock its folder: {error}")))?;
    let clock_error = clock::error();
    let start = RunStart { started: Time::now(), command: words, exe: &exe, clock_error, notes };
    let mut supervisor = Supervisor::new(options, folders, output, start, HOST).map_err(unstarted)?;
    command.envs(supervisor.inbox().map(|inbox| (environment::RUN_INBOX, inbox.to_string())));
    let child = command.spawn().map_err(|error| program::failed_to_start(&exe, &error))?;
    let pid = child.id();
    supervisor.watch(pid);
    release_descriptors();
    let warn = |error: &std::io::Error| {
        say(format!("there are no metrics, as their process did not start: {error}"))
    };
    let exporter = metrics.and_then(|outlet| outlet.start(folders).inspect_err(warn).ok());
    recovery::sweep_in_background(HOST);
    let mut telemetry = Telemetry::new(output, folders.run);
    let status = relay.wait_for(child, POLL, || {
        if supervisor.poll() == TraceFile::Replaced {
            // It was writing to the old file.
            telemetry.stop();
        }
        // Samples from a pause would say nothing about the work in the trace.
        if supervisor.is_recording() {
            telemetry.keep_running();
        } else {
            telemetry.stop();
        }
    });
    let status = status.map_err(unstarted)?;
    telemetry.stop();
    let finished = supervisor.finish(pid, status);
    exporter.into_iter().for_each(Exporter::finish);
    Ok((status, finished))
}

/// Lets the other end of a pipe see it when the program closes that. Only stderr is kept, for the summary.
fn release_descriptors() {
    inherited::close_descriptors();
    let null = File::options().read(true).write(true).open("/dev/null").or_else(|_| File::open("/"));
    if let Ok(null) = null {
        let _ = rustix::stdio::dup2_stdin(&null).and(rustix::stdio::dup2_stdout(&null));
    }
}

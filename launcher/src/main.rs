//! `gputrace`: runs a program with the library preloaded, and reports on traces.
#![deny(unsafe_code)]

mod cli;
mod control;
mod demo;
mod diff;
mod doctor;
mod export;
mod library;
mod manual;
mod report;
mod run;

use cli::Command;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

#[allow(unsafe_code)]
mod before_main {
    gputrace_ffi::note_inherited_state!();
}

/// Why a command stopped, and its exit code.
pub struct Failure {
    code: u8,
    message: String,
}

impl Failure {
    pub const NOT_FOUND: u8 = 127;
    pub const NOT_RUNNABLE: u8 = 126;
    pub const BEFORE_START: u8 = 125;
    /// Of a command that runs no program.
    pub const ERROR: u8 = 2;

    pub fn new(code: u8, message: impl ToString) -> Self {
        Self { code, message: message.to_string() }
    }

    pub fn error(message: impl ToString) -> Self {
        Self::new(Self::ERROR, message)
    }
}

/// Writes a line to stderr, if stderr takes it.
pub fn say(message: impl std::fmt::Display) {
    let _ = std::io::stderr().write_all(format!("gputrace: {message}\n").as_bytes());
}

fn print(text: &[u8]) -> Result<ExitCode, Failure> {
    match std::io::stdout().write_all(text) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Failure::error(format!("cannot write the output: {error}")))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn print_library() -> Result<ExitCode, Failure> {
    let path =
        library::extract().map_err(|problem| Failure::error(format!("{problem}; {}", library::REMEDY)))?;
    print(&[path.as_os_str().as_bytes(), b"\n"].concat())
}

fn main() -> ExitCode {
    // The launcher's helper processes are this same file under other names.
    match std::env::args_os().next().unwrap_or_default().to_str() {
        Some(run::WITNESS) => return run::serve_as_witness(),
        Some(run::SAMPLER) => return run::serve_as_sampler(),
        Some(doctor::PROBE) => return doctor::serve_as_probe(),
        _ => {}
    }
    let outcome = match cli::parse() {
        Command::Run(run) => run::run(&run.tracing, &run.command),
        Command::Report(options) => report::report(&options),
        Command::Export(options) => export::export(&options),
        Command::Diff(options) => diff::diff(&options),
        Command::Start(process) => control::start(process.pid),
        Command::Stop(process) => control::stop(process.pid),
        Command::Snapshot(options) => control::snapshot(&options),
        Command::Demo(options) => demo::demo(&options),
        Command::Doctor(options) => doctor::doctor(&options),
        Command::Lib => print_library(),
        Command::Completions { shell } => print(&manual::completions(shell)),
        Command::Manpage => manual::page().map_err(Failure::error).and_then(|page| print(&page)),
    };
    outcome.unwrap_or_else(|failure| {
        say(failure.message);
        failure.code.into()
    })
}

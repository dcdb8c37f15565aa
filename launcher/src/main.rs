//! `gputrace`: runs a program with the library preloaded, and reports on traces.
#![deny(unsafe_code)]

mod cli;
mod console;
mod control;
mod demo;
mod diff;
mod doctor;
mod export;
mod failure;
mod flags;
mod helper;
mod library;
mod manual;
mod metrics;
mod overwrite;
mod progress;
mod report;
mod run;
mod running;
mod top;

use cli::Command;
use console::say;
use failure::Failure;
use gputrace_collect::{jobs, live};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

#[allow(unsafe_code)]
mod before_main {
    gputrace_ffi::note_inherited_state!();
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
    if jobs::is_memory_capped() {
        gputrace_ffi::posix::memory::share_one_heap();
    }
    // The launcher's helper processes are this same file under other names.
    match std::env::args_os().next().unwrap_or_default().to_str() {
        Some(run::WITNESS) => return run::serve_as_witness(),
        Some(run::SAMPLER) => return run::serve_as_sampler(),
        Some(live::HELPER) => return live::serve(),
        Some(metrics::HELPER) => return metrics::serve(),
        Some(helper::NAME) => return jobs::serve().into(),
        Some(doctor::PROBE) => return doctor::serve_as_probe(),
        _ => {}
    }
    jobs::set_runner(helper::run);
    let outcome = match cli::parse() {
        Command::Run(run) => run::run(&run.tracing.0, &run.command),
        Command::Report(options) => report::report(&options),
        Command::Export(options) => export::export(&options),
        Command::Diff(options) => diff::diff(&options),
        Command::Top(options) => top::top(&options),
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

//! `gputrace doctor`: what tracing would find on this machine, and what to do about each problem.

mod finding;
mod kfd;
mod probe;

pub use probe::{PROBE, serve_as_probe};

use crate::failure::Failure;
use crate::run::{locale, program};
use crate::{cli, library};
use finding::{Finding, fine, problem};
use gputrace_collect::options::Options;
use gputrace_report::{printable_path, size};
use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode};

pub fn doctor(options: &cli::Doctor) -> Result<ExitCode, Failure> {
    let extracted = library::extract();
    let usable = extracted.clone().ok().or_else(|| library::in_memory().ok());
    let amd = kfd::findings(&options.root);
    let has_nvidia = options.root.join("proc/driver/nvidia").exists();
    let mut runtimes = [
        ("CUDA", probe::runtime("cuda", usable.as_deref(), has_nvidia)),
        ("HIP", probe::runtime("hip", usable.as_deref(), amd.is_some())),
    ];
    // One vendor's library often comes along on a machine with the other's GPUs.
    for ((_, findings), (own, other)) in
        runtimes.iter_mut().zip([(has_nvidia, amd.is_some()), (amd.is_some(), has_nvidia)])
    {
        if other && !own && findings.iter().any(|finding| finding.remedy.is_some()) {
            *findings = vec![fine("it is installed, and has no GPU here")];
        }
    }
    let library = match &extracted {
        Ok(path) => fine(printable_path(path)),
        Err(why) => problem(
            format!("{why}, so it is kept in memory, where only the launcher can use it"),
            library::REMEDY,
        ),
    };
    let sections = runtimes.into_iter().chain([
        ("AMD kernel driver", amd.unwrap_or_else(|| vec![fine("not loaded")])),
        ("Telemetry", probe::telemetry()),
        ("Locale", vec![locale()]),
        ("Shared memory", vec![shared_memory(&options.root.join("dev/shm"))]),
        ("Library", vec![library]),
    ]);
    let mut text = String::new();
    for (title, findings) in sections.chain(options.program.iter().map(|name| ("Program", program(name)))) {
        text += &format!("{title}\n");
        for finding in findings {
            text += &match finding.remedy {
                None => format!("  {}\n", finding.text),
                Some(remedy) => format!("  Problem: {}\n  Remedy: {remedy}\n", finding.text),
            };
        }
    }
    let _ = std::io::stdout().write_all(text.as_bytes());
    Ok(ExitCode::SUCCESS)
}

fn locale() -> Finding {
    match locale::repair(&mut Command::new("")) {
        Some(change) => {
            problem(format!("in a traced run: {change}"), "set LANG to a UTF-8 locale that `locale -a` lists")
        }
        None => fine("it works, and is left alone"),
    }
}

fn shared_memory(folder: &Path) -> Finding {
    let ring = Options::default().ring_size.0.0;
    let remedy = "enlarge it (in Docker, --shm-size=1g), or lower --ring-size";
    match rustix::fs::statvfs(folder).map(|room| (room.f_blocks, room.f_bavail.saturating_mul(room.f_frsize)))
    {
        Ok((0, _)) => fine("/dev/shm has no limit"),
        // A ring takes at most a quarter of what is free.
        Ok((_, free)) if free / 4 >= ring => {
            fine(format!("{} free in /dev/shm; a process takes {}", size(free), size(ring)))
        }
        Ok((_, free)) => problem(
            format!("/dev/shm has only {} free, so rings go to the temporary folder", size(free)),
            remedy,
        ),
        Err(error) => problem(
            format!("/dev/shm cannot be used ({error}), so rings go to the temporary folder"),
            "mount a tmpfs there",
        ),
    }
}

fn program(name: &OsStr) -> Vec<Finding> {
    let exe = match program::find(name) {
        Ok(exe) => exe,
        Err(failure) => {
            return vec![problem(failure.message, "give the path of a file that can be executed")];
        }
    };
    let shown = printable_path(&exe);
    let shadowed =
        program::shadowing(name, &exe).map(|text| problem(text, "write ./ before the name to run that one"));
    let verdict = match program::preload_obstacle(&exe) {
        Some((why, remedy)) => {
            problem(format!("{shown} {why}, so the library cannot be preloaded into it"), remedy)
        }
        None => fine(format!("{shown} can be traced")),
    };
    shadowed.into_iter().chain([verdict]).collect()
}

//! Both sides of the helper process that does a job.

use super::{Job, scratch_file};
use rustix::process::{Resource, Rlimit, Signal};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::AsFd;
use std::sync::OnceLock;

/// The variable that tells a helper its job.
pub const JOB: &str = "GPUTRACE_JOB";

/// Runs a process that calls [`serve`], with this value of [`JOB`] and these standard descriptors.
/// Returns its exit code, or 128 and the signal that killed it. An error means that it did not start.
pub type Runner = fn(&OsStr, [&File; 3]) -> io::Result<i32>;

static RUNNER: OnceLock<Runner> = OnceLock::new();

/// Says how this executable or library runs itself as a helper.
pub fn set_runner(runner: Runner) {
    let _ = RUNNER.set(runner);
}

/// The outer error means that no helper started, and the inner one that it failed.
pub(super) fn run(job: &OsStr, trace: &File, out: &File) -> io::Result<io::Result<()>> {
    let runner = RUNNER.get().ok_or(io::ErrorKind::Unsupported)?;
    let mut errors = scratch_file()?;
    let code = runner(job, [trace, out, &errors])?;
    if code == 0 {
        return Ok(Ok(()));
    }
    let mut said = String::new();
    let _ = errors.rewind().and_then(|()| errors.read_to_string(&mut said));
    Ok(Err(io::Error::other(match said.lines().find(|line| !line.is_empty()) {
        Some(cause) => cause.into(),
        None if code > 128 => format!("the helper process was killed by signal {}", code - 128),
        None => format!("the helper process ended with code {code}"),
    })))
}

/// Where memory runs out, this process is to go before the program does, and leave no core file.
pub fn become_expendable() {
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    let _ = rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
}

/// Lets the calling thread have the processor only when the program does not want it. That cannot be undone.
pub fn yield_to_program() -> io::Result<()> {
    const LOWEST_PRIORITY: i32 = 19;
    Ok(rustix::process::setpriority_process(Some(rustix::thread::gettid()), LOWEST_PRIORITY)?)
}

pub(super) fn limit_time(seconds: u64) {
    let _ =
        rustix::process::setrlimit(Resource::Cpu, Rlimit { current: Some(seconds), maximum: Some(seconds) });
}

/// The helper's `main`, which gives its exit code.
pub fn serve() -> u8 {
    become_expendable();
    let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
    let Err(error) = do_job() else { return 0 };
    let _ = writeln!(io::stderr(), "{error}");
    1
}

fn do_job() -> io::Result<()> {
    let job = std::env::var_os(JOB).and_then(|job| Job::decode(&job));
    let job = job.ok_or_else(|| io::Error::other("only gputrace itself runs this"))?;
    let trace = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    job.run_here(&trace, &mut File::from(io::stdout().as_fd().try_clone_to_owned()?))
}

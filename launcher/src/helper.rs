//! Runs the launcher's own file as the helper process of a job.

use gputrace_collect::jobs;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Command;

/// The helper's name.
pub const NAME: &str = "trace-job";

/// The launcher's [`jobs::Runner`].
pub fn run(job: &OsStr, [trace, out, errors]: [&File; 3]) -> io::Result<i32> {
    let mut helper = Command::new("/proc/self/exe");
    helper.arg0(NAME).env_clear().env(jobs::JOB, job).process_group(0);
    let status =
        helper.stdin(trace.try_clone()?).stdout(out.try_clone()?).stderr(errors.try_clone()?).status()?;
    Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
}

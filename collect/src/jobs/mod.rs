//! The jobs that read a whole trace, and so may take much memory.
//!
//! A process that runs out of memory dies, and neither the program nor the launcher may. So a job runs
//! in a helper process, which gets the trace as its stdin and writes the result to its stdout.

mod helper;
mod shorten;

pub use helper::{JOB, Runner, become_expendable, serve, set_runner, yield_to_program};

use gputrace_report::{Input, Style};
use gputrace_trace::fs::{off_stdio, path_of};
use rustix::fs::MemfdFlags;
use rustix::process::{Resource, getrlimit};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// A smaller trace takes so little memory that it needs no helper, unless memory is capped.
const SMALL: u64 = 64 << 10;
/// How much of the processor's time one look-up of symbols may take.
const LOOK_UP_SECONDS: u64 = 60;

#[derive(Debug, PartialEq)]
pub(crate) enum Job {
    /// The summary, in which the trace is called `name`.
    Summary { width: Option<usize>, name: PathBuf },
    /// What the program is stuck on.
    State { width: Option<usize> },
    /// The first `size` bytes of the trace, with all but the last `kept` of them folded into totals.
    Shorten { size: u64, kept: u64 },
    /// The symbols of the trace's frames.
    LookUp,
}

impl Job {
    /// Does the job, and gives its text.
    pub fn text(&self, trace: &File) -> io::Result<String> {
        let mut text = Vec::new();
        let in_helper = || {
            let mut out = scratch_file()?;
            let outcome = helper::run(&self.encode(), trace, &out)?;
            Ok(outcome.and_then(|()| out.rewind()).and_then(|()| out.read_to_end(&mut text).map(drop)))
        };
        match try_helper(trace, in_helper) {
            Some(outcome) => outcome?,
            None => self.run_here(trace, &mut text)?,
        }
        String::from_utf8(text).map_err(io::Error::other)
    }

    /// Does the job, and appends its result to `out`.
    pub fn write_to(&self, trace: &File, mut out: &File) -> io::Result<()> {
        try_helper(trace, || helper::run(&self.encode(), trace, out))
            .unwrap_or_else(|| self.run_here(trace, &mut out))
    }

    /// Does the job, always in a helper, as it reads files that are not ours. It gives all that it got done.
    pub fn answer(&self, trace: &File) -> io::Result<Vec<u8>> {
        let mut out = scratch_file()?;
        if let Err(error) = helper::run(&self.encode(), trace, &out)? {
            log::warn!("some source lines are missing: {error}");
        }
        let mut answer = Vec::new();
        out.rewind()?;
        out.read_to_end(&mut answer)?;
        Ok(answer)
    }

    fn run_here(&self, trace: &File, out: &mut dyn Write) -> io::Result<()> {
        let style = |width| Style { width, ..Style::default() };
        let text = match self {
            &Self::Shorten { size, kept } => return shorten::shorten(trace, size, kept, out),
            Self::LookUp => {
                helper::limit_time(LOOK_UP_SECONDS);
                return crate::symbols::look_up(trace, out);
            }
            &Self::State { width } => gputrace_report::state(&path_of(trace), style(width)),
            Self::Summary { width, name } => Input::from_file(trace.try_clone()?, name.clone())
                .and_then(|input| gputrace_report::summary(input, style(*width))),
        };
        out.write_all(text.map_err(io::Error::other)?.as_bytes())
    }

    /// A word, two numbers and a name, with a space after each of the first three.
    fn encode(&self) -> OsString {
        match self {
            Self::Summary { width, name } => {
                let mut text = OsString::from(format!("summary {} 0 ", width.unwrap_or(0)));
                text.push(name);
                text
            }
            Self::State { width } => format!("state {} 0 ", width.unwrap_or(0)).into(),
            Self::Shorten { size, kept } => format!("shorten {size} {kept} ").into(),
            Self::LookUp => "look-up 0 0 ".into(),
        }
    }

    fn decode(text: &OsStr) -> Option<Self> {
        let fields: Vec<_> = text.as_bytes().splitn(4, |&byte| byte == b' ').collect();
        let &[kind, first, second, name] = &fields[..] else { return None };
        let number = |field| str::from_utf8(field).ok()?.parse::<u64>().ok();
        let width = Some(number(first)? as usize).filter(|&width| width > 0);
        match kind {
            b"summary" => Some(Self::Summary { width, name: OsStr::from_bytes(name).into() }),
            b"state" => Some(Self::State { width }),
            b"shorten" => Some(Self::Shorten { size: number(first)?, kept: number(second)? }),
            b"look-up" => Some(Self::LookUp),
            _ => None,
        }
    }
}

/// The outcome of `in_helper`, whose outer error means that no helper started. `None` if the job is to
/// be done in this process instead, which it never is under a cap on memory.
fn try_helper(
    trace: &File,
    in_helper: impl FnOnce() -> io::Result<io::Result<()>>,
) -> Option<io::Result<()>> {
    let is_capped = is_memory_capped();
    if !is_capped && trace.metadata().is_ok_and(|metadata| metadata.len() < SMALL) {
        return None;
    }
    match in_helper() {
        Ok(outcome) => Some(outcome),
        Err(error) if is_capped => {
            Some(Err(io::Error::other(format!("no helper process would start ({error})"))))
        }
        Err(_) => None,
    }
}

/// Whether `ulimit -v` or `ulimit -d` may make an allocation fail.
pub fn is_memory_capped() -> bool {
    [Resource::As, Resource::Data].into_iter().any(|memory| getrlimit(memory).current.is_some())
}

/// A file in memory, as the disk may be full.
pub(crate) fn scratch_file() -> io::Result<File> {
    off_stdio(rustix::fs::memfd_create("gputrace", MemfdFlags::CLOEXEC)?.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_reaches_the_helper_as_it_is() {
        for job in [
            Job::Summary { width: Some(80), name: OsStr::from_bytes(b"a \xff b").into() },
            Job::State { width: None },
            Job::Shorten { size: u64::MAX, kept: 1 },
            Job::LookUp,
        ] {
            assert_eq!(Job::decode(&job.encode()), Some(job));
        }
    }
}

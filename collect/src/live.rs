//! Analyses the trace while the program runs, so that the summary follows its end at once.
//!
//! A helper process does it, at the lowest priority. It shares no lock and no memory with the drain,
//! and if it fails or is killed, the launcher has the trace read anew.
//!
//! The helper's stdin is the trace, and its stdout is a socket. When the trace is complete the launcher
//! sends a line with the terminal's width, and the helper answers with the summary and a NUL.

use crate::jobs;
use gputrace_report::{Analysis, Error, Input, Selection, Style};
use gputrace_trace::output::Output;
use rustix::process::{Pid, Signal};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

/// The name under which the launcher's executable is the helper.
pub const HELPER: &str = "trace-analysis";
/// A smaller trace is read in a few hundredths of a second, and needs no helper.
const MIN_SIZE: u64 = 1 << 20;
/// How often the helper looks for more, once it has read all that is there.
const PERIOD: Duration = Duration::from_millis(20);

/// The launcher's side.
pub(crate) enum LiveAnalysis {
    /// The trace is still small.
    NotStarted,
    Running(Helper),
    /// No summary is expected, or the helper could not be started.
    Off,
}

impl LiveAnalysis {
    /// Starts the helper once the trace is large enough.
    pub fn poll(&mut self, output: &Output) {
        if matches!(self, Self::NotStarted) && output.size().is_ok_and(|size| size >= MIN_SIZE) {
            *self = Helper::start(output).map_or(Self::Off, Self::Running);
        }
    }

    /// Begins anew, as a trim has replaced the file.
    pub fn restart(&mut self) {
        if matches!(self, Self::Running(_)) {
            *self = Self::NotStarted;
        }
    }

    /// The summary of the finished trace, if the helper can give it.
    pub fn summary(self, output: &Output, style: Style) -> Option<String> {
        match self {
            Self::Running(helper) if helper.name == output.name() => helper.summary(style).ok(),
            _ => None,
        }
    }
}

pub(crate) struct Helper {
    /// It is `None` only while it is dropped.
    process: Option<Child>,
    socket: UnixStream,
    /// What its summary calls the trace.
    name: PathBuf,
}

impl Helper {
    fn start(output: &Output) -> io::Result<Self> {
        let (socket, helper_socket) = UnixStream::pair()?;
        let mut command = Command::new("/proc/self/exe");
        let name = output.name();
        command.arg0(HELPER).arg(&name).env_clear().process_group(0);
        command.stdin(output.reopen()?).stdout(OwnedFd::from(helper_socket)).stderr(Stdio::null());
        Ok(Self { process: Some(command.spawn()?), socket, name })
    }

    fn summary(&self, style: Style) -> io::Result<String> {
        // It may have been stopped with the rest of the job, and not resumed.
        if let Some(process) = &self.process {
            rustix::process::kill_process(Pid::from_child(process), Signal::CONT)?;
        }
        writeln!(&self.socket, "{}", style.width.unwrap_or(0))?;
        let mut answer = Vec::new();
        BufReader::new(&self.socket).read_until(0, &mut answer)?;
        if answer.pop() != Some(0) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        String::from_utf8(answer).map_err(io::Error::other)
    }
}

impl Drop for Helper {
    /// It does not wait, as the drain has to go on.
    fn drop(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = process.kill();
            let _ = std::thread::Builder::new().spawn(move || process.wait());
        }
    }
}

/// The helper's `main`.
pub fn serve() -> ExitCode {
    jobs::become_expendable();
    if answer_launcher().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn answer_launcher() -> Result<(), Error> {
    let trace = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut socket = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    let path = std::env::args_os().nth(1).unwrap_or_default();
    let analysis = Analysis::new(vec![Input::from_file(trace, path.into())?], Selection::default());

    let (sender, requests) = mpsc::channel();
    let mut from_launcher = BufReader::new(socket.try_clone()?);
    std::thread::Builder::new().spawn(move || {
        let mut line = String::new();
        if from_launcher.read_line(&mut line).is_ok_and(|length| length > 0) {
            let _ = sender.send(Style {
                width: line.trim().parse().ok().filter(|&width| width > 0),
                full_names: false,
            });
            let _ = from_launcher.read(&mut [0]);
        }
        // The socket ends when the launcher does, however that happens.
        std::process::exit(0)
    })?;

    // A thread cannot raise its priority again, so this one keeps its own for reading the rest.
    let follower = std::thread::Builder::new().spawn(move || follow(analysis, &requests))?;
    let (analysis, style) = follower.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    Ok(write!(socket, "{}\0", analysis.summary(style, &|_| {})?)?)
}

/// Keeps up with the trace at the lowest priority, until the summary is asked for.
fn follow(mut analysis: Analysis, requests: &Receiver<Style>) -> Result<(Analysis, Style), Error> {
    jobs::yield_to_program()?;
    loop {
        let pause = if analysis.advance()? { Duration::ZERO } else { PERIOD };
        match requests.recv_timeout(pause) {
            Ok(style) => return Ok((analysis, style)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(error) => return Err(io::Error::other(error).into()),
        }
    }
}

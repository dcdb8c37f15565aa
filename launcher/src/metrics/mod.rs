//! `--metrics`: figures for Prometheus, from a helper process that follows the trace.
//!
//! The helper shares nothing with the drain, so no scraper can hold that up. Its stdin is the listening socket, and its
//! stdout is a socket whose end tells it that the run is over.

mod counters;
mod http;
mod page;

use crate::console::say;
use counters::Counters;
use gputrace_collect::folder::RunFolders;
use gputrace_collect::options::MetricsTarget;
use gputrace_collect::{jobs, naming, rank};
use gputrace_report::live::Follower;
use gputrace_report::{printable, printable_path};
use gputrace_trace::units::Nanos;
use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

/// The name under which the launcher's executable is the helper.
pub const HELPER: &str = "trace-metrics";
/// How often the figures are renewed, and how often the trace is looked at.
const PERIOD: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(100);
/// The gauges of ranges and idle times cover this long.
const WINDOW: Nanos = Nanos(10_000_000_000);
/// How long the end of a run waits for its last figures to be in the file.
const LAST_WRITE: Duration = Duration::from_secs(10);

/// Where the metrics go. It is claimed before the program starts.
pub enum Outlet {
    Socket(TcpListener),
    File(PathBuf),
}

impl Outlet {
    /// Each rank on a host takes the port after that of the one before.
    pub fn claim(target: &MetricsTarget, is_quiet: bool) -> Result<Self, String> {
        match target {
            MetricsTarget::Address { host, port: given } => {
                let port =
                    if *given == 0 { 0 } else { u32::from(*given).saturating_add(rank::on_this_host()) };
                let failed =
                    |error| format!("cannot serve metrics at {}:{port}: {error}", printable(host.as_bytes()));
                let number =
                    u16::try_from(port).map_err(|_| failed(io::Error::other("there is no such port")))?;
                let listener = TcpListener::bind((host.as_str(), number)).map_err(failed)?;
                if !is_quiet || port == 0 {
                    say(format!("metrics are at http://{}/metrics", listener.local_addr().map_err(failed)?));
                }
                Ok(Self::Socket(listener))
            }
            MetricsTarget::File(template) => {
                let path = naming::own_name(template)?;
                let failed = |error| format!("cannot write metrics to {}: {error}", printable_path(&path));
                let path = std::path::absolute(&path).map_err(failed)?;
                replace(&path, "").map_err(failed)?;
                Ok(Self::File(path))
            }
        }
    }

    pub fn start(self, folders: &RunFolders) -> io::Result<Exporter> {
        let (socket, helper_socket) = UnixStream::pair()?;
        let mut command = Command::new("/proc/self/exe");
        command.arg0(HELPER).arg(folders.list()).env_clear().process_group(0);
        command.stdout(OwnedFd::from(helper_socket)).stderr(Stdio::null());
        let has_file = matches!(self, Self::File(_));
        match self {
            Self::Socket(listener) => command.stdin(OwnedFd::from(listener)),
            Self::File(path) => command.arg(path).stdin(Stdio::null()),
        };
        Ok(Exporter { helper: command.spawn()?, socket, has_file })
    }
}

/// A reader sees the old text or the new, and never a part of one.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    // node_exporter is usually another user.
    let mut draft = tempfile::Builder::new();
    let mut draft =
        draft.permissions(PermissionsExt::from_mode(0o644)).tempfile_in(path.parent().unwrap_or(path))?;
    draft.write_all(text.as_bytes())?;
    draft.persist(path).map(drop).map_err(|failure| failure.error)
}

/// The launcher's side of the helper.
pub struct Exporter {
    helper: Child,
    socket: UnixStream,
    has_file: bool,
}

impl Exporter {
    /// Call it once the trace is complete.
    pub fn finish(mut self) {
        if self.has_file {
            let _ = self.socket.shutdown(Shutdown::Write);
            let _ = self.socket.set_read_timeout(Some(LAST_WRITE)).and_then(|()| self.socket.read(&mut [0]));
        }
        let _ = self.helper.kill().and_then(|()| self.helper.wait());
    }
}

/// The helper's `main`.
pub fn serve() -> ExitCode {
    jobs::become_expendable();
    if export().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn export() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let folders = RunFolders::find(&arguments.next().unwrap_or_default()).ok_or("the run is over")?;
    let file = arguments.next().map(PathBuf::from);
    let server = match file {
        Some(_) => None,
        None => Some(http::Server::start(io::stdin().as_fd().try_clone_to_owned()?.into())?),
    };
    let mut launcher = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    launcher.set_read_timeout(Some(POLL))?;
    jobs::yield_to_program()?;

    let (mut trace, mut follower) = (PathBuf::new(), None);
    let (mut counters, mut due) = (Counters::default(), Instant::now());
    loop {
        let is_over = launcher.read(&mut [0]).is_ok();
        trace = folders.trace().map_or(trace, |(path, _)| path);
        if follower.is_none() {
            // Until the program has started, the file may hold an earlier run.
            follower = Follower::open(&trace, WINDOW)
                .map(Follower::without_lines)
                .ok()
                .filter(|follower| follower.run() == folders.run);
        }
        if let Some(follower) = &mut follower
            && follower.catch_up(&trace, if is_over { LAST_WRITE } else { PERIOD })?
            && (is_over || (Instant::now() >= due && follower.is_rested()))
        {
            due = Instant::now() + PERIOD;
            let (whole, recent) = follower.read(!is_over);
            counters.update(whole, &recent);
            let text = page::text(&counters, whole, &recent)?;
            // A disk that is full now may have room at the next try.
            let _ = file.as_ref().map(|path| replace(path, &text));
            if let Some(server) = &server {
                server.publish(text);
            }
        }
        if is_over {
            return Ok(());
        }
    }
}

//! `gputrace top`: the recent figures of a running program, from its trace.

mod header;
mod tables;
mod terminal;
mod view;

use crate::cli;
use crate::failure::Failure;
use crate::running::Run;
use gputrace_collect::folder::RunFolders;
use gputrace_collect::{jobs, recovery};
use gputrace_report::live::{Follower, Reading};
use gputrace_report::{Style, printable_path};
use gputrace_trace::units::Nanos;
use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use view::{Size, View};

/// The figures cover this long, or one interval if that is longer.
const WINDOW: Nanos = Nanos(3_000_000_000);
/// The trace is read for so long between two looks at the keys.
const POLL: Duration = Duration::from_millis(50);
/// A launcher keeps an earlier trace in the file until its program has started.
const START_UP: Duration = Duration::from_secs(4);

/// Gives a reading at each interval.
struct Source {
    path: PathBuf,
    /// They know where the trace is, if the program moves it.
    folders: Option<RunFolders>,
    follower: Follower,
    interval: Duration,
    due: Instant,
    frames_left: u64,
    is_behind: bool,
    has_ended: bool,
}

impl Source {
    fn open(options: &cli::Top) -> Result<Self, Failure> {
        let pid = options
            .target
            .as_ref()
            .filter(|path| !path.is_file())
            .and_then(|path| path.to_str()?.parse().ok());
        let (path, folders) = match (&options.target, pid) {
            (Some(path), None) => (path.clone(), None),
            (_, pid) => {
                let run = pid.map_or_else(only_run, Run::of)?;
                let began = Instant::now();
                while run.open_trace().is_err() && began.elapsed() < START_UP {
                    std::thread::sleep(POLL);
                }
                run.open_trace()?;
                (run.trace(), Some(run.folders))
            }
        };
        Ok(Self {
            follower: Follower::open(&path, WINDOW.max(options.interval)).map_err(Failure::error)?,
            path,
            folders,
            interval: Duration::from_nanos(options.interval.0),
            due: Instant::now(),
            frames_left: options.frames.unwrap_or(u64::MAX),
            is_behind: false,
            has_ended: false,
        })
    }

    /// Reads some more. If a frame is due, gives the recent part of the run.
    fn poll(&mut self) -> Result<Option<Reading>, Failure> {
        if self.has_ended {
            return Ok(None);
        }
        if let Some((path, _)) = self.folders.as_ref().and_then(RunFolders::trace) {
            self.path = path;
        }
        let is_due = Instant::now() >= self.due && self.follower.is_rested();
        // This comes first, so that the last reading of a run has all of it.
        let is_live = !is_due || recovery::is_live(&self.path);
        self.is_behind = !self.follower.catch_up(&self.path, POLL).map_err(Failure::error)?;
        if self.is_behind || !is_due {
            return Ok(None);
        }
        let (_, recent) = self.follower.read(is_live);
        self.due = Instant::now() + self.interval;
        self.frames_left -= 1;
        self.has_ended = recent.has_ended;
        Ok(Some(recent))
    }

    /// How long to wait before the next poll.
    fn pause(&self) -> Duration {
        if self.is_behind { Duration::ZERO } else { POLL }
    }
}

fn only_run() -> Result<Run, Failure> {
    let mut runs = Run::all();
    match runs.len() {
        0 => Err(Failure::error(
            "no traced program of yours is running; start one with `gputrace PROGRAM`, or name a trace",
        )),
        1 => Ok(runs.remove(0).1),
        _ => {
            let lines = runs
                .iter()
                .map(|(pid, run)| format!("\n  gputrace top {pid}    # {}", printable_path(&run.trace())));
            Err(Failure::error(format!(
                "several traced programs are running; choose one:{}",
                String::from_iter(lines)
            )))
        }
    }
}

pub fn top(options: &cli::Top) -> Result<ExitCode, Failure> {
    let source = Source::open(options)?;
    let _ = jobs::yield_to_program();
    let view = View::new(options.by);
    let is_dumb = std::env::var_os("TERM").is_none_or(|term| term == "dumb");
    if io::stdout().is_terminal() && io::stdin().is_terminal() && !is_dumb && options.frames.is_none() {
        terminal::show(source, view)?;
    } else {
        print_frames(source, view)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// Each frame is followed by an empty line.
fn print_frames(mut source: Source, mut view: View) -> Result<(), Failure> {
    let size = Size { columns: Style::for_stream(io::stdout()).width.unwrap_or(80), rows: 23 };
    while source.frames_left > 0 && !source.has_ended {
        let Some(reading) = source.poll()? else {
            std::thread::sleep(source.pause());
            continue;
        };
        view.update(reading);
        match writeln!(io::stdout(), "{}\n", view.lines(size).join("\n")) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            written => {
                written.map_err(|error| Failure::error(format!("cannot write the output: {error}")))?
            }
        }
    }
    Ok(())
}

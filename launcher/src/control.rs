//! `gputrace start`, `stop` and `snapshot`.

use crate::cli;
use crate::console::say;
use crate::failure::Failure;
use gputrace_collect::control::{Control, SETTLING};
use gputrace_collect::environment::RUN;
use gputrace_collect::folder::{CONTROL_PAGE, RunFolders};
use gputrace_report::{Input, Style, printable_path};
use gputrace_trace::file::{self, Reader};
use gputrace_trace::output::Output;
use gputrace_trace::units::{Key, Time};
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

const FLUSH_TIMEOUT: Duration = Duration::from_secs(10);
const START_UP: Duration = Duration::from_secs(2);

/// The run that a process belongs to.
struct Run {
    control: Control,
    folders: RunFolders,
}

impl Run {
    /// It waits a little, as a script may ask the moment that it has started the launcher.
    fn of(pid: u32) -> Result<Self, Failure> {
        let began = Instant::now();
        loop {
            match Self::find(pid)? {
                Some(run) => return Ok(run),
                None if began.elapsed() < START_UP => std::thread::sleep(Duration::from_millis(10)),
                None => {
                    return Err(Failure::error(format!(
                        "process {pid} is not being traced, or has the library alone and has not called the GPU yet"
                    )));
                }
            }
        }
    }

    /// A launcher and a GPU process have the run's page mapped. Any other process has inherited the names of its folders.
    fn find(pid: u32) -> Result<Option<Self>, Failure> {
        let read = |name| {
            std::fs::read(format!("/proc/{pid}/{name}")).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => Failure::error(format!("there is no process {pid}")),
                _ => Failure::error(format!("cannot look into process {pid}: {error}")),
            })
        };
        let maps = read("maps")?;
        let environment = read("environ")?;
        let paths = maps
            .split(|&byte| byte == b'\n')
            .filter_map(|line| Some(&line[line.iter().position(|&byte| byte == b'/')?..]));
        let pages =
            paths.map(|path| Path::new(OsStr::from_bytes(path))).filter(|path| path.ends_with(CONTROL_PAGE));
        let mut variables = environment.split(|&byte| byte == 0);
        let inherited = variables.find_map(|entry| entry.strip_prefix(RUN.as_bytes())?.strip_prefix(b"="));
        let lists =
            pages.filter_map(|page| Some(page.parent()?.as_os_str())).chain(inherited.map(OsStr::from_bytes));
        let open = |folders: RunFolders| {
            folders.trace().and(Control::open(&folders)).map(|control| Self { control, folders })
        };
        Ok(lists.filter_map(RunFolders::find).find_map(open))
    }

    /// Where the trace was last seen.
    fn trace(&self) -> PathBuf {
        self.folders.trace().map(|(path, _)| path).unwrap_or_default()
    }

    /// The trace, unless it has been removed. Another run's may have taken its name.
    fn open_trace(&self) -> Result<File, Failure> {
        let path = self.trace();
        let open = || {
            let mut trace = File::open(&path)?;
            if !Reader::new(&trace).is_ok_and(|reader| reader.run == self.folders.run) {
                return Err(io::Error::other("it is no longer the trace of this run"));
            }
            trace.rewind().map(|()| trace)
        };
        open().map_err(|error| Failure::error(format!("cannot read {}: {error}", printable_path(&path))))
    }

    /// Has all that is recorded written, and gives the size of the trace.
    fn flush(&self) -> Result<u64, Failure> {
        std::thread::sleep(Duration::from_nanos(SETTLING.0));
        let answer = self.control.request_flush();
        let began = Instant::now();
        while began.elapsed() < FLUSH_TIMEOUT {
            if let Some(length) = answer() {
                return Ok(length);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        let trace = printable_path(&self.trace());
        Err(Failure::error(format!(
            "the run does not answer; it may have ended or be suspended. Its trace is {trace}"
        )))
    }
}

fn print_summary(trace: &Path) -> Result<ExitCode, Failure> {
    let summary =
        Input::open(trace).and_then(|input| gputrace_report::summary(input, Style::for_stream(io::stdout())));
    let _ = io::stdout().write_all(summary.map_err(Failure::error)?.as_bytes());
    Ok(ExitCode::SUCCESS)
}

pub fn start(pid: u32) -> Result<ExitCode, Failure> {
    let run = Run::of(pid)?;
    let adverb = if run.control.switch(true, Time::now()) { "now" } else { "already" };
    say(format!("{adverb} recording to {}", printable_path(&run.trace())));
    Ok(ExitCode::SUCCESS)
}

pub fn stop(pid: u32) -> Result<ExitCode, Failure> {
    let run = Run::of(pid)?;
    if !run.control.switch(false, Time::now()) {
        say("recording was paused already");
    }
    run.flush()?;
    run.open_trace()?;
    print_summary(&run.trace())
}

pub fn snapshot(options: &cli::Snapshot) -> Result<ExitCode, Failure> {
    let run = Run::of(options.process.pid)?;
    let length = run.flush()?;
    let mut source = run.open_trace()?;
    let trace = run.trace();
    let mut name = trace.file_stem().unwrap_or_default().to_owned();
    name.push("-snapshot.gtrace");
    let path = options.output.clone().unwrap_or_else(|| name.into());
    let copy = || {
        // Under a key of its own, it is never taken for the run's trace.
        let key = Key::random();
        let start = source.seek(SeekFrom::Start(file::header(key).len() as u64))?;
        let output =
            if options.output.is_some() { Output::replace(&path, key) } else { Output::create(&path, key) }?;
        output.append_from(source.take(length.saturating_sub(start))).map(|()| output.path)
    };
    let [from, to] = [&trace, &path].map(|path| printable_path(path));
    print_summary(&copy().map_err(|error| Failure::error(format!("cannot copy {from} to {to}: {error}")))?)
}

//! Finds a run that is going on, by any of its processes.

use crate::failure::Failure;
use gputrace_collect::control::{Control, SETTLING};
use gputrace_collect::environment::RUN;
use gputrace_collect::folder::{CONTROL_PAGE, RunFolders};
use gputrace_collect::recovery;
use gputrace_report::printable_path;
use gputrace_trace::file::Reader;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const FLUSH_TIMEOUT: Duration = Duration::from_secs(10);
const START_UP: Duration = Duration::from_secs(2);

/// The run that a process belongs to.
pub struct Run {
    pub control: Control,
    pub folders: RunFolders,
}

impl Run {
    /// It waits a little, as a script may ask the moment that it has started the launcher.
    pub fn of(pid: u32) -> Result<Self, Failure> {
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

    /// Each of this user's runs, with one of its processes.
    pub fn all() -> Vec<(u32, Self)> {
        let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
        let mut runs: Vec<(u32, Self)> = Vec::new();
        for pid in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()) {
            if let Ok(Some(run)) = Self::find(pid)
                && runs.iter().all(|(_, known)| known.folders.run != run.folders.run)
                && recovery::is_live(&run.trace())
            {
                runs.push((pid, run));
            }
        }
        runs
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
    pub fn trace(&self) -> PathBuf {
        self.folders.trace().map(|(path, _)| path).unwrap_or_default()
    }

    /// The trace, unless it has been removed. Another run's may have taken its name.
    pub fn open_trace(&self) -> Result<File, Failure> {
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
    pub fn flush(&self) -> Result<u64, Failure> {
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

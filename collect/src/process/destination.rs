//! Chooses the run that a process records into, and makes its ring there.

use super::config::Config;
use super::own_trace;
use crate::drain::{OwnDrain, RingDrain};
use crate::folder::RunFolders;
use crate::host::Host;
use crate::unseen;
use gputrace_report::printable_path;
use gputrace_trace::ring::{SharedRing, StringStore};
use gputrace_trace::units::{Key, Time};
use std::io;
use std::path::{Path, PathBuf};

/// Where this process's records go.
pub struct Destination {
    pub folders: RunFolders,
    pub ring: SharedRing,
    pub strings: StringStore,
    pub trace: PathBuf,
    /// `None` in a launcher's run.
    pub drain: Option<OwnDrain>,
    /// A launcher knows of this run of its own, and names it in its summary.
    pub is_announced: bool,
}

impl Destination {
    /// The launcher's run if that is still open, else a run of this process's own.
    pub fn choose(config: &Config, started: Time, host: Host) -> Option<Self> {
        if let Some(launcher) = &config.launcher
            && let Some(folders) = RunFolders::find(&launcher.folders)
        {
            match create_ring(config, &folders) {
                Ok((ring, strings)) => {
                    let trace = launcher.trace.clone();
                    return Some(Self { folders, ring, strings, trace, drain: None, is_announced: false });
                }
                Err(error) if folders.is_supervised() => {
                    folders.mark_unrecorded(&error);
                    return None;
                }
                Err(_) => {}
            }
        }
        let run = Key::random();
        let mut warnings = Vec::new();
        let mut own = Self::own_run(config, run, started, &mut warnings);
        let trace = own.as_ref().map(|own| own.trace.as_path());
        // The launcher's summary says it all then, and the program's stderr stays quiet.
        if config.inbox.as_ref().is_some_and(|inbox| inbox.tell(run, &why_apart(config, trace))) {
            own.iter_mut().for_each(|own| own.is_announced = true);
            return own.ok();
        }
        for warning in warnings {
            host.warn(warning);
        }
        own.map_err(|problem| host.warn(format!("{problem}; not recording"))).ok()
    }

    fn own_run(config: &Config, run: Key, started: Time, warnings: &mut Vec<String>) -> Result<Self, String> {
        let folders = RunFolders::create(run).map_err(no_ring)?;
        let (ring, strings) =
            create_ring(config, &folders).map_err(no_ring).inspect_err(|_| folders.remove_if_done())?;
        match open_own_drain(config, &folders, strings.path(), started, warnings) {
            Ok(drain) => {
                let trace = drain.output.path.clone();
                Ok(Self { folders, ring, strings, trace, drain: Some(drain), is_announced: false })
            }
            Err(problem) => {
                let _ = std::fs::remove_file(strings.path());
                folders.remove_if_done();
                Err(problem)
            }
        }
    }
}

/// What to tell a launcher whose run this process could not join. It has a `trace` of its own, or a problem.
fn why_apart(config: &Config, trace: Result<&Path, &String>) -> String {
    let mut folders = config.launcher.iter().flat_map(|launcher| std::env::split_paths(&launcher.folders));
    let cause = if config.launcher.is_none() {
        "its environment has lost the run's variables"
    } else if folders.any(|folder| folder.exists()) {
        "it runs as another user"
    } else {
        "the run's folders are not in its /dev/shm or temporary folder"
    };
    let outcome = match trace {
        Ok(trace) => format!("its work is in {}", printable_path(trace)),
        Err(problem) => format!("it has no trace of its own ({problem})"),
    };
    let exe = std::env::current_exe().unwrap_or_default();
    unseen::sentence(std::process::id(), &exe, &format!("{cause}, and {outcome}"))
}

fn create_ring(config: &Config, folders: &RunFolders) -> io::Result<(SharedRing, StringStore)> {
    folders.create_ring(config.options.ring_size.0, config.options.marks_progress())
}

fn open_own_drain(
    config: &Config,
    folders: &RunFolders,
    ring: &Path,
    started: Time,
    warnings: &mut Vec<String>,
) -> Result<OwnDrain, String> {
    let ring = RingDrain::open(ring).map_err(no_ring)?;
    let output = own_trace::create(config, folders.run, warnings)?;
    own_trace::begin(&output, folders, started)
        .map_err(|error| own_trace::cannot_write(&output.path, error))?;
    Ok(OwnDrain::new(ring, output))
}

fn no_ring(error: io::Error) -> String {
    format!("cannot make a ring in /dev/shm or the temporary folder: {error}")
}

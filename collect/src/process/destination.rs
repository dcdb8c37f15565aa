//! Chooses the run that a process records into, and makes its ring there.

use super::config::Config;
use super::own_trace;
use crate::drain::{OwnDrain, RingDrain};
use crate::folder::RunFolders;
use crate::host::Host;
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
                    return Some(Self { folders, ring, strings, trace, drain: None });
                }
                Err(error) if folders.is_supervised() => {
                    folders.mark_unrecorded(&error);
                    return None;
                }
                Err(_) => {}
            }
        }
        Self::own_run(config, started, host)
            .map_err(|problem| host.warn(format!("{problem}; not recording")))
            .ok()
    }

    fn own_run(config: &Config, started: Time, host: Host) -> Result<Self, String> {
        let folders = RunFolders::create(Key::random()).map_err(no_ring)?;
        let (ring, strings) =
            create_ring(config, &folders).map_err(no_ring).inspect_err(|_| folders.remove_if_done())?;
        match open_own_drain(config, &folders, strings.path(), started, host) {
            Ok(drain) => {
                let trace = drain.output.path.clone();
                Ok(Self { folders, ring, strings, trace, drain: Some(drain) })
            }
            Err(problem) => {
                let _ = std::fs::remove_file(strings.path());
                folders.remove_if_done();
                Err(problem)
            }
        }
    }
}

fn create_ring(config: &Config, folders: &RunFolders) -> io::Result<(SharedRing, StringStore)> {
    folders.create_ring(config.options.ring_size.0, config.options.marks_progress())
}

fn open_own_drain(
    config: &Config,
    folders: &RunFolders,
    ring: &Path,
    started: Time,
    host: Host,
) -> Result<OwnDrain, String> {
    let ring = RingDrain::open(ring).map_err(no_ring)?;
    let output = own_trace::create(config, folders.run, host)?;
    own_trace::begin(&output, folders, started)
        .map_err(|error| own_trace::cannot_write(&output.path, error))?;
    Ok(OwnDrain { ring, output })
}

fn no_ring(error: io::Error) -> String {
    format!("cannot make a ring in /dev/shm or the temporary folder: {error}")
}

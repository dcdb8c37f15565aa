//! Collects what dead processes left in their rings, when nobody was there to drain them.

use crate::drain::RingDrain;
use crate::folder::{self, RunFolders};
use crate::host::Host;
use crate::symbolizer::{Addresses, look_up_all};
use gputrace_report::printable_path;
use gputrace_trace::file::Reader;
use gputrace_trace::output::{Output, remove_draft};
use gputrace_trace::record::Record;
use gputrace_trace::ring::RingFile;
use gputrace_trace::text::StringTable;
use gputrace_trace::units::Time;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// How old a run must be before [`sweep`] recovers it. Its user may be about to.
const GRACE: Duration = Duration::from_secs(60);
/// How long rings are kept whose trace is gone. It may only have been moved.
const ABANDONED: Duration = Duration::from_secs(24 * 60 * 60);

/// Appends to the trace at `path` what dead processes of its run left in their rings, and removes
/// those rings. It does nothing while the run's launcher lives. Returns how many it recovered.
pub fn recover(path: &Path) -> io::Result<usize> {
    let Some(folders) = folders_of(path).filter(|folders| !folders.is_supervised()) else { return Ok(0) };
    let mut recovered = 0;
    for mut ring in folders.rings().filter_map(|ring| RingDrain::open(&ring).ok()) {
        if ring.file.try_adopt() {
            // Its drain did not finish a write. That batch is about to be written again.
            if ring.file.shared.ring().stage().repeated {
                Output::cut_unfinished_segment(path, folders.run)?;
            }
            let output = Output::resume(path, folders.run)?;
            ring.finish(&output, &mut Addresses::default(), Time(0))?;
            recovered += 1;
        }
    }
    if recovered > 0 {
        look_up_all(&std::fs::File::open(path)?, &Output::resume(path, folders.run)?);
    }
    remove_draft(path, folders.run);
    folders.take_unrecorded();
    folders.remove_if_done();
    Ok(recovered)
}

/// Whether a launcher or a process on this host may still add to the trace at `path`.
pub fn is_live(path: &Path) -> bool {
    let has_owner = |ring: PathBuf| RingFile::open(&ring).is_ok_and(|ring| !ring.try_adopt());
    folders_of(path).is_some_and(|folders| folders.is_supervised() || folders.rings().any(has_owner))
}

/// What to tell the user when the last write to `output` has failed.
pub(crate) fn advice(output: &Output, error: &io::Error) -> String {
    let path = printable_path(&output.name());
    format!(
        "cannot write {path}: {error}. The rest is kept in the ring: make room, then run `gputrace report {path}`"
    )
}

/// Recovers the runs whose rings nobody came for, so that they do not fill shared memory.
pub fn sweep_in_background(host: Host) {
    // The environment is read on this thread, as the program may be about to change it.
    let bases = folder::bases();
    host.start_thread("gputrace-sweep", move || sweep(&bases));
}

fn sweep(bases: &[PathBuf]) {
    for folders in bases.iter().flat_map(|base| RunFolders::all_in(base)) {
        let Some((trace, age)) = folders.trace().filter(|&(_, age)| age >= GRACE) else { continue };
        if folders_of(&trace).is_some_and(|found| found.run == folders.run) {
            let _ = recover(&trace);
        } else if age >= ABANDONED && !folders.is_supervised() {
            for path in folders.rings() {
                if RingFile::open(&path).is_ok_and(|ring| ring.try_adopt()) {
                    let _ = std::fs::remove_file(path);
                }
            }
            folders.remove_if_done();
        }
    }
}

fn folders_of(path: &Path) -> Option<RunFolders> {
    // Reading from a pipe would take the bytes from the report.
    if !path.is_file() {
        return None;
    }
    let mut reader = Reader::new(std::fs::File::open(path).ok()?).ok()?;
    let mut strings = StringTable::default();
    let mut list = None;
    reader.next_segment().ok()??.records(&mut strings, |record| {
        if let Record::Run(run) = record {
            list = Some(run.folders);
        }
    });
    RunFolders::find(OsStr::from_bytes(strings.get(list?))).filter(|folders| folders.run == reader.run)
}

//! Collects what dead processes left in their rings, when nobody was there to drain them.

use crate::drain::RingDrain;
use crate::file::Reader;
use crate::folder::RunFolders;
use crate::output::Output;
use crate::record::Record;
use crate::ring::RingFile;
use crate::text::StringTable;
use crate::units::Time;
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
    let Some(folders) = folders_of(path).filter(|folders| !folders.is_attended()) else { return Ok(0) };
    let mut recovered = 0;
    for mut ring in folders.rings().filter_map(|ring| RingDrain::open(&ring).ok()) {
        if ring.file.inherit() {
            ring.finish(&Output::resume(path, folders.run)?, Time(0))?;
            recovered += 1;
        }
    }
    folders.take_unrecorded();
    folders.remove_if_done();
    Ok(recovered)
}

/// Recovers the runs whose rings nobody came for, so that they do not fill shared memory.
pub fn sweep(bases: &[PathBuf]) {
    for folders in bases.iter().flat_map(|base| RunFolders::all_in(base)) {
        let Some((trace, age)) = folders.trace().filter(|&(_, age)| age >= GRACE) else { continue };
        if folders_of(&trace).is_some_and(|found| found.run == folders.run) {
            let _ = recover(&trace);
        } else if age >= ABANDONED && !folders.is_attended() {
            let dead = folders.rings().filter(|ring| RingFile::open(ring).is_ok_and(|ring| ring.inherit()));
            dead.for_each(|ring| drop(std::fs::remove_file(ring)));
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
    let (mut texts, mut list) = (StringTable::default(), None);
    reader.next_segment().ok()??.records(&mut texts, |record| {
        if let Record::Run(run) = record {
            list = Some(run.folders);
        }
    });
    RunFolders::find(OsStr::from_bytes(texts.get(list?))).filter(|folders| folders.run == reader.run)
}

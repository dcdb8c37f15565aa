//! The private folders in which the processes of one run put their rings.
//!
//! A run has one in shared memory and one on disk, for when shared memory is short. The launcher
//! holds an `flock` on them for as long as it drains.

use gputrace_trace::ring::{Geometry, SharedRing, StringStore};
use gputrace_trace::units::{Bytes, Key};
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

const PREFIX: &str = "gputrace-run-";
/// The name of the link to the run's trace.
const TRACE_LINK: &str = "trace";
/// The name of the run's control page.
pub const CONTROL_PAGE: &str = "control";

/// Where run folders go, best first.
pub fn bases() -> Vec<PathBuf> {
    let mut bases = vec!["/dev/shm".into(), std::env::temp_dir(), "/tmp".into()];
    bases.retain(|base| base.is_absolute() && !base.as_os_str().as_bytes().contains(&b':'));
    bases.dedup();
    bases
}

/// The run that a folder is named after.
pub(crate) fn run_of(folder: &Path) -> Option<Key> {
    u64::from_str_radix(folder.file_name()?.to_str()?.strip_prefix(PREFIX)?, 16).ok().map(Key)
}

/// The folders of one run, best first.
#[derive(Debug)]
pub struct RunFolders {
    pub run: Key,
    paths: Vec<PathBuf>,
}

impl RunFolders {
    /// Makes the folders of `run`.
    pub fn create(run: Key) -> io::Result<Self> {
        Self::create_in(&bases(), run)
    }

    /// This user's run folders in `base`, each by itself.
    pub(crate) fn all_in(base: &Path) -> impl Iterator<Item = Self> + use<> {
        let entries = fs::read_dir(base).into_iter().flatten().flatten();
        let named = entries.filter(|entry| entry.file_name().as_bytes().starts_with(PREFIX.as_bytes()));
        named.filter_map(|entry| Self::find(entry.path().as_os_str()))
    }

    /// Links to the run's trace, for whoever has no descriptor of it.
    pub fn link_trace(&self, trace: &Path) {
        let trace = std::path::absolute(trace).unwrap_or_else(|_| trace.into());
        for path in &self.paths {
            let link = path.join(TRACE_LINK);
            let _ = fs::remove_file(&link);
            let _ = std::os::unix::fs::symlink(&trace, link);
        }
    }

    /// The trace that [`RunFolders::link_trace`] linked to, and the link's age.
    pub fn trace(&self) -> Option<(PathBuf, Duration)> {
        let link = self.paths.first()?.join(TRACE_LINK);
        let age = fs::symlink_metadata(&link).ok()?.modified().ok()?.elapsed().ok()?;
        Some((fs::read_link(link).ok()?, age))
    }

    /// Makes the folders of `run` in the first two of `bases` that allow it.
    pub fn create_in(bases: &[PathBuf], run: Key) -> io::Result<Self> {
        let mut problem = io::Error::from(io::ErrorKind::NotFound);
        let mut paths = Vec::new();
        for base in bases {
            let path = base.join(format!("{PREFIX}{run}"));
            match DirBuilder::new().mode(0o700).create(&path) {
                Ok(()) => paths.push(path),
                Err(error) => problem = error,
            }
            if paths.len() == 2 {
                break;
            }
        }
        if paths.is_empty() { Err(problem) } else { Ok(Self { run, paths }) }
    }

    /// The folders in `list` that exist and are this user's run folders. The list is not trusted.
    pub fn find(list: &OsStr) -> Option<Self> {
        let user = rustix::process::geteuid().as_raw();
        let own =
            |path: &Path| fs::symlink_metadata(path).is_ok_and(|entry| entry.is_dir() && entry.uid() == user);
        let mut paths: Vec<_> = std::env::split_paths(list).filter(|path| own(path)).collect();
        let run = run_of(paths.first()?)?;
        paths.retain(|path| run_of(path) == Some(run));
        Some(Self { run, paths })
    }

    /// The list that [`RunFolders::find`] takes.
    pub fn list(&self) -> OsString {
        self.paths.iter().map(|path| path.as_os_str()).collect::<Vec<_>>().join(OsStr::new(":"))
    }

    /// Declares that this process drains the run's rings, until the files are dropped.
    pub fn lock(&self) -> io::Result<Vec<File>> {
        self.paths
            .iter()
            .map(|path| File::open(path).and_then(|folder| folder.lock().map(|()| folder)))
            .collect()
    }

    /// Whether a launcher drains the run's rings. In doubt it does, for a ring has one reader.
    pub fn is_supervised(&self) -> bool {
        self.paths.iter().any(|path| match File::open(path) {
            Ok(folder) => matches!(folder.try_lock_shared(), Err(TryLockError::WouldBlock)),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        })
    }

    /// Makes a ring of `size`, or the largest that fits. It takes at most a quarter of a
    /// folder's free space, because the program may need the rest.
    ///
    /// A GPU can write only to shared memory, so `for_gpu` prefers a small ring there to one on disk.
    pub fn create_ring(&self, size: Bytes, for_gpu: bool) -> io::Result<(SharedRing, StringStore)> {
        let in_memory = Self::create_ring_in(&self.paths[..usize::from(for_gpu)], size);
        in_memory.or_else(|_| Self::create_ring_in(&self.paths, size))
    }

    fn create_ring_in(paths: &[PathBuf], mut size: Bytes) -> io::Result<(SharedRing, StringStore)> {
        let mut problem = io::Error::from(io::ErrorKind::StorageFull);
        while size >= Geometry::MIN {
            for path in paths {
                // A tmpfs with no limit reports no blocks at all.
                let room = rustix::fs::statvfs(path).ok().filter(|room| room.f_blocks > 0);
                if room.is_none_or(|room| room.f_bavail.saturating_mul(room.f_frsize) / 4 >= size.0) {
                    match SharedRing::create(path, Geometry::for_size(size)) {
                        Ok(ring) => return Ok(ring),
                        Err(error) => problem = error,
                    }
                }
            }
            size.0 /= 2;
        }
        Err(problem)
    }

    /// The path of `name` in each folder.
    pub(crate) fn each(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.paths.iter().map(move |path| path.join(name))
    }

    fn files(&self, extension: &'static str) -> impl Iterator<Item = PathBuf> {
        let entries = self.paths.iter().filter_map(|path| fs::read_dir(path).ok()).flatten().flatten();
        entries.map(|entry| entry.path()).filter(move |path| path.extension() == Some(extension.as_ref()))
    }

    /// The rings that have been published.
    pub fn rings(&self) -> impl Iterator<Item = PathBuf> {
        self.files("ring")
    }

    /// Leaves a file that says that this process could not be recorded. An empty file needs no free space.
    pub fn mark_unrecorded(&self, error: &io::Error) {
        let name = format!("{}-{}.failed", std::process::id(), error.raw_os_error().unwrap_or(0));
        let _ = self.paths.iter().find_map(|path| File::create_new(path.join(&name)).ok());
    }

    /// Collects what [`RunFolders::mark_unrecorded`] left, as sentences.
    pub fn take_unrecorded(&self) -> Vec<String> {
        let read = |path: PathBuf| {
            fs::remove_file(&path).ok()?;
            let (pid, code) = path.file_stem()?.to_str()?.split_once('-')?;
            let why = match code.parse().ok()? {
                0 => io::ErrorKind::StorageFull.into(),
                code => io::Error::from_raw_os_error(code),
            };
            Some(format!(
                "Process {pid} used the GPU but is not recorded: its ring could not be made ({why})."
            ))
        };
        self.files("failed").filter_map(read).collect()
    }

    /// Removes the folders, unless a ring is still in one of them.
    pub fn remove_if_done(&self) {
        if self.rings().next().is_some() {
            return;
        }
        // A draft is left by a process that was killed while it made its ring.
        for draft in self.files("draft") {
            if File::open(&draft).is_ok_and(|file| file.try_lock().is_ok()) {
                let _ = fs::remove_file(draft);
            }
        }
        for path in &self.paths {
            let _ = fs::remove_file(path.join(TRACE_LINK));
            let _ = fs::remove_file(path.join(CONTROL_PAGE));
            let _ = fs::remove_dir(path);
        }
    }
}

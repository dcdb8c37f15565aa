//! Creating and appending to the trace file without harming another.
//!
//! Whoever writes to a trace holds a shared `flock` on it, which tells a file that is still being
//! written from a finished one.

use crate::file::{self, Origin, Reader, SegmentBuilder};
use crate::fs::{check_size_limit, off_stdio};
use crate::record::Record;
use crate::text::StringTable;
use crate::units::Key;
use rustix::fs::OFlags;
use rustix::process::geteuid;
use std::cell::{Cell, RefCell};
use std::ffi::OsStr;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

fn identity(metadata: &fs::Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// `run.gtrace` as `run-2.gtrace`, and so on.
pub fn with_suffix(path: &Path, suffix: impl std::fmt::Display) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{suffix}"));
    if let Some(extension) = path.extension() {
        name.extend([OsStr::new("."), extension]);
    }
    path.with_file_name(name)
}

fn options() -> OpenOptions {
    let mut options = File::options();
    options.read(true).append(true).mode(0o600);
    options
}

/// Opens a regular file that exists, through no link but the user's own.
fn open_existing(path: &Path) -> io::Result<File> {
    let entry = fs::symlink_metadata(path)?;
    let own_link = entry.is_symlink() && entry.uid() == geteuid().as_raw();
    if entry.is_symlink() && !own_link {
        return Err(io::Error::other("it is a link that belongs to another user"));
    }
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    options().custom_flags(if own_link { 0 } else { OFlags::NOFOLLOW.bits() as i32 }).open(path)
}

/// A trace file that is open for appending.
pub struct Output {
    pub path: PathBuf,
    file: RefCell<File>,
    identity: Cell<(u64, u64)>,
}

impl Output {
    fn new(path: PathBuf, file: File) -> io::Result<Self> {
        Ok(Self { path, identity: identity(&file.metadata()?).into(), file: off_stdio(file)?.into() })
    }

    fn start(path: PathBuf, file: File, run: Key) -> io::Result<Self> {
        let output = Self::new(path, file)?;
        output.append(&file::header(run))?;
        Ok(output)
    }

    /// Starts a trace at `path` if that name is free, else at the first free numbered one.
    pub fn create(path: &Path, run: Key) -> io::Result<Self> {
        if path.is_dir() {
            return Err(rustix::io::Errno::ISDIR.into());
        }
        let mut candidate = path.to_owned();
        for number in 2.. {
            match options().create_new(true).open(&candidate) {
                Ok(file) if claim(&file) && hold(&file) => return Self::start(candidate, file, run),
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => candidate = with_suffix(path, number),
            }
        }
        Err(ErrorKind::AlreadyExists.into())
    }

    /// Like [`Output::create`], but in the temporary folder if that of `path` takes no file.
    pub fn create_anywhere(path: &Path, run: Key) -> io::Result<Self> {
        let elsewhere = std::env::temp_dir().join(path.file_name().unwrap_or_default());
        Self::create(path, run).or_else(|error| Self::create(&elsewhere, run).map_err(|_| error))
    }

    /// Like [`Output::create`], but a finished file at `path` is replaced.
    pub fn replace(path: &Path, run: Key) -> io::Result<Self> {
        let file = match open_existing(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Self::create(path, run),
            other => other?,
        };
        if !claim(&file) {
            return Self::create(path, run);
        }
        file.set_len(0)?;
        let _ = file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600));
        if hold(&file) { Self::start(path.to_owned(), file, run) } else { Self::create(path, run) }
    }

    /// Goes on with the trace at `path`, if it still is the trace of `run`.
    pub fn resume(path: &Path, run: Key) -> io::Result<Self> {
        let file = open_existing(path)?;
        if !hold(&file) || !Reader::new(&file).is_ok_and(|reader| reader.run == run) {
            return Err(io::Error::other("it holds another run by now"));
        }
        Self::new(path.to_owned(), file)
    }

    /// Stops marking the file as being written, for a writer that may linger after the run.
    pub fn unlocked(self) -> Self {
        let _ = self.file.borrow().unlock();
        self
    }

    /// False once the traced program has closed our descriptor, and perhaps reused its number.
    pub fn is_open(&self) -> bool {
        self.file.borrow().metadata().is_ok_and(|metadata| identity(&metadata) == self.identity.get())
    }

    /// Appends whole segments. They go in one write, so that several processes can share the file.
    pub fn append(&self, bytes: &[u8]) -> io::Result<()> {
        check_size_limit(self.size()? + bytes.len() as u64)?;
        (&*self.file.borrow()).write_all(bytes)
    }

    /// Appends all of `source` to a file that has no other writer.
    pub fn append_from(&self, mut source: impl io::Read) -> io::Result<()> {
        io::copy(&mut source, &mut &*self.file.borrow()).map(drop)
    }

    /// Gives the trace's name to the file at `other`, and goes on with that.
    pub fn switch_to(&self, other: &Path) -> io::Result<()> {
        let file = off_stdio(open_existing(other)?)?;
        let metadata = file.metadata()?;
        hold(&file);
        fs::rename(other, self.path.canonicalize()?)?;
        self.identity.set(identity(&metadata));
        self.file.replace(file);
        Ok(())
    }

    pub fn size(&self) -> io::Result<u64> {
        Ok(self.file.borrow().metadata()?.len())
    }

    /// Appends records about the whole run.
    pub fn append_run(&self, records: &[Record], strings: &StringTable) -> io::Result<()> {
        let source = |id| strings.get(id).to_vec();
        let mut segment = SegmentBuilder::new(&source);
        for record in records {
            segment.push(record);
        }
        self.append(&segment.finish(Origin::default()))
    }

    /// The same file, with a reading position of its own, even if the program has moved or removed it.
    pub fn reopen(&self) -> io::Result<File> {
        File::open(format!("/proc/self/fd/{}", self.file.borrow().as_raw_fd()))
    }

    /// The file from its start, even if the program has moved or removed it.
    pub fn into_contents(mut self) -> io::Result<File> {
        self.file.get_mut().rewind()?;
        Ok(self.file.into_inner())
    }
}

/// False if someone is writing to the file. Even a new one needs this: another run may have taken it
/// for a finished trace, and replaced it, the moment that it appeared.
fn claim(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

/// Marks the file as being written. False if someone is replacing it. Where the file system has no
/// locks, tracing goes ahead without.
fn hold(file: &File) -> bool {
    !matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

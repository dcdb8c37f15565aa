//! Opening, locking and recognizing trace files.
//!
//! Whoever writes to a trace holds a shared `flock` on it, which tells a file that is still being
//! written from a finished one.

use rustix::fs::OFlags;
use rustix::process::geteuid;
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

/// Which file this is, whatever it is called.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Identity(u64, u64);

impl Identity {
    pub fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(|metadata| Self(metadata.dev(), metadata.ino()))
    }

    pub fn is_at(self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|metadata| self == Self(metadata.dev(), metadata.ino()))
    }

    pub fn is_behind(self, file: &File) -> bool {
        Self::of(file).is_ok_and(|identity| identity == self)
    }
}

pub(super) fn options() -> OpenOptions {
    let mut options = File::options();
    options.read(true).append(true).mode(0o600);
    options
}

pub(super) fn not_a_regular_file() -> io::Error {
    io::Error::other("it is not a regular file")
}

/// Opens a regular file that exists, through no link but the user's own.
pub(super) fn open_existing(path: &Path) -> io::Result<File> {
    let entry = fs::symlink_metadata(path)?;
    let own_link = entry.is_symlink() && entry.uid() == geteuid().as_raw();
    if entry.is_symlink() && !own_link {
        return Err(io::Error::other("it is a link that belongs to another user"));
    }
    if !fs::metadata(path)?.is_file() {
        return Err(not_a_regular_file());
    }
    options().custom_flags(if own_link { 0 } else { OFlags::NOFOLLOW.bits() as i32 }).open(path)
}

/// Locks others out. False if someone is writing to the file.
pub(super) fn claim(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

/// Marks the file as being written. False if someone has claimed it. Where the file system has no
/// locks, tracing goes ahead without.
pub(super) fn hold(file: &File) -> bool {
    !matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

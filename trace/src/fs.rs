//! Precautions for files that are written from inside someone else's program.

use rustix::process::{Resource, getrlimit};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

/// Fails if a file of `size` bytes would raise SIGXFSZ.
pub fn check_size_limit(size: u64) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if size > limit => Err(rustix::io::Errno::FBIG.into()),
        _ => Ok(()),
    }
}

/// Moves `file` off descriptors 0 to 2, which a program that closed them may still write to.
pub(crate) fn off_stdio(file: File) -> io::Result<File> {
    if file.as_raw_fd() > 2 { Ok(file) } else { Ok(rustix::io::fcntl_dupfd_cloexec(&file, 3)?.into()) }
}

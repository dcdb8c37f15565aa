//! File operations that are safe inside someone else's program.

use rustix::process::{Resource, getrlimit};
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// Fails if a file of `size` bytes would raise SIGXFSZ.
pub fn check_size_limit(size: u64) -> io::Result<()> {
    match getrlimit(Resource::Fsize).current {
        Some(limit) if size > limit => Err(rustix::io::Errno::FBIG.into()),
        _ => Ok(()),
    }
}

/// Moves `file` off descriptors 0 to 2, which a program that closed them may still write to.
pub fn off_stdio(file: File) -> io::Result<File> {
    if file.as_raw_fd() > 2 { Ok(file) } else { Ok(rustix::io::fcntl_dupfd_cloexec(&file, 3)?.into()) }
}

/// A path that leads to `file` for as long as it is open, whatever its name is.
pub fn path_of(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Copies as much of `range` as `source` has, without moving its position. Returns where it stopped.
pub fn copy_range(source: &File, mut range: Range<u64>, out: &mut dyn Write) -> io::Result<u64> {
    let mut buffer = vec![0; 1 << 17];
    while !range.is_empty() {
        let wanted = (range.end - range.start).min(buffer.len() as u64) as usize;
        let count = source.read_at(&mut buffer[..wanted], range.start)?;
        if count == 0 {
            break;
        }
        out.write_all(&buffer[..count])?;
        range.start += count as u64;
    }
    Ok(range.start)
}

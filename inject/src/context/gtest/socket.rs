//! Knows a socket by its identity. The program may close its descriptor, and get that number for another file.

use rustix::fd::BorrowedFd;
use std::ffi::c_int;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicI32, AtomicU64};

pub struct Socket {
    /// It spares every other descriptor the system call.
    number: AtomicI32,
    device: AtomicU64,
    inode: AtomicU64,
}

fn identity(file: c_int) -> Option<(u64, u64)> {
    if file < 0 {
        return None;
    }
    // SAFETY: the program is using the descriptor in this very call. If it is closed, `fstat` fails.
    let stat = rustix::fs::fstat(unsafe { BorrowedFd::borrow_raw(file) }).ok()?;
    Some((stat.st_dev, stat.st_ino))
}

impl Socket {
    pub const fn none() -> Self {
        Self { number: AtomicI32::new(-1), device: AtomicU64::new(0), inode: AtomicU64::new(0) }
    }

    pub fn set(&self, file: c_int) {
        let Some((device, inode)) = identity(file) else { return };
        self.device.store(device, Relaxed);
        self.inode.store(inode, Relaxed);
        self.number.store(file, Release);
    }

    #[inline]
    pub fn is(&self, file: c_int) -> bool {
        file == self.number.load(Acquire)
            && identity(file) == Some((self.device.load(Relaxed), self.inode.load(Relaxed)))
    }
}

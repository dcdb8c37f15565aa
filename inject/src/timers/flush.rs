//! Lets any thread have the timer's thread collect at once, even from a signal handler.

use rustix::thread::futex::{self, Flags, Timespec};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::time::{Duration, Instant};

/// The timer's thread may need a lock that the caller holds, so the caller gives up after this long.
const FLUSH_WAIT: Duration = Duration::from_millis(500);

/// The numbers of the latest request, and of the latest that has been served.
static REQUESTED: AtomicU32 = AtomicU32::new(0);
static SERVED: AtomicU32 = AtomicU32::new(0);
/// The process that has a [`Requests`], or 0.
static SERVER: AtomicU32 = AtomicU32::new(0);

fn wait_while(word: &AtomicU32, value: u32, limit: Duration) {
    let _ = futex::wait(word, Flags::PRIVATE, value, Timespec::try_from(limit).ok().as_ref());
}

fn wake(word: &AtomicU32) {
    let _ = futex::wake(word, Flags::PRIVATE, i32::MAX as u32);
}

/// Gets the times of all finished work into the ring, in case the process ends without its exit
/// handlers. It is async-signal-safe, and does nothing in a child of the process that has the timer.
pub fn last_flush() {
    let has_server = || SERVER.load(Acquire) == std::process::id();
    if !has_server() {
        return;
    }
    let request = REQUESTED.fetch_add(1, AcqRel).wrapping_add(1);
    wake(&REQUESTED);
    let start = Instant::now();
    while has_server()
        && let Some(left) = FLUSH_WAIT.checked_sub(start.elapsed())
    {
        let served = SERVED.load(Acquire);
        if served.wrapping_sub(request).cast_signed() >= 0 {
            return;
        }
        wait_while(&SERVED, served, left);
    }
}

/// The side of the timer's thread.
pub struct Requests {
    taken: u32,
}

impl Requests {
    pub fn new() -> Self {
        let taken = REQUESTED.load(Acquire);
        SERVED.store(taken, Release);
        SERVER.store(std::process::id(), Release);
        Self { taken }
    }

    /// Answers the requests that were taken last, and sleeps for `period` or until there is another.
    /// True if there is.
    pub fn answer_and_wait(&mut self, period: Duration) -> bool {
        if SERVED.swap(self.taken, AcqRel) != self.taken {
            wake(&SERVED);
        }
        wait_while(&REQUESTED, self.taken, period);
        let before = std::mem::replace(&mut self.taken, REQUESTED.load(Acquire));
        self.taken != before
    }
}

impl Drop for Requests {
    fn drop(&mut self) {
        SERVER.store(0, Release);
        SERVED.store(REQUESTED.load(Acquire), Release);
        wake(&SERVED);
    }
}

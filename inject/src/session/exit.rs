//! Runs the steps of an exit where they cannot deadlock.
//!
//! A signal handler may call `exit` while its thread holds a lock of ours, of the driver or of the
//! allocator. That thread then takes none: it has another run the step, and waits for a bounded time.

use crate::runtime::{self, AtomicRef, ReentrancyGuard, guarded, lock};
use rustix::thread::{Timespec, nanosleep};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

const NAP: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000 };
/// The limit on a step once another has run out of time, as the same lock is likely to hold it up.
const LAST_CHANCE: Duration = Duration::from_millis(500);

/// One step of an exit.
pub struct Step {
    /// It is given the exit code.
    work: fn(u8),
    /// How long a signal handler waits for it.
    limit: Duration,
    code: AtomicU32,
    /// The process that has run it.
    done_in: AtomicU32,
}

/// The step that waits for a thread.
static REQUESTED: AtomicRef<Step> = AtomicRef::none();
/// The process that has a [`Deputy`].
static DEPUTY_IN: AtomicU32 = AtomicU32::new(0);
static HAS_TIMED_OUT: AtomicBool = AtomicBool::new(false);

/// Whether a step was given up before it had ended.
pub fn has_timed_out() -> bool {
    HAS_TIMED_OUT.load(Relaxed)
}

impl Step {
    pub const fn new(work: fn(u8), limit: Duration) -> Self {
        Self { work, limit, code: AtomicU32::new(0), done_in: AtomicU32::new(0) }
    }

    /// Runs it from an exit handler.
    pub fn run(&'static self, code: u8) {
        let inside = ReentrancyGuard::enter();
        let was_inside = inside.is_none();
        guarded(|| {
            if was_inside {
                lock::abandon_held_locks();
            }
            let has_deputy = DEPUTY_IN.load(Relaxed) == std::process::id();
            if has_deputy && (was_inside || is_in_signal_handler()) {
                self.delegate(code);
            } else if !was_inside {
                (self.work)(code);
            }
        });
    }

    /// It is async-signal-safe.
    fn delegate(&'static self, code: u8) {
        self.code.store(code.into(), Relaxed);
        REQUESTED.set(Some(self));
        let start = Instant::now();
        let limit = if has_timed_out() { LAST_CHANCE } else { self.limit };
        while self.done_in.load(Acquire) != std::process::id() {
            if start.elapsed() > limit {
                return HAS_TIMED_OUT.store(true, Relaxed);
            }
            let _ = nanosleep(&NAP);
        }
    }
}

/// Held by a thread of ours that polls often, and so can start a thread where a signal handler cannot.
pub struct Deputy(());

impl Deputy {
    pub fn new() -> Self {
        REQUESTED.set(None);
        DEPUTY_IN.store(std::process::id(), Relaxed);
        Self(())
    }

    /// A step may never end, so each gets a thread of its own.
    pub fn poll(&self) {
        let Some(step) = REQUESTED.get() else { return };
        REQUESTED.set(None);
        let run = || {
            (step.work)(step.code.load(Relaxed) as u8);
            step.done_in.store(std::process::id(), Release);
        };
        if runtime::spawn("gputrace-exit", run).is_none() {
            run();
        }
    }
}

impl Drop for Deputy {
    fn drop(&mut self) {
        DEPUTY_IN.store(0, Relaxed);
    }
}

/// Whether a signal that has a handler is blocked, as it is while that handler runs.
fn is_in_signal_handler() -> bool {
    // SAFETY: all zeros is a valid value of both structs. With no new value, both calls only fill them in.
    unsafe {
        let mut blocked: libc::sigset_t = std::mem::zeroed();
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked);
        (1..=libc::SIGRTMAX()).any(|signal| {
            libc::sigismember(&blocked, signal) == 1
                && libc::sigaction(signal, std::ptr::null(), &mut action) == 0
                && ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction)
        })
    }
}

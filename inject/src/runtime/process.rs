//! When this process began, and whether by a fork.

use super::startup::Startup;
use gputrace_trace::units::Time;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

static FORKED_AT: AtomicU64 = AtomicU64::new(0);
static FORKED_FROM_TRACED: AtomicBool = AtomicBool::new(false);

/// Runs in a forked child.
pub fn note_fork(was_parent_traced: bool) {
    FORKED_AT.store(Time::now().0, Relaxed);
    FORKED_FROM_TRACED.fetch_or(was_parent_traced, Relaxed);
}

/// When this process started.
pub fn started() -> Time {
    Startup::get().loaded.max(Time(FORKED_AT.load(Relaxed)))
}

pub fn is_forked() -> bool {
    FORKED_AT.load(Relaxed) != 0
}

/// Whether the vendor libraries hold the state of an ancestor that used the GPU.
pub fn is_forked_from_traced() -> bool {
    FORKED_FROM_TRACED.load(Relaxed)
}

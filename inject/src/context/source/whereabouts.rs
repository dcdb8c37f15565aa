//! What a thread tells the host sampler about itself.

use gputrace_trace::units::{ThreadId, Time};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// It has a cache line to itself, as its thread writes to it in each call.
#[repr(align(64))]
pub struct Whereabouts {
    pub thread: ThreadId,
    /// Twice the time at which it last entered or left a call, plus 1 while it is in one.
    latest: AtomicU64,
    /// Its state in the interpreter, once it has made a call from Python.
    python_state: AtomicUsize,
}

impl Whereabouts {
    pub fn new(thread: ThreadId) -> Self {
        Self { thread, latest: 0.into(), python_state: 0.into() }
    }

    #[inline(always)]
    pub fn enter_call(&self, time: Time) {
        self.latest.store(time.0 << 1 | 1, Relaxed);
    }

    #[inline(always)]
    pub fn leave_call(&self, time: Time) {
        self.latest.store(time.0 << 1, Relaxed);
    }

    /// When it last entered or left a call, and whether it is in one.
    pub fn latest(&self) -> (Time, bool) {
        let latest = self.latest.load(Relaxed);
        (Time(latest >> 1), latest & 1 == 1)
    }

    pub fn set_python_state(&self, state: usize) {
        self.python_state.store(state, Relaxed);
    }

    pub fn python_state(&self) -> Option<usize> {
        Some(self.python_state.load(Relaxed)).filter(|&state| state != 0)
    }
}

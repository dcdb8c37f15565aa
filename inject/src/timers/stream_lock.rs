//! Keeps threads that share a stream from putting their work between each other's events or marks.
//!
//! A call may block for as long as the GPU likes, so a thread waits only briefly for the lock. Then
//! it goes ahead untimed, and the call that it intruded on is not timed either.

use parking_lot::{ArcMutexGuard, Mutex, RawMutex};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

const MAX_WAIT: Duration = Duration::from_millis(50);
/// `StreamLock::intrusions` counts past intrusions in these, and present ones below.
const PAST: u64 = 1 << 32;

#[derive(Default)]
pub struct StreamLock {
    lock: Arc<Mutex<()>>,
    intrusions: AtomicU64,
    /// Someone has given up on the present holder, so others need not try.
    is_stuck: AtomicBool,
}

pub struct StreamGuard {
    stream_lock: Arc<StreamLock>,
    guard: Option<ArcMutexGuard<RawMutex, ()>>,
    intrusions: u64,
}

impl StreamLock {
    pub fn enter(self: Arc<Self>) -> StreamGuard {
        let wait = if self.is_stuck.load(SeqCst) { Duration::ZERO } else { MAX_WAIT };
        let guard = self.lock.try_lock_arc_for(wait);
        self.is_stuck.store(guard.is_none(), SeqCst);
        let intrusions = self.intrusions.fetch_add(if guard.is_some() { 0 } else { PAST + 1 }, SeqCst);
        StreamGuard { stream_lock: self, guard, intrusions }
    }
}

impl StreamGuard {
    /// Whether no other thread has been submitting to the stream since this guard was made.
    pub fn is_alone(&self) -> bool {
        self.guard.is_some()
            && self.intrusions.is_multiple_of(PAST)
            && self.stream_lock.intrusions.load(SeqCst) == self.intrusions
    }
}

impl Drop for StreamGuard {
    fn drop(&mut self) {
        if self.guard.is_some() {
            self.stream_lock.is_stuck.store(false, SeqCst);
        } else {
            self.stream_lock.intrusions.fetch_sub(1, SeqCst);
        }
    }
}

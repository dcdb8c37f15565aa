//! Keeps threads that share a stream from putting their work between each other's events or marks.
//!
//! A call may block for as long as the GPU likes, so a thread waits only briefly for its turn. Then
//! it goes ahead untimed, and the call that it intruded on is not timed either.

use parking_lot::{ArcMutexGuard, Mutex, RawMutex};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

const PATIENCE: Duration = Duration::from_millis(50);
/// `Lane::intrusions` counts past intrusions in these, and present ones below.
const PAST: u64 = 1 << 32;

#[derive(Default)]
pub struct Lane {
    lock: Arc<Mutex<()>>,
    intrusions: AtomicU64,
    /// Someone has given up on the present holder, so others need not try.
    is_stuck: AtomicBool,
}

pub struct Turn {
    lane: Arc<Lane>,
    guard: Option<ArcMutexGuard<RawMutex, ()>>,
    intrusions: u64,
}

impl Lane {
    pub fn enter(self: Arc<Self>) -> Turn {
        let patience = if self.is_stuck.load(SeqCst) { Duration::ZERO } else { PATIENCE };
        let guard = self.lock.try_lock_arc_for(patience);
        self.is_stuck.store(guard.is_none(), SeqCst);
        let intrusions = self.intrusions.fetch_add(if guard.is_some() { 0 } else { PAST + 1 }, SeqCst);
        Turn { lane: self, guard, intrusions }
    }
}

impl Turn {
    /// Whether no other thread has been submitting to the stream since this turn began.
    pub fn is_alone(&self) -> bool {
        self.guard.is_some()
            && self.intrusions.is_multiple_of(PAST)
            && self.lane.intrusions.load(SeqCst) == self.intrusions
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        if self.guard.is_some() {
            self.lane.is_stuck.store(false, SeqCst);
        } else {
            self.lane.intrusions.fetch_sub(1, SeqCst);
        }
    }
}

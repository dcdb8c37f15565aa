//! Tells a launch whether it may take a short path, from one cache line and the run's switch.
//!
//! The program evicts the library from the caches between two launches, so what a launch costs is the number of lines
//! and pages that it touches. The full path notes what it has found out under a [`Stamp`], which any change makes stale.

use super::atomic_ref::AtomicRef;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

#[repr(C, align(64))]
struct State {
    /// It rises with each change in this process, and is odd while launches pass through unrecorded.
    generation: AtomicU64,
    /// The word by which other processes start and stop the recording. It never has the same value twice.
    switch: AtomicRef<AtomicU64>,
    /// Its value in the pause that launches pass through.
    paused: AtomicU64,
    /// Some thread has a launch to repeat.
    has_repeats: AtomicBool,
}

static STATE: State = State {
    generation: AtomicU64::new(0),
    switch: AtomicRef::none(),
    paused: AtomicU64::new(0),
    has_repeats: AtomicBool::new(false),
};

/// Take it before looking at whatever it is to vouch for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    generation: u64,
    switch: u64,
}

impl Stamp {
    #[inline(always)]
    pub fn now() -> Self {
        let generation = STATE.generation.load(SeqCst);
        Self { generation, switch: STATE.switch.get().map_or(0, |switch| switch.load(Acquire)) }
    }

    /// Whether recording is paused, and the library need not see a launch at all.
    #[inline(always)]
    pub fn is_bypassed(self) -> bool {
        self.generation % 2 == 1 && self.switch == STATE.paused.load(Relaxed)
    }

    /// Lets launches pass through until something changes.
    pub fn bypass(self) {
        let Self { generation, switch } = self;
        STATE.paused.store(switch, Relaxed);
        let _ = STATE.generation.compare_exchange(generation, generation | 1, SeqCst, SeqCst);
    }
}

/// Sends each thread's next launch down the full path. Call it after the change that it is for.
pub fn invalidate() {
    let _ = STATE.generation.fetch_update(SeqCst, SeqCst, |generation| Some((generation | 1) + 1));
}

pub fn follow_switch(switch: Option<&'static AtomicU64>) {
    STATE.switch.set(switch);
    invalidate();
}

#[inline(always)]
pub fn has_repeats() -> bool {
    STATE.has_repeats.load(Relaxed)
}

pub fn allow_repeats() {
    if !has_repeats() {
        STATE.has_repeats.store(true, Release);
    }
}

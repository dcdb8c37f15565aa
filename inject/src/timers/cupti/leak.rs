//! Tells of a leak in CUPTI 13.0 once it begins to matter.
//!
//! After a thread has instantiated a graph under that version, each of its plain launches leaks 32 bytes.

use crate::runtime::Writer;
use gputrace_ffi::cupti::Cupti;
use gputrace_trace::record::Topic;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

const LEAKING_VERSIONS: std::ops::Range<u32> = 130_000..130_100;
/// They leak about 5 MiB.
const TOLERATED_LAUNCHES: u32 = 160_000;

const NOTE: &str = "CUPTI 13.0 leaks 32 bytes of host memory for each plain launch on a thread that has \
                    instantiated a graph. For a long run, use --timer events.";

#[derive(Default)]
pub struct LeakWatch {
    /// Some thread leaks, and the trace does not say so yet.
    is_counting: AtomicBool,
    launches: AtomicU32,
}

impl LeakWatch {
    pub fn graph_instantiated(&self, cupti: &Cupti) {
        let leaks = cupti.version().is_some_and(|version| LEAKING_VERSIONS.contains(&version));
        self.is_counting.store(leaks && self.launches.load(Relaxed) < TOLERATED_LAUNCHES, Relaxed);
    }

    #[inline]
    pub fn count_plain_launch(&self, writer: &Writer) {
        if self.is_counting.load(Relaxed) && self.launches.fetch_add(1, Relaxed) >= TOLERATED_LAUNCHES {
            self.is_counting.store(false, Relaxed);
            writer.note(Topic::Info, NOTE);
        }
    }
}

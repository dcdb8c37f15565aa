//! Finds out whether CUPTI can be attached without hanging the program.
//!
//! Attaching waits for all the work on the GPU, and keeps every thread out of the driver meanwhile. Work from
//! a pause may never end, or may be waiting for a later launch. So it has to be seen to finish first.

use super::event_api::EventApi;
use crate::runtime;
use gputrace_ffi::cuda::Driver;
use gputrace_ffi::gpu::Gpu;
use gputrace_trace::units::Handle;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

/// How long the program is held up for that.
const IDLE_WAIT: Duration = Duration::from_secs(4);

pub enum Readiness {
    Idle,
    /// To wait for the GPU now would invalidate a stream capture.
    Capturing,
    Busy,
}

#[derive(Default)]
pub struct PriorWork {
    /// The GPU has been given work while recording was paused.
    exists: AtomicBool,
    /// How many stream captures are under way.
    captures: AtomicU32,
    is_waiting: AtomicBool,
}

impl PriorWork {
    #[inline]
    pub fn exists(&self) -> bool {
        self.exists.load(Relaxed)
    }

    pub fn add(&self) {
        self.exists.store(true, Relaxed);
    }

    /// Runs before a capture begins, and holds it back while we wait for the GPU.
    pub fn begin_capture(&self) {
        self.captures.fetch_add(1, SeqCst);
        runtime::fast_path::invalidate();
        let start = Instant::now();
        while self.is_waiting.load(SeqCst) && start.elapsed() < IDLE_WAIT {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    #[inline]
    pub fn has_captures(&self) -> bool {
        self.captures.load(SeqCst) > 0
    }

    pub fn end_capture(&self) {
        let _ = self.captures.fetch_update(SeqCst, SeqCst, |count| count.checked_sub(1));
    }

    /// One thread at a time may call it.
    pub fn wait(&self, driver: &'static Driver) -> Readiness {
        if !self.exists() {
            return Readiness::Idle;
        }
        self.is_waiting.store(true, SeqCst);
        let readiness =
            if self.captures.load(SeqCst) > 0 { Readiness::Capturing } else { synchronize(driver) };
        self.is_waiting.store(false, SeqCst);
        readiness
    }
}

/// Waits for this thread's context and every primary one. The driver's wait has no limit, so another thread does it.
fn synchronize(driver: &'static Driver) -> Readiness {
    let devices = 0..driver.count_devices().unwrap_or(0);
    let primaries = devices.filter_map(|device| driver.primary_context(device));
    let contexts: Vec<_> = driver.current_context().into_iter().chain(primaries).collect();
    let (done, is_done) = std::sync::mpsc::channel();
    runtime::spawn("gputrace-wait", move || {
        for context in contexts {
            // SAFETY: it has no arguments. After an error the context has no work either.
            driver.within(Handle(context.address()), &mut || _ = unsafe { driver.events.cuCtxSynchronize() });
        }
        let _ = done.send(());
    });
    if is_done.recv_timeout(IDLE_WAIT).is_ok() { Readiness::Idle } else { Readiness::Busy }
}

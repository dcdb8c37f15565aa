//! Turns CUPTI's records and callbacks on and off.

use super::callback::{self, CALL};
use crate::runtime::{CancelGuard, Writer, options};
use gputrace_collect::options::GraphDetail;
use gputrace_ffi::Failure;
use gputrace_ffi::cuda::Driver;
use gputrace_ffi::cupti::{Cupti, Subscriber, kind};
use gputrace_ffi::gpu::Gpu;
use gputrace_trace::record::Topic;
use parking_lot::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

const KINDS: [u32; 4] = [kind::KERNEL, kind::MEMCPY, kind::MEMSET, kind::PEER_MEMCPY];
/// How the names of the functions that give the GPU work begin.
const WORK: [&str; 4] = ["cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuMemset"];

/// CUPTI 13.0 crashes when it times a graph as a whole, unless it was doing so as that graph was instantiated.
static HAS_EARLY_GRAPH: AtomicBool = AtomicBool::new(false);

/// A graph is being instantiated, and CUPTI has not been attached.
pub fn note_early_graph() {
    HAS_EARLY_GRAPH.store(true, Relaxed);
}

pub struct Switch {
    cupti: &'static Cupti,
    writer: &'static Writer,
    subscriber: Subscriber,
    functions: Vec<u32>,
    is_on: AtomicBool,
    /// How many calls under way hold it on. It is `None` once it has been shut.
    holders: Mutex<Option<u32>>,
}

impl Switch {
    pub fn new(cupti: &'static Cupti, writer: &'static Writer, subscriber: Subscriber) -> Self {
        let functions = cupti.functions(|name| WORK.iter().any(|work| name.starts_with(work.as_bytes())));
        cupti.watch_fatal_errors(subscriber);
        Self { cupti, writer, subscriber, functions, is_on: false.into(), holders: Some(0).into() }
    }

    #[inline]
    pub fn is_on(&self) -> bool {
        self.is_on.load(Relaxed)
    }

    /// With `holds`, it stays on until [`Switch::release`].
    pub fn turn_on(&self, holds: bool) -> Result<(), Failure> {
        let _no_cancel = CancelGuard::new();
        let Some(holders) = &mut *self.holders.lock() else { return Ok(()) };
        *holders += u32::from(holds);
        if self.is_on.swap(true, Relaxed) || callback::has_failed() {
            return Ok(());
        }
        self.cupti.watch(self.subscriber, &self.functions, true)?;
        for kind in KINDS {
            self.cupti.enable(kind)?;
        }
        let obstacle = match whole_graphs() {
            Some(_) if HAS_EARLY_GRAPH.load(Relaxed) => "A graph was instantiated before recording began",
            Some(kind) if self.cupti.enable(kind).is_err() => "This CUPTI cannot time a graph as a whole",
            _ => return Ok(()),
        };
        self.writer.note(Topic::Info, &format!("{obstacle}, so each node is timed."));
        Ok(())
    }

    pub fn release(&self) {
        if let Some(holders) = &mut *self.holders.lock() {
            *holders -= 1;
        }
    }

    pub fn turn_off_if_unused(&self) {
        if let Some(holders) = self.holders.try_lock()
            && *holders == Some(0)
        {
            self.turn_off();
        }
    }

    /// Turns it off for good.
    pub fn shut(&self) {
        let mut holders = self.holders.lock();
        *holders = None;
        self.turn_off();
        self.cupti.disable(kind::MIGRATION);
    }

    pub fn unsubscribe(&self) {
        self.cupti.unsubscribe(self.subscriber);
    }

    /// Detaches CUPTI from the driver. Other threads may be launching, so it is done where CUPTI allows
    /// that: as a call into the driver returns. False if that call had no callback.
    pub fn finalize(&self, driver: &Driver) -> bool {
        let query = self.cupti.functions(|name| name == b"cuCtxGetDevice");
        let _ = self.cupti.watch(self.subscriber, &query, true);
        CALL.with(|call| {
            call.finalizes.set(Some(self.cupti));
            driver.current_device();
            call.finalizes.take().is_none()
        })
    }

    fn turn_off(&self) {
        let _no_cancel = CancelGuard::new();
        if self.is_on.swap(false, Relaxed) && !callback::has_failed() {
            let _ = self.cupti.watch(self.subscriber, &self.functions, false);
            for kind in KINDS.into_iter().chain(whole_graphs()) {
                self.cupti.disable(kind);
            }
        }
    }
}

fn whole_graphs() -> Option<u32> {
    match options().graphs {
        GraphDetail::Whole => Some(kind::GRAPH),
        GraphDetail::Nodes => None,
    }
}

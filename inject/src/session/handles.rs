//! What old drivers cannot say about their own handles: a kernel's name and a stream's id.

use foldhash::HashMap;
use gputrace_trace::units::{Handle, StreamId};
use parking_lot::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

static UNLOADS: AtomicU64 = AtomicU64::new(0);

/// How many times kernel handles may have been given up for reuse.
#[inline]
pub fn unloads() -> u64 {
    UNLOADS.load(Acquire)
}

/// Makes every thread look its kernels' names up again.
pub fn forget_kernel_names() {
    UNLOADS.fetch_add(1, Release);
}

/// A stream's handle, and the thread or the device if the handle means a different stream on each.
pub type StreamKey = (Handle, u32);

#[derive(Default)]
pub struct Handles {
    names: Mutex<HashMap<Handle, Vec<u8>>>,
    streams: Mutex<HashMap<StreamKey, StreamId>>,
}

impl Handles {
    /// Notes the name under which the program found `kernel`.
    pub fn name_kernel(&self, kernel: Handle, name: &[u8]) {
        let before = self.names.lock().insert(kernel, name.into());
        if before.is_some_and(|before| before != name) {
            forget_kernel_names();
        }
    }

    pub fn kernel_name(&self, kernel: Handle) -> Option<Vec<u8>> {
        self.names.lock().get(&kernel).cloned()
    }

    /// Numbers streams in the order of their first use.
    pub fn stream_id(&self, key: StreamKey) -> StreamId {
        let mut streams = self.streams.lock();
        let next = StreamId(streams.len() as u64 + 1);
        *streams.entry(key).or_insert(next)
    }
}

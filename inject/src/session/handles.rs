//! What old drivers cannot say about their own handles: a kernel's name and a stream's id.

use crate::runtime::lock::Lock;
use crate::runtime::{RecentMap, forget_names, notices};
use gputrace_trace::units::{Handle, StreamId};

/// The latest names that take this many bytes, and this many of the latest streams, are remembered.
const NAME_BYTES: usize = 64 << 20;
const STREAMS: usize = 100_000;

/// Makes every thread look its kernels' names up again.
pub fn forget_kernel_names() {
    forget_names();
}

/// A stream's handle, and the thread or the device if the handle means a different stream on each.
pub type StreamKey = (Handle, u32);

struct Streams {
    ids: RecentMap<StreamKey, StreamId>,
    count: u64,
}

pub struct Handles {
    names: Lock<RecentMap<Handle, Vec<u8>>>,
    streams: Lock<Streams>,
}

impl Default for Handles {
    fn default() -> Self {
        Self {
            names: Lock::new(RecentMap::new(NAME_BYTES)),
            streams: Lock::new(Streams { ids: RecentMap::new(STREAMS), count: 0 }),
        }
    }
}

impl Handles {
    /// Notes the name under which the program found `kernel`.
    pub fn name_kernel(&self, kernel: Handle, name: &[u8]) {
        let Some(mut names) = self.names.lock() else { return notices::KERNEL_NAMES.raise() };
        let before = names.insert(kernel, name.into(), size_of::<(Handle, Vec<u8>)>() + name.len());
        if before.is_some_and(|before| before != name) {
            forget_kernel_names();
        }
    }

    pub fn kernel_name(&self, kernel: Handle) -> Option<Vec<u8>> {
        let names = self.names.lock();
        let name = names.as_ref().and_then(|names| names.get(&kernel).cloned());
        if name.is_none() && names.is_none_or(|names| names.has_forgotten()) {
            notices::KERNEL_NAMES.raise();
        }
        name
    }

    /// Numbers streams in the order of their first use. 0 stands for unknown.
    pub fn stream_id(&self, key: StreamKey) -> StreamId {
        let Some(mut streams) = self.streams.lock() else { return StreamId(0) };
        let id = streams.ids.get(&key).copied().unwrap_or_else(|| {
            streams.count += 1;
            StreamId(streams.count)
        });
        streams.ids.insert(key, id, 1);
        id
    }
}

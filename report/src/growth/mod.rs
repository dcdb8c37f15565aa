//! When each process's device memory reached a new peak.

use crate::attribute::Event;
use crate::metadata::PerProcess;
use crate::op::Work;
use crate::passes::memory::DeviceMemory;
use gputrace_trace::units::{Bytes, StackId, Time};

/// Beyond this many, only a rise that comes this part of the time so far after the last is kept by itself.
const RISES: usize = 256;

#[derive(Clone, Copy)]
pub struct Rise {
    pub time: Time,
    pub peak: Bytes,
    pub stack: StackId,
}

/// It builds on the pass of memory.
#[derive(Clone, Default)]
pub struct Growth(pub PerProcess<Vec<Rise>>);

impl Growth {
    #[inline(always)]
    pub fn follow(&mut self, event: &Event<'_>, memory: &DeviceMemory) {
        let (Work::Memory(_), Some(call)) = (&event.op.work, event.op.call) else { return };
        let peak = memory[event.process.index].peak(event.op.device);
        let rises = &mut self.0[event.process.index];
        if rises.last().is_some_and(|last| last.peak >= peak) {
            return;
        }
        // The last is always the latest.
        if let [first, .., kept, last] = rises[..]
            && rises.len() >= RISES
            && last.time.since(kept.time).0 < last.time.since(first.time).0 / RISES as u64 + 1
        {
            rises.pop();
        }
        rises.push(Rise { time: call.start, peak, stack: event.op.stack });
    }
}

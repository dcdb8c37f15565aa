//! Peak memory under a filter: the most that a process held at any of its selected calls.

use crate::attribute::Event;
use crate::metadata::{PerProcess, ProcessIndex};
use crate::passes::memory::DeviceMemory;
use crate::stats::LastKeyCache;
use gputrace_trace::units::{Bytes, DeviceId};

#[derive(Clone, Default)]
pub struct SelectedPeaks(PerProcess<LastKeyCache<DeviceId, Bytes>>);

impl SelectedPeaks {
    /// Takes each operation twice: before `memory` has followed it, and after.
    pub fn follow(&mut self, event: &Event<'_>, memory: &DeviceMemory) {
        let (process, device) = (event.process.index, event.op.device);
        if event.is_selected && event.op.call.is_some() {
            let peak = self.0[process].entry(device, Bytes::default);
            *peak = memory[process].now(device).max(*peak);
        }
    }

    /// `None` if no call for the device was selected.
    pub fn get(&self, process: ProcessIndex, device: DeviceId) -> Option<Bytes> {
        self.0[process].get(&device).copied()
    }
}

//! HIP's events and marks. A context is a device's number plus one.

use super::{Elapsed, EventApi};
use gputrace_ffi::gpu::{CAPTURE_MODE_RELAXED, Gpu, REGISTER_MAPPED, STREAM_NON_BLOCKING};
use gputrace_ffi::hip::Runtime;
use gputrace_ffi::{Failure, fetch};
use gputrace_trace::units::{DeviceId, Handle};
use std::ops::Range;

/// Spares each event a flush of the GPU's caches.
const EVENT_WITHOUT_FENCE: u32 = 0x2000_0000;

impl EventApi for Runtime {
    fn context_of(&self, stream: Handle, device: DeviceId) -> Option<Handle> {
        // While a blocking stream captures, the null stream is an error to use.
        if Self::handle(stream.0) == 0 {
            // SAFETY: the pointer is to a live value.
            self.ask(|hip, out| unsafe { hip.hipStreamIsCapturing(0, out) })?;
        }
        Some(Handle(self.primary_context(device.known()?)?.address()))
    }

    fn within(&self, context: Handle, work: &mut dyn FnMut()) {
        let device = context.0 as u32 - 1;
        let mut mode = CAPTURE_MODE_RELAXED;
        let Some(before) = self.current_device() else { return };
        // SAFETY: the pointer is to a live value, and both changes are undone.
        unsafe {
            if before != device && self.call(|hip| hip.hipSetDevice(device)).is_err() {
                return;
            }
            let exchanged = self.call(|hip| hip.hipThreadExchangeStreamCaptureMode(&mut mode)).is_ok();
            work();
            if exchanged {
                let _ = self.call(|hip| hip.hipThreadExchangeStreamCaptureMode(&mut mode));
            }
            if before != device {
                let _ = self.call(|hip| hip.hipSetDevice(before));
            }
        }
    }

    fn create_stream(&self) -> Option<Handle> {
        // SAFETY: the pointer is to a live value.
        self.ask(|hip, out| unsafe { hip.hipStreamCreateWithFlags(out, STREAM_NON_BLOCKING) }).map(Handle)
    }

    fn create_event(&self) -> Option<Handle> {
        let flags = if self.is_rocm_5() { 0 } else { EVENT_WITHOUT_FENCE };
        // SAFETY: the pointer is to a live value.
        self.ask(|hip, out| unsafe { hip.hipEventCreateWithFlags(out, flags) }).map(Handle)
    }

    fn record(&self, event: Handle, stream: Handle) -> bool {
        // SAFETY: the timer passes only handles that live.
        self.call(|hip| unsafe { hip.hipEventRecord(event.0, Self::handle(stream.0)) }).is_ok()
    }

    fn elapsed(&self, from: Handle, to: Handle) -> Elapsed {
        // SAFETY: the timer passes only handles that live, and the pointer is to a live value.
        self.call(|hip| fetch(|out| unsafe { hip.hipEventElapsedTime(out, from.0, to.0) })).into()
    }

    fn share(&self, memory: Range<usize>) -> Result<u64, Failure> {
        // SAFETY: the memory is mapped for good, and the pointer is to a live value.
        self.call(|hip| unsafe {
            hip.hipHostRegister(memory.start, memory.len(), REGISTER_MAPPED)?;
            fetch(|out| hip.hipHostGetDevicePointer(out, memory.start, 0))
        })
    }

    fn write(&self, stream: Handle, address: u64, value: u64) -> Result<(), Failure> {
        // SAFETY: the stream is the one in the program's call, and the address is a shared one.
        self.call(|hip| unsafe { hip.hipStreamWriteValue64(Self::handle(stream.0), address, value, 0) })
    }
}

//! CUDA's events and marks.

use super::{Elapsed, EventApi};
use gputrace_ffi::cuda::Driver;
use gputrace_ffi::gpu::{CAPTURE_MODE_RELAXED, REGISTER_MAPPED, STREAM_NON_BLOCKING};
use gputrace_ffi::types::Stream;
use gputrace_ffi::{Failure, fetch};
use gputrace_trace::units::{DeviceId, Handle};
use std::ops::Range;

impl EventApi for Driver {
    fn context_of(&self, stream: Handle, _: DeviceId) -> Option<Handle> {
        // SAFETY: the stream is the one in the program's call, and the pointers are to live values.
        unsafe {
            // While a blocking stream captures, the legacy stream is an error to use. The program's
            // call must be the one to get it.
            if stream.0 == Stream::LEGACY.address() {
                fetch(|out| self.events.cuStreamIsCapturing(stream.0, out)).ok()?;
            }
            fetch(|out| self.events.cuStreamGetCtx(stream.0, out)).ok().map(Handle)
        }
    }

    fn within(&self, context: Handle, work: &mut dyn FnMut()) {
        let mut mode = CAPTURE_MODE_RELAXED;
        // SAFETY: the context lives, the pointers are to live values, and both changes are undone.
        unsafe {
            let is_current = fetch(|out| self.events.cuCtxGetCurrent(out)) == Ok(context.0);
            if !is_current && self.events.cuCtxPushCurrent_v2(context.0).is_err() {
                return;
            }
            if self.events.cuThreadExchangeStreamCaptureMode(&mut mode).is_ok() {
                work();
                let _ = self.events.cuThreadExchangeStreamCaptureMode(&mut mode);
            }
            if !is_current {
                let _ = self.events.cuCtxPopCurrent_v2(&mut 0);
            }
        }
    }

    fn create_stream(&self) -> Option<Handle> {
        // SAFETY: the pointer is to a live value.
        fetch(|out| unsafe { self.events.cuStreamCreate(out, STREAM_NON_BLOCKING) }).ok().map(Handle)
    }

    fn create_event(&self) -> Option<Handle> {
        // SAFETY: the pointer is to a live value.
        fetch(|out| unsafe { self.events.cuEventCreate(out, 0) }).ok().map(Handle)
    }

    fn record(&self, event: Handle, stream: Handle) -> bool {
        // SAFETY: the timer passes only handles that live.
        unsafe { self.events.cuEventRecord(event.0, stream.0) }.is_ok()
    }

    fn elapsed(&self, from: Handle, to: Handle) -> Elapsed {
        // SAFETY: the timer passes only handles that live, and the pointer is to a live value.
        fetch(|out| unsafe { self.events.cuEventElapsedTime(out, from.0, to.0) }).into()
    }

    fn share(&self, memory: Range<usize>) -> Result<u64, Failure> {
        // SAFETY: the memory is mapped for good, and the pointer is to a live value.
        unsafe {
            self.events.cuMemHostRegister_v2(memory.start, memory.len(), REGISTER_MAPPED)?;
            fetch(|out| self.events.cuMemHostGetDevicePointer_v2(out, memory.start, 0))
        }
    }

    fn write(&self, stream: Handle, address: u64, value: u64) -> Result<(), Failure> {
        // SAFETY: the stream is the one in the program's call, and the address is a shared one.
        unsafe {
            match self.events.cuStreamWriteValue64_v2(stream.0, address, value, 0) {
                Err(Failure::Missing(_)) => self.events.cuStreamWriteValue64(stream.0, address, value, 0),
                outcome => outcome,
            }
        }
    }
}

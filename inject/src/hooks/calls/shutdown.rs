//! Notices when Python shuts down. It then frees every object, which would hide what the program held at its end.

use super::thread::ThreadState;
use gputrace_ffi::cpython;
use gputrace_ffi::loader::Library;
use gputrace_trace::record::{Call, Memory, MemoryAction};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::{DeviceId, Time};
use once_cell::race::OnceBox;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static IS_FINALIZING: OnceBox<Option<extern "C" fn() -> i32>> = OnceBox::new();
static IS_RECORDED: AtomicBool = AtomicBool::new(false);

/// Runs before a free at `time` is recorded.
#[inline]
pub fn before_free(thread: &mut ThreadState, time: Time) {
    let is_finalizing = IS_FINALIZING.get_or_init(|| cpython::finalizing_query(&Library::program()).into());
    if is_finalizing.is_some_and(|ask| ask() != 0) && !IS_RECORDED.swap(true, Relaxed) {
        let call = Call {
            thread: thread.id,
            start: time,
            device: DeviceId::UNKNOWN,
            continued: true,
            ..Call::default()
        };
        let shutdown = Memory { call, action: MemoryAction::Shutdown, paused: true, ..Memory::default() };
        thread.recorder.push(&shutdown, Loss::Other);
    }
}

//! The callback that CUPTI runs on the program's threads.
//!
//! It hands each call its correlation id. That makes the join exact, which stream order is not when
//! threads share a stream, and costs less than API records.

use crate::runtime::{Writer, guarded};
use gputrace_ffi::c_bytes;
use gputrace_ffi::cupti::{
    API_EXIT, CallbackData, Cupti, DRIVER_DOMAIN, FATAL_ERROR, STATE_DOMAIN, StateData,
};
use gputrace_trace::record::Topic;
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// What is known of the call that a thread is in.
pub struct CurrentCall {
    pub correlation: Cell<u32>,
    /// It keeps CUPTI turned on until it returns.
    pub holds_switch: Cell<bool>,
    /// The copy to finalize as it returns.
    pub finalizes: Cell<Option<&'static Cupti>>,
}

thread_local! {
    pub static CALL: CurrentCall = const {
        CurrentCall { correlation: Cell::new(0), holds_switch: Cell::new(false), finalizes: Cell::new(None) }
    };
}

static FAILED: AtomicBool = AtomicBool::new(false);

/// Whether CUPTI has shut itself down. Any call into it would start it again.
#[inline]
pub fn has_failed() -> bool {
    FAILED.load(Relaxed)
}

/// # Safety
/// `data` must be null, or what CUPTI passes in that domain.
pub unsafe extern "C" fn on_callback(_: usize, domain: u32, id: u32, data: *const c_void) {
    if domain == DRIVER_DOMAIN {
        // SAFETY: as the caller promises.
        let Some(data) = (unsafe { data.cast::<CallbackData>().as_ref() }) else { return };
        CALL.with(|call| {
            call.correlation.set(data.correlation);
            if data.site == API_EXIT
                && let Some(cupti) = call.finalizes.take()
            {
                cupti.finalize();
            }
        });
    } else if (domain, id) == (STATE_DOMAIN, FATAL_ERROR) {
        FAILED.store(true, Relaxed);
        // SAFETY: as the caller promises. The message is null or a C string.
        let error =
            unsafe { data.cast::<StateData>().as_ref().map(|data| (data.result, c_bytes(data.message))) };
        guarded(|| note_fatal_error(error.unwrap_or_default()));
    }
}

#[cold]
fn note_fatal_error((code, message): (u32, &[u8])) {
    let message = String::from_utf8_lossy(message);
    let cause = if message.is_empty() { String::new() } else { format!(" ({})", message.trim()) };
    if let Some(writer) = Writer::running() {
        let text = format!("CUPTI shut down with error {code}{cause}, and lost the GPU times that it held.");
        writer.note(Topic::Warning, &text);
    }
}

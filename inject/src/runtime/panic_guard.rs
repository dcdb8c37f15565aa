//! Keeps the library's panics, and its changes to `errno`, from the program.

use super::cancel_guard::CancelGuard;
use super::fast_path;
use super::reentrancy::ReentrancyGuard;
use super::sanitizers::unwatched;
use super::writer::Writer;
use gputrace_trace::record::Topic;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

static STOPPED: AtomicBool = AtomicBool::new(false);

/// From now on every call passes through unrecorded.
pub fn stop_recording() {
    STOPPED.store(true, Relaxed);
    fast_path::invalidate();
}

/// Whether a panic or another tool has ended the recording.
#[inline]
pub fn is_stopped() -> bool {
    STOPPED.load(Relaxed)
}

/// It holds the address of this thread's `errno`, which keeps it on its thread.
#[derive(Clone, Copy)]
pub struct PanicGuard(*mut libc::c_int);

impl PanicGuard {
    #[inline(always)]
    pub fn new() -> Self {
        // SAFETY: it has no precondition.
        Self(unsafe { libc::__errno_location() })
    }

    /// Runs code of ours. A panic gives `None`, and stops the recording.
    #[inline(always)]
    pub fn run<T>(self, work: impl FnOnce() -> T) -> Option<T> {
        // SAFETY: the pointer is to this thread's errno, which lives as long as the thread.
        let saved = unsafe { *self.0 };
        let outcome = unwatched(|| catch_unwind(AssertUnwindSafe(work)).map_err(stop).ok());
        // SAFETY: as above.
        unsafe { *self.0 = saved };
        outcome
    }
}

/// [`PanicGuard::run`] and [`CancelGuard`] together, for all but the launch path.
#[inline(always)]
pub fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    let _no_cancel = CancelGuard::new();
    PanicGuard::new().run(work)
}

/// Runs `work` for a call that is no GPU call, such as a range's start. It runs inside a vendor's call
/// too, as pushes and pops may straddle one.
pub fn unless_stopped<T>(work: impl FnOnce() -> T) -> Option<T> {
    let _inside = ReentrancyGuard::enter();
    if is_stopped() { None } else { guarded(work) }
}

#[cold]
fn stop(panic: Box<dyn std::any::Any + Send>) {
    if STOPPED.swap(true, Relaxed) {
        return;
    }
    fast_path::invalidate();
    let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    let text = format!(
        "Recording stopped early on an internal error ({}); later work is missing.",
        cause.unwrap_or("unknown")
    );
    let _ = catch_unwind(|| {
        if let Some(writer) = Writer::running() {
            writer.note(Topic::Gap, &text);
        }
    });
}

/// Sends panic messages to the log and not to the program's stderr. The hook is this library's alone.
pub fn log_panics() {
    std::panic::set_hook(Box::new(|panic| log::error!("{panic}")));
}

//! Keeps the library's failures, and its traces in `errno`, away from the program.

use crate::session::Session;
use gputrace_ffi::posix::signals::Signals;
use gputrace_trace::record::Topic;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

static STOPPED: AtomicBool = AtomicBool::new(false);

/// From now on every call passes through unrecorded.
pub fn step_back() {
    STOPPED.store(true, Relaxed);
}

/// Whether a panic or another tool has ended the recording.
#[inline]
pub fn is_stopped() -> bool {
    STOPPED.load(Relaxed)
}

/// The place of this thread's `errno`. The raw pointer keeps it on its thread.
#[derive(Clone, Copy)]
pub struct Shield(*mut libc::c_int);

impl Shield {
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
        let outcome = catch_unwind(AssertUnwindSafe(work)).map_err(stop).ok();
        // SAFETY: as above.
        unsafe { *self.0 = saved };
        outcome
    }
}

/// [`Shield::run`], for a single use.
#[inline(always)]
pub fn shielded<T>(work: impl FnOnce() -> T) -> Option<T> {
    Shield::new().run(work)
}

#[cold]
fn stop(panic: Box<dyn std::any::Any + Send>) {
    if STOPPED.swap(true, Relaxed) {
        return;
    }
    let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    let text = format!(
        "Recording stopped early on an internal error ({}); later work is missing.",
        cause.unwrap_or("unknown")
    );
    let _ = catch_unwind(|| Session::running().map(|session| session.note(Topic::Gap, &text)));
}

/// Sends panic messages to the log and not to the program's stderr. The hook is this library's alone.
pub fn quieten_panics() {
    std::panic::set_hook(Box::new(|panic| log::error!("{panic}")));
}

/// Starts a thread that takes none of the program's signals, and whose GPU calls are not recorded.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Option<JoinHandle<()>> {
    let mask = Signals::all().block();
    let spawned = std::thread::Builder::new().name(name.into()).spawn(|| {
        let _inside = crate::thread::Inside::enter();
        shielded(work);
    });
    mask.set_as_mask();
    spawned.inspect_err(|error| log::warn!("cannot start the thread {name}: {error}")).ok()
}

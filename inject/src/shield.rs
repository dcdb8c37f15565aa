//! Keeps the library's failures, and its traces in `errno` and its cancellation points away from the program.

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

/// While it lives, a cancellation of this thread waits for the program's own next cancellation point.
/// One that struck under a [`Shield`] would abort the process.
///
/// A launch is too short for this, so on its path each step that may enter the system or the driver has its own.
pub struct Uncancelled(libc::c_int);

unsafe extern "C-unwind" {
    fn pthread_setcancelstate(state: libc::c_int, before: &mut libc::c_int) -> libc::c_int;
}

impl Uncancelled {
    pub fn new() -> Self {
        const DISABLED: libc::c_int = 1;
        let mut before = DISABLED;
        // SAFETY: the state is a valid one.
        unsafe { pthread_setcancelstate(DISABLED, &mut before) };
        Self(before)
    }
}

impl Drop for Uncancelled {
    fn drop(&mut self) {
        // SAFETY: the state is the one that the thread had.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }
}

/// [`Shield::run`] and [`Uncancelled`] together, for all but the launch path.
#[inline(always)]
pub fn shielded<T>(work: impl FnOnce() -> T) -> Option<T> {
    let _uncancelled = Uncancelled::new();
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

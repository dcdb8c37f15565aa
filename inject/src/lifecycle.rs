//! What the library does at load, fork and exit.

use crate::options::Startup;
use crate::session::Session;
use crate::shield::shielded;
use crate::thread::Inside;
use gputrace_trace::units::Time;
use std::ffi::{c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

static FORKED_AT: AtomicU64 = AtomicU64::new(0);
static FORKED_FROM_TRACED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    fn on_exit(run: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = on_load;

extern "C" fn on_load() {
    shielded(crate::interpose::system::bind);
    shielded(Startup::get);
    // SAFETY: both only note functions of this library, which is never unloaded. An exit handler
    // that is registered before `main` and tied to no library runs after every destructor.
    unsafe {
        libc::pthread_atfork(None, None, Some(in_forked_child));
        on_exit(at_last, null_mut());
    }
}

/// The child has none of the parent's threads, and not its ring either.
extern "C" fn in_forked_child() {
    FORKED_AT.store(Time::now().0, Relaxed);
    FORKED_FROM_TRACED.fetch_or(Session::forget(), Relaxed);
    crate::thread::forget();
    crate::annotations::forget();
}

/// When this process started.
pub fn started() -> Time {
    Startup::get().loaded.max(Time(FORKED_AT.load(Relaxed)))
}

pub fn is_forked() -> bool {
    FORKED_AT.load(Relaxed) != 0
}

/// Whether the vendor libraries hold the state of an ancestor that used the GPU.
pub fn is_forked_from_traced() -> bool {
    FORKED_FROM_TRACED.load(Relaxed)
}

fn at_exit(step: impl FnOnce(&'static Session)) {
    let _inside = Inside::enter();
    shielded(|| Session::running().map(step));
}

/// Has the timer finish at exit. Handlers run in reverse, so this must be called after the vendor
/// libraries have started, for it to run before they shut down.
pub fn finish_timer_at_exit() {
    extern "C" fn finish() {
        at_exit(|session| session.timers.finish());
    }
    // SAFETY: it only notes a function of this library.
    unsafe { libc::atexit(finish) };
}

extern "C" fn at_last(status: c_int, _: *mut c_void) {
    at_exit(|session| session.close(status as u8));
}

/// Lets a program built with AddressSanitizer start although its runtime is not the first library.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

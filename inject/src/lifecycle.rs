//! What the library does at load, fork and exit.

use crate::runtime::{ReentrancyGuard, Startup, Writer, guarded, process, sanitizers};
use crate::session::{self, Session};
use crate::{context, hooks};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

unsafe extern "C" {
    fn on_exit(run: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = on_load;

extern "C" fn on_load() {
    sanitizers::restore_our_name();
    guarded(hooks::bind);
    guarded(Startup::get);
    gputrace_collect::jobs::set_runner(crate::helper::run);
    // SAFETY: both only note functions of this library, which is never unloaded. An exit handler
    // that is registered before `main` and tied to no library runs after every destructor.
    unsafe {
        libc::pthread_atfork(None, None, Some(in_forked_child));
        on_exit(after_destructors, null_mut());
    }
}

/// The child has none of the parent's threads, and not its ring either.
extern "C" fn in_forked_child() {
    if ReentrancyGuard::enter().is_none() {
        Writer::replace_parents_ring();
    }
    process::note_fork(Session::forget());
    hooks::forget();
    context::forget();
}

extern "C" fn after_destructors(status: c_int, _: *mut c_void) {
    session::finish(status as u8);
}

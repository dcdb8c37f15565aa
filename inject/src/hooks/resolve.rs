//! Finds the real function behind one of our exports.

use crate::timers::cupti::is_in_our_cupti;
use gputrace_ffi::loader::{self, Library};
use once_cell::race::OnceNonZeroUsize;
use std::ffi::{CStr, c_char, c_void};
use std::num::NonZeroUsize;

type Dlsym = unsafe extern "C" fn(*mut c_void, *const c_char) -> *mut c_void;

#[cfg(target_arch = "x86_64")]
const FIRST_GLIBC: &CStr = c"GLIBC_2.2.5";
#[cfg(target_arch = "aarch64")]
const FIRST_GLIBC: &CStr = c"GLIBC_2.17";

/// The next `dlsym`. It does not allocate: allocators and sanitizers get here before they are ready.
pub fn real_dlsym() -> Dlsym {
    unsafe extern "C" fn nothing(_: *mut c_void, _: *const c_char) -> *mut c_void {
        std::ptr::null_mut()
    }
    static REAL: OnceNonZeroUsize = OnceNonZeroUsize::new();
    // SAFETY: both names are terminated, and what is found under them is `dlsym`.
    unsafe {
        let find = || libc::dlvsym(libc::RTLD_NEXT, c"dlsym".as_ptr(), FIRST_GLIBC.as_ptr()) as usize;
        let real = REAL.get_or_try_init(|| NonZeroUsize::new(find()).ok_or(()));
        real.map_or(nothing, |real| std::mem::transmute::<usize, Dlsym>(real.get()))
    }
}

pub fn is_ours(address: usize) -> bool {
    loader::share_an_object(address, is_ours as *const () as usize)
}

/// The definition that follows ours in the global scope. A failure leaves no error behind.
pub fn next_global(name: &CStr) -> Option<NonZeroUsize> {
    // SAFETY: the name is terminated. Clearing the error has no precondition.
    unsafe {
        let found = NonZeroUsize::new(real_dlsym()(libc::RTLD_NEXT, name.as_ptr()) as usize);
        libc::dlerror();
        found
    }
}

/// The definition that a caller of our export would have been bound to without us.
///
/// The dependencies of a plugin, such as a Python module, are not in the global scope, so every
/// loaded object is tried, newest first. A libcupti that we loaded is the last resort.
pub fn definition(name: &CStr) -> Option<NonZeroUsize> {
    next_global(name).or_else(|| {
        let objects = loader::loaded_objects();
        let found = objects.iter().rev().filter_map(|object| loader::address_in(object, name));
        let mut found = found.filter(|&address| !is_ours(address));
        let first = found.next()?;
        if !is_in_our_cupti(first) {
            return NonZeroUsize::new(first);
        }
        NonZeroUsize::new(found.find(|&address| !is_in_our_cupti(address)).unwrap_or(first))
    })
}

/// Keeps the library at `address` loaded, so that a route to it never dangles.
pub fn pin(address: usize) {
    if let Some(info) = loader::address_info(address) {
        Library::loaded(&info.object);
    }
}

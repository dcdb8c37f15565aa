//! Finds the real function behind one of our exports.

use super::dlsym::real_dlsym;
use gputrace_ffi::loader::{self, Library};
use std::ffi::CStr;
use std::num::NonZeroUsize;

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
        let is_borrowed = |address| crate::cuda::is_in_our_cupti(address);
        NonZeroUsize::new(if is_borrowed(first) {
            found.find(|&it| !is_borrowed(it)).unwrap_or(first)
        } else {
            first
        })
    })
}

/// Keeps the library at `address` loaded, so that a route to it never dangles.
pub fn pin(address: usize) {
    if let Some(place) = loader::place_of(address) {
        Library::loaded(&place.object);
    }
}

//! Finds the copy of a vendor's library that a call goes to.

use crate::hooks::hook::Route;
use crate::hooks::unknown;
use crate::runtime::{AtomicRef, CancelGuard};
use crate::timers::TimedLibrary;
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::loader::{self, Library};

/// One loaded copy of a vendor's library.
pub trait Vendor: Gpu + TimedLibrary + Sized + 'static {
    /// What users call it.
    const NAME: &str;
    /// How its file name starts, and the names to load it by.
    const FILE: (&str, &[&str]);
    fn open(library: &Library) -> Self;
    /// The first of the copies that have been opened.
    fn copies() -> &'static AtomicRef<LoadedCopy<Self>>;
}

pub struct LoadedCopy<V: 'static> {
    /// Where it is loaded.
    base: usize,
    pub vendor: V,
    next: AtomicRef<LoadedCopy<V>>,
}

/// The copy of the library that answers our questions about calls to `real`.
#[inline]
pub fn vendor_of<V: Vendor>(real: usize, route: &Route<V>) -> Option<&'static V> {
    if let Some(vendor) = route.library.get() {
        return Some(vendor);
    }
    route.library.set(find(real));
    route.library.get()
}

#[cold]
fn find<V: Vendor>(real: usize) -> Option<&'static V> {
    let _no_cancel = CancelGuard::new();
    unknown::watch_imports();
    let info = loader::address_info(real)?;
    let (prefix, names) = V::FILE;
    let mut library = None;
    // If `real` is another tool's wrapper, the library proper is elsewhere.
    if !loader::is_named(&info.object, prefix) {
        library = names.iter().find_map(|name| Library::loaded(name.as_ref()));
    }
    let library = library.or_else(|| Library::loaded(&info.object))?;
    let mut link = V::copies();
    loop {
        let copy = link.get_or(|| LoadedCopy {
            base: info.base,
            vendor: V::open(&library),
            next: AtomicRef::none(),
        });
        if copy.base == info.base {
            return Some(&copy.vendor);
        }
        link = &copy.next;
    }
}

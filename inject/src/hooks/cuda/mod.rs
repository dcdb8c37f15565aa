//! CUDA, interposed where it enters the driver. That sees each call once, whether it comes from a
//! static or a shared runtime, from a library, or from the program itself.

mod functions;
mod lookup;

pub use lookup::hook_named;

use super::calls::{LoadedCopy, Vendor};
use crate::runtime::AtomicRef;
use gputrace_ffi::cuda::{Driver, LIBRARY};
use gputrace_ffi::loader::Library;

impl Vendor for Driver {
    const NAME: &str = "CUDA driver";
    const FILE: (&str, &[&str]) = ("libcuda", &[LIBRARY]);

    fn open(library: &Library) -> Self {
        Self::new(library)
    }

    fn copies() -> &'static AtomicRef<LoadedCopy<Self>> {
        static COPIES: AtomicRef<LoadedCopy<Driver>> = AtomicRef::none();
        &COPIES
    }
}

//! HIP, interposed at its runtime's exports.

mod arguments;
mod functions;
mod lookup;

pub use lookup::hook_named;

use super::calls::{LoadedCopy, Vendor};
use crate::runtime::AtomicRef;
use gputrace_ffi::hip::{LIBRARIES, Runtime};
use gputrace_ffi::loader::Library;

impl Vendor for Runtime {
    const NAME: &str = "HIP runtime";
    const FILE: (&str, &[&str]) = ("libamdhip64", &LIBRARIES);

    fn open(library: &Library) -> Self {
        Self::new(library)
    }

    fn copies() -> &'static AtomicRef<LoadedCopy<Self>> {
        static COPIES: AtomicRef<LoadedCopy<Runtime>> = AtomicRef::none();
        &COPIES
    }
}

//! CUDA, interposed where it enters the driver. That sees each call once, whether it comes from a
//! static or a shared runtime, from a library, or from the program itself.

mod arguments;
mod call;
mod contexts;
mod copies;
mod cupti;
mod cupti_search;
mod events;
mod hooks;
mod lookup;
mod memory;
mod other_profilers;
mod place;
mod timers;

use crate::interpose::{Hook, Route};
use crate::latest::Latest;
use gputrace_ffi::cuda::{Driver, LIBRARY};
use gputrace_ffi::loader::{self, Library};
use std::ffi::CStr;
use std::num::NonZeroUsize;

pub use cupti::is_in_our_cupti;

fn hook_named(name: &[u8]) -> Option<&'static Hook<Driver>> {
    if !name.starts_with(b"cu") {
        return None;
    }
    let hooks = hooks::TABLE.iter().chain(lookup::TABLE).map(|row| row.hook);
    hooks.chain(other_profilers::HOOKS.iter().copied()).find(|hook| hook.name.to_bytes() == name)
}

pub fn is_hooked(name: &CStr) -> bool {
    hook_named(name.to_bytes()).is_some()
}

/// What to hand out for `real`, which the program found under `name`.
pub fn wrap(name: &CStr, real: NonZeroUsize) -> usize {
    hook_named(name.to_bytes()).map_or(real.get(), |hook| hook.wrap(real))
}

/// The copy of the driver that answers our questions about calls to `real`.
#[inline]
fn driver_of(real: usize, route: &Route<Driver>) -> Option<&'static Driver> {
    route.library.get().or_else(|| {
        route.library.set(find_driver(real));
        route.library.get()
    })
}

#[cold]
fn find_driver(real: usize) -> Option<&'static Driver> {
    struct Known(usize, Driver, Latest<Known>);
    static KNOWN: Latest<Known> = Latest::none();

    let place = loader::place_of(real)?;
    // If `real` is another tool's wrapper, the driver proper is elsewhere.
    let proper =
        if loader::is_named(&place.object, "libcuda") { None } else { Library::loaded(LIBRARY.as_ref()) };
    let library = proper.or_else(|| Library::loaded(&place.object))?;
    let mut link = &KNOWN;
    loop {
        let known = link.get_or(|| Known(place.base, Driver::new(&library), Latest::none()));
        if known.0 == place.base {
            return Some(&known.1);
        }
        link = &known.2;
    }
}

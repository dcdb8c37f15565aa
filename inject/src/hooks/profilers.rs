//! Makes way for a profiler that the program runs itself.
//!
//! The driver serves one libcupti, and ours usually has to stay attached. The profiler's calls then go to
//! ours, whichever copy it brought. Versions of CUPTI only add to the records that such clients read.

use super::forwarder::{self, Forwarder};
use super::resolve;
use crate::runtime::{ReentrancyGuard, guarded};
use crate::session::Session;
use crate::timers::{self, cupti};
use gputrace_ffi::{imports, loader};
use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;

/// How the names of the functions begin with which a profiler can start, besides those that have a hook.
const STARTERS: [&str; 7] = [
    "cuptiActivityConfigure",
    "cuptiActivityEnable",
    "cuptiActivitySetAttribute",
    "cuptiEventGroup",
    "cuptiPCSampling",
    "cuptiPmSampling",
    "cuptiProfiler",
];

pub fn is_of_cupti(name: &[u8]) -> bool {
    name.starts_with(b"cupti")
}

/// Runs before the program starts a profiler by calling `name` at `real`. Gives the function to call.
pub fn yield_to(name: &CStr, real: usize) -> usize {
    let Some(_inside) = ReentrancyGuard::enter() else { return real };
    let target = guarded(|| {
        timers::note_other_profiler();
        Session::running()?.timers.replace_vendor(real);
        let shared = in_shared_copy(name).filter(|&shared| shared != real)?;
        redirect_imports();
        Some(shared)
    });
    target.flatten().unwrap_or(real)
}

fn in_shared_copy(name: &CStr) -> Option<usize> {
    let find = |name| loader::address_in(cupti::shared_copy()?, name);
    // The later form only adds a last argument, which is optional.
    find(name).or_else(|| if name == c"cuptiSubscribe_v2" { find(c"cuptiSubscribe") } else { None })
}

/// Does the same for the libraries that link to a libcupti.
fn redirect_imports() {
    for import in imports::find(&["libcupti"], &is_of_cupti) {
        if let Some(shared) = in_shared_copy(&import.name) {
            // SAFETY: it is the function of that name in another version of the library.
            unsafe { import.rebind(shared) };
        }
    }
}

/// What to hand out for a function of CUPTI that the program has looked up, and that has no hook.
pub fn wrap(name: &CStr, real: usize) -> usize {
    resolve::pin(real);
    forwarder::wrap(name, real, route).unwrap_or(real)
}

/// The state is the function in the shared copy, once there is one.
fn route(forwarder: &'static Forwarder) -> usize {
    let Forwarder { name, real, state, .. } = forwarder;
    if state.load(Relaxed) != 0 {
        return state.load(Relaxed);
    }
    if STARTERS.iter().any(|start| name.to_bytes().starts_with(start.as_bytes())) {
        yield_to(name, *real);
    }
    if cupti::shared_copy().is_none() {
        return *real;
    }
    let _inside = ReentrancyGuard::enter();
    state.store(guarded(|| in_shared_copy(name)).flatten().unwrap_or(*real), Relaxed);
    state.load(Relaxed)
}

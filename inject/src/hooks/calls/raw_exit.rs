//! Saves the GPU times of a program that ends with the bare system call, as Go's runtime does.
//!
//! Nothing of ours runs at such an end. So each time that the program has waited for the GPU, the times
//! are collected before it goes on.

use crate::hooks::resolve::real_dlsym;
use crate::runtime::process;
use crate::timers;
use gputrace_trace::units::{Nanos, Time};
use once_cell::race::OnceBool;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// That may cost the program this long, and one part in `SHARE` of its life besides.
const ALLOWANCE: Nanos = Nanos(200_000_000);
const SHARE: u64 = 100;

static SPENT: AtomicU64 = AtomicU64::new(0);

/// A Go program that calls C exports this function of its runtime.
fn is_go() -> bool {
    static IS_GO: OnceBool = OnceBool::new();
    // SAFETY: the name is terminated. Clearing the error has no precondition.
    IS_GO.get_or_init(|| unsafe {
        let found = real_dlsym()(libc::RTLD_DEFAULT, c"_cgo_topofstack".as_ptr());
        libc::dlerror();
        !found.is_null()
    })
}

/// Runs when a call that waits for the GPU has returned.
pub fn after_wait() {
    if !is_go() {
        return;
    }
    let start = Time::now();
    if SPENT.load(Relaxed) < ALLOWANCE.0 + start.since(process::started()).0 / SHARE {
        timers::last_flush();
        SPENT.fetch_add(Time::now().since(start).0, Relaxed);
    }
}

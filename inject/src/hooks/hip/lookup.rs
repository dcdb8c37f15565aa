//! The functions through which Triton and others find the rest of HIP. They answer with the address
//! of an export, whose name tells the form: plain or per-thread.

use super::functions;
use crate::hooks::calls::arguments::Opaque;
use crate::hooks::hook::Hook;
use crate::hooks::table::look_ups;
use crate::hooks::unknown;
use gputrace_ffi::hip::Runtime;
use gputrace_ffi::loader;
use std::num::NonZeroUsize;

look_ups! {
    Runtime, |name, real|
    hipGetProcAddress(version: u32, flags: u64, status: Opaque) => entry_point(name, real);
    hipGetProcAddress_spt(version: u32, flags: u64, status: Opaque) => entry_point(name, real);
    hipGetDriverEntryPoint(flags: u64, status: Opaque) => entry_point(name, real);
    hipGetDriverEntryPoint_spt(flags: u64, status: Opaque) => entry_point(name, real);
}

/// What to hand out in place of `real`, if anything.
fn entry_point(name: &[u8], real: NonZeroUsize) -> Option<usize> {
    let export = loader::address_info(real.get())?.symbol;
    // A linker may fold equal functions into one, whose name is then any of theirs.
    let name = if export.starts_with(name) { &export } else { name };
    match hook_named(name) {
        Some(hook) => Some(hook.wrap(real)),
        None if unknown::gives_work(name) => unknown::wrap(name, real),
        None => None,
    }
}

pub fn hook_named(name: &[u8]) -> Option<&'static Hook<Runtime>> {
    if !name.starts_with(b"hip") && !name.starts_with(b"_Z24hip") {
        return None;
    }
    let hooks = functions::rows().map(|row| row.hook);
    hooks
        .chain(LOOK_UPS.iter().chain(functions::PROFILERS).copied())
        .find(|hook| hook.name.to_bytes() == name)
}

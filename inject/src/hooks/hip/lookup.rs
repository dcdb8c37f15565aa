//! The functions through which Triton and others find the rest of HIP. They answer with the address
//! of an export, whose name tells the form: plain or per-thread.

use super::functions;
use crate::hooks::calls::arguments::Opaque;
use crate::hooks::hook::Hook;
use crate::hooks::table::look_ups;
use gputrace_ffi::hip::Runtime;
use gputrace_ffi::loader;

look_ups! {
    Runtime, |name, real|
    hipGetProcAddress(version: u32, flags: u64, status: Opaque) => identify(name, real);
    hipGetProcAddress_spt(version: u32, flags: u64, status: Opaque) => identify(name, real);
    hipGetDriverEntryPoint(flags: u64, status: Opaque) => identify(name, real);
    hipGetDriverEntryPoint_spt(flags: u64, status: Opaque) => identify(name, real);
}

fn identify(name: &[u8], real: usize) -> Option<&'static Hook<Runtime>> {
    let export = loader::address_info(real)?.symbol;
    // A linker may fold equal functions into one, whose name is then any of theirs.
    hook_named(if export.starts_with(name) { &export } else { name })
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

//! The functions through which Triton and others find the rest of HIP. They answer with the address
//! of an export, whose name tells the form: plain or per-thread.

use crate::calls::arguments::Opaque;
use crate::calls::table::look_ups;
use crate::interpose::Hook;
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
    let export = loader::place_of(real)?.symbol;
    // A linker may fold equal functions into one, whose name is then any of theirs.
    super::hook_named(if export.starts_with(name) { &export } else { name })
}

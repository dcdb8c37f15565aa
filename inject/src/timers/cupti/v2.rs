//! Keeps out of the way of a profiler that uses CUPTI's V2 interface.
//!
//! From CUDA 13.3 on, a process uses either V2, which serves several clients, or V1, as gputrace does. The first client
//! decides, and a later one of the other kind fails.

use gputrace_ffi::cuda::Driver;
use gputrace_ffi::cupti::Cupti;
use gputrace_ffi::imports;
use gputrace_ffi::loader::{self, is_named};
use std::path::Path;

/// XLA looks its functions up, so they are not among its imports.
const KNOWN_CLIENTS: [&str; 1] = ["xla_cuda_plugin"];

pub const WHY_NOT_ATTACHED: &str = "the program has a profiler that uses CUPTI's V2 interface, as JAX's does, \
    and would fail beside gputrace; if the program does not start it, use --timer vendor";

fn is_available(driver: &Driver, cupti: &Cupti) -> bool {
    driver.version() >= Some(13030) && cupti.version() >= Some(130_300)
}

/// Whether the program has loaded such a profiler, which it may start at any time.
pub fn has_client(driver: &Driver, cupti: &Cupti) -> bool {
    let is_known = |object: &Path| KNOWN_CLIENTS.iter().any(|name| is_named(object, name));
    is_available(driver, cupti)
        && (loader::loaded_objects().iter().any(|object| is_known(object.as_path()))
            || !imports::find(&["libcupti"], &|name| name == b"cuptiActivityEnable_v2").is_empty())
}

/// Whether a profiler that starts by calling `function` may be one.
pub fn is_started_by(driver: &Driver, cupti: &Cupti, function: usize) -> bool {
    is_available(driver, cupti)
        && loader::address_info(function).is_some_and(|info| info.symbol.ends_with(b"_v2"))
}

//! The callback through which the runtime reports what the GPU ran. It is a private interface, which
//! ROCm's own tracers use: see `activity.cpp` and `hip_prof_api.h` in ROCm's clr.

use super::Version;
use std::ffi::c_void;

/// It returns 0 to say yes.
pub type Callback = unsafe extern "C" fn(domain: u32, operation: u32, data: *mut c_void) -> i32;

pub const GPU_DOMAIN: u32 = 2;
pub const CALL_DOMAIN: u32 = 3;
pub const KERNEL: u32 = 0;
pub const COPY: u32 = 1;

/// `activity_record_t`
#[repr(C)]
pub struct Activity {
    _domain: u32,
    /// An OpenCL command type.
    pub command: u32,
    _operation: u32,
    pub correlation: u64,
    /// On `CLOCK_BOOTTIME`.
    pub start: u64,
    pub end: u64,
    _node: u32,
    pub queue: u64,
    /// The address of a kernel's name, or a copy's size, which is 0 for some copies.
    pub name_or_bytes: usize,
}

/// The versions that [`call_data_size`] knows. The last is that of ROCm 10.0.
pub const KNOWN_VERSIONS: &str = "5.6 to 7.15";

/// The size of `hip_api_data_t`, in the versions that it was checked for.
///
/// A tracer that accepts a call is handed that struct and four more words, none initialized, and
/// the runtime calls the last two. So a version cannot be guessed at.
pub fn call_data_size(version: Version) -> Option<usize> {
    match version {
        (5, 6..=7) => Some(840),
        (6, _) | (7, 0..=15) => Some(1520),
        _ => None,
    }
}

/// Gives the call's work the id `correlation`, and asks for no further callbacks about the call.
///
/// # Safety
/// `data` must come from a callback in [`CALL_DOMAIN`], and `size` from [`call_data_size`].
pub unsafe fn label_call(data: *mut c_void, size: usize, correlation: u64) {
    // SAFETY: the struct starts with the id, and the four words follow it.
    unsafe {
        data.cast::<u64>().write(correlation);
        data.byte_add(size).cast::<[usize; 4]>().write([0; 4]);
    }
}

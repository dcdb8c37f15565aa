//! The two functions of `libc10` through which PyTorch's caching allocator reports to its profiler.
//!
//! It calls them whether or not a profiler runs, with the lock of the device's allocator held. Its backend
//! for `cudaMallocAsync` does not call them, as each tensor is then an allocation of the driver's.

use crate::imports::{self, Import};
use std::ffi::CStr;
use std::path::Path;

/// How the names of the allocator's library start, for CUDA and for HIP.
pub const LIBRARIES: [&str; 2] = ["libc10_cuda.so", "libc10_hip.so"];

/// `c10::reportMemoryUsageToProfiler`. A free has a negative size, and the totals are those afterwards.
pub const REPORT_USAGE: &CStr = c"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
pub type ReportUsage = extern "C-unwind" fn(address: u64, size: i64, in_use: u64, held: u64, Device);

/// `c10::reportOutOfMemoryToProfiler`. The allocator has emptied its cache by then, and throws next.
pub const REPORT_FAILURE: &CStr = c"_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE";
pub type ReportFailure = extern "C-unwind" fn(size: i64, in_use: u64, held: u64, Device);

/// The register that holds a `c10::Device`: a byte for its type, and a signed one for its index.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Device(u64);

impl Device {
    /// Its ordinal, if it is a GPU of CUDA or HIP.
    #[inline]
    pub fn gpu(self) -> Option<u32> {
        const CUDA: u8 = 1;
        const HIP: u8 = 6;
        match self.0.to_le_bytes() {
            [CUDA | HIP, index @ 0..=127, ..] => Some(index.into()),
            _ => None,
        }
    }
}

/// The slots through which the allocator at `path` calls the two. The error is PyTorch's version, if that
/// is not known.
pub fn imports(path: &Path) -> Result<Vec<Import>, String> {
    let version = super::known_version(path)?;
    let is_report = |name: &[u8]| name == REPORT_USAGE.to_bytes() || name == REPORT_FAILURE.to_bytes();
    let mut found = imports::find(&["libc10.so"], &is_report);
    found.retain(|import| import.object == path);
    if found.iter().any(|import| *import.name == *REPORT_USAGE) { Ok(found) } else { Err(version) }
}

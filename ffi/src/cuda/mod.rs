//! The CUDA driver API.

mod driver;
pub mod events;
mod types;

pub use driver::{DeviceInfo, Driver, PointerInfo};
pub use types::*;

pub const LIBRARY: &str = "libcuda.so.1";
pub const ERROR_NO_DEVICE: u32 = 100;
/// The flag with which `cuGetProcAddress` gives the per-thread-stream form of a function.
pub const PROC_PER_THREAD_STREAM: u64 = 2;

//! The CUDA driver API.

mod driver;
pub mod events;
pub mod graphs;
mod pools;

pub use driver::Driver;

pub const LIBRARY: &str = "libcuda.so.1";
/// The flag with which `cuGetProcAddress` gives the per-thread-stream form of a function.
pub const PROC_PER_THREAD_STREAM: u64 = 2;

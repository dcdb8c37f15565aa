//! The HIP runtime of ROCm 5 to 10.

mod runtime;
pub mod tracer;
mod types;

pub use runtime::{Runtime, Version};
pub use types::*;

/// Newest first.
pub const LIBRARIES: [&str; 4] =
    ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"];

//! The lock-free ring in shared memory, one for each process.

mod frames;
mod marks;
pub mod protocol;
mod shared;

pub use frames::{Frames, Loss, Recorder, in_flight_calls, losses};
pub use marks::{MARKS, Mark};
pub use shared::{Geometry, MarkWindow, RingFile, SharedRing, StringStore};
use std::sync::atomic;

/// Writer and reader ship together, so a ring is read only by the same version.
pub const VERSION: u32 = 7;

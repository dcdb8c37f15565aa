//! The lock-free ring in shared memory, one for each process.

mod frames;
mod marks;
pub mod protocol;
mod shared;
mod texts;

pub use frames::{Frames, Loss, MAX_INLINE, Recorder, in_flight_calls, losses};
pub use marks::{MARKS, Mark};
pub use shared::{Geometry, MarkWindow, RingFile, SharedRing};
use std::sync::atomic;
pub use texts::{LOST_TEXT, StringStore, TextReader, free_pages, retired_pages};

/// A reader refuses a ring of a later version.
pub const VERSION: u32 = 11;
/// The rings of 0.1.0, which are still recovered. Their texts follow the last chunk, and none is reserved.
const OLDEST_VERSION: u32 = 7;

//! What the program says about itself: ranges, marks, names, and which test is running.

pub mod gtest;
pub mod journal;
pub mod nvtx;
pub mod pytest;
mod ranges;
pub mod roctx;
pub mod scopes;

pub use ranges::forget;

use crate::shield::{is_stopped, shielded};
use crate::thread::Inside;

/// Runs `work` for a call of the program's. It runs for those from inside a vendor's call too, as
/// their pushes and pops may straddle it.
fn guarded<T>(work: impl FnOnce() -> T) -> Option<T> {
    let _inside = Inside::enter();
    shielded(|| (!is_stopped()).then(work))?
}

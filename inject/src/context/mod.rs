//! What the program's work belongs to: its call stack, its ranges, its test, and whether it is recorded at all.

pub mod backlog;
mod entry;
pub mod gtest;
mod journal;
pub mod nccl;
pub mod parent_test;
pub mod pytest;
pub mod ranges;
pub mod registered;
mod scopes;
pub mod source;
mod stacks;
mod window;

pub use scopes::has_tests;
pub use window::{Window, follow_profiler};

/// Runs in a forked child.
pub fn forget() {
    ranges::forget();
    backlog::forget();
    registered::forget();
    nccl::forget();
}

//! From records to answers.
//!
//! `read` turns a trace into operations, each a call joined to what the GPU did for it. `measure`
//! adds those up, and `show` prints the result. `diff` compares two results. Memory does not grow with the length of the trace.
#![forbid(unsafe_code)]

pub mod diff;
mod measure;
mod read;
mod show;

pub use measure::Selection;
pub use read::{Error, Input};
pub use show::{
    Format, Style, View, printable, printable_path, report, size, state, summary, summary_so_far,
};

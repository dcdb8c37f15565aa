//! From records to answers.
//!
//! `read` turns a trace into operations, each a call joined to what the GPU did for it. `measure`
//! adds those up, `findings` weighs them, and `show` prints the result. `diff` compares two results. Memory does not grow with the length of the trace.
#![forbid(unsafe_code)]

pub mod diff;
pub mod digest;
pub mod findings;
pub mod measure;
pub mod read;
pub mod show;
mod sticky;
mod study;

pub use measure::Selection;
pub use read::{Error, Input};
pub use show::{
    Format, NsysReport, Style, View, printable, printable_path, report, size, state, summary, summary_so_far,
};
pub use study::{Seen, Study};

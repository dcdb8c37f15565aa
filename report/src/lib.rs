//! From records to answers.
//!
//! `read` turns a trace into operations, each a call joined to what the GPU did for it. `measure`
//! adds those up, and `show` prints the result. Memory does not grow with the length of the trace.
#![forbid(unsafe_code)]

mod measure;
mod read;
mod show;

pub use read::{Error, Input};
pub use show::{Format, Style, View, printable, printable_path, report, size, state, summary};

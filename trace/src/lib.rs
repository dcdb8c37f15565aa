//! What gputrace records and how it is kept.
//!
//! A traced process pushes [`record`]s into its [`ring`]. From there they are appended to an
//! [`output`], in the format of the trace [`file`](mod@file).

pub mod activity;
pub mod cache;
pub mod clock;
pub mod columns;
pub mod file;
pub mod fs;
pub mod output;
pub mod record;
pub mod ring;
pub mod secrets;
pub mod text;
pub mod units;

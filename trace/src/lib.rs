//! What gputrace records and how it is kept. Nothing here knows a GPU vendor.
//!
//! A traced process pushes [`record`]s into its [`ring`], which lies in the [`folder`] of its run.
//! The [`drain`] moves them from there into the trace [`file`](mod@file).

pub mod clock;
pub mod columns;
pub mod control;
pub mod drain;
pub mod file;
pub mod folder;
pub mod job;
pub mod output;
mod pulse;
pub mod record;
pub mod recovery;
pub mod ring;
pub mod settings;
pub mod text;
pub mod units;

//! What goes on around a running program, for the launcher and the bare preload alike.
//!
//! Each traced process writes to a ring in the [`folder`] of its run, and a [`drain`] moves the
//! records from there into the trace. The launcher does that for the whole run, with a
//! [`supervisor`]. A [`process`] that has no launcher, or outlives it, does it for itself. Both
//! follow the same [`options`], and share the housekeeping and the [`reports`], whose heavy [`jobs`] run
//! in a helper process. Only the launcher analyses the trace [`live`].

pub mod control;
pub mod drain;
pub mod environment;
pub mod folder;
pub mod host;
mod housekeeping;
pub mod jobs;
pub mod live;
pub mod naming;
pub mod options;
pub mod process;
pub mod rank;
pub mod recovery;
pub mod reports;
pub mod run_records;
mod scheduler;
pub mod supervisor;
mod symbolizer;
pub mod symbols;
mod trim;
pub mod unseen;

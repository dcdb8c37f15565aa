//! What attends a running program, for the launcher and the bare preload alike.

pub mod duties;
mod trim;

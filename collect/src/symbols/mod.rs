//! Reads functions, lines and operators from the files of a program's modules.

mod build;
mod debug_file;
mod elf;
mod inductor;
mod look_up;
mod operators;

pub use build::identify;
pub(crate) use look_up::{key, look_up};

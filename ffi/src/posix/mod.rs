//! The parts of POSIX that the standard library has no safe form of.

pub mod clock;
pub mod inherited;
pub mod locale;
pub mod memory;
pub mod signals;
pub mod unnoticed;

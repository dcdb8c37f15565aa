//! `libgputrace.so`: preloaded into a program, it records the program's GPU calls.
//!
//! Each of these modules uses only those below it:
//!
//! | | |
//! |---|---|
//! | `lifecycle` | What happens at load, fork and exit |
//! | `helper` | The library as a program, which makes a summary or trims a trace |
//! | `hooks` | The exported functions. Start reading at `hooks/intercept.rs` |
//! | `session` | Owns the parts of one process's recording |
//! | `timers` | GPU times and progress marks |
//! | `context` | Call stacks, ranges, tests, and whether recording is on |
//! | `runtime` | The writer, and what keeps the library from disturbing its program |
#![allow(unsafe_code)]
// A test binary would interpose its own `dlsym`, so it leaves the upper layers to the end-to-end tests.
#![cfg_attr(test, allow(dead_code, unused_imports))]

mod context;
#[cfg(not(test))]
mod helper;
#[cfg(not(test))]
mod hooks;
#[cfg(not(test))]
mod lifecycle;
mod runtime;
mod session;
mod timers;

//! `libgputrace.so`: preloaded into a program, it records the program's GPU calls.
//!
//! A call comes in through `interpose`, is described by its vendor's table (`cuda`, `hip`) in
//! the terms of `calls`, and is written to the process's ring by `recording`, with a `timer` on
//! either side of it. Until the first such call, the library only reads its options.
#![allow(unsafe_code)]

mod annotations;
mod calls;
mod cuda;
mod handles;
mod hip;
mod interpose;
mod latest;
mod lifecycle;
mod logger;
mod options;
mod other_tools;
mod pinpoint;
mod recording;
mod session;
mod shield;
mod thread;
mod timer;
mod window;

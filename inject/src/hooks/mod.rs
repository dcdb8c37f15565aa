//! The library's exports: how it gets between the program and a vendor's library.
//!
//! `cuda` and `hip` each have a table of functions, in the language of `table`. A row declares a
//! `hook`, and turns its arguments into the terms of `calls`. Every such call then takes the path
//! in `intercept`. `nvtx`, `roctx` and `system` feed the ranges and tests of the `context` layer.

mod calls;
mod cuda;
mod dlsym;
mod endings;
mod forwarder;
mod hip;
mod hook;
mod intercept;
mod interpose;
mod nvtx;
mod profilers;
mod resolve;
mod roctx;
mod system;
mod table;
mod unknown;

/// Runs at load.
pub fn bind() {
    system::bind();
    endings::bind();
}

/// Runs in a forked child.
pub fn forget() {
    calls::forget();
    roctx::forget();
}

//! What a GPU call means, in terms that CUDA and HIP share.
//!
//! A vendor's table turns each function's arguments into a [`Kernel`] or a [`Request`], and its
//! library implements [`Vendor`]. The rest is here.

pub mod arguments;
mod call;
pub mod contexts;
pub mod copies;
mod graphs;
mod launch;
mod location;
pub mod memory;
pub mod nodes;
mod pools;
mod raw_exit;
mod records;
mod repeat;
mod request;
mod shutdown;
mod tensors;
pub mod thread;
mod vendor;

pub use call::{Action, CallArgs, CallState, Records};
pub use launch::Kernel;
pub use location::name_stream;
pub use repeat::repeat;
pub use request::{Launches, Request};
pub use vendor::{LoadedCopy, Vendor, vendor_of};

/// Runs in a forked child.
pub fn forget() {
    thread::forget();
    graphs::forget();
    pools::forget();
}

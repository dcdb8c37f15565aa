//! The events of the `events` timer, and how they become times.

mod bias;
mod clock;
mod pair;
mod pool;

pub use pair::Pair;
pub use pool::{EventPool, OpenPair};

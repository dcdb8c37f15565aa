//! Where GPU times come from, and how far the GPU has got.
//!
//! A [`Timer`] gives each call a correlation id, and later writes a `GpuActivity` with that id for
//! each piece of work. There are three: `cupti`, `hip_tracer` and `event_timer`.

mod active;
mod choice;
pub mod cupti;
mod event_api;
mod event_timer;
mod events;
mod flush;
mod hip_names;
mod hip_tracer;
mod pinpoint;
mod prior_work;
mod sampler;
mod stream_lock;
mod submission;
mod timer;

pub use active::Timers;
pub use choice::{TimedLibrary, note_other_profiler};
pub use flush::last_flush;
pub use pinpoint::{PendingMark, Pinpoint};
pub use sampler::Sampler;
pub use submission::{Handover, Submission};
pub use timer::{ContextChange, ContextGuard, Timer, TimerState};

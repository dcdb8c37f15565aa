//! The calls that the `events` timer and `--pinpoint` make to a vendor's library.

mod cuda;
mod hip;

use gputrace_ffi::Failure;
use gputrace_ffi::gpu::ERROR_NOT_READY;
use gputrace_trace::units::{DeviceId, Handle};

/// What the driver says of two events.
pub enum Elapsed {
    /// From the first to the second, which may be negative.
    Nanoseconds(i64),
    NotYet,
    /// The context is broken.
    Failed,
}

impl From<Result<f32, Failure>> for Elapsed {
    fn from(milliseconds: Result<f32, Failure>) -> Self {
        match milliseconds {
            Ok(milliseconds) => Self::Nanoseconds((f64::from(milliseconds) * 1e6).round() as i64),
            Err(Failure::Code(_, ERROR_NOT_READY)) => Self::NotYet,
            Err(_) => Self::Failed,
        }
    }
}

/// A vendor's events and marks. A handle is passed in only while its context lives.
pub trait EventApi: Sync {
    /// The context of `stream`, if an event may be recorded there now.
    fn context_of(&self, stream: Handle, device: DeviceId) -> Option<Handle>;
    /// Runs `work` with `context` current, in such a way that it cannot disturb a capture.
    fn within(&self, context: Handle, work: &mut dyn FnMut());
    /// A stream that never synchronizes with the program's.
    fn create_stream(&self) -> Option<Handle>;
    fn create_event(&self) -> Option<Handle>;
    fn record(&self, event: Handle, stream: Handle) -> bool;
    fn elapsed(&self, from: Handle, to: Handle) -> Elapsed;
    /// Lets the current context's GPU write to `memory`, which is never unmapped. Gives its address there.
    fn share(&self, memory: std::ops::Range<usize>) -> Result<u64, Failure>;
    /// Has `stream` write `value` to a shared address, once the work before has finished.
    fn write(&self, stream: Handle, address: u64, value: u64) -> Result<(), Failure>;
}

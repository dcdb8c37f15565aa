//! The short path of a launch that goes where one of the thread's last went, and needs neither a time nor a stack.

use super::call::{CallState, loss};
use super::launch::Kernel;
use super::thread::ThreadState;
use super::vendor::Vendor;
use crate::runtime::ReentrancyGuard;
use crate::runtime::fast_path::{self, Stamp};
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::types::Stream;
use gputrace_trace::clock;
use gputrace_trace::record::{Call, InFlightCall, Launch};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, Handle, StackId, StreamId};

/// What the full path found out about a launch.
#[derive(Clone, Copy)]
struct Precedent {
    stamp: Stamp,
    /// The real function, and the stream as the program gave it.
    real: usize,
    handle: Stream,
    identity: u64,
    api: TextId,
    device: DeviceId,
    stream: StreamId,
}

/// What tells a stream from a later one with the same handle. `None` while it is capturing.
///
/// The legacy stream is that of the current context, which costs less to ask for than the stream's id.
#[inline(always)]
fn identity(driver: &impl Gpu, stream: Stream) -> Option<u64> {
    if stream == Stream::LEGACY {
        driver.current_context().map(|context| context.address())
    } else if driver.is_capturing(stream)? {
        None
    } else {
        driver.stream_id(stream)
    }
}

/// The latest two. PyTorch's kernels and cuBLAS's take turns, and each has a launch function of its own.
#[derive(Default)]
pub struct Precedents([Option<Precedent>; 2]);

impl Precedents {
    /// Takes a launch that has just been recorded, with `stamp` taken before it.
    #[inline(never)]
    pub fn add(&mut self, driver: &impl Gpu, real: usize, kernel: &Kernel, state: &CallState, stamp: Stamp) {
        let Call { api, device, stream, .. } = state.call;
        let identity = match kernel.stream.explicit(state.per_thread) {
            _ if !state.call.ran() || !driver.knows_stream_ids() => None,
            Stream::LEGACY => identity(driver, Stream::LEGACY),
            _ => Some(stream.0),
        };
        let Some(identity) = identity else { return };
        fast_path::allow_repeats();
        if self.0[0].is_some_and(|last| !last.is_for(real, kernel)) {
            self.0[1] = self.0[0];
        }
        self.0[0] = Some(Precedent { stamp, real, handle: kernel.stream, identity, api, device, stream });
    }
}

impl Precedent {
    #[inline(always)]
    fn is_for(&self, real: usize, kernel: &Kernel) -> bool {
        self.real == real && self.handle == kernel.stream
    }
}

/// Has `forward` make the launch, and records it. `None`, with nothing done, if it needs the full path.
///
/// It cannot panic and makes no system call, so it needs no guard for either.
#[inline(always)]
pub fn repeat(
    driver: &impl Vendor,
    real: usize,
    kernel: &Kernel,
    per_thread: bool,
    stamp: Stamp,
    forward: impl FnOnce() -> u32,
) -> Option<u32> {
    let mut inside = ReentrancyGuard::enter()?;
    let thread = ThreadState::existing(&mut inside)?;
    let last = thread.precedents.0.iter().flatten().find(|last| last.is_for(real, kernel))?;
    if last.stamp != stamp || !thread.recorder.prepare::<Launch>() {
        return None;
    }
    let known = thread.kernels.get_mut(&Handle(kernel.function.address()))?;
    if identity(driver, kernel.stream.explicit(per_thread))? != last.identity {
        return None;
    }
    let start = clock::now();
    if thread.sampler.as_mut().is_some_and(|sampler| !sampler.skips(known.runs + 1, start)) {
        return None;
    }
    known.runs += 1;
    let (name, stack) = (known.name, StackId(0));
    let Precedent { api, device, stream, .. } = *last;
    thread.recorder.enter(&InFlightCall { api, thread: thread.id, start, stream, name, stack });

    let result = forward();

    let duration = clock::now().since(start);
    let call = Call { api, thread: thread.id, start, duration, device, stream, result, ..Call::default() };
    thread.recorder.push(&kernel.record(call, name, stack), loss(&call, 1));
    Some(result)
}

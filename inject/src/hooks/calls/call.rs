//! What all recorded calls have in common.

use super::launch::Kernel;
use super::location::{Location, locate};
use super::thread::ThreadState;
use super::vendor::Vendor;
use crate::runtime::fast_path::Stamp;
use crate::timers::{Handover, Submission};
use gputrace_ffi::types::Stream;
use gputrace_trace::record::{Call, CallKind};
use gputrace_trace::ring::Loss;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, Handle, StackId};

/// Whether a call is recorded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Record,
    Skip,
}

/// Whether a call's records are in the ring.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Records {
    Pushed,
    /// The call is of no particular kind, and is recorded by its name alone.
    NotPushed,
}

/// What a row of a hook table makes of the arguments: a `Kernel` or a `Request`.
pub trait CallArgs: Default {
    const IS_KERNEL: bool = false;

    fn as_kernel(&self) -> Option<&Kernel> {
        None
    }
    /// Runs before the real function.
    fn before(&self, driver: &'static impl Vendor, thread: &mut ThreadState, state: &mut CallState)
    -> Action;
    /// Whether its records have a stack.
    fn has_stack(&self) -> bool;
    /// Whether it returns only once some work has finished.
    fn waits(&self) -> bool;
    /// Runs after it, and pushes the call's records.
    fn after(&self, driver: &'static impl Vendor, thread: &mut ThreadState, state: &CallState) -> Records;
}

/// What is known of a call so far.
#[derive(Default)]
pub struct CallState {
    pub call: Call,
    /// A null stream means the thread's own.
    pub per_thread: bool,
    /// The call is followed only for the state that it changes.
    pub is_paused: bool,
    /// The kernel, for a launch.
    pub name: TextId,
    pub stack: StackId,
    /// For a call that has no record of its own.
    pub kind: CallKind,
    /// This thread has not launched that kernel before.
    pub is_new_kernel: bool,
    /// Set if the call gives the GPU work to time.
    pub submission: Option<Submission>,
}

impl CallState {
    /// Says that the call gives the GPU work, unless it is being captured. The thread has now had that
    /// many `runs` of the kernel, graph or copy function.
    #[inline(always)]
    pub fn submit(
        &mut self,
        library: &'static impl Vendor,
        thread: &ThreadState,
        to: Option<Stream>,
        handover: Handover,
        runs: u64,
    ) {
        let Call { device, stream, captured, .. } = self.call;
        if !captured {
            if !thread.session.timers.is_started() && device != DeviceId::UNKNOWN {
                thread.session.start_timer(library);
            }
            let handle = if stream.0 == 0 { None } else { to.map(|to| Handle(to.address())) };
            self.submission = Some(Submission {
                library,
                handle,
                stream,
                device,
                handover,
                is_graph: false,
                has_bodies: false,
                runs,
            });
        }
    }
}

/// Lets a call that gives `stream` work go unrecorded in a pause.
#[inline(always)]
pub fn skip_work(driver: &impl Vendor, thread: &ThreadState, state: &CallState, stream: Stream) -> Action {
    let prior_work = &thread.session.timers.prior_work;
    if !prior_work.exists() {
        let stream = stream.explicit(state.per_thread);
        if stream == Stream::LEGACY || driver.is_capturing(stream) != Some(true) {
            prior_work.add();
        }
    }
    let stamp = Stamp::now();
    if !stamp.is_bypassed()
        && prior_work.exists()
        && !prior_work.has_captures()
        && !thread.session.window.is_open()
    {
        stamp.bypass();
    }
    Action::Skip
}

/// Fills in where the call goes, and gives the handle that `stream` stands for.
#[inline(always)]
pub fn locate_call(
    driver: &'static impl Vendor,
    thread: &mut ThreadState,
    state: &mut CallState,
    stream: Option<Stream>,
) -> Option<Stream> {
    let stream = stream.map(|stream| stream.explicit(state.per_thread));
    let Location { device, stream: id, captured } = locate(driver, thread, stream);
    state.call.device = device;
    state.call.stream = id;
    state.call.captured = captured;
    stream
}

/// What it costs to drop a record of `count` operations of this call.
pub fn loss(call: &Call, count: u32) -> Loss {
    if call.ran() { Loss::Operations(count.into()) } else { Loss::Other }
}

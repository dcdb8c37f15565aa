//! A kernel launch. It is most of all calls, and so has a short path of its own.

use super::call::{Action, CallArgs, CallState, Records, locate_call, loss, skip_work};
use super::thread::ThreadState;
use super::vendor::Vendor;
use super::{graphs, nodes};
use crate::runtime::{CancelGuard, Startup};
use crate::timers::Handover;
use gputrace_ffi::types::{Function, Stream};
use gputrace_trace::record::{Call, KernelResources, Launch};
use gputrace_trace::ring::Loss;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Handle, StackId};

/// The default stands for arguments that the driver will refuse.
#[derive(Clone, Copy, Default)]
pub struct Kernel {
    pub function: Function,
    /// `function` is the address of the kernel's host function.
    pub is_stub: bool,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: Stream,
}

impl Kernel {
    #[inline(always)]
    pub(super) fn name(&self, driver: &impl Vendor, thread: &mut ThreadState, is_new: &mut bool) -> TextId {
        let handle = Handle(self.function.address());
        let handles = &thread.session.handles;
        thread.kernel_name(handle, move || {
            *is_new = true;
            let name = if self.is_stub {
                driver.stub_name(self.function)
            } else {
                driver.kernel_name(self.function)
            };
            name.or_else(|| handles.kernel_name(handle)).inspect(|name| driver.note_kernel(name))
        })
    }

    #[inline(always)]
    pub(super) fn record(&self, call: Call, name: TextId, stack: StackId) -> Launch {
        Launch { call, name, grid: self.grid.into(), block: self.block.into(), shared: self.shared, stack }
    }

    #[inline(always)]
    pub(super) fn push(&self, thread: &mut ThreadState, call: Call, name: TextId, stack: StackId) {
        thread.recorder.push(&self.record(call, name, stack), loss(&call, 1));
    }

    /// Runs after a thread's first launch of it.
    #[cold]
    fn describe(&self, driver: &impl Vendor, thread: &mut ThreadState, name: TextId) {
        let _no_cancel = CancelGuard::new();
        graphs::inspect_kernel(driver, thread.session, self.function);
        if let Some(found) = driver.kernel_resources(self.function) {
            let (registers, static_shared) = (found.registers, found.static_shared);
            let resources = KernelResources { name, block: self.block.into(), registers, static_shared };
            thread.recorder.push(&resources, Loss::Other);
        }
    }
}

impl CallArgs for Kernel {
    const IS_KERNEL: bool = true;

    #[inline(always)]
    fn as_kernel(&self) -> Option<&Kernel> {
        Some(self)
    }

    #[inline(always)]
    fn before(
        &self,
        driver: &'static impl Vendor,
        thread: &mut ThreadState,
        state: &mut CallState,
    ) -> Action {
        if !thread.session.window.is_open() {
            // The graph may be replayed once recording is on.
            state.is_paused = nodes::is_captured(driver, thread, self.stream.explicit(state.per_thread));
            if !state.is_paused {
                return skip_work(driver, thread, state, self.stream);
            }
        }
        let stream = locate_call(driver, thread, state, Some(self.stream));
        state.name = self.name(driver, thread, &mut state.is_new_kernel);
        let handover = if Startup::get().launches_block { Handover::DuringCall } else { Handover::AtReturn };
        let runs = thread.count_run(Handle(self.function.address()));
        state.submit(driver, thread, stream, handover, runs);
        thread.recorder.prepare::<Launch>();
        Action::Record
    }

    #[inline(always)]
    fn has_stack(&self) -> bool {
        true
    }

    #[inline(always)]
    fn waits(&self) -> bool {
        false
    }

    #[inline(always)]
    fn after(&self, driver: &'static impl Vendor, thread: &mut ThreadState, state: &CallState) -> Records {
        if !state.is_paused {
            self.push(thread, state.call, state.name, state.stack);
        }
        if state.call.captured {
            nodes::captured(driver, thread, state, self.stream);
        }
        if state.is_new_kernel && state.call.result == 0 {
            self.describe(driver, thread, state.name);
        }
        if state.is_paused { Records::NotPushed } else { Records::Pushed }
    }
}

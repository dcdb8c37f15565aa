//! Follows the end of a context, which takes its memory, kernels and events with it.

use crate::runtime::fast_path;
use crate::session::{Session, handles};
use crate::timers::{ContextChange, ContextGuard};
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::types::{Context, GreenContext};
use gputrace_trace::record::{Call, Memory, MemoryAction};
use gputrace_trace::units::Handle;

/// What a call does to a context. A number is the device whose primary context is meant.
#[derive(Clone, Copy)]
pub enum Lifetime {
    Retain,
    /// It ends the context if that was the last reference.
    Release(u32),
    Reset(u32),
    Destroy(Context),
    DestroyGreen(GreenContext),
}

/// Such a call, under way.
pub struct PendingChange {
    lifetime: Lifetime,
    /// The context that it may end.
    context: Option<Handle>,
    _guard: Option<ContextGuard>,
}

impl Lifetime {
    pub fn begin(self, driver: &impl Gpu, session: &Session) -> PendingChange {
        let context = match self {
            Self::Retain => None,
            Self::Release(device) | Self::Reset(device) => driver.primary_context(device),
            Self::Destroy(context) => Some(context),
            Self::DestroyGreen(green) => driver.context_of_green(green),
        };
        let context = context.map(|context| Handle(context.address()));
        let is_certain = !matches!(self, Self::Release(_));
        let change =
            context.map_or(ContextChange::Begin, |context| ContextChange::End { context, is_certain });
        let _guard = session.timers.current().map(|timer| timer.before_context_change(change));
        PendingChange { lifetime: self, context, _guard }
    }
}

impl PendingChange {
    /// The record of the memory that went with the context, if any did.
    pub fn end(self, driver: &impl Gpu, session: &Session, call: Call) -> Option<Memory> {
        if !call.ran() {
            return None;
        }
        let owner = self.context?;
        // The next context may have the same handle.
        fast_path::invalidate();
        if matches!(self.lifetime, Lifetime::Release(device) if driver.primary_context(device).is_some()) {
            return None;
        }
        if let Some(pinpoint) = &session.pinpoint {
            pinpoint.context_ended(owner);
        }
        match self.lifetime {
            Lifetime::Release(_) => {
                if let Some(timer) = session.timers.current() {
                    timer.context_ended(owner);
                }
            }
            // Its memory and kernels belong to the primary context.
            Lifetime::DestroyGreen(_) => return None,
            _ => {}
        }
        handles::forget_kernel_names();
        Some(Memory { call, action: MemoryAction::Reset, owner, ..Memory::default() })
    }
}

//! What a timer knows of a call's work.

use super::event_api::EventApi;
use gputrace_trace::units::{DeviceId, Handle, StreamId};

/// Work that is about to be given to the GPU.
pub struct Submission {
    /// The copy of the vendor's library that takes it.
    pub library: &'static dyn EventApi,
    /// The stream's handle, if the work goes to one valid stream.
    pub handle: Option<Handle>,
    pub stream: StreamId,
    pub device: DeviceId,
    pub handover: Handover,
    pub is_graph: bool,
    /// It is a graph with conditional nodes, which must be timed even in a pause or outside the sample.
    pub has_bodies: bool,
    /// Which run this is of its kernel, graph or copy function on this thread. Only `--light` counts them.
    pub runs: u64,
}

impl Submission {
    pub fn goes_to(&self, library: &dyn EventApi) -> bool {
        std::ptr::addr_eq(self.library, library)
    }
}

/// When in its call the work reaches the GPU.
#[derive(Clone, Copy)]
pub enum Handover {
    AtReturn,
    DuringCall,
}

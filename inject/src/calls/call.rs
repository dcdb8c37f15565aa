//! What all recorded calls have in common.

use super::place::{Place, locate};
use super::{Vendor, timers};
use crate::thread::Thread;
use crate::timer::{Shape, Submission};
use gputrace_ffi::types::Stream;
use gputrace_trace::record::Call;
use gputrace_trace::ring::Loss;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, Handle};

/// What a row of a hook table makes of the arguments: a [`Kernel`](super::Kernel) or a [`Request`](super::Request).
pub trait Asked: Default {
    /// Runs before the real function. `None` leaves the call unrecorded.
    fn before(&self, driver: &'static impl Vendor, thread: &mut Thread, site: &mut Site) -> Option<()>;
    /// Pushes the call's records. False if it is of no particular kind, and so has none yet.
    fn after(&self, driver: &'static impl Vendor, thread: &mut Thread, site: &Site) -> bool;
}

/// What is known of a call so far.
#[derive(Default)]
pub struct Site {
    pub call: Call,
    /// A null stream means the thread's own.
    pub per_thread: bool,
    /// The call is followed only for the state that it changes.
    pub is_paused: bool,
    /// The kernel, for a launch.
    pub name: TextId,
    /// Set if the call gives the GPU work to time.
    pub submission: Option<Submission>,
}

impl Site {
    /// Says that the call gives the GPU work, unless it is being captured.
    #[inline(always)]
    pub fn submit(
        &mut self,
        library: &'static impl Vendor,
        to: Option<Stream>,
        shape: Shape,
        graph: Option<u64>,
    ) {
        let Call { api, device, stream, captured, .. } = self.call;
        if !captured {
            let kind = graph.unwrap_or(u64::from(self.name.0) << 32 | u64::from(api.0));
            let handle = to.filter(|_| stream.0 != 0).map(|to| Handle(to.address()));
            self.submission =
                Some(Submission { library, handle, stream, device, shape, is_graph: graph.is_some(), kind });
        }
    }
}

/// Fills in where the call goes, and gives the handle that `stream` stands for.
#[inline(always)]
pub fn place_call(
    driver: &'static impl Vendor,
    thread: &mut Thread,
    site: &mut Site,
    stream: Option<Stream>,
) -> Option<Stream> {
    let stream = stream.map(|stream| stream.explicit(site.per_thread));
    let Place { device, stream: id, captured } = locate(driver, thread, stream);
    (site.call.device, site.call.stream, site.call.captured) = (device, id, captured);
    // The driver was started by a call that we did not see.
    if !thread.session.timers.is_started() && device != DeviceId::UNKNOWN {
        timers::start(thread.session, driver);
    }
    stream
}

/// What it costs to drop a record of `count` operations of this call.
pub fn loss(call: &Call, count: u32) -> Loss {
    if call.ran() { Loss::Operations(count.into()) } else { Loss::Other }
}

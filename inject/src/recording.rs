//! The one path that every interposed call takes, whatever the vendor.
//!
//! Its state is filled in where it lies. Moving it about would cost as much as all the rest.

use crate::calls::{DriverCall, Vendor};
use crate::shield::{is_stopped, shielded};
use crate::thread::{Inside, Thread};
use crate::timer::{Submission, Timer};
use gputrace_trace::record::{Call, Unreturned};
use gputrace_trace::text::TextId;
use gputrace_trace::units::Time;

/// What is known of a call so far.
#[derive(Default)]
pub struct Site {
    pub call: Call,
    /// The kernel, for a launch.
    pub name: TextId,
    /// Set if the call gives the GPU work to time.
    pub submission: Option<Submission>,
    timer: Option<&'static dyn Timer>,
}

/// Runs `forward` exactly once and returns its result, recording the call if that is possible.
#[inline(always)]
pub fn record<V: Vendor>(call: &mut DriverCall<'_, '_, V>, forward: &mut dyn FnMut(usize) -> u32) -> u32 {
    let Some(mut inside) = Inside::enter().filter(|_| !is_stopped()) else { return forward(call.real) };
    let mut site = Site::default();
    let thread = shielded(|| {
        let thread = inside.thread()?;
        call.before(thread, &mut site)?;
        begin(thread, &mut site);
        Some(thread)
    });
    let result = forward(call.real);
    if let Some(Some(thread)) = thread {
        shielded(|| {
            (site.call.duration, site.call.result) = (Time::now().since(site.call.start), result);
            // These may block, so they come while the thread is still known to be in the call.
            if let Some(timer) = site.timer {
                site.call.correlation = timer.end(&mut thread.ticket, &site.call);
            }
            if let Some(marking) = thread.marking.take() {
                marking.end(thread.session, &site.call);
            }
            call.after(thread, &site);
        });
    }
    result
}

#[inline(always)]
fn begin(thread: &mut Thread, site: &mut Site) {
    if let Some(work) = &site.submission {
        if let Some(pinpoint) = &thread.session.pinpoint {
            thread.marking = pinpoint.begin(thread.session, work);
        }
        if let Some(timer) = thread.session.timers.current() {
            if thread.sampler.as_mut().is_none_or(|sampler| sampler.chooses(work)) {
                timer.begin(work, &mut thread.ticket);
                site.timer = Some(timer);
            } else {
                timer.skip();
            }
        }
    }
    (site.call.thread, site.call.start) = (thread.id, Time::now());
    let Call { api, start, stream, .. } = site.call;
    thread.recorder.enter(&Unreturned { api, thread: thread.id, start, stream, name: site.name });
}

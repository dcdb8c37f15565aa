//! The one path that every interposed call takes, whatever the vendor.

use crate::shield::{is_stopped, shielded};
use crate::thread::{Inside, Thread};
use crate::timer::Submission;
use gputrace_trace::record::{Call, Unreturned};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Correlation, DeviceId, StreamId, Time};

/// What is known of a call before it is made.
pub struct Site {
    pub device: DeviceId,
    pub stream: StreamId,
    pub captured: bool,
    /// The kernel, for a launch.
    pub name: TextId,
    /// Set if the call gives the GPU work to time.
    pub submission: Option<Submission>,
}

impl Site {
    /// For a call that concerns no device.
    pub fn nowhere() -> Self {
        let (device, stream) = (DeviceId::UNKNOWN, StreamId(0));
        Self { device, stream, captured: false, name: TextId::NONE, submission: None }
    }
}

/// A vendor's view of one call.
pub trait Intercepted {
    /// The function's name.
    fn api(&self) -> &'static [u8];
    /// Looks at the arguments, before the real function sees them. `None` leaves the call unrecorded.
    fn before(&mut self, thread: &mut Thread) -> Option<Site>;
    /// Pushes the call's records.
    fn after(&mut self, thread: &mut Thread, call: Call, site: &Site);
}

/// Runs `forward` exactly once and returns its result, recording the call if that is possible.
#[inline]
pub fn record(mut intercepted: impl Intercepted, forward: &mut dyn FnMut() -> u32) -> u32 {
    let Some(mut inside) = Inside::enter().filter(|_| !is_stopped()) else { return forward() };
    let begun = shielded(|| {
        let thread = inside.thread()?;
        let site = intercepted.before(thread)?;
        let api = thread.api(intercepted.api());
        let (session, work) = (thread.session, site.submission.as_ref());
        let marking = work.and_then(|work| session.pinpoint.as_ref()?.begin(session, work));
        let timing = work.zip(session.timers.current()).map(|(work, timer)| (timer, timer.begin(work)));
        let start = Time::now();
        thread.recorder.enter(&Unreturned {
            api,
            thread: thread.id,
            start,
            stream: site.stream,
            name: site.name,
        });
        Some((thread, site, api, marking, timing, start))
    });
    let result = forward();
    if let Some(Some((thread, site, api, marking, timing, start))) = begun {
        shielded(|| {
            let duration = Time::now().since(start);
            let mut call = Call {
                api,
                thread: thread.id,
                start,
                duration,
                result,
                device: site.device,
                stream: site.stream,
                correlation: Correlation(0),
                captured: site.captured,
                continued: false,
            };
            if let Some((timer, ticket)) = timing {
                call.correlation = timer.end(ticket, &call);
            }
            // Like the timer's, this comes while the thread is still known to be in the call: it may block.
            if let Some(marking) = marking {
                marking.end(thread.session, &call);
            }
            intercepted.after(thread, call, &site);
        });
    }
    result
}

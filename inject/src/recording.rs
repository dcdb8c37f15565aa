//! The one path that every interposed call takes, whatever the vendor.
//!
//! Its state is filled in where it lies. Moving it about would cost as much as all the rest.

use crate::calls::{Asked, Site, Vendor, vendor_of};
use crate::interpose::Hook;
use crate::shield::{Shield, is_stopped};
use crate::thread::{Inside, Thread};
use crate::timer::Timer;
use gputrace_ffi::gpu::ERROR_NO_DEVICE;
use gputrace_trace::record::{Call, InFlightCall, Other, Topic};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::DeviceId;

/// Has `forward` call the real function of `route`, exactly once, and records that if it is possible.
#[inline(never)]
pub fn intercept<V: Vendor, A: Asked>(
    hook: &'static Hook<V>,
    route: usize,
    per_thread: bool,
    describe: &dyn Fn(&V, &mut A),
    forward: &dyn Fn(usize) -> u32,
) -> u32 {
    // A weak reference finds our export even where there is no driver.
    let Some((real, route)) = hook.target(route) else { return ERROR_NO_DEVICE };
    let Some(mut inside) = Inside::enter().filter(|_| !is_stopped()) else { return forward(real) };
    let (shield, mut asked, mut site) = (Shield::new(), A::default(), Site { per_thread, ..Site::default() });
    let begun = shield.run(|| {
        let (thread, driver) = (inside.thread()?, vendor_of(real, route));
        (site.call.api, site.call.device) = (thread.api(hook.name), DeviceId::UNKNOWN);
        if let Some(driver) = driver {
            describe(driver, &mut asked);
            asked.before(driver, thread, &mut site)?;
        }
        let timer = begin(thread, &mut site);
        Some((thread, driver, timer))
    });
    let result = forward(real);
    if let Some(Some((thread, driver, timer))) = begun {
        shield.run(|| {
            end::<V>(thread, &mut site.call, timer, result);
            match driver.is_some_and(|driver| asked.after(driver, thread, &site)) {
                false if !site.is_paused => thread.recorder.push(&Other { call: site.call }, Loss::Other),
                _ => thread.recorder.leave(),
            }
        });
    }
    result
}

/// Gives the timer, if the call is timed.
#[inline(always)]
fn begin(thread: &mut Thread, site: &mut Site) -> Option<&'static dyn Timer> {
    let timer = site.submission.as_ref().and_then(
        #[inline(always)]
        |work| {
            if let Some(pinpoint) = &thread.session.pinpoint {
                thread.marking = pinpoint.begin(thread.session, work);
            }
            let timer = thread.session.timers.current()?;
            if thread.sampler.as_mut().is_some_and(|sampler| !sampler.chooses(work)) {
                timer.skip();
                return None;
            }
            timer.begin(work, &mut thread.ticket);
            Some(timer)
        },
    );
    (site.call.thread, site.call.start) = (thread.id, thread.clock.now());
    let Call { api, start, stream, .. } = site.call;
    thread.recorder.enter(&InFlightCall { api, thread: thread.id, start, stream, name: site.name });
    timer
}

/// This may block, so it runs while the thread is still known to be in the call.
#[inline(always)]
fn end<V: Vendor>(thread: &mut Thread, call: &mut Call, timer: Option<&dyn Timer>, result: u32) {
    (call.duration, call.result) = (thread.clock.now().since(call.start), result);
    if let Some(timer) = timer {
        call.correlation = timer.end(&mut thread.ticket, call);
    }
    if let Some(marking) = thread.marking.take() {
        marking.end(thread.session, call);
    }
    if result == ERROR_NO_DEVICE {
        thread.session.note(Topic::WhyEmpty, &format!("The {} found no GPU.", V::NAME));
    }
}

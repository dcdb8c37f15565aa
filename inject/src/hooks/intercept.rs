//! The one path that every interposed call takes, whatever the vendor.
//!
//! Once warm, a launch takes no lock, allocates nothing and makes no system call, apart from what
//! the timer does. Its state is filled in where it lies: moving it would cost as much as all the rest.

use super::calls::thread::ThreadState;
use super::calls::{Action, CallArgs, CallState, Records, Vendor, vendor_of};
use super::hook::Hook;
use crate::runtime::{PanicGuard, ReentrancyGuard, is_stopped};
use crate::timers::{Submission, Timer};
use gputrace_ffi::gpu::ERROR_NO_DEVICE;
use gputrace_trace::clock;
use gputrace_trace::record::{Call, InFlightCall, Other, Topic};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::{DeviceId, Time};

/// A call whose recording has begun.
struct Begun<'a, V: 'static> {
    thread: &'a mut ThreadState,
    /// `None` if the vendor's library was not found. The call is then recorded by its name alone.
    driver: Option<&'static V>,
    /// `None` if the call is not timed.
    timer: Option<&'static dyn Timer>,
}

/// Has `forward` call the real function of `route`, exactly once, and records that if it is possible.
#[inline(never)]
pub fn intercept<V: Vendor, A: CallArgs>(
    hook: &'static Hook<V>,
    route: usize,
    per_thread: bool,
    describe: &dyn Fn(&V, &mut A),
    forward: &dyn Fn(usize) -> u32,
) -> u32 {
    // A weak reference finds our export even where there is no driver.
    let Some((real, route)) = hook.target(route) else { return ERROR_NO_DEVICE };
    if is_stopped() {
        return forward(real);
    }
    let Some(mut inside) = ReentrancyGuard::enter() else { return forward(real) };
    let panic_guard = PanicGuard::new();
    let mut args = A::default();
    let mut state = CallState { per_thread, ..CallState::default() };

    let begun = panic_guard.run(|| {
        let thread = ThreadState::current(&mut inside)?;
        if let Some(sources) = &thread.sources {
            sources.prefetch();
        }
        let driver = vendor_of(real, route);
        state.call.api = thread.api(hook.name);
        state.call.device = DeviceId::UNKNOWN;
        if let Some(driver) = driver {
            describe(driver, &mut args);
            if args.before(driver, thread, &mut state) == Action::Skip {
                return None;
            }
            if args.has_stack()
                && let Some(sources) = &mut thread.sources
            {
                let anchor = (&raw const state).addr();
                let kind = std::ptr::from_ref(hook).addr() as u64 ^ u64::from(state.name.0) << 32;
                state.stack = sources.current(&mut thread.recorder, anchor, kind);
            }
        }
        let timer = begin(thread, &mut state);
        Some(Begun { thread, driver, timer })
    });

    let result = forward(real);

    if let Some(Begun { thread, driver, timer }) = begun.flatten() {
        panic_guard.run(|| {
            end::<V>(thread, &mut state.call, timer, result);
            let records = match driver {
                Some(driver) => args.after(driver, thread, &state),
                None => Records::NotPushed,
            };
            if records == Records::NotPushed && !state.is_paused {
                thread
                    .recorder
                    .push(&Other { call: state.call, kind: state.kind, stack: state.stack }, Loss::Other);
            } else {
                thread.recorder.leave();
            }
        });
    }
    result
}

/// Stamps the call, and says in the ring that the thread is in it. Gives the timer, if the call is timed.
#[inline(always)]
fn begin(thread: &mut ThreadState, state: &mut CallState) -> Option<&'static dyn Timer> {
    let timer = match &state.submission {
        Some(work) => begin_work(thread, work),
        None => None,
    };
    state.call.thread = thread.id;
    state.call.start = clock::now();
    let Call { api, start, stream, .. } = state.call;
    if let Some(sources) = &thread.sources {
        sources.whereabouts.enter_call(start);
    }
    thread.recorder.enter(&InFlightCall {
        api,
        thread: thread.id,
        start,
        stream,
        name: state.name,
        stack: state.stack,
    });
    timer
}

/// Tells the marks and the timer of the work that the call gives the GPU.
#[inline(always)]
fn begin_work(thread: &mut ThreadState, work: &Submission) -> Option<&'static dyn Timer> {
    if let Some(pinpoint) = &thread.session.pinpoint {
        thread.pending_mark = pinpoint.begin(work);
    }
    let timer = thread.session.timers.current()?;
    if let Some(sampler) = &mut thread.sampler
        && !work.has_bodies
        && !sampler.chooses(work.kind, work.is_graph, Time::now)
    {
        timer.skip();
        return None;
    }
    timer.begin(work, &mut thread.timer_state);
    Some(timer)
}

/// This may block, so it runs while the thread is still known to be in the call.
#[inline(always)]
fn end<V: Vendor>(thread: &mut ThreadState, call: &mut Call, timer: Option<&dyn Timer>, result: u32) {
    call.duration = clock::now().since(call.start);
    call.result = result;
    if let Some(sources) = &thread.sources {
        sources.whereabouts.leave_call(call.start + call.duration);
    }
    if let Some(timer) = timer {
        call.correlation = timer.end(&mut thread.timer_state, call);
    }
    if let Some(mark) = thread.pending_mark.take() {
        mark.end(thread.session.writer, call);
    }
    if result == ERROR_NO_DEVICE {
        thread.session.writer.note(Topic::WhyEmpty, &format!("The {} found no GPU.", V::NAME));
    }
}

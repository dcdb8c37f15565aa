//! The path that every interposed call takes, whatever the vendor. A launch may leave it early: in a pause, or to
//! repeat the one before.
//!
//! Once warm, a launch takes no lock, allocates nothing and makes no system call, apart from what
//! the timer does. Its state is filled in where it lies: moving it would cost as much as all the rest.

use super::calls::thread::ThreadState;
use super::calls::{Action, CallArgs, CallState, Records, Vendor, repeat, vendor_of};
use super::hook::Hook;
use crate::runtime::fast_path::{self, Stamp};
use crate::runtime::{PanicGuard, ReentrancyGuard, is_stopped, options};
use crate::timers::Timer;
use gputrace_ffi::gpu::ERROR_NO_DEVICE;
use gputrace_trace::clock;
use gputrace_trace::record::{Call, InFlightCall, Other, TimerKind, Topic};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::DeviceId;

/// A call whose recording has begun.
struct Begun<'a, V: 'static> {
    thread: &'a mut ThreadState,
    /// `None` if the vendor's library was not found. The call is then recorded by its name alone.
    driver: Option<&'static V>,
    /// `None` if the call is not timed.
    timer: Option<&'static dyn Timer>,
    /// A launch like it may need nothing but its record.
    is_plain: bool,
}

/// Has `forward` call the real function of `route`, exactly once, and records that if it is possible.
#[inline(always)]
pub fn enter<V: Vendor, A: CallArgs, T: Copy>(
    hook: &'static Hook<V>,
    route: usize,
    per_thread: bool,
    arguments: T,
    describe: impl Fn(&V, T) -> A,
    forward: impl Fn(usize, T) -> u32,
) -> u32 {
    if A::IS_KERNEL
        && let Some((real, _)) = hook.bound(route)
        && Stamp::now().is_bypassed()
    {
        return forward(real, arguments);
    }
    record(hook, route, per_thread, &{ arguments }, describe, forward)
}

/// It is compiled once for each row, with the short path of a launch in a straight line.
#[inline(never)]
fn record<V: Vendor, A: CallArgs, T: Copy>(
    hook: &'static Hook<V>,
    route: usize,
    per_thread: bool,
    arguments: &T,
    describe: impl Fn(&V, T) -> A,
    forward: impl Fn(usize, T) -> u32,
) -> u32 {
    if A::IS_KERNEL
        && fast_path::has_repeats()
        && let Some((real, route)) = hook.bound(route)
        && let Some(driver) = route.library.get()
        && let Some(kernel) = describe(driver, *arguments).as_kernel()
        && let Some(result) =
            repeat(driver, real, kernel, per_thread, Stamp::now(), || forward(real, *arguments))
    {
        return result;
    }
    let describe = |driver: &V, args: &mut A| *args = describe(driver, *arguments);
    intercept(hook, route, per_thread, &describe, &|real| forward(real, *arguments))
}

#[inline(never)]
fn intercept<V: Vendor, A: CallArgs>(
    hook: &'static Hook<V>,
    route: usize,
    per_thread: bool,
    describe: &dyn Fn(&V, &mut A),
    forward: &dyn Fn(usize) -> u32,
) -> u32 {
    // A weak reference finds our export even where there is no driver.
    let Some((real, route)) = hook.target(route) else { return ERROR_NO_DEVICE };
    let stamp = Stamp::now();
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
        let (mut timer, mut is_plain) = (None, false);
        if let Some(driver) = driver {
            describe(driver, &mut args);
            if args.before(driver, thread, &mut state) == Action::Skip {
                return None;
            }
            let Needs { time, stack, is_dense } = needs(thread, &state, &args);
            timer = time;
            if stack && let Some(sources) = &mut thread.sources {
                let anchor = (&raw const state).addr();
                let kind = std::ptr::from_ref(hook).addr() as u64 ^ u64::from(state.name.0) << 32;
                state.stack = sources.current(&mut thread.recorder, anchor, kind, is_dense);
            } else {
                is_plain = A::IS_KERNEL && timer.is_none() && allows_repeats(thread);
            }
        }
        begin(thread, &mut state, timer);
        Some(Begun { thread, driver, timer, is_plain })
    });

    let result = forward(real);

    if let Some(Begun { thread, driver, timer, is_plain }) = begun.flatten() {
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
            if is_plain && let Some((driver, kernel)) = driver.zip(args.as_kernel()) {
                thread.precedents.add(driver, real, kernel, &state, stamp);
            }
        });
    }
    result
}

/// What a call gets besides its record.
struct Needs {
    time: Option<&'static dyn Timer>,
    stack: bool,
    /// The calls around it get their stacks too.
    is_dense: bool,
}

/// With `--light`, work outside the sample gets neither, unless the host waits for it.
#[inline(always)]
fn needs(thread: &mut ThreadState, state: &CallState, args: &impl CallArgs) -> Needs {
    let time = state.submission.as_ref().and_then(|_| thread.session.timers.current());
    let mut needs = Needs { time, stack: args.has_stack(), is_dense: true };
    if let Some(sampler) = &mut thread.sampler {
        let skipped = state
            .submission
            .as_ref()
            .filter(|work| !sampler.chooses(work.runs, work.is_graph, clock::now()) && !work.has_bodies);
        needs.is_dense = sampler.is_dense() || options().needs_each_stack();
        if let Some(work) = skipped
            && let Some(timer) = needs.time.take()
        {
            timer.skip(work);
            needs.stack &= needs.is_dense || args.waits();
        }
    }
    needs
}

/// Whether a launch that is not timed is of no concern to the timer and the marks.
#[inline(always)]
fn allows_repeats(ThreadState { session, .. }: &ThreadState) -> bool {
    session.pinpoint.is_none()
        && session.timers.is_started()
        && session.timers.current().is_none_or(|timer| timer.kind() == TimerKind::Events)
}

/// Tells the marks and the timer of the call's work, stamps the call, and says in the ring that the thread is in it.
#[inline(always)]
fn begin(thread: &mut ThreadState, state: &mut CallState, timer: Option<&dyn Timer>) {
    if let Some(work) = &state.submission {
        if let Some(pinpoint) = &thread.session.pinpoint {
            thread.pending_mark = pinpoint.begin(work);
        }
        if let Some(timer) = timer {
            timer.begin(work, &mut thread.timer_state);
        }
    }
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

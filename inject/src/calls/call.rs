//! One driver call as the recording path sees it: where it goes, and which records it makes.

use super::arguments::Accepted;
use super::contexts::Changing;
use super::memory::{Allocation, Change};
use super::place::{Place, introduce, kernel_name, locate};
use super::{Kernel, Request, Vendor, timers, vendor_of};
use crate::interpose::{Hook, Route};
use crate::recording::{Site, record};
use crate::thread::{self, Thread};
use crate::timer::Submission;
use gputrace_ffi::gpu::ERROR_NO_DEVICE;
use gputrace_ffi::types::Function;
use gputrace_trace::record::{self, Call, Dim, Launch, Memory, Other, Replay, Space, Topic, Transfer, Wait};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::{DeviceId, Handle};

/// Records the call, and has `forward` make it to the real function of `route`.
pub fn intercept<'a, V: Vendor>(
    hook: &'static Hook<V>,
    route: usize,
    per_thread: bool,
    describe: &dyn Fn(&V, &mut Request<'a>),
    forward: &mut dyn FnMut(usize) -> u32,
) -> u32 {
    // A weak reference finds our export even where there is no driver.
    let Some((real, route)) = hook.target(route) else { return ERROR_NO_DEVICE };
    let (request, changing) = (Request::Other, None);
    record(
        &mut DriverCall { hook, real, route, per_thread, describe, request, changing, is_paused: false },
        forward,
    )
}

pub struct DriverCall<'a, 'r, V: 'static> {
    hook: &'static Hook<V>,
    pub real: usize,
    route: &'a Route<V>,
    per_thread: bool,
    describe: &'a dyn Fn(&V, &mut Request<'r>),
    request: Request<'r>,
    changing: Option<Changing>,
    is_paused: bool,
}

pub fn dim([x, y, z]: [u32; 3]) -> Dim {
    Dim { x, y, z }
}

/// What it costs to drop a record of `count` operations of this call.
fn loss(call: &Call, count: u32) -> Loss {
    if call.ran() { Loss::Operations(count.into()) } else { Loss::Other }
}

impl<V: Vendor> DriverCall<'_, '_, V> {
    /// Looks at the arguments, before the real function sees them. `None` leaves the call unrecorded.
    #[inline(always)]
    pub fn before(&mut self, thread: &mut Thread, site: &mut Site) -> Option<()> {
        (site.call.api, site.call.device) = (thread.api(self.hook.name.to_bytes()), DeviceId::UNKNOWN);
        let Some(driver) = vendor_of(self.real, self.route) else { return Some(()) };
        (self.describe)(driver, &mut self.request);
        if let Request::Profile(is_on) = self.request {
            crate::window::follow_profiler(is_on);
        }
        self.is_paused = !thread.session.window.is_open(thread.session);
        if self.is_paused && !self.request.changes_state() {
            return None;
        }
        if matches!(self.request, Request::Init) {
            return Some(());
        }
        let stream = self.request.stream().map(|stream| stream.explicit(self.per_thread));
        let Place { device, stream: id, captured } = locate(driver, thread, stream);
        (site.call.device, site.call.stream, site.call.captured) = (device, id, captured);
        // The driver was started by a call that we did not see.
        if !thread.session.timers.is_started() && device != DeviceId::UNKNOWN {
            timers::start(thread.session, driver);
        }
        match self.request {
            Request::Launch(ref kernel) => site.name = kernel_name(driver, thread, kernel),
            Request::Context(lifetime) => self.changing = Some(lifetime.begin(driver, thread.session)),
            Request::Memory(Change::Allocate(Allocation { space: Space::Managed, .. }), _)
            | Request::Prefetch(..) => {
                thread.session.timers.note_managed_memory(thread.session);
            }
            _ => {}
        }
        if let Some(shape) = self.request.shape().filter(|_| !captured) {
            let (is_graph, kind) = match self.request {
                Request::Replay(graph, _) => (true, graph),
                _ => (false, u64::from(site.name.0) << 32 | u64::from(site.call.api.0)),
            };
            let handle = stream.filter(|_| id.0 != 0).map(|stream| Handle(stream.address()));
            site.submission =
                Some(Submission { library: driver, handle, stream: id, device, shape, is_graph, kind });
        }
        Some(())
    }

    /// Pushes the call's records.
    #[inline(always)]
    pub fn after(&mut self, thread: &mut Thread, site: &Site) {
        let call = site.call;
        if let Request::Launch(Kernel { grid, block, shared, .. }) = self.request
            && call.result != ERROR_NO_DEVICE
        {
            let launch = Launch { call, name: site.name, grid: dim(grid), block: dim(block), shared };
            return thread.recorder.push(&launch, loss(&call, 1));
        }
        let driver = self.route.library.get();
        match driver.is_some_and(|driver| self.push_records(driver, thread, call)) {
            false if !self.is_paused => thread.recorder.push(&Other { call }, Loss::Other),
            _ => thread.recorder.leave(),
        }
    }

    /// False if the call is of no particular kind, and so has no record yet.
    #[inline(never)]
    fn push_records(&mut self, driver: &'static V, thread: &mut Thread, call: Call) -> bool {
        let accepted = Accepted::check(call.result);
        if call.result == ERROR_NO_DEVICE {
            thread.session.note(Topic::WhyEmpty, &format!("The {} found no GPU.", V::NAME));
        }
        match self.request {
            Request::LaunchOnDevices(ref list, count) => {
                let parts = accepted.map(|accepted| list.read(accepted, count)).unwrap_or_default();
                for (index, part) in parts.iter().enumerate() {
                    let Place { device, stream, .. } =
                        locate(driver, thread, Some(part.stream.explicit(false)));
                    let call = Call { device, stream, continued: index > 0, ..call };
                    let name = kernel_name(driver, thread, part);
                    let launch = Launch {
                        call,
                        name,
                        grid: dim(part.grid),
                        block: dim(part.block),
                        shared: part.shared,
                    };
                    thread.recorder.push(&launch, loss(&call, 1));
                }
                return !parts.is_empty();
            }
            Request::Replay(graph, _) => {
                thread.recorder.push(&Replay { call, graph: Handle(graph) }, Loss::Other)
            }
            Request::Copy(ref copies, _) | Request::BlockingCopy(ref copies, _) => {
                let blocking = !matches!(self.request, Request::Copy(_, Some(_)));
                let mut continued = false;
                copies.describe(driver, accepted, |transfer| {
                    let call = Call { continued: std::mem::replace(&mut continued, true), ..call };
                    let transfer = Transfer { call, blocking, ..transfer };
                    thread.recorder.push(&transfer, loss(&call, transfer.count));
                });
                return continued;
            }
            Request::Memory(ref change, _) => {
                let mut memory = Memory { paused: self.is_paused, ..change.describe(driver, call) };
                if let Some(device) = memory.call.device.known().filter(|_| call.ran()) {
                    memory.call.device = introduce(driver, thread, device);
                }
                thread.recorder.push(&memory, Loss::Other);
            }
            Request::Wait(_) => thread.recorder.push(&Wait { call }, Loss::Other),
            Request::Prefetch(ref sizes, _) => {
                thread.recorder.push(&record::Prefetch { call, bytes: sizes.bytes(accepted) }, Loss::Other);
            }
            Request::Context(_) => {
                let ended = self.changing.take().and_then(|it| it.end(driver, thread.session, call));
                let ended = ended.map(|memory| Memory { paused: self.is_paused, ..memory });
                return ended.inspect(|memory| thread.recorder.push(memory, Loss::Other)).is_some();
            }
            Request::Init => {
                initialized(thread, driver, call.result);
                return false;
            }
            _ => {
                accepted.and_then(|accepted| self.learn(driver, thread, accepted));
                return false;
            }
        }
        true
    }

    /// Notes what a look-up or an unload says about the program's handles.
    fn learn(&self, driver: &V, thread: &Thread, accepted: Accepted) -> Option<()> {
        let (session, handle) = (thread.session, |function: Function| Handle(function.address()));
        match self.request {
            Request::Unload => thread::forget_kernel_names(),
            Request::FindKernel(out, name) if !driver.knows_kernel_names() => {
                session.handles.name_kernel(handle(out.read(accepted)?), name.read(accepted));
            }
            Request::AliasKernel(out, kernel) if !driver.knows_kernel_names() => {
                let name = session.handles.kernel_name(handle(kernel))?;
                session.handles.name_kernel(handle(out.read(accepted)?), &name);
            }
            Request::FindVariable(out) if driver.pointer_info(out.read(accepted)?)?.managed => {
                session.timers.note_managed_memory(session);
            }
            _ => {}
        }
        Some(())
    }
}

#[cold]
fn initialized<V: Vendor>(thread: &Thread, driver: &'static V, result: u32) {
    crate::interpose::report_untraced(thread.session);
    match result {
        0 => timers::start(thread.session, driver),
        ERROR_NO_DEVICE => {}
        _ => {
            thread.session.note(Topic::WhyEmpty, &format!("The {} did not start (error {result}).", V::NAME))
        }
    }
}

//! From a request to its records.

use super::arguments::Accepted;
use super::call::{Asked, Site, loss, place_call};
use super::memory::{Allocation, Change};
use super::place::{Place, introduce, kernel_name, locate};
use super::{Request, Vendor, timers};
use crate::shield::Uncancelled;
use crate::thread::{self, Thread};
use crate::timer::Shape;
use gputrace_ffi::gpu::ERROR_NO_DEVICE;
use gputrace_ffi::types::Function;
use gputrace_trace::record::{self, Call, Memory, Replay, Space, Topic, Transfer, Wait};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::Handle;

impl Asked for Request<'_> {
    fn before(&self, driver: &'static impl Vendor, thread: &mut Thread, site: &mut Site) -> Option<()> {
        let _uncancelled = Uncancelled::new();
        let session = thread.session;
        if let Request::Profile(is_on) = *self {
            crate::window::follow_profiler(is_on);
        }
        site.is_paused = !session.window.is_open(session);
        if site.is_paused && !self.changes_state() {
            return None;
        }
        if matches!(self, Request::Init) {
            return Some(());
        }
        let stream = place_call(driver, thread, site, self.stream());
        match *self {
            Request::Context(lifetime) => thread.changing = Some(lifetime.begin(driver, session)),
            Request::Memory(Change::Allocate(Allocation { space: Space::Managed, .. }), _)
            | Request::Prefetch(..) => session.timers.note_managed_memory(session),
            Request::Replay(graph, _) => site.submit(driver, stream, Shape::MayRunDuringCall, Some(graph)),
            _ if self.is_work() => site.submit(driver, stream, Shape::MayRunDuringCall, None),
            _ => {}
        }
        Some(())
    }

    fn after(&self, driver: &'static impl Vendor, thread: &mut Thread, site: &Site) -> bool {
        let _uncancelled = Uncancelled::new();
        let (call, accepted) = (site.call, Accepted::check(site.call.result));
        match *self {
            Request::LaunchOnDevices(ref list, count) => {
                let parts = accepted.map(|accepted| list.read(accepted, count)).unwrap_or_default();
                for (index, part) in parts.iter().enumerate() {
                    let Place { device, stream, .. } =
                        locate(driver, thread, Some(part.stream.explicit(false)));
                    let call = Call { device, stream, continued: index > 0, ..call };
                    let name = kernel_name(driver, thread, part);
                    part.push(thread, call, name);
                }
                return !parts.is_empty();
            }
            Request::Replay(graph, _) => {
                thread.recorder.push(&Replay { call, graph: Handle(graph) }, Loss::Other)
            }
            Request::Copy(ref copies, _) | Request::BlockingCopy(ref copies, _) => {
                let blocking = !matches!(self, Request::Copy(_, Some(_)));
                let mut continued = false;
                copies.describe(driver, accepted, |transfer| {
                    let call = Call { continued: std::mem::replace(&mut continued, true), ..call };
                    let transfer = Transfer { call, blocking, ..transfer };
                    thread.recorder.push(&transfer, loss(&call, transfer.count));
                });
                return continued;
            }
            Request::Memory(ref change, _) => {
                let mut memory = Memory { paused: site.is_paused, ..change.describe(driver, call) };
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
                let ended = thread.changing.take().and_then(|it| it.end(driver, thread.session, call));
                let ended = ended.map(|memory| Memory { paused: site.is_paused, ..memory });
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
}

impl Request<'_> {
    /// Notes what a look-up or an unload says about the program's handles.
    fn learn(&self, driver: &impl Vendor, thread: &Thread, accepted: Accepted) -> Option<()> {
        let (session, handle) = (thread.session, |function: Function| Handle(function.address()));
        match *self {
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

//! One driver call as the recording path sees it: where it goes, and which records it makes.

use super::arguments::{Accepted, List};
use super::copies::Copies;
use super::memory::Change;
use super::{driver_of, timers};
use crate::interpose::{Hook, Route};
use crate::recording::{Intercepted, Site, record};
use crate::thread::{self, Thread};
use crate::timer::Submission;
use gputrace_ffi::cuda::{Context, Driver, ERROR_NO_DEVICE, Function, LaunchParams, Stream};
use gputrace_trace::record::{
    Call, Device, Dim, Launch, Memory, MemoryAction, Other, Replay, Topic, Transfer, Wait,
};
use gputrace_trace::ring::Loss;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, DeviceId, Handle, StreamId};

pub struct Kernel {
    pub function: Function,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub stream: Stream,
}

/// What a call asks of the driver.
pub enum Request<'a> {
    Init,
    Launch(Kernel),
    LaunchOnDevices(List<LaunchParams>, usize),
    Replay(u64, Stream),
    /// With no stream it is a synchronous copy, on the default stream.
    Copy(Copies, Option<Stream>),
    Memory(Change<'a>, Option<Stream>),
    Wait(Option<Stream>),
    /// It frees kernel handles for reuse.
    Unload,
    EndContext(Context),
    /// It may end the primary context of this device.
    EndPrimary(u32),
    Other,
}

impl Request<'_> {
    fn stream(&self) -> Option<Stream> {
        match self {
            Self::Launch(Kernel { stream, .. }) | Self::Replay(_, stream) => Some(*stream),
            Self::Copy(_, stream) => Some(stream.unwrap_or_default()),
            Self::Memory(_, stream) | Self::Wait(stream) => *stream,
            _ => None,
        }
    }

    fn is_gpu_work(&self) -> bool {
        matches!(self, Self::Launch(_) | Self::LaunchOnDevices(..) | Self::Replay(..) | Self::Copy(..))
    }
}

/// Records the call, and has `forward` make it to the real function of `route`.
pub fn intercept(
    hook: &'static Hook<Driver>,
    route: usize,
    per_thread: bool,
    request: &Request<'_>,
    forward: &mut dyn FnMut(usize) -> u32,
) -> u32 {
    // A weak reference finds our export even where there is no driver.
    let Some((real, route)) = hook.target(route) else { return ERROR_NO_DEVICE };
    let call = DriverCall { hook, real, route, per_thread, request, ending: None };
    record(call, &mut || forward(real))
}

struct DriverCall<'a> {
    hook: &'static Hook<Driver>,
    real: usize,
    route: &'a Route<Driver>,
    per_thread: bool,
    request: &'a Request<'a>,
    /// The context that the call may end.
    ending: Option<Context>,
}

/// Finds the stream's id and device, without disturbing a capture.
#[inline]
fn locate(driver: &Driver, thread: &mut Thread, stream: Option<Stream>) -> Site {
    // The legacy stream cannot capture. `None` means that the stream is invalid.
    let capturing =
        stream.and_then(|it| if it == Stream::LEGACY { Some(false) } else { driver.is_capturing(it) });
    let live = stream.filter(|_| capturing == Some(false));
    let device = live.and_then(|stream| driver.stream_device(stream)).or_else(|| driver.current_device());
    Site {
        device: device.map_or(DeviceId::UNKNOWN, |device| introduce(driver, thread, device)),
        stream: StreamId(live.and_then(|stream| driver.stream_id(stream)).unwrap_or(0)),
        captured: capturing == Some(true),
        name: TextId::NONE,
        submission: None,
    }
}

/// Sees to it that the trace describes `device`.
#[inline]
fn introduce(driver: &Driver, thread: &mut Thread, device: u32) -> DeviceId {
    let (id, bit) = (DeviceId(device), 1u64.checked_shl(device).unwrap_or(0));
    if thread.known_devices & bit == 0 {
        thread.known_devices |= bit;
        let session = thread.session;
        if session.is_new_device(id) {
            let info = driver.device_info(device);
            let [name, arch, uuid] =
                [&info.name, info.arch.as_bytes(), info.uuid.as_bytes()].map(|it| session.text(it));
            session.push(&Device { id, name, arch, uuid, memory: Bytes(info.memory) });
        }
    }
    id
}

fn kernel_name(driver: &Driver, thread: &mut Thread, function: Function) -> TextId {
    thread.kernel_name(Handle(function.address()), || driver.kernel_name(function))
}

pub fn dim([x, y, z]: [u32; 3]) -> Dim {
    Dim { x, y, z }
}

/// What it costs to drop a record of `count` operations of this call.
fn loss(call: &Call, count: u32) -> Loss {
    if call.ran() { Loss::Operations(count.into()) } else { Loss::Other }
}

impl Intercepted for DriverCall<'_> {
    #[inline]
    fn api(&self) -> &'static [u8] {
        self.hook.name.to_bytes()
    }

    #[inline]
    fn before(&mut self, thread: &mut Thread) -> Site {
        let driver = driver_of(self.real, self.route).filter(|_| !matches!(self.request, Request::Init));
        let Some(driver) = driver else { return Site::nowhere() };
        let stream = self.request.stream().map(|stream| stream.explicit(self.per_thread));
        let mut site = locate(driver, thread, stream);
        // The driver was started by a call that we did not see.
        if !thread.session.timers.is_started() && site.device != DeviceId::UNKNOWN {
            timers::start(thread.session, driver);
        }
        match *self.request {
            Request::Launch(ref kernel) => site.name = kernel_name(driver, thread, kernel.function),
            Request::EndContext(context) => self.ending = Some(context),
            Request::EndPrimary(device) => self.ending = driver.primary_context(device),
            _ => {}
        }
        if self.request.is_gpu_work() && !site.captured {
            site.submission = Some(Submission);
        }
        site
    }

    #[inline]
    fn after(&mut self, thread: &mut Thread, call: Call, site: &Site) {
        let driver = driver_of(self.real, self.route);
        if !driver.is_some_and(|driver| self.push_records(driver, thread, call, site)) {
            thread.recorder.push(&Other { call }, Loss::Other);
        }
    }
}

impl DriverCall<'_> {
    /// False if the call is of no particular kind, and so has no record yet.
    #[inline]
    fn push_records(&self, driver: &'static Driver, thread: &mut Thread, call: Call, site: &Site) -> bool {
        let accepted = Accepted::check(call.result);
        match *self.request {
            Request::Launch(Kernel { grid, block, shared, .. }) => {
                let launch = Launch { call, name: site.name, grid: dim(grid), block: dim(block), shared };
                thread.recorder.push(&launch, loss(&call, 1));
            }
            Request::LaunchOnDevices(list, count) => {
                let parts = accepted.map_or(&[][..], |accepted| list.read(accepted, count));
                for (index, part) in parts.iter().enumerate() {
                    let Site { device, stream, .. } =
                        locate(driver, thread, Some(part.stream.explicit(false)));
                    let call = Call { device, stream, continued: index > 0, ..call };
                    let name = kernel_name(driver, thread, part.function);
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
            Request::Copy(ref copies, stream) => {
                let mut continued = false;
                copies.describe(driver, accepted, |transfer| {
                    let call = Call { continued: std::mem::replace(&mut continued, true), ..call };
                    let transfer = Transfer { call, blocking: stream.is_none(), ..transfer };
                    thread.recorder.push(&transfer, loss(&call, transfer.count));
                });
                return continued;
            }
            Request::Memory(ref change, _) => {
                let mut memory = change.describe(driver, call);
                if let Some(device) = memory.call.device.known().filter(|_| call.ran()) {
                    memory.call.device = introduce(driver, thread, device);
                }
                thread.recorder.push(&memory, Loss::Other);
            }
            Request::Wait(_) => thread.recorder.push(&Wait { call }, Loss::Other),
            Request::EndContext(_) | Request::EndPrimary(_) => {
                let survives =
                    matches!(*self.request, Request::EndPrimary(device) if driver.is_primary_active(device));
                let Some(context) = self.ending.filter(|_| call.ran() && !survives) else { return false };
                thread::forget_kernel_names();
                let (action, owner) = (MemoryAction::Reset, Handle(context.address()));
                thread.recorder.push(&Memory { call, action, owner, ..Memory::default() }, Loss::Other);
            }
            Request::Unload => {
                thread::forget_kernel_names();
                return false;
            }
            Request::Init => {
                initialized(thread, driver, call.result);
                return false;
            }
            Request::Other => return false,
        }
        true
    }
}

#[cold]
fn initialized(thread: &Thread, driver: &'static Driver, result: u32) {
    crate::interpose::report_untraced(thread.session);
    match result {
        0 => timers::start(thread.session, driver),
        ERROR_NO_DEVICE => {
            thread.session.note(Topic::WhyEmpty, "The CUDA driver found no GPU (cuInit returned error 100).")
        }
        _ => thread.session.note(
            Topic::WhyEmpty,
            &format!("The CUDA driver did not start (cuInit returned error {result})."),
        ),
    }
}

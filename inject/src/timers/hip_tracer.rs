//! The `vendor` timer for HIP: the runtime's tracer callback.
//!
//! The runtime asks the callback about each call, on the calling thread, and stamps the call's work
//! with the id that it answers. The records come later, from a thread of the runtime's, in batches.

use super::choice::TimedLibrary;
use super::hip_names;
use super::submission::Submission;
use super::timer::{EXIT_WAIT, Timer, TimerState};
use crate::context::Window;
use crate::runtime::{AtomicRef, Writer, guarded, leak, options, spawn};
use gputrace_collect::options::GraphDetail;
use gputrace_ffi::c_bytes;
use gputrace_ffi::hip::Runtime;
use gputrace_ffi::hip::tracer::{self, Activity, CALL_DOMAIN, COPY, GPU_DOMAIN, KERNEL, KNOWN_VERSIONS};
use gputrace_trace::record::{ActivityKind, Call, Clock, Direction, GpuActivity, TimerKind, Topic};
use gputrace_trace::ring::Loss;
use gputrace_trace::units::{Bytes, Correlation, DeviceId, GpuTime, Nanos, Time, read_clock};
use rustix::time::ClockId;
use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, Instant};

const YES: i32 = 0;
const NO: i32 = -1;
/// The runtime's ids have 64 bits. Above ours go this flag, and the device plus one.
const IN_GRAPH: u64 = 1 << 32;
const DEVICE_SHIFT: u32 = 33;
/// Far above the highest id of a function.
const FUNCTION_IDS: u32 = 2048;
/// How long no record must come for the last to have come.
const QUIET: Duration = Duration::from_millis(20);

static ACTIVE: AtomicRef<TracerTimer> = AtomicRef::none();

thread_local! {
    /// The id of the call that this thread is in, and whether that call has made GPU work.
    static CALL: Cell<(u64, bool)> = const { Cell::new((0, false)) };
    /// Whether the thread's latest call of the runtime, recorded or not, launches a kernel or a graph.
    static IS_LAUNCHING: Cell<bool> = const { Cell::new(false) };
}

pub struct TracerTimer {
    runtime: &'static Runtime,
    writer: &'static Writer,
    window: &'static Window,
    call_data_size: usize,
    /// By the id of a function.
    launches: Vec<bool>,
    ids: AtomicU32,
    /// One bit for each device that has had work.
    devices: AtomicU64,
    received: AtomicU64,
}

impl TracerTimer {
    pub fn start(
        runtime: &'static Runtime,
        writer: &'static Writer,
        window: &'static Window,
    ) -> Result<&'static Self, String> {
        let (major, minor) = runtime.version;
        let call_data_size = tracer::call_data_size(runtime.version).ok_or(format!(
            "gputrace knows the tracer interface of HIP {KNOWN_VERSIONS}, and this is {major}.{minor}"
        ))?;
        let timer = leak(Self {
            runtime,
            writer,
            window,
            call_data_size,
            launches: (0..FUNCTION_IDS)
                .map(|id| runtime.function_name(id).is_some_and(|name| is_launch(&name)))
                .collect(),
            ids: 0.into(),
            devices: 0.into(),
            received: 0.into(),
        });
        ACTIVE.set(Some(timer));
        timer.collect();
        if !runtime.set_tracer(Some(callback)) {
            return Err("this HIP runtime has no tracer callback".into());
        }
        if options().graphs == GraphDetail::Whole {
            writer.note(Topic::Info, "HIP's tracer cannot time a graph as a whole, so each node is timed.");
        }
        Ok(timer)
    }

    /// Whether the work of calls that have no id is to go untimed.
    fn is_selective(&self) -> bool {
        options().light || !self.window.was_open()
    }

    fn receive(&self, operation: u32, record: &Activity) {
        if record.correlation == 0 && self.is_selective() {
            return;
        }
        let in_graph = record.correlation & IN_GRAPH != 0;
        let is_timed = record.start != 0 && record.end >= record.start;
        let mut activity = GpuActivity {
            correlation: Correlation(record.correlation as u32),
            start: GpuTime(if is_timed { record.start } else { 0 }),
            duration: Nanos(record.end.saturating_sub(record.start)),
            device: DeviceId(((record.correlation >> DEVICE_SHIFT) as u32).wrapping_sub(1)),
            queue: record.queue as u32,
            ..GpuActivity::default()
        };
        if operation == KERNEL {
            // SAFETY: a kernel's record has null or its name, which lives until the callback returns.
            let name = unsafe { c_bytes(record.name_or_bytes as _) };
            let symbol = if in_graph { hip_names::symbol_of(name) } else { None };
            activity.name = self.writer.intern(symbol.as_deref().unwrap_or(name));
            activity.kind = ActivityKind::Kernel;
        } else if in_graph {
            activity.kind = ActivityKind::Transfer;
            activity.direction = direction(record.command);
            activity.bytes = Bytes(record.name_or_bytes as u64);
            if activity.bytes.0 == 0 {
                self.writer.note(Topic::Warning, "HIP gave no size for some copies inside graphs.");
            }
        } else if record.correlation != 0 {
            activity.kind = ActivityKind::Piece;
        } else {
            // The runtime's own business, such as loading a module.
            return;
        }
        self.writer.push_or_lose(&activity, Loss::Activities(1));
        self.received.fetch_add(1, Relaxed);
    }

    /// Waits until `is_done` and no record has come for a while, or until exit can wait no longer.
    fn await_records(&self, is_done: impl Fn() -> bool) {
        let deadline = Instant::now() + EXIT_WAIT;
        loop {
            let was_done = is_done();
            let before = self.received.load(Relaxed);
            std::thread::sleep(if was_done { QUIET } else { Duration::from_millis(1) });
            if (was_done && self.received.load(Relaxed) == before) || Instant::now() > deadline {
                return;
            }
        }
    }
}

fn is_launch(function: &[u8]) -> bool {
    let name = String::from_utf8_lossy(function);
    name.contains("Launch") && !name.contains("HostFunc")
}

/// From an OpenCL command type. A copy between buffers may involve pinned memory, so it tells nothing.
fn direction(command: u32) -> Direction {
    match command {
        0x11f3 | 0x1201 => Direction::DeviceToHost,
        0x11f4 | 0x1202 => Direction::HostToDevice,
        0x1207 => Direction::Memset,
        _ => Direction::Unknown,
    }
}

unsafe extern "C" fn callback(domain: u32, operation: u32, data: *mut c_void) -> i32 {
    let Some(timer) = ACTIVE.get() else { return NO };
    let (id, _) = CALL.get();
    if domain == CALL_DOMAIN {
        IS_LAUNCHING.set(timer.launches.get(operation as usize) == Some(&true));
    }
    match (domain, operation, data as usize) {
        (GPU_DOMAIN, COPY, 0) if id == 0 && timer.is_selective() => return NO,
        // The runtime also asks about kernels as any work ends, and a no would then cost that work its record.
        (GPU_DOMAIN, KERNEL, 0) if id == 0 && IS_LAUNCHING.get() && timer.is_selective() => return NO,
        // Is it wanted? Newer runtimes also pass 1, to say that a record will come.
        (GPU_DOMAIN, KERNEL | COPY, 0 | 1) => CALL.set((id, true)),
        (GPU_DOMAIN, KERNEL | COPY, _) => {
            // SAFETY: in this domain any other pointer is to a record.
            let record = unsafe { &*data.cast() };
            guarded(|| {
                if timer.writer.is_running() {
                    timer.receive(operation, record);
                }
            });
        }
        // SAFETY: the pointer is the runtime's, and the size is that of its version.
        (CALL_DOMAIN, _, 2..) if id != 0 => unsafe { tracer::label_call(data, timer.call_data_size, id) },
        _ => return NO,
    }
    YES
}

impl Timer for TracerTimer {
    fn kind(&self) -> TimerKind {
        TimerKind::Vendor
    }

    fn source(&self) -> &[u8] {
        b"hipRegisterTracerCallback"
    }

    fn misreports_graphs(&self) -> bool {
        self.runtime.misreports_graphs()
    }

    fn begin(&self, work: &Submission, _: &mut TimerState) {
        if work.goes_to(self.runtime) {
            let id = u64::from(self.ids.fetch_add(1, Relaxed) % u32::MAX + 1);
            let device = u64::from(work.device.0.wrapping_add(1)) << DEVICE_SHIFT;
            CALL.set((id | device | if work.is_graph { IN_GRAPH } else { 0 }, false));
            self.devices.fetch_or(1u64.checked_shl(work.device.0).unwrap_or(0), Relaxed);
        }
    }

    fn end(&self, _: &mut TimerState, call: &Call) -> Correlation {
        // A copy that the host did itself makes no work, and no record will come.
        let (id, made_work) = CALL.take();
        Correlation(if made_work && call.ran() { id as u32 } else { 0 })
    }

    fn collect(&self) {
        let host = Time::now();
        let gpu = GpuTime(read_clock(ClockId::Boottime));
        // The two clocks differ by the time spent suspended, so a slow reading is simply left out.
        if Time::now().since(host).0 < 1000 || self.ids.load(Relaxed) == 0 {
            self.writer.push(&Clock { host, gpu });
        }
    }

    /// The runtime reports work only once something has waited for it. That is done from another
    /// thread, which can be left behind if the GPU never finishes.
    fn finish(&self) {
        let runtime = self.runtime;
        let devices = self.devices.load(Relaxed);
        if devices == 0 {
            return;
        }
        let waiting = spawn("gputrace-flush", move || {
            for device in (0..64).filter(|device| devices >> device & 1 != 0) {
                // SAFETY: neither takes a pointer.
                let _ = runtime.call(|hip| unsafe {
                    hip.hipSetDevice(device).and_then(|()| hip.hipDeviceSynchronize())
                });
            }
        });
        self.await_records(|| waiting.as_ref().is_none_or(|thread| thread.is_finished()));
    }

    /// Waiting for the device would invalidate a capture, so this takes only what comes by itself.
    fn hand_over(&self, _: usize) {
        self.await_records(|| true);
        self.runtime.set_tracer(None);
    }
}

//! Works out which device and stream a call concerns.

use super::thread::ThreadState;
use super::vendor::Vendor;
use crate::context::ranges;
use crate::runtime::{CancelGuard, ReentrancyGuard, guarded, unless_stopped};
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::types::Stream;
use gputrace_trace::record::{AnnotationKind, Device, Multiprocessors};
use gputrace_trace::units::{Bytes, DeviceId, Handle, StreamId};

pub struct Location {
    pub device: DeviceId,
    pub stream: StreamId,
    pub captured: bool,
}

/// Finds the stream's id and device, without disturbing a capture.
#[inline(always)]
pub fn locate(driver: &impl Gpu, thread: &mut ThreadState, stream: Option<Stream>) -> Location {
    // It stays `None` if there is no stream, or the stream is invalid.
    let is_capturing = match stream {
        // The legacy stream cannot capture.
        Some(stream) if stream == Stream::LEGACY => Some(false),
        Some(stream) => driver.is_capturing(stream),
        None => None,
    };
    // Only a valid stream that is not capturing may be asked about.
    let live = if is_capturing == Some(false) { stream } else { None };
    let id = match live {
        Some(stream) if driver.knows_stream_ids() => driver.stream_id(stream),
        _ => None,
    };
    // The driver never gives an id twice, so the stream of the last call is still on its device.
    let key = (std::ptr::from_ref(driver).addr(), StreamId(id.unwrap_or(0)));
    if let Some((last_key, device)) = thread.last_stream
        && last_key == key
    {
        return Location { device, stream: key.1, captured: false };
    }
    locate_anew(driver, thread, live, id, is_capturing == Some(true))
}

#[inline(never)]
fn locate_anew(
    driver: &impl Gpu,
    thread: &mut ThreadState,
    live: Option<Stream>,
    id: Option<u64>,
    captured: bool,
) -> Location {
    let _no_cancel = CancelGuard::new();
    let key = (std::ptr::from_ref(driver).addr(), StreamId(id.unwrap_or(0)));
    let device = live.and_then(|stream| driver.stream_device(stream)).or_else(|| driver.current_device());
    let device = device.map_or(DeviceId::UNKNOWN, |device| register_device(driver, thread, device));
    if id.is_some() {
        thread.last_stream = Some((key, device));
    }
    let stream = match live {
        Some(stream) if !driver.knows_stream_ids() => number_stream(thread, stream, device),
        _ => key.1,
    };
    Location { device, stream, captured }
}

fn number_stream(thread: &mut ThreadState, stream: Stream, device: DeviceId) -> StreamId {
    let owner = if stream == Stream::PER_THREAD { thread.id.0 } else { device.0 };
    thread.stream_id((Handle(stream.address()), owner))
}

/// Sees to it that the trace describes `device`.
#[inline]
pub fn register_device(driver: &impl Gpu, thread: &mut ThreadState, device: u32) -> DeviceId {
    let id = DeviceId(device);
    let bit = 1u64.checked_shl(device).unwrap_or(0);
    if thread.known_devices & bit == 0 {
        thread.known_devices |= bit;
        let writer = thread.session.writer;
        if writer.is_new_device(id) {
            let info = driver.device_info(device);
            let [name, arch, uuid, pci, driver] = [
                &info.name,
                &info.arch,
                info.uuid.as_bytes(),
                &info.pci.to_ascii_lowercase(),
                info.driver.as_bytes(),
            ]
            .map(|text| writer.intern(text));
            let [count, threads, blocks, registers, shared, reserved_shared] = info.multiprocessors;
            let multiprocessors =
                Multiprocessors { count, threads, blocks, registers, shared, reserved_shared };
            writer.push(&Device {
                id,
                name,
                arch,
                uuid,
                memory: Bytes(info.memory),
                pci,
                driver,
                multiprocessors,
            });
        }
    }
    id
}

/// Records the name that the program gives one of its streams.
pub fn name_stream<V: Vendor>(stream: Stream, name: &[u8]) {
    if let Some(id) = guarded(|| stream_id::<V>(stream)).flatten() {
        unless_stopped(|| ranges::post(AnnotationKind::StreamName, id.0, b"", name));
    }
}

/// The id that records give one of the program's streams, unless it is capturing.
fn stream_id<V: Vendor>(stream: Stream) -> Option<StreamId> {
    let vendor = &V::copies().get()?.vendor;
    let mut inside = ReentrancyGuard::enter()?;
    let id = locate(vendor, ThreadState::current(&mut inside)?, Some(stream.explicit(false))).stream;
    if id.0 == 0 { None } else { Some(id) }
}

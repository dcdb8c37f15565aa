//! Works out which device, stream and kernel a call concerns.

use super::Kernel;
use crate::shield::Uncancelled;
use crate::thread::Thread;
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::types::Stream;
use gputrace_trace::record::Device;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, DeviceId, Handle, StreamId};

pub struct Place {
    pub device: DeviceId,
    pub stream: StreamId,
    pub captured: bool,
}

/// Finds the stream's id and device, without disturbing a capture.
#[inline(always)]
pub fn locate(driver: &impl Gpu, thread: &mut Thread, stream: Option<Stream>) -> Place {
    // The legacy stream cannot capture. `None` means that the stream is invalid.
    let capturing =
        stream.and_then(|it| if it == Stream::LEGACY { Some(false) } else { driver.is_capturing(it) });
    let live = stream.filter(|_| capturing == Some(false));
    // The driver never gives an id twice, so the stream of the last call is still on its device.
    let id = live.filter(|_| driver.knows_stream_ids()).and_then(|stream| driver.stream_id(stream));
    let key = (std::ptr::from_ref(driver).addr(), StreamId(id.unwrap_or(0)));
    if let Some((_, device)) = thread.last_stream.filter(|&(last, _)| last == key) {
        return Place { device, stream: key.1, captured: false };
    }
    locate_anew(driver, thread, live, id, capturing == Some(true))
}

#[inline(never)]
fn locate_anew(
    driver: &impl Gpu,
    thread: &mut Thread,
    live: Option<Stream>,
    id: Option<u64>,
    captured: bool,
) -> Place {
    let _uncancelled = Uncancelled::new();
    let key = (std::ptr::from_ref(driver).addr(), StreamId(id.unwrap_or(0)));
    let device = live.and_then(|stream| driver.stream_device(stream)).or_else(|| driver.current_device());
    let device = device.map_or(DeviceId::UNKNOWN, |device| introduce(driver, thread, device));
    if id.is_some() {
        thread.last_stream = Some((key, device));
    }
    let numbered = live.filter(|_| !driver.knows_stream_ids()).map(|it| number_stream(thread, it, device));
    Place { device, stream: numbered.unwrap_or(key.1), captured }
}

fn number_stream(thread: &mut Thread, stream: Stream, device: DeviceId) -> StreamId {
    let owner = if stream == Stream::PER_THREAD { thread.id.0 } else { device.0 };
    thread.stream_id((Handle(stream.address()), owner))
}

/// Sees to it that the trace describes `device`.
#[inline]
pub fn introduce(driver: &impl Gpu, thread: &mut Thread, device: u32) -> DeviceId {
    let (id, bit) = (DeviceId(device), 1u64.checked_shl(device).unwrap_or(0));
    if thread.known_devices & bit == 0 {
        thread.known_devices |= bit;
        let session = thread.session;
        if session.is_new_device(id) {
            let info = driver.device_info(device);
            let [name, arch, uuid, pci, driver] = [
                &info.name,
                &info.arch,
                info.uuid.as_bytes(),
                &info.pci.to_ascii_lowercase(),
                info.driver.as_bytes(),
            ]
            .map(|it| session.text(it));
            session.push(&Device { id, name, arch, uuid, memory: Bytes(info.memory), pci, driver });
        }
    }
    id
}

#[inline(always)]
pub fn kernel_name(driver: &impl Gpu, thread: &mut Thread, kernel: &Kernel) -> TextId {
    let (handle, handles) = (Handle(kernel.function.address()), &thread.session.handles);
    thread.kernel_name(handle, move || {
        let name = if kernel.is_stub {
            driver.stub_name(kernel.function)
        } else {
            driver.kernel_name(kernel.function)
        };
        name.or_else(|| handles.kernel_name(handle))
    })
}

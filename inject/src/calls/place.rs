//! Works out which device, stream and kernel a call concerns.

use super::Kernel;
use crate::recording::Site;
use crate::thread::Thread;
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::types::Stream;
use gputrace_trace::record::Device;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, DeviceId, Handle, StreamId};

/// Finds the stream's id and device, without disturbing a capture.
#[inline]
pub fn locate(driver: &impl Gpu, thread: &mut Thread, stream: Option<Stream>) -> Site {
    // The legacy stream cannot capture. `None` means that the stream is invalid.
    let capturing =
        stream.and_then(|it| if it == Stream::LEGACY { Some(false) } else { driver.is_capturing(it) });
    let live = stream.filter(|_| capturing == Some(false));
    let device = live.and_then(|stream| driver.stream_device(stream)).or_else(|| driver.current_device());
    let device = device.map_or(DeviceId::UNKNOWN, |device| introduce(driver, thread, device));
    Site {
        device,
        stream: live.map_or(StreamId(0), |stream| stream_id(driver, thread, stream, device)),
        captured: capturing == Some(true),
        name: TextId::NONE,
        submission: None,
    }
}

#[inline]
fn stream_id(driver: &impl Gpu, thread: &mut Thread, stream: Stream, device: DeviceId) -> StreamId {
    if driver.knows_stream_ids() {
        return StreamId(driver.stream_id(stream).unwrap_or(0));
    }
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

#[inline]
pub fn kernel_name(driver: &impl Gpu, thread: &mut Thread, kernel: &Kernel) -> TextId {
    let (handle, handles) = (Handle(kernel.function.address()), &thread.session.handles);
    thread.kernel_name(handle, || {
        let name = if kernel.is_stub {
            driver.stub_name(kernel.function)
        } else {
            driver.kernel_name(kernel.function)
        };
        name.or_else(|| handles.kernel_name(handle))
    })
}

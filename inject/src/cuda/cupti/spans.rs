//! From CUPTI's records to ours.

use crate::session::Session;
use gputrace_ffi::cupti::{Activity, migration};
use gputrace_trace::record::{ActivityKind, Direction, GpuActivity, Space};
use gputrace_trace::units::{Bytes, Correlation, DeviceId, GpuTime, Nanos};

pub fn span(session: &Session, activity: Activity<'_>) -> GpuActivity {
    let timed = |kind, correlation, start: u64, end: u64, device, queue| GpuActivity {
        kind,
        correlation: Correlation(correlation),
        // Work that did not finish, or that a fault cut short, has zeros.
        start: GpuTime(if end >= start { start } else { 0 }),
        duration: Nanos(if start == 0 { 0 } else { end.saturating_sub(start) }),
        device: DeviceId(device),
        queue,
        ..GpuActivity::default()
    };
    match activity {
        Activity::Kernel(it, name) => GpuActivity {
            name: session.text(name),
            grid: it.grid.into(),
            block: it.block.into(),
            shared: it.dynamic_shared,
            ..timed(ActivityKind::Kernel, it.correlation, it.start, it.end, it.device, it.stream)
        },
        Activity::Copy(it) => GpuActivity {
            direction: direction(it.kinds[0]),
            from: space(it.kinds[1].into()),
            to: space(it.kinds[2].into()),
            bytes: Bytes(it.bytes),
            ..timed(ActivityKind::Transfer, it.correlation, it.start, it.end, it.device, it.stream)
        },
        Activity::Memset(it) => GpuActivity {
            direction: Direction::Memset,
            to: space(it.memset_space),
            bytes: Bytes(it.bytes),
            ..timed(ActivityKind::Transfer, it.correlation, it.start, it.end, it.device, it.stream)
        },
        Activity::Migration(it) => {
            let (direction, device) = match it.counter {
                migration::TO_DEVICE => (Direction::HostToDevice, it.to),
                migration::TO_HOST => (Direction::DeviceToHost, it.from),
                _ => (Direction::PeerToPeer, it.to),
            };
            let span = timed(ActivityKind::Migration, 0, it.start, it.end, device, 0);
            GpuActivity { direction, bytes: Bytes(it.bytes), ..span }
        }
        Activity::Graph(it) => {
            timed(ActivityKind::Graph, it.correlation, it.start, it.end, it.device, it.stream)
        }
    }
}

/// From `CUpti_ActivityMemcpyKind`. An array is device memory.
fn direction(kind: u8) -> Direction {
    match kind {
        1 | 3 => Direction::HostToDevice,
        2 | 4 => Direction::DeviceToHost,
        5..=8 => Direction::DeviceToDevice,
        9 => Direction::HostToHost,
        10 => Direction::PeerToPeer,
        _ => Direction::Unknown,
    }
}

/// From `CUpti_ActivityMemoryKind`.
fn space(kind: u16) -> Space {
    match kind {
        1 => Space::Pageable,
        2 => Space::Pinned,
        3 | 6 => Space::Device,
        4 => Space::Array,
        5 | 7 => Space::Managed,
        _ => Space::Unknown,
    }
}

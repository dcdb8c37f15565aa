//! From CUPTI's records to ours.

use crate::runtime::Writer;
use gputrace_ffi::cupti::{Activity, KernelRecord, migration};
use gputrace_trace::record::{ActivityKind, Direction, GpuActivity, Space, Topic};
use gputrace_trace::units::{Bytes, Correlation, DeviceId, GpuTime, Nanos};

pub fn convert(writer: &Writer, activity: Activity<'_>) -> GpuActivity {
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
        Activity::Kernel(kernel, name) => {
            let KernelRecord { correlation, start, end, device, stream, .. } = kernel;
            let activity = timed(ActivityKind::Kernel, correlation, start, end, device, stream);
            describe_kernel(writer, &kernel, name, activity)
        }
        Activity::Copy(copy) => GpuActivity {
            direction: direction(copy.kinds[0]),
            from: space(copy.kinds[1].into()),
            to: space(copy.kinds[2].into()),
            bytes: Bytes(copy.bytes),
            node: copy.node,
            ..timed(ActivityKind::Transfer, copy.correlation, copy.start, copy.end, copy.device, copy.stream)
        },
        Activity::Memset(memset) => GpuActivity {
            direction: Direction::Memset,
            to: space(memset.memset_space),
            bytes: Bytes(memset.bytes),
            node: memset.node,
            ..timed(
                ActivityKind::Transfer,
                memset.correlation,
                memset.start,
                memset.end,
                memset.device,
                memset.stream,
            )
        },
        Activity::Migration(pages) => {
            let (direction, device) = match pages.counter {
                migration::TO_DEVICE => (Direction::HostToDevice, pages.to),
                migration::TO_HOST => (Direction::DeviceToHost, pages.from),
                _ => (Direction::PeerToPeer, pages.to),
            };
            let moved = timed(ActivityKind::Migration, 0, pages.start, pages.end, device, 0);
            GpuActivity { direction, bytes: Bytes(pages.bytes), ..moved }
        }
        Activity::Graph(graph) => {
            timed(ActivityKind::Graph, graph.correlation, graph.start, graph.end, graph.device, graph.stream)
        }
    }
}

fn describe_kernel(writer: &Writer, kernel: &KernelRecord, name: &[u8], timed: GpuActivity) -> GpuActivity {
    let graph = if kernel.correlation == 0 { kernel.graph } else { 0 };
    let timed = GpuActivity { graph, node: kernel.node, ..timed };
    if kernel.node != 0 {
        if kernel.graph == 0 {
            let text = "A graph with conditional nodes was instantiated before CUPTI was attached, so only \
                        the last turn of each of its loops is in the figures.";
            writer.note(Topic::UnseenWork, text);
        }
        if let Some(direction) = driver_kernel(name) {
            let text =
                "The driver ran some copies or memsets of a graph as kernels, so their bytes are unknown.";
            writer.note(Topic::UnknownSizes, text);
            return GpuActivity { kind: ActivityKind::Transfer, direction, ..timed };
        }
    }
    GpuActivity {
        name: writer.intern(name),
        grid: kernel.grid.into(),
        block: kernel.block.into(),
        shared: kernel.dynamic_shared,
        ..timed
    }
}

/// What a kernel does, if it is one that the driver puts in place of a graph's node, such as `memset32`.
fn driver_kernel(name: &[u8]) -> Option<Direction> {
    let (operation, width) = name.strip_suffix(b"_post").unwrap_or(name).split_at_checked(6)?;
    match (operation, width) {
        (b"memset", b"8" | b"16" | b"32" | b"64" | b"128") => Some(Direction::Memset),
        (b"memcpy", b"8" | b"16" | b"32" | b"64" | b"128") => Some(Direction::Unknown),
        _ => None,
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

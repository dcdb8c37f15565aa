//! What the exports call tracks, processes and devices.

use crate::timeline::Track;
use foldhash::HashSet;
use gputrace_report::metadata::{Metadata, PerProcess, ProcessIndex};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, StreamId};

pub fn track_name(metadata: &Metadata, process: ProcessIndex, track: Track) -> String {
    let info = metadata.process(process);
    let named = |plain: String, name: Option<&TextId>| match name {
        Some(&name) => format!("{} ({plain})", metadata.text(name)),
        None => plain,
    };
    match track {
        Track::Tests => "Tests".into(),
        Track::Thread(thread) => named(format!("Thread {}", thread.0), info.thread_names.get(&thread)),
        Track::Ranges(thread) => {
            named(format!("Ranges of thread {}", thread.0), info.thread_names.get(&thread))
        }
        Track::Stream(_, StreamId(0)) => "No stream".into(),
        Track::Stream(_, stream) => named(format!("Stream {}", stream.0), info.stream_names.get(&stream)),
    }
}

pub fn process_name(metadata: &Metadata, process: ProcessIndex) -> String {
    let info = metadata.process(process);
    let exe = metadata.text(info.process.exe);
    format!("{} ({})", exe.rsplit('/').next().unwrap_or_default(), info.label())
}

pub fn device_name(metadata: &Metadata, process: ProcessIndex, device: DeviceId) -> String {
    let name = metadata.process(process).devices.get(&device).map(|device| metadata.text(device.name));
    format!("GPU {} {}", device.0, name.unwrap_or_default()).trim_end().into()
}

/// A number for each process that is its pid, unless another process had that one.
pub fn unique_pids(metadata: &Metadata) -> PerProcess<u32> {
    const ABOVE_ALL_PIDS: u32 = 1 << 22;
    let mut taken = HashSet::default();
    let mut pids = PerProcess::default();
    for (process, spare) in metadata.processes.iter().zip(ABOVE_ALL_PIDS..) {
        let is_free = process.pid() < ABOVE_ALL_PIDS && taken.insert(process.pid());
        pids[process.index] = if is_free { process.pid() } else { spare };
    }
    pids
}

//! What the exports call tracks, processes and devices.

use crate::timeline::Track;
use foldhash::HashSet;
use gputrace_report::Study;
use gputrace_report::show::printable;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, StreamId};

/// What to call a track.
pub fn track_name(study: &Study, process: usize, track: Track) -> String {
    let (context, info) = (&study.context, &study.context.processes[process]);
    let named = |plain: String, name: Option<&TextId>| {
        name.map_or(plain.clone(), |&it| format!("{} ({plain})", printable(context.texts.get(it))))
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

pub fn process_name(study: &Study, process: usize) -> String {
    let info = &study.context.processes[process];
    let exe = printable(study.context.texts.get(info.process.exe));
    format!("{} ({})", exe.rsplit('/').next().unwrap_or_default(), info.label())
}

pub fn device_name(study: &Study, process: usize, device: DeviceId) -> String {
    let name = study.context.processes[process]
        .devices
        .get(&device)
        .map(|it| printable(study.context.texts.get(it.name)));
    format!("GPU {} {}", device.0, name.unwrap_or_default()).trim_end().into()
}

/// A number for each process that is its pid, unless another process had that one.
pub fn unique_pids(study: &Study) -> Vec<u32> {
    const ABOVE_ALL_PIDS: u32 = 1 << 22;
    let mut taken = HashSet::default();
    let pids = study.context.processes.iter().zip(ABOVE_ALL_PIDS..);
    pids.map(|(info, spare)| {
        Some(info.process.pid).filter(|&pid| pid < ABOVE_ALL_PIDS && taken.insert(pid)).unwrap_or(spare)
    })
    .collect()
}

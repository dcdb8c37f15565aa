//! The rows of runs, processes and GPUs.

use crate::metadata::{self, Metadata};
use crate::model::{Device, Gauge, Process, Run, Telemetry};
use crate::snapshot::Snapshot;
use crate::stats::sum_counts;
use crate::text::{printable, printable_path};
use gputrace_trace::secrets;

pub fn runs(metadata: &Metadata) -> Vec<Run> {
    // An earlier release wrote secrets into its traces.
    let words =
        |id| secrets::masked(metadata.texts.get(id)).split(|&byte| byte == 0).map(printable).collect();
    let rows = metadata.runs.iter().map(|info| Run {
        file: printable_path(&info.path),
        command: info.run.map(|run| words(run.command)),
        exe: info.run.and_then(|run| metadata.known_text(run.exe)),
        host: metadata.known_text(info.host()),
        started_unix_ns: info.run.map(|run| run.unix),
        exit_code: info.end.filter(|end| end.signal == 0).map(|end| end.code),
        signal: info.end.map(|end| end.signal).filter(|&signal| signal != 0),
        damaged_bytes: info.damaged,
        path: info.path.clone(),
    });
    rows.collect()
}

pub fn processes(snapshot: &Snapshot) -> Vec<Process> {
    let metadata = &snapshot.metadata;
    let rows = snapshot.selected_processes().map(|process| {
        let totals = snapshot.process_work(process);
        let settled = snapshot.passes.settling[process.index].settled();
        Process {
            pid: process.pid(),
            parent: process.process.parent,
            rank: process.rank(),
            host: metadata.known_text(metadata.run(process.run).host()),
            timer: process.timer().label().into(),
            timer_source: process.timing.and_then(|timing| metadata.known_text(timing.source)),
            kernels: totals.kernels,
            kernel_ns: totals.kernel_time,
            bytes: totals.copied_bytes,
            peak_memory_bytes: snapshot.peak_memory(process),
            dropped: process.losses.operations,
            warm_up_ns: settled.map(|time| metadata.since_start(process, time)),
            ending: process.end.map(|end| if end.orderly { "exit" } else { "abrupt" }.into()),
            exe: metadata.known_text(process.process.exe),
            used_a_device: !process.devices.is_empty(),
        }
    });
    rows.collect()
}

pub fn devices(snapshot: &Snapshot) -> Vec<Device> {
    let Snapshot { metadata, passes, .. } = snapshot;
    let rows = passes.devices.gpus.iter().map(|gpu| {
        let peaks =
            gpu.users.iter().filter_map(|&(process, device)| snapshot.peak_memory_on(process, device));
        let in_use = gpu.users.iter().map(|&(process, device)| snapshot.peak_in_use_on(process, device));
        Device {
            name: metadata.known_text(gpu.device.name),
            arch: metadata.known_text(gpu.device.arch),
            uuid: metadata.known_text(gpu.device.uuid),
            pci: metadata.known_text(gpu.device.pci),
            driver: metadata.known_text(gpu.device.driver),
            memory_bytes: Some(gpu.device.memory).filter(|bytes| bytes.0 > 0),
            busy_ns: gpu.busy_time(passes.recorded.part().or(metadata.wall_time())),
            peak_memory_bytes: peaks.max().unwrap_or_default(),
            peak_in_use_bytes: in_use.reduce(|one, other| Some(one?.max(other?))).flatten(),
            telemetry: gpu.telemetry(metadata).map(telemetry),
            label: gpu.name(metadata),
            users: gpu.users.len(),
        }
    });
    rows.collect()
}

fn telemetry(telemetry: &metadata::Telemetry) -> Telemetry {
    let [utilization_percent, memory_bytes, power_mw, clock_mhz, memory_clock_mhz, temperature_c] =
        telemetry.gauges.map(|gauge| Some(Gauge { mean: gauge.mean()?, max: gauge.max? }));
    let throttled = sum_counts(telemetry.throttled().map(|(_, samples)| samples));
    Telemetry {
        samples: telemetry.samples,
        throttled_samples: if telemetry.throttles.is_empty() { None } else { Some(throttled) },
        utilization_percent,
        memory_bytes,
        power_mw,
        clock_mhz,
        memory_clock_mhz,
        temperature_c,
    }
}

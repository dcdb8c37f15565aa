//! From a snapshot to a reading.

use super::reading::{GpuReading, ProcessReading, RangeReading, Reading, StepReading};
use crate::build;
use crate::digest::Tally;
use crate::memory::Place;
use crate::metadata::ProcessInfo;
use crate::model::{Cause, Source};
use crate::op::Subject;
use crate::passes::collectives::Communication;
use crate::snapshot::Snapshot;
use crate::stats::upper_median;
use crate::steps::{Lines, Loop, knows_idle_time};
use crate::text::{KernelName, command_line, fitted, printable};
use foldhash::HashMap;
use gputrace_trace::record::{Device, Space};
use gputrace_trace::secrets;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, Nanos, Time};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

/// The names of kernels and ranges are cut to this width.
const LONGEST_NAME: usize = 160;

/// Each kernel's short name, and whether it communicates.
pub type KernelNames = HashMap<TextId, (Arc<str>, bool)>;

/// It has no lines yet.
pub fn reading(snapshot: &Snapshot, names: &mut KernelNames, trims: u64, is_live: bool) -> Reading {
    let metadata = &snapshot.metadata;
    let run = metadata.runs.first().cloned().unwrap_or_default();
    let has_ended = !is_live || run.end.is_some();
    let (began, last) = run.extent.unwrap_or_default();
    let unix_now = Time(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64);
    let now = if has_ended { last } else { last + unix_now.since(run.unix_time(last)) };
    let processes = metadata.processes.iter().filter(|process| !process.devices.is_empty());
    Reading {
        title: command_line(&secrets::masked(
            metadata.texts.get(run.run.map(|run| run.command).unwrap_or_default()),
        )),
        has_ended,
        age: now.since(began),
        span: now.since(began),
        detail_span: now.since(run.detail_from.unwrap_or(began)),
        trims,
        processes: processes.map(|process| self::process(snapshot, process, names, now, has_ended)).collect(),
        lines: HashMap::default(),
        ranges: ranges(snapshot),
    }
}

fn process(
    snapshot: &Snapshot,
    process: &ProcessInfo,
    names: &mut KernelNames,
    now: Time,
    has_ended: bool,
) -> ProcessReading {
    let metadata = &snapshot.metadata;
    let mut gpus =
        BTreeMap::from_iter(process.devices.iter().map(|(&id, device)| (id, gpu(snapshot, process, device))));
    for ((device, subject), tally) in snapshot.usage.iter().flat_map(|usage| usage.tallies(process)) {
        let gpu = gpus.entry(device).or_insert_with(|| GpuReading { id: device, ..GpuReading::default() });
        match subject {
            Subject::Kernel(id) => {
                let (name, communicates) = names.entry(id).or_insert_with(|| {
                    let symbol = metadata.texts.get(id);
                    (
                        fitted(&KernelName::new(symbol).short, LONGEST_NAME).into(),
                        Communication::of(symbol).is_some(),
                    )
                });
                gpu.kernels.entry(name.clone()).or_default().merge(&tally);
                if *communicates {
                    gpu.communication.merge(&tally);
                }
            }
            Subject::Transfer(direction) => gpu.transfers.entry(direction).or_default().merge(&tally),
            Subject::Replays => gpu.replays.merge(&tally),
        }
    }
    let is_running = !has_ended && process.end.is_none();
    let last_call = snapshot.usage.as_ref().and_then(|usage| usage.last_call(process));
    let oldest_call = process.in_flight.iter().min_by_key(|call| call.start).filter(|_| is_running);
    let latest_loop = snapshot
        .steps
        .loops(process)
        .into_iter()
        .max_by_key(|each| each.recent.back().map(|step| step.began));
    ProcessReading {
        key: process.key,
        pid: process.pid(),
        rank: process.rank(),
        is_running,
        is_paused: process.is_paused(),
        is_sampled: process.is_sampled(),
        dropped: process.losses.operations,
        quiet_for: last_call.or(metadata.run(process.run).detail_from).map(|time| now.since(time)),
        blocked: oldest_call.map(|call| (metadata.text(call.api), now.since(call.start))),
        is_stalled: is_running && process.stall.is_some(),
        steps: latest_loop
            .filter(|_| snapshot.suites.tests.is_empty())
            .and_then(|totals| steps(snapshot, process, totals)),
        gpus: gpus
            .into_values()
            .filter(|gpu| gpu.id != DeviceId::UNKNOWN || gpu.gpu_time().is_some() || !gpu.kernels.is_empty())
            .collect(),
    }
}

fn gpu(snapshot: &Snapshot, process: &ProcessInfo, device: &Device) -> GpuReading {
    let metadata = &snapshot.metadata;
    let (memory, place) = (&snapshot.holdings[process.index], Place::of(Space::Device, device.id));
    let ledger = memory.ledgers.get(&place);
    let telemetry = metadata.telemetry.get(&(metadata.run(process.run).host(), device.pci));
    GpuReading {
        id: device.id,
        name: metadata.text(device.name),
        uuid: metadata.text(device.uuid),
        in_use: ledger.filter(|_| memory.knows_use(process, place)).map(|ledger| ledger.in_use()),
        held: ledger.map(|ledger| ledger.held()).unwrap_or_default(),
        capacity: Some(device.memory).filter(|bytes| bytes.0 > 0),
        sample: telemetry.and_then(|telemetry| telemetry.last_sample).filter(|_| !process.is_paused()),
        ..GpuReading::default()
    }
}

fn steps(snapshot: &Snapshot, process: &ProcessInfo, totals: &Loop) -> Option<StepReading> {
    let is_exact = knows_idle_time(&snapshot.metadata, process, totals.began?) && !totals.budget.lacks_times;
    let mut idle = BTreeMap::new();
    if is_exact {
        idle.insert(Cause::Tracing, totals.budget.tracing);
        for (reason, cases) in
            Lines::new(&snapshot.metadata, process.index, &totals.budget).idle(&totals.budget)
        {
            *idle.entry(reason.cause).or_default() += cases.time;
        }
    }
    let busy = totals
        .recent
        .iter()
        .filter_map(|step| if is_exact { Some(step.time.saturating_sub(step.idle)) } else { step.expected });
    let with_busy = if is_exact { &totals.trend } else { &totals.sampled_trend };
    Some(StepReading {
        time: upper_median(totals.recent.iter().map(|step| step.time))?,
        busy: upper_median(busy),
        trend: totals.trend.stretches.iter().map(|stretch| Nanos(stretch.time.0 / stretch.steps)).collect(),
        busy_trend: with_busy.stretches.iter().map(|stretch| Nanos(stretch.busy.0 / stretch.steps)).collect(),
        count: totals.times.count,
        idle,
    })
}

pub fn lines(snapshot: &Snapshot) -> HashMap<Source, Tally> {
    let lines = build::source_lines(snapshot).into_iter();
    lines
        .map(|line| {
            (line.source, Tally { count: line.work.kernels, bytes: line.work.bytes, time: line.work.gpu_ns })
        })
        .collect()
}

fn ranges(Snapshot { metadata, passes, .. }: &Snapshot) -> HashMap<String, RangeReading> {
    let mut ranges = HashMap::<String, RangeReading>::default();
    for row in passes.ranges.by_name.rows() {
        let own = ranges.entry(fitted(&printable(row.name(&metadata.texts)), LONGEST_NAME)).or_default();
        let work = &row.value.work;
        own.work.merge(&Tally { count: row.value.count, bytes: work.copied_bytes, time: work.time() });
        own.host_time += row.value.host_time.unwrap_or_default();
    }
    ranges
}

//! The rows of kernels, transfers, copies, streams and driver calls.

use super::Names;
use super::operations::known_dimensions;
use crate::model::{Api, CopyGroup, Kernel, LaunchShape, Rate, Share, Stream, Transfer};
use crate::op::Subject;
use crate::passes::collectives::Communication;
use crate::passes::estimates::Estimate;
use crate::passes::transfers::DirectionTotals;
use crate::snapshot::Snapshot;
use crate::text::{KernelName, kernel_labels, printable};
use foldhash::HashMap;
use gputrace_trace::record::Direction;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, Nanos};
use std::cmp::Reverse;

/// A longer name that is cut to fit says less than a short one that two kernels share.
const LONGEST_CLEAR_NAME: usize = 80;

/// A total has an error only where a sample was timed.
fn error(snapshot: &Snapshot, estimate: Option<Estimate>) -> Option<Nanos> {
    if snapshot.passes.timing.is_sampled { Some(estimate?.error) } else { None }
}

pub fn kernels(snapshot: &Snapshot, names: Names, operators: &HashMap<TextId, String>) -> Vec<Kernel> {
    let Snapshot { metadata, passes, .. } = snapshot;
    let mut kernels = Vec::new();
    let mut namesakes = HashMap::<String, usize>::default();
    for (&id, runs) in &passes.kernels.by_name {
        let symbol = metadata.texts.get(id);
        let KernelName { short, demangled, mangled } = KernelName::new(symbol);
        *namesakes.entry(short.clone()).or_default() += 1;
        let estimate = passes.estimates.of(Subject::Kernel(id), &runs.times);
        let inferred = estimate.map_or(0, |estimate| estimate.inferred);
        let times = runs.times.statistics();
        kernels.push(Kernel {
            name: short,
            share: None,
            total_ns: estimate.map(|estimate| estimate.total),
            error_ns: error(snapshot, estimate),
            count: runs.count.saturating_add(inferred),
            inferred,
            timed: times.count,
            median_ns: times.median,
            min_ns: times.min,
            max_ns: times.max,
            median_exact: times.is_median_exact,
            communication: Communication::of(symbol).is_some(),
            demangled,
            mangled,
            operator: operators.get(&id).cloned(),
            label: String::new(),
            times,
        });
    }

    let all: Nanos = kernels.iter().filter_map(|kernel| kernel.total_ns).sum();
    for kernel in &mut kernels {
        kernel.share = kernel.total_ns.and_then(|total| Share::of(total, all));
        let is_ambiguous = namesakes[&kernel.name] > 1 && kernel.demangled.len() <= LONGEST_CLEAR_NAME;
        if names == Names::Demangled || is_ambiguous {
            kernel.name = kernel.demangled.clone();
        }
    }
    add_labels(&mut kernels, names);
    let cost = |kernel: &Kernel| (kernel.total_ns, kernel.count - kernel.inferred);
    kernels.sort_by(|a, b| cost(b).cmp(&cost(a)).then_with(|| a.mangled.cmp(&b.mangled)));
    kernels
}

pub fn shapes(snapshot: &Snapshot, kernels: &[Kernel]) -> Option<Vec<LaunchShape>> {
    let mut shapes = Vec::from_iter(&snapshot.shapes.as_ref()?.0);
    shapes.sort_by_key(|&(shape, (runs, _))| (Reverse((runs.times.total(), runs.count)), shape));
    let names = HashMap::from_iter(kernels.iter().map(|kernel| (kernel.mangled.as_str(), &kernel.name)));
    let rows = shapes.into_iter().map(|(shape, (runs, occupancy))| {
        let mangled = printable(snapshot.metadata.texts.get(shape.name));
        let times = runs.times.statistics();
        LaunchShape {
            name: names.get(mangled.as_str()).map_or_else(|| mangled.clone(), |&name| name.clone()),
            total_ns: runs.times.total().filter(|_| times.count == runs.count),
            count: runs.count,
            timed: times.count,
            median_ns: times.median,
            grid: known_dimensions(shape.grid.into()),
            block: known_dimensions(shape.block.into()),
            shared_bytes: Bytes(shape.shared.into()),
            occupancy: *occupancy,
        }
    });
    Some(rows.collect())
}

/// A kernel whose name is another's too goes by its label everywhere.
fn add_labels(kernels: &mut [Kernel], names: Names) {
    let pairs: Vec<_> =
        kernels.iter().map(|kernel| (kernel.name.as_str(), kernel.demangled.as_str())).collect();
    let labels = kernel_labels(&pairs);
    let mut namesakes = HashMap::<&str, usize>::default();
    for (name, _) in &pairs {
        *namesakes.entry(name).or_default() += 1;
    }
    let are_shared: Vec<_> = pairs.iter().map(|(name, _)| namesakes[name] > 1).collect();
    for ((kernel, label), is_shared) in kernels.iter_mut().zip(labels).zip(are_shared) {
        if is_shared && names == Names::Short {
            kernel.name = label.clone();
        }
        // One that is whole is clear already.
        kernel.label =
            if names == Names::Demangled || kernel.name.ends_with(')') { kernel.name.clone() } else { label };
    }
}

pub fn transfers(snapshot: &Snapshot) -> Vec<Transfer> {
    let mut rows = Vec::new();
    for (&direction, totals) in &snapshot.passes.transfers.by_direction {
        let estimate = snapshot.passes.estimates.of(Subject::Transfer(direction), &totals.times);
        let mut row = transfer(snapshot, direction, totals, estimate);
        if matches!(direction, Direction::HostToDevice | Direction::DeviceToHost | Direction::HostToHost) {
            row.pageable_share = Share::of(row.pageable_bytes, row.bytes);
        }
        rows.push(row);
    }
    rows
}

pub fn migrations(snapshot: &Snapshot) -> Vec<Transfer> {
    let migrations = snapshot.passes.transfers.migrations.iter();
    migrations
        .map(|(&direction, totals)| {
            transfer(snapshot, direction, totals, totals.times.total().map(Estimate::exact))
        })
        .collect()
}

fn transfer(
    snapshot: &Snapshot,
    direction: Direction,
    totals: &DirectionTotals,
    estimate: Option<Estimate>,
) -> Transfer {
    let traffic = totals.traffic;
    let seconds = totals.times.total().filter(|time| time.0 > 0).map(|time| time.0 as f64 / 1e9);
    Transfer {
        kind: direction.label().into(),
        count: traffic.count,
        timed: traffic.timed,
        bytes: traffic.bytes,
        pageable_bytes: traffic.pageable_bytes,
        total_ns: estimate.map(|estimate| estimate.total),
        error_ns: error(snapshot, estimate),
        bytes_per_second: seconds.map(|seconds| Rate(traffic.timed_bytes.0 as f64 / seconds)),
        direction,
        pageable_share: None,
        times: totals.times.statistics(),
        sizes: totals.sizes.statistics(),
    }
}

pub fn copies(Snapshot { metadata, passes, .. }: &Snapshot, names: Names) -> Vec<CopyGroup> {
    let mut sites: Vec<_> = passes.copies.by_site.iter().collect();
    sites.sort_unstable_by_key(|&(site, totals)| (Reverse(totals.bytes), site));
    let mut kernels = HashMap::default();
    let mut rows = Vec::new();
    for (site, totals) in sites {
        let after = site
            .after
            .map(|id| &*kernels.entry(id).or_insert_with(|| KernelName::new(metadata.texts.get(id))));
        rows.push(CopyGroup {
            kind: site.direction.label(),
            count: totals.count,
            timed: totals.timed,
            size_bytes: site.size,
            bytes: totals.bytes,
            total_ns: if totals.timed == totals.count { Some(totals.time) } else { None },
            after: after.map(|kernel| names.of(kernel)),
            direction: site.direction,
            after_brief: after.map(KernelName::brief),
        });
    }
    rows
}

pub fn apis(Snapshot { metadata, passes, .. }: &Snapshot) -> Vec<Api> {
    let mut functions: Vec<_> = passes.calls.by_function.iter().collect();
    functions.sort_by_key(|&(&api, calls)| (Reverse(calls.times.total()), api));
    let rows = functions.into_iter().map(|(&api, calls)| {
        let times = calls.times.statistics();
        Api {
            name: metadata.known_text(api),
            total_ns: times.total,
            count: times.count,
            failed: calls.failed,
            median_ns: times.median,
            min_ns: times.min,
            max_ns: times.max,
            median_exact: times.is_median_exact,
            times,
        }
    });
    rows.collect()
}

pub fn streams(Snapshot { metadata, streams, .. }: &Snapshot) -> Option<Vec<Stream>> {
    let mut rows = Vec::new();
    for (&(process, device), totals) in &streams.as_ref()?.by_device {
        let process = metadata.process(process);
        for stream in &totals.streams {
            let delays = stream.delays.statistics();
            let is_timed = process.has_times() && delays.count > 0;
            rows.push(Stream {
                pid: process.pid(),
                device: device.known(),
                stream: stream.id.0,
                name: process.stream_names.get(&stream.id).map(|&name| metadata.text(name)),
                calls: stream.calls,
                timed: delays.count,
                busy_ns: is_timed.then_some(stream.busy),
                overlap_ns: is_timed.then_some(stream.overlap),
                median_delay_ns: delays.median,
                max_delay_ns: delays.max,
            });
        }
    }
    rows.sort_by_key(|row| (Reverse((row.busy_ns, row.calls)), row.pid, row.device, row.stream));
    Some(rows)
}

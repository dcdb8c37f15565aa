//! The columns and rows of each view. Tables, CSV and JSON all come from these.

use super::Style;
use super::cell::Cell;
use super::names::{KernelName, printable};
use super::sheet::{Column, Table, column, if_any, optional};
use crate::measure::{Estimate, Subject, Totals, Transfers};
use crate::read::{Context, ProcessInfo, Work};
use foldhash::HashMap;
use gputrace_trace::record::{Direction, TimerKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::StreamId;
use std::cmp::Reverse;
use std::collections::BTreeMap;

pub fn text(context: &Context, id: TextId) -> Cell {
    Cell::text(printable(context.texts.get(id)))
}

pub fn timer_of(process: &ProcessInfo) -> &'static str {
    process.timing.map_or(TimerKind::Off, |timing| timing.timer).label()
}

/// The total, and if it is an estimate its error, as a time and as a share.
fn total_cells(totals: &Totals, estimate: Option<Estimate>) -> [Cell; 3] {
    let doubt = estimate.filter(|_| totals.is_sampled);
    [
        estimate.map(|it| it.total).into(),
        doubt.map(|it| it.error).into(),
        doubt.map(|it| Cell::share(it.error.0, it.total.0)).into(),
    ]
}

/// The kernels, the costliest first.
pub fn kernels(context: &Context, totals: &Totals, style: Style) -> Table {
    const COLUMNS: &[Column] = &[
        column("name", ""),
        column("share", "Share"),
        column("total_ns", "Total"),
        column("error_ns", ""),
        if_any("", "Error"),
        column("count", "Count"),
        column("inferred", ""),
        column("timed", ""),
        column("median_ns", "Median"),
        optional("min_ns", "Min"),
        optional("max_ns", "Max"),
        column("median_exact", ""),
        column("communication", ""),
        column("demangled", ""),
        column("mangled", ""),
        column("", "Kernel"),
    ];
    let named = totals.kernels.iter().map(|(&name, runs)| {
        (
            KernelName::new(context.texts.get(name)),
            (runs, totals.estimate(Subject::Kernel(name), &runs.times)),
        )
    });
    let mut kernels: Vec<_> = named.collect();
    kernels.sort_by_cached_key(|(name, (runs, estimate))| {
        (Reverse((estimate.map(|it| it.total), runs.count)), name.mangled.clone())
    });
    let mut namesakes = HashMap::<_, usize>::default();
    kernels.iter().for_each(|(name, _)| *namesakes.entry(&name.short).or_default() += 1);
    let all = totals.kernel_time();
    let rows = kernels.iter().map(|(name, (runs, estimate))| {
        let (inferred, [total, error, relative]) =
            (estimate.map_or(0, |it| it.inferred), total_cells(totals, *estimate));
        let times = &runs.times;
        // A long name that is cut to fit says less than a short one that two kernels share.
        let is_unclear = namesakes[&name.short] > 1 && name.demangled.len() <= 80;
        let shown = if style.full_names || is_unclear { &name.demangled } else { &name.short };
        vec![
            Cell::text(shown),
            estimate.map(|it| Cell::share(it.total.0, all)).into(),
            total,
            error,
            relative,
            Cell::Count(runs.count.saturating_add(inferred)),
            Cell::Count(inferred),
            Cell::Count(times.count),
            times.median().into(),
            times.min().into(),
            times.max().into(),
            Cell::Flag(times.is_median_exact()),
            Cell::Flag(runs.communication.is_some()),
            Cell::text(&name.demangled),
            Cell::text(&name.mangled),
            Cell::text(shown),
        ]
    });
    Table { columns: COLUMNS, rows: rows.collect() }
}

/// The copies and memsets, then the migrations of managed memory.
pub fn transfers_and_migrations(totals: &Totals) -> Table {
    let mut table = transfers(totals);
    table.rows.extend(migrations(totals, " managed").rows);
    table
}

pub fn transfers(totals: &Totals) -> Table {
    by_direction(totals, &totals.transfers, None)
}

pub fn migrations(totals: &Totals, suffix: &str) -> Table {
    by_direction(totals, &totals.migrations, Some(suffix))
}

/// Migrations have a `suffix` for their names.
fn by_direction(
    totals: &Totals,
    by_direction: &BTreeMap<Direction, Transfers>,
    suffix: Option<&str>,
) -> Table {
    const COLUMNS: &[Column] = &[
        column("kind", "Transfer"),
        column("count", "Count"),
        column("timed", ""),
        column("bytes", "Bytes"),
        column("pageable_bytes", ""),
        optional("", "Pageable"),
        column("total_ns", "Total"),
        column("error_ns", ""),
        if_any("", "Error"),
        column("bytes_per_second", "Bandwidth"),
    ];
    let rows = by_direction.iter().map(|(direction, it)| {
        let touches_host =
            matches!(direction, Direction::HostToDevice | Direction::DeviceToHost | Direction::HostToHost);
        let exact = it.times.total().map(|total| Estimate { total, ..Estimate::default() });
        let estimate =
            if suffix.is_none() { totals.estimate(Subject::Transfer(*direction), &it.times) } else { exact };
        let [total, error, relative] = total_cells(totals, estimate);
        let seconds = it.times.total().filter(|time| time.0 > 0).map(|time| time.0 as f64 / 1e9);
        vec![
            Cell::text(format!("{}{}", direction.label(), suffix.unwrap_or_default())),
            Cell::Count(it.count),
            Cell::Count(it.timed),
            Cell::Size(it.bytes),
            Cell::Size(it.pageable_bytes),
            (touches_host && suffix.is_none()).then(|| Cell::share(it.pageable_bytes, it.bytes)).into(),
            total,
            error,
            relative,
            seconds.map(|seconds| Cell::Rate(it.timed_bytes as f64 / seconds)).into(),
        ]
    });
    Table { columns: COLUMNS, rows: rows.collect() }
}

/// Host time by driver function, the costliest first.
pub fn apis(context: &Context, totals: &Totals) -> Table {
    const COLUMNS: &[Column] = &[
        column("name", ""),
        column("total_ns", "Host time"),
        column("count", "Calls"),
        optional("failed", "Failed"),
        column("median_ns", "Median"),
        optional("min_ns", "Min"),
        optional("max_ns", "Max"),
        column("median_exact", ""),
        column("", "Function"),
    ];
    let mut apis: Vec<_> = totals.calls.iter().collect();
    apis.sort_by_key(|(api, calls)| (Reverse(calls.times.total()), **api));
    let rows = apis.into_iter().map(|(&api, calls)| {
        vec![
            text(context, api),
            calls.times.total().into(),
            Cell::Count(calls.times.count),
            Cell::Count(calls.failed),
            calls.times.median().into(),
            calls.times.min().into(),
            calls.times.max().into(),
            Cell::Flag(calls.times.is_median_exact()),
            text(context, api),
        ]
    });
    Table { columns: COLUMNS, rows: rows.collect() }
}

pub fn processes(context: &Context, totals: &Totals) -> Table {
    const COLUMNS: &[Column] = &[
        column("pid", "Pid"),
        column("parent", ""),
        optional("rank", "Rank"),
        column("host", ""),
        optional("timer", "Timer"),
        column("timer_source", ""),
        column("kernels", "Kernels"),
        column("kernel_ns", "Kernel time"),
        column("bytes", "Copied"),
        optional("peak_memory_bytes", "Peak memory"),
        column("dropped", ""),
        column("warm_up_ns", ""),
        column("ending", ""),
        column("exe", "Executable"),
    ];
    let rows = context.processes.iter().zip(&totals.processes).map(|(info, own)| {
        let peak = info.devices.keys().map(|&device| own.memory.peak(device).0).max();
        vec![
            Cell::Id(info.process.pid.into()),
            Cell::Id(info.process.parent.into()),
            info.rank().map(|rank| Cell::Id(rank.into())).into(),
            context.runs[info.run].run.map(|run| text(context, run.host)).into(),
            Cell::text(timer_of(info)),
            info.timing.map(|timing| text(context, timing.source)).into(),
            Cell::Count(own.kernels),
            own.kernel_time.into(),
            Cell::Size(own.bytes),
            peak.map(Cell::Size).into(),
            Cell::Count(info.losses.operations),
            own.history.steady().map(|it| context.moment(info, it.start)).into(),
            info.end.map(|end| Cell::text(if end.orderly { "exit" } else { "abrupt" })).into(),
            text(context, info.process.exe),
        ]
    });
    Table { columns: COLUMNS, rows: rows.collect() }
}

/// Work that has no end time, and calls that never returned.
pub fn unfinished(context: &Context, totals: &Totals) -> Table {
    const COLUMNS: &[Column] = &[
        column("name", ""),
        column("pid", ""),
        column("stream", ""),
        column("returned", ""),
        column("suspect", ""),
    ];
    let kernel = |name| Cell::text(KernelName::new(context.texts.get(name)).short);
    let mut rows = Vec::new();
    for (info, own) in context.processes.iter().zip(&totals.processes) {
        let mut push = |name, stream: StreamId, returned, is_suspect| {
            let stream = (stream.0 != 0).then_some(Cell::Id(stream.0));
            let pid = Cell::Id(info.process.pid.into());
            rows.push(vec![name, pid, stream.into(), Cell::Flag(returned), Cell::Flag(is_suspect)]);
        };
        for (&stream, tail) in &own.aftermath.streams {
            let is_followed = info.progress.contains_key(&stream) || own.aftermath.fault.is_some();
            for (index, op) in
                tail.unfinished.iter().enumerate().filter(|it| is_followed || it.1.awaits_time())
            {
                let name = match op.work {
                    Work::Kernel { name, .. } => kernel(name),
                    Work::Transfer(transfer) => Cell::text(transfer.direction.label()),
                    _ => Cell::text("graph"),
                };
                push(name, stream, true, index == 0 && tail.is_pinpointed);
            }
        }
        for call in &info.unreturned {
            let name = if call.name == TextId::NONE { text(context, call.api) } else { kernel(call.name) };
            push(name, call.stream, false, false);
        }
    }
    Table { columns: COLUMNS, rows }
}

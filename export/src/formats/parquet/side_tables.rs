//! The tables besides `operations`. docs/clusters.md describes them.

use super::table::Kind::{Flag, Integer, Own, Text};
use super::table::{Columns, Key, Table};
use gputrace_report::metadata::{GAUGES, Metadata, ProcessInfo, gauges};
use gputrace_report::render::table::Cell;
use gputrace_report::sources::CallStacks;
use gputrace_report::{Snapshot, printable_path};
use gputrace_trace::record::{Annotation, Sample, Throttle};
use gputrace_trace::units::Time;
use parquet::errors::Result;
use std::sync::Arc;

pub const PROCESSES: &Columns = &[
    ("host", Text),
    ("pid", Integer),
    ("exe", Text),
    ("trace", Text),
    ("started_unix_ns", Integer),
    ("timer", Text),
    ("is_sampled", Flag),
    ("is_whole", Flag),
];
pub const STACKS: &Columns = &[
    ("host", Text),
    ("pid", Integer),
    ("stack_id", Own),
    ("depth", Own),
    ("function", Text),
    ("file", Text),
    ("line", Integer),
];
pub const STEPS: &Columns = &[
    ("host", Text),
    ("pid", Integer),
    ("loop", Integer),
    ("step", Own),
    ("phase", Text),
    ("start_ns", Own),
    ("duration_ns", Own),
    ("busy_ns", Own),
    ("calls", Own),
];
pub const RANGES: &Columns = &[
    ("host", Text),
    ("pid", Integer),
    ("thread", Integer),
    ("name", Text),
    ("domain", Text),
    ("start_ns", Own),
    ("duration_ns", Own),
];
pub const TELEMETRY: &Columns = &[
    ("host", Text),
    ("pci", Text),
    ("time_ns", Own),
    (GAUGES[0], Own),
    (GAUGES[1], Own),
    (GAUGES[2], Own),
    (GAUGES[3], Own),
    (GAUGES[4], Own),
    (GAUGES[5], Own),
    ("throttle", Text),
];

fn key(parts: &[u64]) -> Key {
    std::array::from_fn(|index| parts.get(index).copied().unwrap_or(0))
}

/// The cells of `host` and `pid`, and then these.
fn of_process(
    metadata: &Metadata,
    process: &ProcessInfo,
    cells: impl IntoIterator<Item = Cell>,
) -> Vec<Cell> {
    let host = metadata.text(metadata.run(process.run).host());
    [Cell::text(host), Cell::id(process.pid())].into_iter().chain(cells).collect()
}

pub fn add_process(
    table: &mut Table,
    metadata: &Metadata,
    process: &ProcessInfo,
    is_whole: bool,
) -> Result<()> {
    let run = metadata.run(process.run);
    let cells = [
        Cell::text(metadata.text(process.process.exe)),
        Cell::text(printable_path(&run.path)),
        run.run.map(|run| Cell::Count(run.unix.0)).into(),
        process.timer().label().into(),
        process.is_sampled().into(),
        is_whole.into(),
    ];
    table.add(key(&[]), || of_process(metadata, process, cells), &[])
}

pub fn add_stacks(table: &mut Table, metadata: &Metadata, process: &ProcessInfo) -> Result<()> {
    let (mut stacks, mut ids) = (CallStacks::default(), Vec::from_iter(process.stacks.keys().copied()));
    ids.sort_unstable();
    for id in ids {
        let Some(stack) = stacks.get(metadata, process.index, id) else { continue };
        for (depth, frame) in (0..).zip(&stack.frames) {
            let cells =
                || [Cell::text(&frame.function), Cell::text(&frame.file), frame.line.map(Cell::id).into()];
            // `stacks` keeps each frame alive, so its address stands for it.
            let key = key(&[Arc::as_ptr(frame).addr() as u64]);
            table.add(key, || of_process(metadata, process, cells()), &[Some(id.0.into()), Some(depth)])?;
        }
    }
    Ok(())
}

pub fn add_steps(table: &mut Table, snapshot: &Snapshot, process: &ProcessInfo) -> Result<()> {
    for step in snapshot.steps_of(process) {
        let cells = || [Cell::Id(step.loop_number), Cell::text(<&str>::from(step.phase))];
        let [duration, busy] = [step.duration_ns, step.busy_ns].map(|time| time.map(|time| time.0));
        table.add(
            key(&[step.loop_number, step.phase as u64]),
            || of_process(&snapshot.metadata, process, cells()),
            &[Some(step.step), Some(step.start_ns.0), duration, busy, Some(step.calls)],
        )?;
    }
    Ok(())
}

pub fn add_range(
    table: &mut Table,
    metadata: &Metadata,
    process: &ProcessInfo,
    start: Annotation,
    end: Option<Time>,
) -> Result<()> {
    let Annotation { thread, name, domain, time, .. } = start;
    let cells = || [Cell::id(thread.0), Cell::text(metadata.text(name)), Cell::text(metadata.text(domain))];
    table.add(
        key(&[thread.0, name.0, domain.0].map(u64::from)),
        || of_process(metadata, process, cells()),
        &[Some(metadata.since_start(process, time).0), end.map(|end| end.since(time).0)],
    )
}

pub fn add_sample(table: &mut Table, metadata: &Metadata, sample: &Sample) -> Result<()> {
    let run = metadata.run(metadata.last_run());
    let throttle =
        Some(sample.throttle).filter(|&throttle| throttle != Throttle::Unknown).map(Throttle::label);
    let cells = || {
        vec![Cell::text(metadata.text(run.host())), Cell::text(metadata.text(sample.pci)), throttle.into()]
    };
    let time = run.run.map(|run| sample.time.since(run.started).0);
    table.add(
        key(&[sample.pci.0.into(), sample.throttle as u64]),
        cells,
        &[&[time], &gauges(sample)[..]].concat(),
    )
}

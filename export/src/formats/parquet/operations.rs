//! The table `operations`, which has the columns of `--by op`.

use super::table::{Key, Kind, Table};
use gputrace_report::Operations;
use gputrace_report::attribute::Event;
use gputrace_report::op::Work;
use gputrace_report::passes::collectives::Communication;
use gputrace_report::render::table::{Cell, cells, headings};
use gputrace_report::render::views::op::COLUMNS;
use gputrace_trace::record::Dim;
use parquet::errors::Result;

/// `None` for a column that is only for people.
fn kind(key: Option<&'static str>) -> Option<(&'static str, Kind)> {
    let kind = match key? {
        "host_start_ns" | "host_ns" | "gpu_start_ns" | "gpu_ns" | "correction_ns" | "bytes" => Kind::Own,
        "pid" | "thread" | "device" | "stream" | "result" | "count" | "line" | "registers" => Kind::Integer,
        "shared_bytes" | "static_shared_bytes" => Kind::Integer,
        "captured" | "in_graph" => Kind::Flag,
        "occupancy" | "waves" => Kind::Real,
        _ => Kind::Text,
    };
    Some((key?, kind))
}

pub fn columns() -> Vec<(&'static str, Kind)> {
    let own = [("host", Kind::Text), ("stack_id", Kind::Integer), ("communication", Kind::Flag)];
    headings(COLUMNS).iter().filter_map(|heading| kind(heading.key())).chain(own).collect()
}

/// All that its columns depend on, but for its own numbers.
#[inline]
fn key(event: &Event<'_>) -> Key {
    let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    let op = event.op;
    let shape = |grid: Dim, block: Dim| [pair(grid.x, grid.y), pair(grid.z, block.x), pair(block.y, block.z)];
    let mut call = op.call.unwrap_or_default();
    let (tag, name, [first, second, third]) = match op.work {
        // No GPU has 2^24 bytes of shared memory.
        Work::Kernel { name, grid, block, shared } => (1 | shared << 8, name.0, shape(grid, block)),
        Work::Transfer(copy) => (2, copy.count, [copy.direction as u64, copy.from as u64, copy.to as u64]),
        Work::Replay { nodes, .. } => (3, 0, [nodes, 0, 0]),
        Work::Memory(memory) => (4, 0, [memory.action as u64, memory.space as u64, 0]),
        Work::Migration(direction, _) => (5, 0, [direction as u64, 0, 0]),
        Work::Annotation(annotation) => {
            call.thread = annotation.thread;
            (6, annotation.name.0, [annotation.kind as u64, 0, 0])
        }
        Work::Prefetch(_) => (7, 0, [0; 3]),
        Work::Wait => (8, 0, [0; 3]),
        _ => (9, 0, [0; 3]),
    };
    let flags =
        u32::from(op.call.is_some()) << 4 | u32::from(call.captured) << 5 | u32::from(op.in_graph) << 6;
    let test = event.test().unwrap_or_default();
    [
        pair(call.thread.0, op.device.0),
        call.stream.0,
        pair(call.api.0, call.result),
        pair(event.stack.0, test.0),
        pair(tag | flags, name),
        first,
        second,
        third,
    ]
}

#[inline]
pub fn add(table: &mut Table, operations: &mut Operations, event: &Event<'_>) -> Result<()> {
    let Event { op, metadata, process, .. } = *event;
    let describe = || {
        let is_shared = headings(COLUMNS)
            .into_iter()
            .map(|heading| kind(heading.key()).is_some_and(|(_, kind)| kind != Kind::Own));
        let cells = cells(COLUMNS, &operations.row(event)).into_iter().zip(is_shared);
        let communicates = matches!(op.work, Work::Kernel { name, .. } if Communication::of(metadata.texts.get(name)).is_some());
        let stack = Some(event.stack.0).filter(|&stack| stack != 0).map(Cell::id);
        let own = [Cell::text(metadata.text(event.run().host())), stack.into(), communicates.into()];
        cells.filter_map(|(cell, is_shared)| is_shared.then_some(cell)).chain(own).collect()
    };
    let since_start = |time| metadata.since_start(process, time).0;
    let host_start =
        if matches!(op.work, Work::Annotation(_)) { op.time() } else { op.call.map(|call| call.start) };
    let own = [
        host_start.map(since_start),
        op.own_call().map(|call| call.duration.0),
        op.gpu.map(|gpu| since_start(gpu.start)),
        op.gpu.map(|gpu| gpu.duration.0),
        op.gpu.map(|gpu| gpu.correction().0),
        op.work.bytes().map(|bytes| bytes.0),
    ];
    table.add(key(event), describe, &own)
}

//! `--by op`.

use super::Rows;
use crate::model::Operation;
use crate::render::table::{Cell, Column};

pub const VIEW: Rows = Rows::Operations(COLUMNS);

pub const COLUMNS: &[Column<Operation>] = &[
    Column::new("pid", "Pid", |row: &Operation| Cell::id(row.pid)).if_it_fits(),
    Column::new("thread", "Thread", |row: &Operation| row.thread.map(Cell::id).into()).if_it_fits(),
    Column::csv_only("device", |row| row.device.map(Cell::id).into()),
    Column::new("stream", "Stream", |row: &Operation| row.stream.map(Cell::id).into()).if_it_fits(),
    Column::csv_only("api", |row| row.api.as_deref().into()),
    Column::csv_only("result", |row| row.result.map(Cell::id).into()),
    Column::csv_only("captured", |row| row.captured.into()),
    Column::csv_only("in_graph", |row| row.in_graph.into()),
    Column::new("host_start_ns", "Called at", |row| row.host_start_ns.map(Cell::Moment).into()),
    Column::new("host_ns", "Host", |row| row.host_ns.into()),
    Column::new("gpu_start_ns", "GPU start", |row: &Operation| row.gpu_start_ns.map(Cell::Moment).into())
        .if_it_fits(),
    Column::new("gpu_ns", "GPU", |row| row.gpu_ns.into()),
    Column::csv_only("correction_ns", |row| row.correction_ns.into()),
    Column::csv_only("kind", |row| row.kind.into()),
    Column::csv_only("name", |row| row.name.as_deref().into()),
    Column::csv_only("grid", |row| row.grid.as_deref().into()),
    Column::csv_only("block", |row| row.block.as_deref().into()),
    Column::csv_only("shared_bytes", |row| row.shared_bytes.into()),
    Column::csv_only("bytes", |row| row.bytes.into()),
    Column::csv_only("count", |row| row.count.map(Cell::Count).into()),
    Column::csv_only("from", |row| row.from.into()),
    Column::csv_only("to", |row| row.to.into()),
    Column::csv_only("thread_name", |row| row.thread_name.as_deref().into()),
    Column::csv_only("stream_name", |row| row.stream_name.as_deref().into()),
    Column::csv_only("test", |row| row.test.as_deref().into()),
    Column::csv_only("file", |row| row.source.as_ref().and_then(|source| source.file.as_deref()).into()),
    Column::csv_only("line", |row| row.source.as_ref().and_then(|source| source.line).map(Cell::id).into()),
    Column::csv_only("function", |row| {
        row.source.as_ref().and_then(|source| source.function.as_deref()).into()
    }),
    Column::csv_only("operator", |row| row.operator.as_deref().into()),
    Column::csv_only("shapes", |row| row.shapes.as_deref().into()),
    Column::csv_only("stack", |row| row.stack.as_ref().map(|frames| Cell::text(frames.join(";"))).into()),
    Column::csv_only("registers", |row| row.occupancy.registers.map(Cell::id).into()),
    Column::csv_only("static_shared_bytes", |row| row.occupancy.static_shared_bytes.into()),
    Column::csv_only("occupancy", |row| row.occupancy.occupancy.into()),
    Column::csv_only("waves", |row| row.occupancy.waves.into()),
    Column::text_only("Operation", |row| Cell::text(description(row))),
];

/// Its source comes first, as the end may be cut.
fn description(row: &Operation) -> String {
    let source = row.source.as_ref().map(|source| source.brief() + ":");
    let parts = [source.as_ref(), row.operator.as_ref(), row.shapes.as_ref(), Some(&row.description)];
    parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" ")
}

//! `--by stream`.

use super::Rows;
use crate::model::Stream;
use crate::render::table::{Cell, Column, Table};

pub const VIEW: Rows = Rows::Report(|report| Table::new(COLUMNS, report.streams.iter().flatten()));

const COLUMNS: &[Column<Stream>] = &[
    Column::new("pid", "Pid", |row| Cell::id(row.pid)),
    Column::new("device", "Device", |row: &Stream| row.device.map(Cell::id).into()).if_it_fits(),
    Column::new("stream", "Stream", |row| Cell::id(row.stream)),
    Column::new("calls", "Calls", |row| Cell::Count(row.calls)),
    Column::csv_only("timed", |row| Cell::Count(row.timed)),
    Column::new("busy_ns", "Busy", |row| row.busy_ns.into()),
    Column::new("overlap_ns", "Overlapped", |row| row.overlap_ns.into()),
    Column::new("median_delay_ns", "Median delay", |row| row.median_delay_ns.into()),
    Column::new("max_delay_ns", "Max delay", |row: &Stream| row.max_delay_ns.into()).if_it_fits(),
    Column::new("name", "Name", |row: &Stream| row.name.as_deref().into()).if_not_empty(),
];

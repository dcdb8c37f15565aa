//! `--by process`.

use super::Rows;
use crate::model::Process;
use crate::render::table::{Cell, Column, Table};

pub const VIEW: Rows = Rows::Report(|report| Table::new(COLUMNS, &report.processes));

const COLUMNS: &[Column<Process>] = &[
    Column::new("pid", "Pid", |row| Cell::id(row.pid)),
    Column::csv_only("parent", |row| Cell::id(row.parent)),
    Column::new("rank", "Rank", |row: &Process| row.rank.map(Cell::id).into()).if_it_fits(),
    Column::csv_only("host", |row| row.host.as_deref().into()),
    Column::new("timer", "Timer", |row: &Process| Cell::text(&row.timer)).if_it_fits(),
    Column::csv_only("timer_source", |row| row.timer_source.as_deref().into()),
    Column::new("kernels", "Kernels", |row| Cell::Count(row.kernels)),
    Column::new("kernel_ns", "Kernel time", |row| row.kernel_ns.into()),
    Column::new("bytes", "Copied", |row| row.bytes.into()),
    Column::new("peak_memory_bytes", "Peak memory", |row: &Process| row.peak_memory_bytes.into())
        .if_it_fits(),
    Column::csv_only("dropped", |row| Cell::Count(row.dropped)),
    Column::csv_only("warm_up_ns", |row| row.warm_up_ns.into()),
    Column::csv_only("ending", |row| row.ending.as_deref().into()),
    Column::new("exe", "Executable", |row| row.exe.as_deref().into()),
];

//! `--by shape`.

use super::Rows;
use crate::model::LaunchShape;
use crate::render::table::{Cell, Column, Table};

pub const VIEW: Rows = Rows::Report(|report| Table::new(COLUMNS, report.shapes.iter().flatten()));

const COLUMNS: &[Column<LaunchShape>] = &[
    Column::csv_only("name", |row| Cell::text(&row.name)),
    Column::new("total_ns", "Total", |row| row.total_ns.into()),
    Column::new("count", "Count", |row| Cell::Count(row.count)),
    Column::csv_only("timed", |row| Cell::Count(row.timed)),
    Column::new("median_ns", "Median", |row: &LaunchShape| row.median_ns.into()).if_it_fits(),
    Column::new("grid", "Grid", |row| row.grid.as_deref().into()),
    Column::new("block", "Block", |row| row.block.as_deref().into()),
    Column::new("registers", "Registers", |row| row.occupancy.registers.map(Cell::id).into()),
    Column::new("static_shared_bytes", "Static", |row: &LaunchShape| {
        row.occupancy.static_shared_bytes.into()
    })
    .if_it_fits(),
    Column::new("shared_bytes", "Dynamic", |row: &LaunchShape| row.shared_bytes.into()).if_it_fits(),
    Column::new("occupancy", "Occupancy", |row| row.occupancy.occupancy.into()),
    Column::csv_only("waves", |row| row.occupancy.waves.into()),
    Column::text_only("Waves", |row| {
        row.occupancy.waves.map(|waves| Cell::text(format!("{:.2}", waves.0))).into()
    }),
    Column::text_only("Kernel", |row| Cell::text(&row.name)),
];

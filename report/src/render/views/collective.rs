//! `--by collective`.

use super::Rows;
use crate::model::{Collective, Source};
use crate::render::table::{Cell, Column, Table};

pub const VIEW: Rows = Rows::Report(|report| Table::new(COLUMNS, &report.collectives));

pub const COLUMNS: &[Column<Collective>] = &[
    Column::csv_only("name", |row| Cell::text(&row.name)),
    Column::new("ranks", "Ranks", |row: &Collective| row.ranks.map(Cell::id).into()).optional(),
    Column::new("size_bytes", "Size", |row| row.size_bytes.into()),
    Column::new("count", "Count", |row| Cell::Count(row.count)),
    Column::new("bytes", "Bytes", |row: &Collective| row.bytes.into()).if_it_fits(),
    Column::new("total_ns", "Total", |row| row.total_ns.into()),
    Column::new("exposed_ns", "Not hidden", |row| row.exposed_ns.into()),
    Column::new("bus_bytes_per_second", "Bus bandwidth", |row| row.bus_bytes_per_second.into()),
    Column::csv_only("file", |row| row.source.as_ref().and_then(|source| source.file.as_deref()).into()),
    Column::csv_only("line", |row| row.source.as_ref().and_then(|source| source.line).map(Cell::id).into()),
    Column::text_only("Collective", |row| match row.source.as_ref().map(Source::brief) {
        Some(place) => Cell::text(format!("{} at {place}", row.name)),
        None => Cell::text(&row.name),
    }),
];

//! `--by rank`.

use super::Rows;
use crate::model::Rank;
use crate::render::table::{Cell, Column, Table};

pub const VIEW: Rows = Rows::Report(|report| Table::new(COLUMNS, &report.ranks));

pub const COLUMNS: &[Column<Rank>] = &[
    Column::new("rank", "Rank", |row| Cell::id(row.rank)),
    Column::new("kernels", "Kernels", |row| Cell::Count(row.kernels)),
    Column::new("compute_ns", "Compute", |row| row.compute_ns.into()),
    Column::new("communication_ns", "Communication", |row| row.communication_ns.into()),
    Column::new("bytes", "Copied", |row| row.bytes.into()),
    Column::new("peak_memory_bytes", "Peak memory", |row: &Rank| row.peak_memory_bytes.into()).if_it_fits(),
    Column::new("host", "Host", |row| row.host.as_deref().into()),
    Column::csv_only("exposed_ns", |row| row.exposed_ns.into()),
];

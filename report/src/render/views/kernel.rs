//! `--by kernel`.

use super::Rows;
use crate::model::{Kernel, Share};
use crate::render::table::{Cell, Column, Table};
use crate::text::fitted;

const LONGEST_OPERATOR: usize = 24;

pub const VIEW: Rows = Rows::Report(|report| Table::new(COLUMNS, &report.kernels));

pub const COLUMNS: &[Column<Kernel>] = &[
    Column::csv_only("name", |row| Cell::text(&row.name)),
    Column::new("share", "Share", |row| row.share.into()),
    Column::new("total_ns", "Total", |row| row.total_ns.into()),
    Column::csv_only("error_ns", |row| row.error_ns.into()),
    Column::text_only("Error", |row: &Kernel| relative_error(row).into()).if_not_empty(),
    Column::new("count", "Count", |row| Cell::Count(row.count)),
    Column::csv_only("inferred", |row| Cell::Count(row.inferred)),
    Column::csv_only("timed", |row| Cell::Count(row.timed)),
    Column::new("median_ns", "Median", |row| row.median_ns.into()),
    Column::new("min_ns", "Min", |row: &Kernel| row.min_ns.into()).if_it_fits(),
    Column::new("max_ns", "Max", |row: &Kernel| row.max_ns.into()).if_it_fits(),
    Column::csv_only("median_exact", |row| row.median_exact.into()),
    Column::csv_only("communication", |row| row.communication.into()),
    Column::csv_only("demangled", |row| Cell::text(&row.demangled)),
    Column::csv_only("mangled", |row| Cell::text(&row.mangled)),
    Column::csv_only("operator", |row| row.operator.as_deref().into()),
    Column::text_only("Operator", |row: &Kernel| row.operator.as_deref().map(brief).into()).optional(),
    Column::text_only("Kernel", |row: &Kernel| Cell::text(&row.label)).kept_distinct(),
];

fn relative_error(kernel: &Kernel) -> Option<Share> {
    Share::of(kernel.error_ns?, kernel.total_ns?)
}

/// XLA's names end with what says most.
fn brief(operator: &str) -> Cell {
    let parts = operator.match_indices('/').map(|(at, _)| &operator[at + 1..]);
    let end = std::iter::once(operator).chain(parts).find(|end| end.len() <= LONGEST_OPERATOR);
    Cell::text(end.map_or_else(|| fitted(operator, LONGEST_OPERATOR), String::from))
}

//! `--by api`.

use super::Rows;
use crate::model::Api;
use crate::render::table::{Cell, Column, Table};

pub const VIEW: Rows = Rows::Report(|report| Table::new(COLUMNS, &report.apis));

const COLUMNS: &[Column<Api>] = &[
    Column::csv_only("name", |row| row.name.as_deref().into()),
    Column::new("total_ns", "Host time", |row| row.total_ns.into()),
    Column::new("count", "Calls", |row| Cell::Count(row.count)),
    Column::new("failed", "Failed", |row: &Api| Cell::Count(row.failed)).if_it_fits(),
    Column::new("median_ns", "Median", |row| row.median_ns.into()),
    Column::new("min_ns", "Min", |row: &Api| row.min_ns.into()).if_it_fits(),
    Column::new("max_ns", "Max", |row: &Api| row.max_ns.into()).if_it_fits(),
    Column::csv_only("median_exact", |row| row.median_exact.into()),
    Column::text_only("Function", |row| row.name.as_deref().into()),
];

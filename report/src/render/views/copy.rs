//! `--by copy`.

use super::Rows;
use crate::model::CopyGroup;
use crate::render::table::{Cell, Column, Table};

pub const VIEW: Rows = Rows::Report(|report| Table::new(COLUMNS, &report.copies));

const COLUMNS: &[Column<CopyGroup>] = &[
    Column::new("kind", "Copy", |row| row.kind.into()),
    Column::new("count", "Count", |row| Cell::Count(row.count)),
    Column::csv_only("timed", |row| Cell::Count(row.timed)),
    Column::new("size_bytes", "Size", |row| row.size_bytes.into()),
    Column::new("bytes", "Bytes", |row| row.bytes.into()),
    Column::new("total_ns", "Total", |row: &CopyGroup| row.total_ns.into()).if_it_fits(),
    Column::new("after", "After the kernel", |row| row.after.as_deref().into()),
];

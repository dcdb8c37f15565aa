//! `--by transfer`.

use super::Rows;
use crate::model::{Report, Share, Transfer};
use crate::render::table::{Cell, Column, Table};

pub const VIEW: Rows = Rows::Report(table);

const COLUMNS: &[Column<Transfer>] = &[
    Column::new("kind", "Transfer", |row| Cell::text(&row.kind)),
    Column::new("count", "Count", |row| Cell::Count(row.count)),
    Column::csv_only("timed", |row| Cell::Count(row.timed)),
    Column::new("bytes", "Bytes", |row| row.bytes.into()),
    Column::csv_only("pageable_bytes", |row| row.pageable_bytes.into()),
    Column::text_only("Pageable", |row: &Transfer| row.pageable_share.into()).if_it_fits(),
    Column::new("total_ns", "Total", |row| row.total_ns.into()),
    Column::csv_only("error_ns", |row| row.error_ns.into()),
    Column::text_only("Error", |row: &Transfer| relative_error(row).into()).if_not_empty(),
    Column::new("bytes_per_second", "Bandwidth", |row| row.bytes_per_second.into()),
];

fn relative_error(transfer: &Transfer) -> Option<Share> {
    Share::of(transfer.error_ns?, transfer.total_ns?)
}

/// The copies and memsets, then the migrations of managed memory.
pub fn table(report: &Report) -> Table {
    let mut migrations = report.migrations.clone();
    for migration in &mut migrations {
        migration.kind += " managed";
    }
    Table::new(COLUMNS, report.transfers.iter().chain(&migrations))
}

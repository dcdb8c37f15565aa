//! `--by range`.

use super::{Rows, work};
use crate::model::{Balance, Range, Report, Work};
use crate::render::table::{Cell, Column, Table};

pub const VIEW: Rows = Rows::Report(all);

/// How deep the names are indented at most.
const DEPTH: usize = 12;

impl AsRef<Work> for Range {
    fn as_ref(&self) -> &Work {
        &self.work
    }
}

impl AsRef<Balance> for Range {
    fn as_ref(&self) -> &Balance {
        &self.memory
    }
}

fn all(report: &Report) -> Table {
    let mut table = Table::new(&columns(), &report.ranges);
    if report.ranges.is_empty() && report.filter.is_none() {
        table.note = Some("No NVTX or ROCTx range was recorded.".into());
    }
    table
}

pub fn columns() -> Vec<Column<Range>> {
    let mut columns: Vec<Column<Range>> = vec![
        Column::csv_only("name", |row| row.name.as_deref().into()),
        Column::csv_only("domain", |row| row.domain.as_deref().into()),
        Column::csv_only("parent", |row| row.parent.as_deref().into()),
        Column::new("count", "Count", |row| Cell::Count(row.count)),
        Column::new("host_ns", "Host time", |row: &Range| row.host_ns.into()).if_it_fits(),
    ];
    columns.extend(work::columns());
    columns.extend(work::memory_columns());
    columns.push(Column::text_only("Range", |row| Cell::text(label(row))));
    columns
}

fn label(range: &Range) -> String {
    let mut label = "  ".repeat(range.depth.min(DEPTH)) + range.name.as_deref().unwrap_or("-");
    if let Some(domain) = &range.domain {
        label += &format!("@{domain}");
    }
    label
}

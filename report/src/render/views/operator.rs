//! `--by operator`.

use super::{Rows, work};
use crate::model::{Operator, Report, Work};
use crate::render::table::{Cell, Column, Table};
use crate::sources::NO_STACKS;

pub const VIEW: Rows = Rows::Report(all);

impl AsRef<Work> for Operator {
    fn as_ref(&self) -> &Work {
        &self.work
    }
}

fn all(report: &Report) -> Table {
    let mut columns: Vec<Column<Operator>> = vec![Column::csv_only("name", |row| row.name.as_deref().into())];
    columns.extend(work::columns());
    columns.push(Column::text_only("Operator", |row| Cell::text(row.name.as_deref().unwrap_or("(none)"))));
    let mut table = Table::new(&columns, &report.operators);
    if report.operators.is_empty() && report.filter.is_none() {
        let note =
            if report.has_stacks { "No operator of PyTorch or XLA made a GPU call." } else { NO_STACKS };
        table.note = Some(note.into());
    }
    table
}

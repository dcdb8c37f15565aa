//! `--by test`.

use super::{Rows, work};
use crate::model::{Balance, Report, Test, Work};
use crate::render::table::{Cell, Column, Table};
use crate::text::counted;
use foldhash::HashMap;

pub const VIEW: Rows = Rows::Report(all);

struct Row<'a> {
    test: &'a Test,
    label: String,
}

impl AsRef<Work> for Row<'_> {
    fn as_ref(&self) -> &Work {
        &self.test.work
    }
}

impl AsRef<Balance> for Row<'_> {
    fn as_ref(&self) -> &Balance {
        &self.test.memory
    }
}

fn all(report: &Report) -> Table {
    let mut table = table(&report.tests_and_the_rest().collect::<Vec<_>>(), usize::MAX);
    if table.rows.is_empty() && report.filter.is_none() {
        table.note = Some("No process that used the GPU ran GoogleTest or pytest.".into());
    }
    table
}

/// The first `most` of `tests`. A label depends on the others too.
pub fn table(tests: &[&Test], most: usize) -> Table {
    let mut columns: Vec<Column<Row<'_>>> = vec![
        Column::csv_only("name", |row| row.test.name.as_deref().into()),
        Column::csv_only("exe", |row| row.test.exe.as_deref().into()),
        Column::csv_only("runs", |row| row.test.runs.map(Cell::Count).into()),
    ];
    columns.extend(work::columns());
    columns.push(Column::csv_only("best_kernel_ns", |row| row.test.best_kernel_ns.into()));
    columns.push(Column::new("status", "Status", |row| row.test.status.as_deref().into()));
    columns.extend(work::memory_columns());
    columns.push(Column::text_only("Test", |row| Cell::text(&row.label)));

    let mut namesakes = HashMap::<_, usize>::default();
    for test in tests {
        *namesakes.entry(&test.name).or_default() += 1;
    }
    let rows: Vec<_> = tests
        .iter()
        .take(most)
        .map(|test| Row { test, label: label(test, namesakes[&test.name] > 1) })
        .collect();
    Table::new(&columns, &rows)
}

fn label(test: &Test, is_name_shared: bool) -> String {
    let mut label = test.name.clone().unwrap_or_default();
    if is_name_shared {
        let exe = test.exe.as_deref().unwrap_or("-");
        label += &format!(" in {}", exe.rsplit('/').next().unwrap_or_default());
    }
    if let Some(runs @ 2..) = test.runs {
        label += &format!(" ({})", counted(runs, "run"));
    }
    label
}

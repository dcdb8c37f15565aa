//! `--by source`.

use super::Rows;
use crate::model::{Report, SourceLine};
use crate::render::table::{Cell, Column, Table};
use crate::sources::NO_STACKS;
use crate::text::fitted;

pub const VIEW: Rows = Rows::Report(all);

/// How many lines of a package are shown under each of the user's.
const INSIDE: usize = 10;
const LONGEST_NAME: usize = 28;

struct Row<'a> {
    line: &'a SourceLine,
    /// It is a part of the user's line above it.
    is_inside: bool,
}

fn all(report: &Report) -> Table {
    let mut table = table(&report.sources, INSIDE);
    if !report.has_stacks && report.filter.is_none() {
        table.note = Some(NO_STACKS.into());
    }
    table
}

pub fn table(lines: &[SourceLine], inside: usize) -> Table {
    let mut rows = Vec::new();
    for line in lines {
        rows.push(Row { line, is_inside: false });
        rows.extend(line.inside.iter().take(inside).map(|line| Row { line, is_inside: true }));
    }
    let mut table = Table::new(&columns(), &rows);
    table.only_for_people = rows.iter().map(|row| row.is_inside).collect();
    table
}

fn columns<'a>() -> Vec<Column<Row<'a>>> {
    let column = |key, title, cell| Column::<Row<'a>>::new(key, title, cell);
    vec![
        Column::csv_only("file", |row| row.line.source.file.as_deref().into()),
        Column::csv_only("line", |row| row.line.source.line.map(Cell::id).into()),
        Column::csv_only("function", |row| row.line.source.function.as_deref().into()),
        Column::new("gpu_ns", "GPU time", |row| row.line.work.gpu_ns.into()),
        Column::csv_only("backward_ns", |row| row.line.backward_ns.into()),
        Column::text_only("Backward", |row: &Row<'_>| row.line.backward_ns.filter(|time| time.0 > 0).into())
            .optional(),
        Column::csv_only("kernel_ns", |row| row.line.work.kernel_ns.into()),
        column("kernels", "Kernels", |row| Cell::Count(row.line.work.kernels)),
        Column::csv_only("graph_replays", |row| Cell::Count(row.line.work.graph_replays)),
        column("copies", "Copies", |row| Cell::Count(row.line.copies)).if_it_fits(),
        Column::new("bytes", "Copied", |row| row.line.work.bytes.into()),
        column("syncs", "Syncs", |row| Cell::Count(row.line.work.syncs)),
        column("waiting_ns", "Waiting", |row| row.line.waiting_ns.into()).if_it_fits(),
        column("allocations", "Allocations", |row| Cell::Count(row.line.work.allocations)).if_it_fits(),
        Column::csv_only("operations", |row| Cell::Count(row.line.work.operations)),
        Column::csv_only("timed", |row| Cell::Count(row.line.work.timed)),
        Column::csv_only("mostly", |row| row.line.mostly.as_deref().into()),
        Column::text_only("Source", |row| Cell::text(label(row))).place(),
    ]
}

fn label(Row { line, is_inside }: &Row<'_>) -> String {
    let mostly = line
        .mostly
        .as_ref()
        .filter(|_| line.inside.is_empty())
        .map(|name| format!(" ({})", fitted(name, LONGEST_NAME)));
    format!("{}{}{}", if *is_inside { "  " } else { "" }, line.source.brief(), mostly.unwrap_or_default())
}

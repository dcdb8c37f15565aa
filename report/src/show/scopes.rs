//! The views by test and by range.

use super::cell::{Cell, counted};
use super::sheet::{Column, Row, Table, column, optional};
use super::tables::text;
use crate::measure::{RangeRow, Tally, TestRow, Totals};
use crate::read::Context;
use std::cmp::Reverse;

/// How deep the table of ranges is indented at most.
const DEPTH: usize = 12;

/// The columns of a [`Tally`], between others.
macro_rules! around_tally {
    ([$($before:expr),*], [$($after:expr),*]) => {
        &[
            $($before,)*
            column("gpu_ns", "GPU time"),
            column("kernel_ns", ""),
            column("kernels", "Kernels"),
            column("graph_replays", ""),
            column("bytes", "Copied"),
            optional("syncs", "Syncs"),
            optional("allocations", "Allocations"),
            column("operations", ""),
            column("timed", ""),
            $($after,)*
        ]
    };
}

fn cells(it: &Tally) -> Row {
    let [kernels, replays, syncs, allocations, operations, timed] =
        [it.kernels, it.replays, it.syncs, it.allocations, it.operations, it.timed].map(Cell::Count);
    vec![
        it.time().into(),
        it.compute_time().into(),
        kernels,
        replays,
        Cell::Size(it.bytes),
        syncs,
        allocations,
        operations,
        timed,
    ]
}

pub fn tests<'a>(context: &Context, rows: impl IntoIterator<Item = &'a TestRow>) -> Table {
    const COLUMNS: &[Column] = around_tally!(
        [column("name", ""), column("exe", ""), column("runs", "")],
        [column("best_kernel_ns", ""), column("status", "Status"), column("", "Test")]
    );
    let rows: Vec<_> = rows.into_iter().collect();
    let mut names: Vec<_> = rows.iter().map(|row| &row.name).collect();
    names.sort_unstable();
    let is_shared =
        |name: &String| names.partition_point(|it| *it <= name) - names.partition_point(|it| *it < name) > 1;
    let row = |row: &&TestRow| {
        let exe = text(context, row.exe);
        let mut shown = row.name.clone();
        if is_shared(&row.name) {
            shown += &format!(" in {}", exe.to_string().rsplit('/').next().unwrap_or_default());
        }
        if row.runs > 1 {
            shown += &format!(" ({})", counted(row.runs, "run"));
        }
        let first = vec![Cell::text(&row.name), exe, row.status.map(|_| Cell::Count(row.runs)).into()];
        let last =
            vec![row.best.into(), row.status.map(|it| Cell::text(it.label())).into(), Cell::text(shown)];
        [first, cells(&row.tally), last].concat()
    };
    Table { columns: COLUMNS, rows: rows.iter().map(row).collect() }
}

/// The tests that did any work, the costliest first.
pub fn costliest_tests(context: &Context, totals: &Totals) -> Table {
    let mut rows: Vec<_> = totals.tests.iter().filter(|row| row.tally.has_work()).collect();
    rows.sort_by_key(|row| Reverse((row.tally.time(), row.tally.operations)));
    tests(context, rows)
}

/// Each range is followed by those that were always inside it, the costliest first.
pub fn ranges(context: &Context, totals: &Totals) -> Table {
    const COLUMNS: &[Column] = around_tally!(
        [
            column("name", ""),
            column("domain", ""),
            column("parent", ""),
            column("count", "Count"),
            optional("host_ns", "Host time")
        ],
        [column("", "Range")]
    );
    let all = &totals.ranges.rows;
    let mut order: Vec<_> = (0..all.len()).collect();
    order.sort_by_key(|&row| (all[row].tally.time(), all[row].tally.operations, Reverse(row)));
    let (mut children, mut pending) = (vec![Vec::new(); all.len()], Vec::new());
    for row in order {
        all[row].parent.map_or(&mut pending, |parent| &mut children[parent]).push(row);
    }
    let (mut rows, mut depths) = (Vec::new(), vec![0; all.len()]);
    while let Some(row) = pending.pop() {
        let RangeRow { label: (domain, name), count, host, parent, tally } = &all[row];
        depths[row] = parent.map_or(0, |parent| depths[parent] + 1).min(DEPTH);
        pending.append(&mut children[row]);
        let (name, domain) = (text(context, *name), text(context, *domain));
        let suffix = if matches!(domain, Cell::Missing) { String::new() } else { format!("@{domain}") };
        let shown = Cell::text(format!("{}{name}{suffix}", "  ".repeat(depths[row])));
        let parent = parent.map(|parent| text(context, all[parent].label.1)).into();
        if tally.has_work() || !totals.sieve.is_active {
            rows.push(
                [vec![name, domain, parent, Cell::Count(*count), (*host).into()], cells(tally), vec![shown]]
                    .concat(),
            );
        }
    }
    Table { columns: COLUMNS, rows }
}

pub fn marks(context: &Context, totals: &Totals) -> Table {
    const COLUMNS: &[Column] = &[column("name", ""), column("domain", ""), column("count", "")];
    let marks = totals.ranges.marks.iter();
    let rows = marks.map(|(&(domain, name), &count)| {
        vec![text(context, name), text(context, domain), Cell::Count(count)]
    });
    Table { columns: COLUMNS, rows: rows.collect() }
}

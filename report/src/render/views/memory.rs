//! `--by memory`.

use super::Rows;
use crate::model::{Holder, Location, Report, Source, Usage};
use crate::render::table::{Cell, Column, Table};
use crate::text::size;
use gputrace_trace::record::Space;
use gputrace_trace::units::Bytes;

pub const VIEW: Rows = Rows::Report(all);

/// How many lines of a package are shown under each of the user's.
const INSIDE: usize = 5;

struct Row<'a> {
    location: Location,
    /// `None` for a total.
    holder: Option<&'a Holder>,
    peak: Option<Bytes>,
    end: Option<Bytes>,
    label: String,
    is_only_for_people: bool,
    has_pid: bool,
}

fn all(report: &Report) -> Table {
    let memory = &report.memory;
    let has_pid = memory.usage.iter().any(|usage| usage.location.pid != memory.usage[0].location.pid);
    let mut holders = memory.holders.iter().peekable();
    let mut rows = Vec::new();
    for usage in &memory.usage {
        let location = usage.location;
        let row = |holder, [peak, end]: [Option<Bytes>; 2], label, is_only_for_people| Row {
            location,
            holder,
            peak,
            end,
            label,
            is_only_for_people,
            has_pid,
        };
        while let Some(holder) = holders.next_if(|holder| holder.location == location) {
            let amounts = |holder: &Holder| [Some(holder.peak_bytes), holder.end_bytes];
            rows.push(row(Some(holder), amounts(holder), holder.name.brief(), false));
            for part in holder.inside.iter().take(INSIDE) {
                rows.push(row(Some(part), amounts(part), format!("  {}", part.name.brief()), true));
            }
        }
        rows.extend(totals(usage).into_iter().map(|(amounts, label)| row(None, amounts, label, true)));
    }
    let mut table = Table::new(&columns(), &rows);
    table.only_for_people = rows.iter().map(|row| row.is_only_for_people).collect();
    let note =
        if memory.usage.is_empty() { "No allocation was recorded.".into() } else { memory.missing.join(" ") };
    table.note = Some(note).filter(|note| !note.is_empty());
    table
}

fn totals(usage: &Usage) -> Vec<([Option<Bytes>; 2], String)> {
    let mut rows = Vec::new();
    if usage.peak_in_use_bytes.is_some() {
        rows.push(([usage.peak_in_use_bytes, usage.end_in_use_bytes], "In use".into()));
        if usage.pytorch.is_some() || usage.pools.is_some() {
            rows.push((
                [usage.cached_at_peak_bytes, usage.cached_at_end_bytes],
                "Cached, and not in use".into(),
            ));
        }
    }
    for (name, allocator) in [("PyTorch's allocator", usage.pytorch), ("Pools", usage.pools)] {
        if let Some(allocator) = allocator {
            let [in_use, held] = [allocator.peak_in_use_bytes.0, allocator.peak_held_bytes.0].map(size);
            rows.push(([None; 2], format!("{name}: at most {in_use} in use, {held} held")));
        }
    }
    rows
}

fn columns<'a>() -> Vec<Column<Row<'a>>> {
    let column = |key, cell| Column::<Row<'a>>::csv_only(key, cell);
    fn source<'a>(row: &Row<'a>) -> Option<&'a Source> {
        row.holder?.name.source.as_ref()
    }
    vec![
        column("file", |row| source(row).and_then(|source| source.file.as_deref()).into()),
        column("line", |row| source(row).and_then(|source| source.line).map(Cell::id).into()),
        column("function", |row| source(row).and_then(|source| source.function.as_deref()).into()),
        column("pid", |row| Cell::id(row.location.pid)),
        Column::text_only("Pid", |row: &Row<'_>| row.has_pid.then(|| Cell::id(row.location.pid)).into())
            .if_not_empty(),
        column("space", |row| row.location.space.label().into()),
        column("device", |row| row.location.device.map(Cell::id).into()),
        Column::text_only("Memory", |row| match row.location {
            Location { space: Space::Device, device: Some(device), .. } => {
                Cell::text(format!("GPU {device}"))
            }
            Location { space, .. } => space.label().into(),
        }),
        Column::new("peak_bytes", "At peak", |row| row.peak.into()),
        column("peak_count", |row| row.holder.and_then(|holder| holder.peak_count).map(Cell::Count).into()),
        Column::new("end_bytes", "At end", |row| row.end.into()),
        Column::new("end_count", "Count at end", |row: &Row<'_>| {
            row.holder.and_then(|holder| holder.end_count).map(Cell::Count).into()
        })
        .if_it_fits(),
        Column::new("kind", "Kind", |row: &Row<'_>| {
            row.holder.map(|holder| <&str>::from(holder.name.kind)).into()
        })
        .if_it_fits(),
        column("allocator", |row| row.holder.and_then(|holder| holder.name.allocator).into()),
        Column::text_only("Allocated at", |row: &Row<'_>| Cell::text(&row.label)).place(),
    ]
}

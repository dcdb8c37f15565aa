//! The columns that tests and ranges share.

use crate::model::{Balance, Work};
use crate::render::table::{Cell, Column};
use gputrace_trace::units::Bytes;

pub fn columns<R: AsRef<Work>>() -> [Column<R>; 9] {
    [
        Column::new("gpu_ns", "GPU time", |row| row.as_ref().gpu_ns.into()),
        Column::csv_only("kernel_ns", |row| row.as_ref().kernel_ns.into()),
        Column::new("kernels", "Kernels", |row| Cell::Count(row.as_ref().kernels)),
        Column::csv_only("graph_replays", |row| Cell::Count(row.as_ref().graph_replays)),
        Column::new("bytes", "Copied", |row| row.as_ref().bytes.into()),
        Column::new("syncs", "Syncs", |row: &R| Cell::Count(row.as_ref().syncs)).if_it_fits(),
        Column::new("allocations", "Allocations", |row: &R| Cell::Count(row.as_ref().allocations))
            .if_it_fits(),
        Column::csv_only("operations", |row| Cell::Count(row.as_ref().operations)),
        Column::csv_only("timed", |row| Cell::Count(row.as_ref().timed)),
    ]
}

/// People are shown these only where there is something to see.
pub fn memory_columns<R: AsRef<Balance>>() -> [Column<R>; 4] {
    fn shown(bytes: Option<Bytes>) -> Cell {
        bytes.filter(|bytes| bytes.0 > 0).into()
    }
    [
        Column::csv_only("peak_bytes", |row| row.as_ref().peak_bytes.into()),
        Column::csv_only("leaked_bytes", |row| row.as_ref().leaked_bytes.into()),
        Column::text_only("Peak", |row: &R| shown(row.as_ref().peak_bytes)).optional(),
        Column::text_only("Leaked", |row: &R| shown(row.as_ref().leaked_bytes)).if_not_empty(),
    ]
}

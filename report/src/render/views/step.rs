//! `--by step`.

use super::Rows;
use crate::model::{Report, Step};
use crate::render::summary::steps::spread;
use crate::render::table::{Cell, Column, Table};

pub const VIEW: Rows = Rows::Report(all);

const NO_STEPS: &str = "No steps were found. They take work that repeats, in a trace with no dropped call, no \
                        tests, and no filter but --process, --from and --to. --step-range names a range as the step.";

const COLUMNS: &[Column<Step>] = &[
    Column::new("loop", "Loop", |row| Cell::id(row.loop_number)),
    Column::new("step", "Step", |row| Cell::id(row.step)),
    Column::new("start_ns", "Start", |row| Cell::Moment(row.start_ns)),
    Column::new("duration_ns", "Time", |row| row.duration_ns.into()),
    Column::new("busy_ns", "GPU busy", |row| row.busy_ns.into()),
    Column::new("calls", "Calls", |row| Cell::Count(row.calls)),
    Column::new("phase", "Phase", |row| <&str>::from(row.phase).into()),
];

fn all(report: &Report) -> Table {
    let mut table = Table::new(COLUMNS, report.steps.iter().flat_map(|steps| &steps.each));
    table.note = Some(report.steps.as_ref().map_or(NO_STEPS.into(), |steps| spread(&steps.chief)));
    table
}

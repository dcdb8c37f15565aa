//! The summaries of `nsys stats`, column for column, as CSV.

use super::Rows;
use crate::model::{Report, Transfer};
use crate::render::table::{Cell, Column, Table};
use crate::stats::Statistics;
use gputrace_trace::record::Direction;
use gputrace_trace::units::{Bytes, Nanos};
use std::cmp::Reverse;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(parse_err_ty = Expected, parse_err_fn = no_such_report)]
pub enum NsysReport {
    #[strum(serialize = "cuda_gpu_kern_sum")]
    Kernels,
    #[strum(serialize = "cuda_api_sum")]
    Calls,
    #[strum(serialize = "cuda_gpu_mem_time_sum")]
    CopyTimes,
    #[strum(serialize = "cuda_gpu_mem_size_sum")]
    CopySizes,
}

type Expected = &'static str;

fn no_such_report(_: &str) -> Expected {
    "expected cuda_gpu_kern_sum, cuda_api_sum, cuda_gpu_mem_time_sum or cuda_gpu_mem_size_sum"
}

impl NsysReport {
    pub(super) fn rows(self) -> Rows {
        Rows::Report(match self {
            Self::Kernels => |report| {
                let kernels =
                    report.kernels.iter().map(|kernel| (Cell::text(&kernel.demangled), kernel.times));
                times("Instances", "Name", kernels)
            },
            Self::Calls => |report| {
                times(
                    "Num Calls",
                    "Name",
                    report.apis.iter().map(|api| (api.name.as_deref().into(), api.times)),
                )
            },
            Self::CopyTimes => |report| {
                times(
                    "Count",
                    "Operation",
                    report.transfers.iter().map(|transfer| (operation(transfer), transfer.times)),
                )
            },
            Self::CopySizes => sizes,
        })
    }
}

/// The number and the name that nsys has for a direction.
pub fn copy_kind(direction: Direction) -> (u32, &'static str) {
    match direction {
        Direction::HostToDevice => (1, "Host-to-Device"),
        Direction::DeviceToHost => (2, "Device-to-Host"),
        Direction::DeviceToDevice => (8, "Device-to-Device"),
        Direction::HostToHost => (9, "Host-to-Host"),
        Direction::PeerToPeer => (10, "Peer-to-Peer"),
        Direction::Unknown | Direction::Memset => (0, "Unknown"),
    }
}

fn operation(transfer: &Transfer) -> Cell {
    if transfer.direction == Direction::Memset {
        return Cell::text("[CUDA memset]");
    }
    let (_, direction) = copy_kind(transfer.direction);
    Cell::text(format!("[CUDA memcpy {direction}]"))
}

struct Row<T> {
    name: Cell,
    values: Statistics<T>,
    percent: f64,
}

/// Those that have values, the largest total first.
fn rows<T: Copy + Into<u64>>(series: impl Iterator<Item = (Cell, Statistics<T>)>) -> Vec<Row<T>> {
    let total = |values: &Statistics<T>| values.total.map_or(0, Into::into);
    let mut series: Vec<_> = series.filter(|(_, values)| values.count > 0).collect();
    series.sort_by_cached_key(|(name, values)| (Reverse(total(values)), name.to_string()));
    let all = crate::stats::sum_counts(series.iter().map(|(_, values)| total(values))).max(1);
    let rows = series.into_iter().map(|(name, values)| Row {
        name,
        values,
        percent: total(&values) as f64 * 100.0 / all as f64,
    });
    rows.collect()
}

fn tenths(value: f64) -> Cell {
    Cell::text(format!("{value:.1}"))
}

fn times(
    count: &'static str,
    name: &'static str,
    series: impl Iterator<Item = (Cell, Statistics<Nanos>)>,
) -> Table {
    let columns: [Column<Row<Nanos>>; _] = [
        Column::csv_only("Time (%)", |row| tenths(row.percent)),
        Column::csv_only("Total Time (ns)", |row| row.values.total.into()),
        Column::csv_only(count, |row| Cell::Count(row.values.count)),
        Column::csv_only("Avg (ns)", |row| tenths(row.values.mean)),
        Column::csv_only("Med (ns)", |row| row.values.unrounded_median.map(tenths).into()),
        Column::csv_only("Min (ns)", |row| row.values.min.into()),
        Column::csv_only("Max (ns)", |row| row.values.max.into()),
        Column::csv_only("StdDev (ns)", |row| row.values.standard_deviation.map(tenths).into()),
        Column::csv_only(name, |row| row.name.clone()),
    ];
    Table::new(&columns, &rows(series))
}

fn megabytes(bytes: f64) -> Cell {
    Cell::text(format!("{:.3}", bytes / 1e6))
}

fn size(bytes: Option<Bytes>) -> Cell {
    bytes.map(|bytes| megabytes(bytes.0 as f64)).into()
}

fn sizes(report: &Report) -> Table {
    const COLUMNS: &[Column<Row<Bytes>>] = &[
        Column::csv_only("Total (MB)", |row| size(row.values.total)),
        Column::csv_only("Count", |row| Cell::Count(row.values.count)),
        Column::csv_only("Avg (MB)", |row| megabytes(row.values.mean)),
        Column::csv_only("Med (MB)", |row| size(row.values.median)),
        Column::csv_only("Min (MB)", |row| size(row.values.min)),
        Column::csv_only("Max (MB)", |row| size(row.values.max)),
        Column::csv_only("StdDev (MB)", |row| row.values.standard_deviation.map(megabytes).into()),
        Column::csv_only("Operation", |row| row.name.clone()),
    ];
    Table::new(COLUMNS, &rows(report.transfers.iter().map(|transfer| (operation(transfer), transfer.sizes))))
}

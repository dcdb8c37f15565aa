//! The summaries of `nsys stats`, column for column, as CSV.

use super::cell::Cell;
use super::names::KernelName;
use super::sheet::{Column, Row, Table, column};
use super::tables::text;
use crate::measure::{Durations, Totals, sum};
use crate::read::Context;
use gputrace_trace::record::Direction;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NsysReport {
    Kernels,
    Calls,
    CopyTimes,
    CopySizes,
}

impl std::str::FromStr for NsysReport {
    type Err = &'static str;
    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "cuda_gpu_kern_sum" => Ok(Self::Kernels),
            "cuda_api_sum" => Ok(Self::Calls),
            "cuda_gpu_mem_time_sum" => Ok(Self::CopyTimes),
            "cuda_gpu_mem_size_sum" => Ok(Self::CopySizes),
            _ => Err(
                "expected cuda_gpu_kern_sum, cuda_api_sum, cuda_gpu_mem_time_sum or cuda_gpu_mem_size_sum",
            ),
        }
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

macro_rules! columns {
    ($($key:expr),*) => {
        const { &[$(column($key, "")),*] }
    };
}

macro_rules! time_columns {
    ($count:literal, $name:literal) => {
        columns!(
            "Time (%)",
            "Total Time (ns)",
            $count,
            "Avg (ns)",
            "Med (ns)",
            "Min (ns)",
            "Max (ns)",
            "StdDev (ns)",
            $name
        )
    };
}

fn total(values: &Durations) -> u64 {
    values.total().unwrap_or_default().0
}

fn time_row(name: Cell, it: &Durations, all: u64) -> Row {
    let tenths = |value: f64| Cell::text(format!("{value:.1}"));
    let [mean, median] =
        [it.mean(), it.middle().map_or(0.0, |[low, high]| (low as f64).midpoint(high as f64))].map(tenths);
    let share = tenths(total(it) as f64 * 100.0 / all.max(1) as f64);
    vec![
        share,
        it.total().into(),
        Cell::Count(it.count),
        mean,
        median,
        it.min().into(),
        it.max().into(),
        tenths(it.deviation()),
        name,
    ]
}

fn size_row(name: Cell, it: &Durations, _: u64) -> Row {
    let megabytes = |bytes: f64| Cell::text(format!("{:.3}", bytes / 1e6));
    let [total, median, min, max] =
        [it.total(), it.median(), it.min(), it.max()].map(|it| megabytes(it.unwrap_or_default().0 as f64));
    vec![
        total,
        Cell::Count(it.count),
        megabytes(it.mean()),
        median,
        min,
        max,
        megabytes(it.deviation()),
        name,
    ]
}

pub fn table(context: &Context, totals: &Totals, report: NsysReport) -> Table {
    let operation = |direction| match direction {
        Direction::Memset => Cell::text("[CUDA memset]"),
        _ => Cell::text(format!("[CUDA memcpy {}]", copy_kind(direction).1)),
    };
    let (kernels, transfers) = (totals.kernels.iter(), totals.transfers.iter());
    let (columns, mut series): (&[Column], Vec<_>) = match report {
        NsysReport::Kernels => (
            time_columns!("Instances", "Name"),
            kernels
                .map(|(&name, it)| {
                    (Cell::text(KernelName::new(context.texts.get(name)).demangled), &it.times)
                })
                .collect(),
        ),
        NsysReport::Calls => (
            time_columns!("Num Calls", "Name"),
            totals.calls.iter().map(|(&api, it)| (text(context, api), &it.times)).collect(),
        ),
        NsysReport::CopyTimes => (
            time_columns!("Count", "Operation"),
            transfers.map(|(&way, it)| (operation(way), &it.times)).collect(),
        ),
        NsysReport::CopySizes => (
            columns!(
                "Total (MB)",
                "Count",
                "Avg (MB)",
                "Med (MB)",
                "Min (MB)",
                "Max (MB)",
                "StdDev (MB)",
                "Operation"
            ),
            transfers.map(|(&way, it)| (operation(way), &it.sizes)).collect(),
        ),
    };
    series.retain(|(_, values)| values.count > 0);
    series.sort_by_cached_key(|(name, values)| (std::cmp::Reverse(total(values)), name.to_string()));
    let (all, row) = (
        sum(series.iter().map(|it| total(it.1))),
        if report == NsysReport::CopySizes { size_row } else { time_row },
    );
    Table { columns, rows: series.into_iter().map(|(name, values)| row(name, values, all)).collect() }
}

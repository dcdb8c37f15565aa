//! What the reports say of a parallel job.

use super::cell::{Cell, counted};
use super::sheet::{Column, Table, column, optional};
use super::tables::text;
use crate::measure::{ProcessTotals, Totals, sum};
use crate::read::Context;
use gputrace_trace::units::Nanos;
use serde_json::{Value, json};
use std::collections::BTreeSet;

pub fn table(context: &Context, totals: &Totals) -> Table {
    const COLUMNS: &[Column] = &[
        column("rank", "Rank"),
        column("kernels", "Kernels"),
        column("compute_ns", "Compute"),
        column("communication_ns", "Communication"),
        column("bytes", "Copied"),
        optional("peak_memory_bytes", "Peak memory"),
        column("host", "Host"),
    ];
    let rows = totals.job.ranks.iter().map(|(&rank, processes)| {
        let total = |of: fn(&ProcessTotals) -> Option<u64>| {
            processes.iter().filter_map(|&index| of(&totals.processes[index])).reduce(|a, b| sum([a, b]))
        };
        let (kernels, communication) =
            (total(|it| Some(it.kernel_time?.0)), total(|it| Some(it.teamwork.communication?.0)));
        let (info, own) = (&context.processes[processes[0]], &totals.processes[processes[0]]);
        vec![
            Cell::Id(rank.into()),
            total(|it| Some(it.kernels)).map(Cell::Count).into(),
            kernels.map(|all| Nanos(all.saturating_sub(communication.unwrap_or(0)))).into(),
            kernels.map(|_| Nanos(communication.unwrap_or(0))).into(),
            total(|it| Some(it.bytes)).map(Cell::Size).into(),
            info.devices.keys().map(|&device| own.memory.peak(device).0).max().map(Cell::Size).into(),
            text(context, context.runs[info.run].host()),
        ]
    });
    Table { columns: COLUMNS, rows: rows.collect() }
}

pub fn straggler(totals: &Totals) -> Option<String> {
    let it = totals.job.straggler.as_ref()?;
    let (rank, waited) = (it.rank, Cell::Time(it.waited));
    Some(match it.is_direct {
        true => format!(
            "The others wait for rank {rank}: they spend {waited} longer in communication kernels than it does."
        ),
        false => format!(
            "The others seem to wait for rank {rank}: it keeps falling behind until they meet, by {waited} in all."
        ),
    })
}

/// How well the clocks of the hosts agree. One host has one clock.
pub fn clocks(context: &Context, totals: &Totals) -> Option<(String, Option<Nanos>)> {
    let hosts = context.runs.iter().map(|run| run.host()).collect::<BTreeSet<_>>().len() as u64;
    let errors: Option<Vec<_>> = context.runs.iter().map(|run| run.run?.clock_error).collect();
    let claimed = errors.and_then(|it| it.into_iter().max()).map(|error| Nanos(error.saturating_mul(2)));
    let (how, error) = match (totals.job.alignment, claimed) {
        _ if hosts < 2 => return None,
        (Some((count, spread)), _) => (
            format!(
                "by the ends of {}, to about {}",
                counted(count as u64, "collective"),
                Cell::Time(spread)
            ),
            Some(spread),
        ),
        (None, Some(error)) => {
            (format!("by the time of day, which they say is right to {}", Cell::Time(error)), Some(error))
        }
        (None, None) => ("by the time of day, whose error is unknown".into(), None),
    };
    Some((format!("The clocks of {} are aligned {how}.", counted(hosts, "host")), error))
}

/// A warning if the ranks are not those of one whole job.
pub fn gaps(context: &Context, totals: &Totals) -> Option<String> {
    let ranks = &totals.job.ranks;
    let size = context.processes.iter().map(|it| it.process.ranks).max().filter(|_| ranks.len() > 1)?;
    let extent = |&index: &usize| {
        let run = &context.runs[context.processes[index].run];
        run.extent.map(|(start, end)| (run.shared_time(start), run.shared_time(end)))
    };
    let is_repeated = |processes: &&Vec<usize>| {
        let extents = || processes.iter().filter_map(extent);
        extents().map(|it| it.0).max() > extents().map(|it| it.1).min()
    };
    match (0..size).find(|rank| !ranks.contains_key(rank)) {
        Some(first) => Some(format!(
            "Only {} of {size} ranks are here; the first that is missing is {first}.",
            ranks.len()
        )),
        None => ranks
            .values()
            .find(is_repeated)
            .map(|_| "Some ranks are here twice: the traces are of more than one job.".into()),
    }
}

pub fn straggler_json(totals: &Totals) -> Value {
    totals
        .job
        .straggler
        .as_ref()
        .map(|it| json!({"rank": it.rank, "waited_ns": it.waited.0, "message": straggler(totals)}))
        .into()
}

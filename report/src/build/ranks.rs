//! The rows and the sentences about a parallel job.

use crate::digest::ProcessWork;
use crate::metadata::{ProcessIndex, ProcessInfo};
use crate::model::Rank;
use crate::snapshot::{Alignment, Snapshot};
use crate::text::{counted, time};
use gputrace_trace::units::Nanos;
use std::collections::BTreeSet;

pub fn ranks(snapshot: &Snapshot) -> Vec<Rank> {
    let Snapshot { metadata, selection, job, .. } = snapshot;
    let rows = job.ranks.iter().filter_map(|(&rank, processes)| {
        let all = processes.iter().map(|&process| metadata.process(process));
        let processes: Vec<_> = all.filter(|process| selection.includes_process(metadata, process)).collect();
        let busiest = processes.first()?;
        let mut work = ProcessWork::default();
        for process in &processes {
            work.merge(&snapshot.process_work(process));
        }
        let exposed =
            processes.iter().filter(|process| has_kernels(snapshot, process.index)).map(|process| {
                let is_known =
                    process.has_times() && process.trimmed_work.kernels == 0 && knows_overlap(snapshot);
                is_known.then(|| snapshot.passes.collectives.by_process[process.index].exposed)
            });
        Some(Rank {
            exposed_ns: exposed.sum(),
            rank,
            kernels: work.kernels,
            compute_ns: work.kernel_time.map(|all| all.saturating_sub(work.communication_time)),
            communication_ns: work.kernel_time.and(Some(work.communication_time)),
            bytes: work.copied_bytes,
            peak_memory_bytes: processes.iter().filter_map(|process| snapshot.peak_memory(process)).max(),
            host: metadata.known_text(metadata.run(busiest.run).host()),
        })
    });
    rows.collect()
}

/// How well the clocks of several hosts agree.
pub struct Clocks {
    pub sentence: String,
    pub error: Option<Nanos>,
}

/// `None` for one host, which has one clock.
pub fn clocks(snapshot: &Snapshot) -> Option<Clocks> {
    let runs = &snapshot.metadata.runs;
    let hosts = runs.iter().map(|run| run.host()).collect::<BTreeSet<_>>().len() as u64;
    if hosts < 2 {
        return None;
    }
    let claims: Option<Vec<_>> = runs.iter().map(|run| run.run?.clock_error).collect();
    let claimed =
        claims.and_then(|claims| claims.into_iter().max()).map(|error| Nanos(error.saturating_mul(2)));
    let (how, error) = match (snapshot.job.alignment, claimed) {
        (Some(Alignment { collectives, error }), _) => {
            let collectives = counted(collectives as u64, "collective");
            (format!("by the ends of {collectives}, to about {}", time(error)), Some(error))
        }
        (None, Some(error)) => {
            (format!("by the time of day, which they say is right to {}", time(error)), Some(error))
        }
        (None, None) => ("by the time of day, whose error is unknown".into(), None),
    };
    Some(Clocks { sentence: format!("The clocks of {} are aligned {how}.", counted(hosts, "host")), error })
}

/// Whether all the kernels that may have hidden some communication are known.
pub fn knows_overlap(Snapshot { metadata, selection, passes, .. }: &Snapshot) -> bool {
    selection.keeps_stretches_whole() && metadata.has_lost_nothing() && passes.graphs.opaque_replays == 0
}

fn has_kernels(snapshot: &Snapshot, process: ProcessIndex) -> bool {
    snapshot.process_work(snapshot.metadata.process(process)).kernels > 0
}

/// They say where the ranks are not those of one whole job.
pub fn warnings(snapshot: &Snapshot) -> impl Iterator<Item = String> {
    [missing_ranks(snapshot), summed_ranks(snapshot)].into_iter().flatten()
}

pub fn missing_ranks(Snapshot { metadata, job, .. }: &Snapshot) -> Option<String> {
    let size = metadata.processes.iter().map(ProcessInfo::ranks).max().filter(|_| job.ranks.len() > 1)?;
    let first = (0..size).find(|rank| !job.ranks.contains_key(rank))?;
    Some(format!("Only {} of {size} ranks are here; the first that is missing is {first}.", job.ranks.len()))
}

fn summed_ranks(snapshot: &Snapshot) -> Option<String> {
    let Snapshot { metadata, job, .. } = snapshot;
    let ran_at_different_times = |processes: &Vec<ProcessIndex>| {
        let extents = || processes.iter().filter_map(|&process| metadata.run_of(process).unix_extent());
        extents().map(|(start, _)| start).max() > extents().map(|(_, end)| end).min()
    };
    if job.ranks.len() > 1 && job.ranks.values().any(ran_at_different_times) {
        return Some("Some ranks are here twice: the traces are of more than one job.".into());
    }
    let working = |processes: &[ProcessIndex]| {
        processes.iter().filter(|&&process| has_kernels(snapshot, process)).count()
    };
    let mut summed =
        job.ranks.iter().map(|(rank, processes)| (rank, working(processes))).filter(|&(_, count)| count > 1);
    let (rank, count) = summed.next()?;
    let others = match summed.count() {
        0 => String::new(),
        more => format!(", and so it is with {}", counted(more as u64, "more rank")),
    };
    Some(format!(
        "Rank {rank} is the sum of {count} processes that ran kernels{others}. --by process has them apart."
    ))
}

//! The rows and the sentences about a parallel job.

use crate::digest::ProcessWork;
use crate::metadata::ProcessIndex;
use crate::model::{Rank, Straggler};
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
        Some(Rank {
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

pub fn straggler(snapshot: &Snapshot) -> Option<Straggler> {
    let straggler = snapshot.job.straggler?;
    let rank = straggler.rank;
    let waited = time(straggler.waited);
    let message = if straggler.is_direct {
        format!(
            "The others wait for rank {rank}: they spend {waited} longer in communication kernels than it does."
        )
    } else {
        format!(
            "The others seem to wait for rank {rank}: it keeps falling behind until they meet, by {waited} in all."
        )
    };
    Some(Straggler { rank, waited_ns: straggler.waited, message })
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

/// A warning if the ranks are not those of one whole job.
pub fn warning(Snapshot { metadata, job, .. }: &Snapshot) -> Option<String> {
    if job.ranks.len() < 2 {
        return None;
    }
    let size = metadata.processes.iter().map(|process| process.process.ranks).max()?;
    if let Some(first) = (0..size).find(|rank| !job.ranks.contains_key(rank)) {
        return Some(format!(
            "Only {} of {size} ranks are here; the first that is missing is {first}.",
            job.ranks.len()
        ));
    }
    let ran_at_different_times = |processes: &Vec<ProcessIndex>| {
        let extents = || processes.iter().filter_map(|&process| metadata.run_of(process).unix_extent());
        extents().map(|(start, _)| start).max() > extents().map(|(_, end)| end).min()
    };
    if job.ranks.values().any(ran_at_different_times) {
        return Some("Some ranks are here twice: the traces are of more than one job.".into());
    }
    None
}

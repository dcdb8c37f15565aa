//! The ranks of a parallel job: how their clocks relate, and which of them the others wait for.

use crate::metadata::{Metadata, ProcessIndex, RunInfo};
use crate::passes::Passes;
use crate::passes::collectives::{CollectiveStats, EndTimes};
use crate::stats::upper_median;
use foldhash::HashMap;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, Time};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Processes that share a GPU take turns on it, and can lose this long in each collective by that alone.
const TURN: u64 = 5_000_000;
/// The part of their time that the others must lose.
const NOTABLE: f64 = 0.05;
/// Ranks are compared only if each has this many end times.
const MIN_ENDS: u64 = 8;
/// A rank lags if it falls behind by more than this many nanoseconds, at least this often.
const MIN_LAG: i64 = 1_000_000;
const MIN_LAGS: usize = 4;

#[derive(Clone, Copy)]
pub struct Straggler {
    pub rank: u32,
    /// One of those that wait, to compare it with.
    pub usual_rank: u32,
    /// About how long each other rank waited.
    pub waited: Nanos,
    /// It was seen in communication kernels, and not inferred from when work ended.
    pub is_direct: bool,
}

/// How many collectives aligned the hosts' clocks, and to within what.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Alignment {
    pub collectives: usize,
    pub error: Nanos,
}

#[derive(Default)]
pub struct Job {
    /// Each rank's processes, the busiest first.
    pub ranks: BTreeMap<u32, Vec<ProcessIndex>>,
    /// What to take off each host's clock.
    offsets: HashMap<TextId, i64>,
    pub alignment: Option<Alignment>,
    pub straggler: Option<Straggler>,
}

/// One rank's time in communication kernels, without the longest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CommunicationTime {
    time: u64,
    rank: u32,
    all_kernels: Nanos,
}

fn median<T: Ord + Copy + Default>(values: impl Iterator<Item = T>) -> T {
    upper_median(values).unwrap_or_default()
}

impl Job {
    pub(super) fn new(metadata: &Metadata, passes: &Passes) -> Self {
        let mut job = Self::default();
        for process in &metadata.processes {
            if let Some(rank) = process.rank() {
                job.ranks.entry(rank).or_default().push(process.index);
            }
        }
        for processes in job.ranks.values_mut() {
            processes.sort_by_key(|&process| Reverse(passes.processes[process].kernels));
        }
        if job.ranks.len() > 1 {
            job.align_clocks(metadata, passes);
            let communicates =
                |process: &ProcessIndex| passes.collectives.by_process[*process].time.is_some();
            job.straggler = if job.ranks.values().flatten().any(communicates) {
                job.straggler_by_collectives(passes)
            } else {
                job.straggler_by_lag(metadata, passes)
            };
        }
        job
    }

    /// A moment of a run, on a clock that all hosts share.
    pub fn aligned_time(&self, run: &RunInfo, time: Time) -> Time {
        let offset = self.offsets.get(&run.host()).copied().unwrap_or(0);
        Time(run.unix_time(time).0.saturating_add_signed(offset.saturating_neg()))
    }

    /// The latest ends on each rank, if all had equally many.
    fn matching_ends(
        &self,
        metadata: &Metadata,
        passes: &Passes,
        of: fn(&CollectiveStats) -> &EndTimes,
    ) -> Option<Vec<Vec<i64>>> {
        let mut count = None;
        let mut series = Vec::new();
        for processes in self.ranks.values() {
            let process = metadata.process(processes[0]);
            let ends = of(&passes.collectives.by_process[process.index]);
            if *count.get_or_insert(ends.count) != ends.count
                || ends.count < MIN_ENDS
                || !process.windows.is_empty()
            {
                return None;
            }
            // A damaged time must not overflow a difference.
            let aligned = |&end| self.aligned_time(metadata.run(process.run), end).0.min(1 << 61) as i64;
            series.push(ends.latest.iter().map(aligned).collect());
        }
        Some(series)
    }

    fn align_clocks(&mut self, metadata: &Metadata, passes: &Passes) {
        let hosts: Vec<_> =
            self.ranks.values().map(|processes| metadata.run_of(processes[0]).host()).collect();
        let Some(series) = self.matching_ends(metadata, passes, |stats| &stats.synchronizing) else { return };
        for (&host, ends) in hosts.iter().zip(&series) {
            if host == hosts[0] {
                continue;
            }
            let differences = || ends.iter().zip(&series[0]).map(|(own, first)| own - first);
            let offset = *self.offsets.entry(host).or_insert_with(|| median(differences()));
            let error = Nanos(median(differences().map(|difference| difference.abs_diff(offset))));
            self.alignment = self.alignment.max(Some(Alignment { collectives: ends.len(), error }));
        }
    }

    /// A communication kernel runs until the last rank has come, so that rank's are the shortest.
    fn straggler_by_collectives(&self, passes: &Passes) -> Option<Straggler> {
        let mut times = Vec::new();
        for (&rank, processes) in &self.ranks {
            let stats = &passes.collectives.by_process[processes[0]];
            let all_kernels = passes.processes[processes[0]].kernel_time?;
            times.push(CommunicationTime { time: stats.time?.0 - stats.longest.0, rank, all_kernels });
        }
        times.sort_unstable();
        let [least, next, usual] = [times[0], times[1], times[times.len() / 2]];
        let waited = usual.time - least.time;
        let stands_out = next.time - least.time >= waited / 2;

        let collectives = passes.collectives.by_process[self.ranks[&least.rank][0]].synchronizing.count;
        let shares_gpus = passes.devices.gpus.len() < self.ranks.len();
        let lost_in_turns = if shares_gpus { collectives.saturating_mul(TURN) } else { 0 };
        let is_notable = waited >= lost_in_turns.max(usual.time / 4)
            && waited as f64 > usual.all_kernels.0 as f64 * NOTABLE;
        if !is_notable || !stands_out {
            return None;
        }
        Some(Straggler { rank: least.rank, usual_rank: usual.rank, waited: Nanos(waited), is_direct: true })
    }

    /// Ranks that wait on the host show it by this: one falls behind the rest, again and again, and
    /// each time they are level soon after.
    fn straggler_by_lag(&self, metadata: &Metadata, passes: &Passes) -> Option<Straggler> {
        let series = self.matching_ends(metadata, passes, |stats| &stats.operations)?;
        // Of two ranks, the earlier is the usual one.
        let usual: Vec<_> =
            (0..series[0].len()).map(|at| -median(series.iter().map(|ends| -ends[at]))).collect();
        let mut candidates = Vec::new();
        for (&rank, ends) in self.ranks.keys().zip(&series) {
            let lags = peak_lags(ends, &usual);
            if lags.len() >= MIN_LAGS {
                candidates.push((median(lags.iter().copied()).saturating_mul(lags.len() as u64), rank));
            }
        }
        candidates.sort_unstable();
        let (waited, rank) = candidates.pop()?;
        let is_notable = waited as f64 > (usual.last()? - usual[0]) as f64 * NOTABLE;
        let stands_out = candidates.last().is_none_or(|&(next, _)| next < waited / 2);
        if !is_notable || !stands_out {
            return None;
        }
        let usual_rank = *self.ranks.keys().find(|&&other| other != rank)?;
        Some(Straggler { rank, usual_rank, waited: Nanos(waited), is_direct: false })
    }
}

/// How far `ends` fell behind the `usual` ones, each time before they caught up.
fn peak_lags(ends: &[i64], usual: &[i64]) -> Vec<u64> {
    let mut peak = 0;
    let mut peaks = Vec::new();
    for (own, usual) in ends.iter().zip(usual) {
        let lag = own - usual;
        peak = peak.max(lag);
        if peak > MIN_LAG && lag < peak / 4 {
            peaks.push(peak as u64);
            peak = 0;
        }
    }
    peaks
}

//! Counters that never fall, under a bounded number of labels, from readings that promise neither.

use gputrace_report::live::{GpuReading, ProcessReading, Reading, Tally};
use gputrace_report::trim::OTHER_KERNELS;
use gputrace_trace::record::Direction;
use gputrace_trace::units::{DeviceId, Key};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// So many processes have series. A further one takes the place of one that has ended.
const PROCESSES: usize = 64;
/// The first so many names get a label. After those, only one among the `TOP` of the moment does, up to the most.
const FIRST_NAMES: usize = 100;
const TOP: usize = 20;
const MOST_NAMES: usize = 200;

/// The names that have a label. None ever loses it.
#[derive(Default)]
pub struct Names(BTreeSet<Arc<str>>);

impl Names {
    fn admit<'a>(&mut self, recent: impl Iterator<Item = (&'a str, Tally)>) {
        let mut recent = Vec::from_iter(recent.filter(|(name, _)| *name != OTHER_KERNELS));
        recent.sort_by_key(|&(name, tally)| (Reverse((tally.time, tally.count)), name));
        for (rank, (name, _)) in recent.into_iter().enumerate() {
            if self.0.len() < if rank < TOP { MOST_NAMES } else { FIRST_NAMES } {
                self.0.insert(name.into());
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<str>> {
        self.0.iter()
    }
}

/// It grows as a tally does, from the moment that it has a label.
#[derive(Clone, Copy, Default)]
pub struct Counter {
    pub value: Tally,
    last: Tally,
}

impl Counter {
    /// An estimate of time may fall a little, and is then waited for.
    fn follow(&mut self, now: Tally) {
        self.value.merge(&now.since(&self.last));
        // A trim has given the older runs to the other kernels.
        let has_restarted = now.count < self.last.count;
        self.last = if has_restarted { now } else { Tally { time: now.time.max(self.last.time), ..now } };
    }
}

#[derive(Default)]
pub struct GpuCounters {
    pub kernels: BTreeMap<Arc<str>, Counter>,
    /// What the labelled kernels leave of all.
    pub other_kernels: Tally,
    pub communication: Counter,
    pub transfers: BTreeMap<Direction, Counter>,
    pub replays: Counter,
    /// Each kernel's tally at the reading before.
    earlier: Option<GpuReading>,
}

impl GpuCounters {
    fn update(&mut self, gpu: &GpuReading, names: &Names) {
        let mut labelled = Tally::default();
        for name in names.iter() {
            if let Some(&now) = gpu.kernels.get(name) {
                let last = self.earlier.as_ref().and_then(|earlier| earlier.kernels.get(name).copied());
                let new = Counter { last: last.unwrap_or_default(), ..Counter::default() };
                self.kernels.entry(name.clone()).or_insert(new).follow(now);
            }
        }
        self.kernels.values().for_each(|counter| labelled.merge(&counter.value));
        let other = gpu.all_kernels().since(&labelled);
        if other.count > 0 {
            self.other_kernels.merge(&other.since(&self.other_kernels));
        }
        self.communication.follow(gpu.communication);
        self.replays.follow(gpu.replays);
        for (&direction, &now) in &gpu.transfers {
            self.transfers.entry(direction).or_default().follow(now);
        }
        self.earlier = Some(gpu.clone());
    }
}

pub struct ProcessCounters {
    pub key: Key,
    pub pid: u32,
    pub rank: Option<u32>,
    pub dropped: u64,
    pub gpus: BTreeMap<DeviceId, GpuCounters>,
}

#[derive(Default)]
pub struct Counters {
    /// The oldest first.
    pub processes: Vec<ProcessCounters>,
    kernels: Names,
    pub ranges: Names,
}

impl Counters {
    pub fn update(&mut self, whole: &Reading, recent: &Reading) {
        let mut kernels = BTreeMap::<&str, Tally>::new();
        for (name, tally) in recent.gpus().flat_map(|gpu| &gpu.kernels) {
            kernels.entry(name).or_default().merge(tally);
        }
        self.kernels.admit(kernels.into_iter());
        let ranges = recent.ranges.iter();
        self.ranges.admit(
            ranges.map(|(name, range)| (name.as_str(), Tally { time: Some(range.host_time), ..range.work })),
        );

        for process in &whole.processes {
            let Some(position) = self.place_of(process, whole) else { continue };
            let own = &mut self.processes[position];
            own.dropped = own.dropped.max(process.dropped);
            for gpu in &process.gpus {
                own.gpus.entry(gpu.id).or_default().update(gpu, &self.kernels);
            }
        }
    }

    fn place_of(&mut self, process: &ProcessReading, whole: &Reading) -> Option<usize> {
        if let Some(position) = self.processes.iter().position(|own| own.key == process.key) {
            return Some(position);
        }
        // After an `exec`, two processes have one pid and so the same labels.
        let has_labels = |own: &ProcessCounters| (own.pid, own.rank) == (process.pid, process.rank);
        if self.processes.len() == PROCESSES || self.processes.iter().any(has_labels) {
            let is_running = |key| whole.process(key).is_some_and(|process| process.is_running);
            let ended = self.processes.iter().position(|own| !is_running(own.key));
            let position =
                self.processes.iter().position(has_labels).or(ended).filter(|_| process.is_running)?;
            self.processes.remove(position);
        }
        let ProcessReading { key, pid, rank, .. } = *process;
        self.processes.push(ProcessCounters { key, pid, rank, dropped: 0, gpus: BTreeMap::new() });
        Some(self.processes.len() - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gputrace_trace::units::Nanos;

    fn update(
        counters: &mut GpuCounters,
        names: &mut Names,
        kernels: impl IntoIterator<Item = (String, u64)>,
    ) -> u64 {
        let tally = |count| Tally { count, time: Some(Nanos(count)), ..Tally::default() };
        let kernels = kernels.into_iter().map(|(name, count)| (name.into(), tally(count))).collect();
        let gpu = GpuReading { kernels, ..GpuReading::default() };
        names.admit(gpu.kernels.iter().map(|(name, &tally)| (&**name, tally)));
        counters.update(&gpu, names);
        counters.kernels.values().map(|counter| counter.value.count).sum::<u64>()
            + counters.other_kernels.count
    }

    #[test]
    fn labels_are_bounded_and_the_total_stays_whole() {
        let (mut counters, mut names) = Default::default();
        for round in 1..=30 {
            // Each round has fifty new kernels, and the costliest are those of the round before.
            let kernels = Vec::from_iter(
                (0..50 * round).map(|id| (format!("k{id}"), if id / 50 + 1 < round { id + 9 } else { 1 })),
            );
            let total: u64 = kernels.iter().map(|(_, count)| count).sum();
            assert_eq!(update(&mut counters, &mut names, kernels), total);
        }
        assert_eq!(counters.kernels.len(), MOST_NAMES);
    }

    #[test]
    fn a_kernel_that_a_trim_folds_keeps_its_count_and_goes_on() {
        let (mut counters, mut names) = Default::default();
        let mut total =
            |a, other| update(&mut counters, &mut names, [("a".into(), a), (OTHER_KERNELS.into(), other)]);
        assert_eq!([total(10, 0), total(3, 8), total(5, 8)], [10, 11, 13]);
        assert_eq!((counters.kernels["a"].value.count, counters.other_kernels.count), (12, 1));
    }
}

//! The ranks of a parallel job: how their clocks relate, and which of them the others wait for.

use super::{Totals, grow};
use crate::read::{Context, Op, Work};
use foldhash::HashMap;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, Time};
use std::collections::{BTreeMap, VecDeque};

/// How many of a process's latest collectives, and of its latest operations, are compared with others'.
const KEPT: usize = 2048;
/// Processes that share a GPU take turns on it, and can lose this long in each collective by that alone.
const TURN: u64 = 5_000_000;
/// The part of their time that the others must lose.
const NOTABLE: f64 = 0.05;

/// Whether a kernel is NCCL's or RCCL's, and whether it ends on all ranks together.
pub fn communication(name: &[u8]) -> Option<bool> {
    let has = |part: &[u8]| name.windows(part.len()).any(|window| window == part);
    let is_library = [&b"ncclDevKernel"[..], b"ncclKernel", b"ncclSym", b"rccl_main_kernel", b"mscclKernel"]
        .into_iter()
        .any(has);
    is_library.then(|| [&b"AllReduce"[..], b"AllGather", b"ReduceScatter"].into_iter().any(has))
}

/// When the latest of something ended.
#[derive(Default)]
struct Ends {
    count: u64,
    latest: VecDeque<Time>,
}

impl Ends {
    fn add(&mut self, end: Time) {
        self.count += 1;
        if self.latest.len() == KEPT {
            self.latest.pop_front();
        }
        self.latest.push_back(end);
    }
}

/// One process's part in the job.
#[derive(Default)]
pub struct Teamwork {
    pub communication: Option<Nanos>,
    /// The longest of those kernels, which is mostly the wait for the others to start.
    longest: Nanos,
    collectives: Ends,
    operations: Ends,
}

impl Teamwork {
    /// `kind` is what [`communication`] says of its kernel.
    pub fn add(&mut self, op: &Op, kind: Option<bool>) {
        let Some(gpu) = op.gpu.filter(|_| matches!(op.work, Work::Kernel { .. } | Work::Transfer(_))) else {
            return;
        };
        self.operations.add(gpu.end());
        if let Some(ends_together) = kind {
            grow(&mut self.communication.get_or_insert_default().0, gpu.duration.0);
            self.longest = self.longest.max(gpu.duration);
            if ends_together {
                self.collectives.add(gpu.end());
            }
        }
    }
}

pub struct Straggler {
    pub rank: u32,
    /// About how long each other rank waited.
    pub waited: Nanos,
    /// It was seen in communication kernels, and not inferred from when work ended.
    pub is_direct: bool,
}

#[derive(Default)]
pub struct Job {
    /// Each rank's processes, the busiest first.
    pub ranks: BTreeMap<u32, Vec<usize>>,
    /// What to take off each host's clock.
    offsets: HashMap<TextId, i64>,
    /// How many collectives aligned the hosts' clocks, and to within what.
    pub alignment: Option<(usize, Nanos)>,
    pub straggler: Option<Straggler>,
}

fn median<T: Ord + Copy + Default>(values: impl Iterator<Item = T>) -> T {
    let mut values: Vec<_> = values.collect();
    let middle = values.len() / 2;
    if values.is_empty() { T::default() } else { *values.select_nth_unstable(middle).1 }
}

impl Job {
    pub fn new(context: &Context, totals: &Totals) -> Self {
        let mut job = Self::default();
        for (index, info) in context.processes.iter().enumerate() {
            if let Some(rank) = info.rank() {
                job.ranks.entry(rank).or_default().push(index);
            }
        }
        job.ranks
            .values_mut()
            .for_each(|it| it.sort_by_key(|&index| std::cmp::Reverse(totals.processes[index].kernels)));
        if job.ranks.len() > 1 {
            job.align(context, totals);
            job.straggler = match totals.processes.iter().any(|it| it.teamwork.communication.is_some()) {
                true => job.waited_for(totals),
                false => job.lagging(context, totals),
            };
        }
        job
    }

    /// A moment of a run, on a clock that all hosts share.
    pub fn time(&self, context: &Context, run: usize, time: Time) -> Time {
        let offset = self.offsets.get(&context.runs[run].host()).copied().unwrap_or(0);
        Time(context.runs[run].shared_time(time).0.saturating_add_signed(offset.saturating_neg()))
    }

    /// The latest ends on each rank, if all had equally many.
    fn in_step(
        &self,
        context: &Context,
        totals: &Totals,
        of: fn(&Teamwork) -> &Ends,
    ) -> Option<Vec<Vec<i64>>> {
        let mut count = None;
        let series = self.ranks.values().map(|processes| {
            let (info, ends) =
                (&context.processes[processes[0]], of(&totals.processes[processes[0]].teamwork));
            let is_alike =
                *count.get_or_insert(ends.count) == ends.count && ends.count >= 8 && info.windows.is_empty();
            // A damaged time must not overflow a difference.
            is_alike.then(|| {
                ends.latest
                    .iter()
                    .map(|&end| self.time(context, info.run, end).0.min(1 << 61) as i64)
                    .collect()
            })
        });
        series.collect()
    }

    fn align(&mut self, context: &Context, totals: &Totals) -> Option<()> {
        let hosts: Vec<_> =
            self.ranks.values().map(|it| context.runs[context.processes[it[0]].run].host()).collect();
        let series = self.in_step(context, totals, |it| &it.collectives)?;
        for (&host, ends) in hosts.iter().zip(&series).filter(|it| *it.0 != hosts[0]) {
            let differences = || ends.iter().zip(&series[0]).map(|(own, first)| own - first);
            let offset = *self.offsets.entry(host).or_insert_with(|| median(differences()));
            let spread = Nanos(median(differences().map(|it| it.abs_diff(offset))));
            self.alignment = self.alignment.max(Some((ends.len(), spread)));
        }
        Some(())
    }

    /// A communication kernel runs until the last rank has come, so that rank's are the shortest.
    fn waited_for(&self, totals: &Totals) -> Option<Straggler> {
        let times = self.ranks.iter().map(|(&rank, processes)| {
            let own = &totals.processes[processes[0]];
            Some((own.teamwork.communication?.0 - own.teamwork.longest.0, rank, own.kernel_time?.0))
        });
        let mut times: Vec<_> = times.collect::<Option<_>>()?;
        times.sort_unstable();
        let ((least, rank, _), (next, ..), (usual, _, all)) = (times[0], times[1], times[times.len() / 2]);
        let (waited, stands_out) = (usual - least, next - least >= (usual - least) / 2);
        let collectives = totals.processes[self.ranks[&rank][0]].teamwork.collectives.count;
        let turns =
            if totals.devices.len() < self.ranks.len() { collectives.saturating_mul(TURN) } else { 0 };
        let is_notable = waited >= turns.max(usual / 4) && waited as f64 > all as f64 * NOTABLE;
        (is_notable && stands_out).then_some(Straggler { rank, waited: Nanos(waited), is_direct: true })
    }

    /// Ranks that wait on the host show it by this: one falls behind the rest, again and again, and
    /// each time they are level soon after.
    fn lagging(&self, context: &Context, totals: &Totals) -> Option<Straggler> {
        let series = self.in_step(context, totals, |it| &it.operations)?;
        let steps = 0..series[0].len();
        // Of two ranks, the earlier is the usual one.
        let usual: Vec<_> = steps.map(|step| -median(series.iter().map(|ends| -ends[step]))).collect();
        let candidates = self.ranks.keys().zip(&series).filter_map(|(&rank, ends)| {
            let (mut peak, mut waits) = (0, Vec::new());
            for lag in ends.iter().zip(&usual).map(|(own, usual)| own - usual) {
                peak = peak.max(lag);
                if peak > 1_000_000 && lag < peak / 4 {
                    waits.push(std::mem::take(&mut peak) as u64);
                }
            }
            let waited = median(waits.iter().copied()).saturating_mul(waits.len() as u64);
            (waits.len() >= 4).then_some((waited, rank))
        });
        let mut candidates: Vec<_> = candidates.collect();
        candidates.sort_unstable();
        let (waited, rank) = candidates.pop()?;
        let is_notable = waited as f64 > (usual.last()? - usual[0]) as f64 * NOTABLE;
        let stands_out = candidates.last().is_none_or(|next| next.0 < waited / 2);
        (is_notable && stands_out).then_some(Straggler { rank, waited: Nanos(waited), is_direct: false })
    }
}

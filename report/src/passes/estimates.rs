//! Totals for a trace in which only a sample of the work was timed.
//!
//! Each group of like runs is a [`Series`]. One that has had no sample borrows the mean of the groups of its shape,
//! or else of its name.

use super::Pass;
use crate::attribute::{Event, GraphKey, GroupKey, Likeness, Selection};
use crate::digest::{Digest, Extrapolation};
use crate::metadata::Metadata;
use crate::op::{Subject, Work};
use crate::stats::series::{Series, Untimed, is_jump};
use crate::stats::{Distribution, add_count};
use foldhash::HashMap;
use gputrace_trace::units::Nanos;
use std::collections::BTreeMap;

/// So many graphs are told apart.
const GRAPHS: usize = 1 << 17;
/// Events may be off by this many nanoseconds in the same direction each time.
const BIAS_OF_EVENTS: f64 = 1_000.0;
/// A burst slows the host and so shifts the GPU's clock and caches, for all its runs alike. That may make this much.
const BIAS_OF_BURSTS: f64 = 0.01;

#[derive(Clone, Copy, Default)]
pub struct Estimate {
    pub total: Nanos,
    /// The part of it that was timed.
    measured: Nanos,
    /// It holds 19 times in 20.
    pub error: Nanos,
    /// How many runs were inside replays whose nodes are not known.
    pub inferred: u64,
}

impl Estimate {
    pub fn exact(total: Nanos) -> Self {
        Self { total, ..Self::default() }
    }
}

#[derive(Clone, Copy)]
struct Group {
    key: GroupKey,
    series: Series,
    runs: f64,
    measured: f64,
    is_by_events: bool,
    /// The least and the most of the runs that were timed for being first.
    first: Option<(f64, f64)>,
}

/// How many replays of a graph have their nodes, and how many do not.
#[derive(Clone, Copy, Default)]
struct Replays {
    seen: f64,
    unseen: f64,
}

/// Groups that may stand in for each other.
#[derive(Default)]
struct Pool {
    /// That of each group with a sample.
    means: Vec<f64>,
    first: Option<(f64, f64)>,
    /// The runs of the groups that borrow from it, and the sum of the squares of their numbers.
    borrowed: f64,
    squares: f64,
}

impl Pool {
    fn add(&mut self, group: &Group) {
        self.means.extend(group.series.mean());
        self.first = [self.first, group.first].into_iter().flatten().reduce(extremes);
    }

    /// The lower median. The means must be in order.
    fn typical(&self) -> Option<f64> {
        self.means.get(self.means.len().checked_sub(1)? / 2).copied()
    }

    /// What the runs that borrow from it add up to. A group whose mean is out of line is only a doubt.
    fn lent(&self, is_one_shape: bool) -> Untimed {
        let mut lent = Untimed::default();
        let Some(typical) = self.typical() else {
            let (least, most) = self.first.unwrap_or_default();
            return Untimed {
                total: self.borrowed * least,
                doubt: self.borrowed * (most - least).max(least),
                ..lent
            };
        };
        let mean_of = |means: &[f64]| means.iter().sum::<f64>() / means.len() as f64;
        let usual =
            &self.means[..self.means.partition_point(|&mean| !(is_one_shape && is_jump(typical, mean)))];
        let (mean, count) = (mean_of(usual), usual.len() as f64);
        let variance = match usual {
            [only] => (only / 2.0).powi(2),
            _ => usual.iter().map(|each| (each - mean).powi(2)).sum::<f64>() / (count - 1.0),
        };
        lent.total = self.borrowed * mean;
        lent.doubt = self.borrowed * (mean_of(&self.means) - mean);
        lent.variance.add(variance * (self.borrowed.powi(2) / count + self.squares), count - 1.0);
        lent
    }
}

fn extremes(one: (f64, f64), other: (f64, f64)) -> (f64, f64) {
    (one.0.min(other.0), one.1.max(other.1))
}

/// An [`Estimate`] while it is added up.
#[derive(Default)]
struct Sums {
    measured: f64,
    untimed: Untimed,
    runs_by_events: f64,
    is_by_events: bool,
    inferred: f64,
}

#[derive(Clone, Default)]
pub struct Estimates {
    /// By their numbers.
    groups: Vec<Option<Group>>,
    replays: HashMap<GraphKey, Replays>,
    results: HashMap<Subject, Estimate>,
}

impl Estimates {
    /// The total of some `times`, and of the runs that were left untimed on purpose.
    pub fn of(&self, subject: Subject, times: &Distribution<Nanos>) -> Option<Estimate> {
        let Some(estimate) = self.results.get(&subject) else { return times.total().map(Estimate::exact) };
        // Processes that timed all their work add what they measured.
        let elsewhere = times.total().unwrap_or_default().saturating_sub(estimate.measured);
        Some(Estimate { total: estimate.total + elsewhere, ..*estimate })
    }

    /// What that total adds to the `times`.
    pub fn extrapolation(&self, subject: Subject, times: &Distribution<Nanos>) -> Extrapolation {
        let Estimate { total, error, inferred, .. } = self.of(subject, times).unwrap_or_default();
        Extrapolation { time: total.saturating_sub(times.total().unwrap_or_default()), error, inferred }
    }

    pub fn has_inferred_runs(&self) -> bool {
        self.results.values().any(|estimate| estimate.inferred > 0)
    }

    fn add_sampled(&mut self, event: &Event<'_>, likeness: &Likeness) {
        if self.groups.len() <= likeness.group {
            self.groups.resize(likeness.group + 1, None);
        }
        let group = self.groups[likeness.group].get_or_insert_with(|| Group {
            key: likeness.key,
            series: Series::default(),
            runs: 0.0,
            measured: 0.0,
            is_by_events: false,
            first: None,
        });
        group.runs += 1.0;
        let Some(gpu) = event.op.gpu else { return group.series.add_untimed() };
        let time = gpu.duration.0 as f64;
        group.measured += time;
        group.is_by_events |= gpu.correction().0 > 0;
        if likeness.is_first {
            group.first = Some(extremes(group.first.unwrap_or((time, time)), (time, time)));
        } else {
            group.series.add_timed(time);
            if event.op.in_graph {
                group.series.end_burst();
            }
        }
    }

    /// How many runs a group is taken to have had in the replays that lack their nodes.
    fn inferred(&self, group: &Group) -> f64 {
        let replays = group.key.graph.and_then(|graph| self.replays.get(&graph));
        replays
            .filter(|replays| replays.seen > 0.0)
            .map_or(0.0, |replays| group.runs * replays.unseen / replays.seen)
    }

    fn estimate(&self, groups: &[Group]) -> Option<Estimate> {
        let mut of_name = Pool::default();
        let mut of_shapes = BTreeMap::<u64, Pool>::new();
        for group in groups {
            of_name.add(group);
            of_shapes.entry(group.key.shape).or_default().add(group);
        }
        for pool in of_shapes.values_mut().chain([&mut of_name]) {
            pool.means.sort_by(f64::total_cmp);
        }
        of_name.typical().or(of_name.first.map(|(least, _)| least))?;

        let mut sums = Sums::default();
        for group in groups {
            let inferred = self.inferred(group);
            sums.measured += group.measured;
            // Events time no node, though one without a sample may borrow their times.
            if group.key.graph.is_none() || group.measured == 0.0 {
                sums.runs_by_events += group.runs + inferred;
            }
            sums.inferred += inferred;
            sums.is_by_events |= group.is_by_events;
            let of_shape = of_shapes.get_mut(&group.key.shape)?;
            let least_first = of_shape.first.map(|(least, _)| least);
            let typical = [of_shape.typical(), least_first].into_iter().flatten().reduce(f64::min);
            let mut series = group.series;
            series.add_elsewhere(inferred);
            match series.finish(typical.unwrap_or_default()) {
                Ok(untimed) => sums.untimed.merge(&untimed),
                Err(runs) => {
                    let pool = if typical.is_some() { of_shape } else { &mut of_name };
                    pool.borrowed += runs;
                    pool.squares += runs * runs;
                }
            }
        }
        of_shapes.values().for_each(|pool| sums.untimed.merge(&pool.lent(true)));
        sums.untimed.merge(&of_name.lent(false));
        let Untimed { total, variance, doubt } = sums.untimed;
        let bias = total * BIAS_OF_BURSTS
            + if sums.is_by_events { sums.runs_by_events * BIAS_OF_EVENTS } else { 0.0 };
        let nanos = |time: f64| Nanos(time.round() as u64);
        Some(Estimate {
            total: nanos(sums.measured + total),
            measured: nanos(sums.measured),
            error: nanos(variance.error() + doubt + bias),
            inferred: sums.inferred.round() as u64,
        })
    }
}

impl Pass for Estimates {
    /// The nodes that `--name` asks for are inferred from replays, which that filter does not select.
    #[inline(always)]
    fn follow(&mut self, event: &Event<'_>) {
        if let Some(likeness) = event.likeness
            && let Work::Replay { nodes, .. } = event.op.work
            && event.matches_all_but_name
            && self.replays.len() < GRAPHS
        {
            let replays = self.replays.entry(likeness.graph).or_default();
            if nodes > 0 {
                replays.seen += 1.0;
            } else if event.op.node == 0 {
                replays.unseen += 1.0;
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        if let Some(likeness) = event.likeness {
            self.add_sampled(event, likeness);
        }
    }

    fn finish(&mut self, _: &Metadata, _: &Selection) {
        let mut groups = Vec::from_iter(std::mem::take(&mut self.groups).into_iter().flatten());
        groups.sort_by_key(|group| group.key.subject);
        for groups in groups.chunk_by(|one, next| one.key.subject == next.key.subject) {
            self.results.extend(self.estimate(groups).map(|estimate| (groups[0].key.subject, estimate)));
        }
    }

    fn merge_digest(&mut self, digest: &Digest) {
        let (subject, extrapolation) = match *digest {
            Digest::Kernel { name, extrapolation, .. } => (Subject::Kernel(name), extrapolation),
            Digest::TransferEstimate(direction, extrapolation) => {
                (Subject::Transfer(direction), extrapolation)
            }
            Digest::ReplayEstimate(extrapolation) => (Subject::Replays, extrapolation),
            _ => return,
        };
        if extrapolation == Extrapolation::default() {
            return;
        }
        let estimate = self.results.entry(subject).or_default();
        estimate.total += extrapolation.time;
        add_count(&mut estimate.inferred, extrapolation.inferred);
        // Most of an error is a bias, which the parts of a run have in common.
        estimate.error += extrapolation.error;
    }
}

//! Totals for a trace in which only a sample of the work was timed.
//!
//! Runs that have the same name and shape, and follow the same two on their stream, are nearly always
//! the same step of a loop. So each untimed run is taken to last as long as the timed ones like it.

use super::Pass;
use crate::attribute::{Event, Selection};
use crate::digest::{Digest, Extrapolation};
use crate::metadata::{Metadata, ProcessIndex};
use crate::op::{Op, Work};
use crate::stats::{Distribution, add_count};
use foldhash::HashMap;
use foldhash::fast::FixedState;
use gputrace_trace::record::Direction;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Handle, Nanos, StreamId};
use std::hash::BuildHasher;

/// Beyond this many groups, runs are grouped by name alone.
const GROUPS: usize = 1 << 17;

/// What a total is of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Kernel(TextId),
    Transfer(Direction),
    Replays,
}

#[derive(Clone, Copy, Default)]
pub struct Estimate {
    pub total: Nanos,
    /// The part of it that was timed.
    measured: Nanos,
    /// Two standard errors.
    pub error: Nanos,
    /// How many runs were inside replays whose nodes were not seen.
    pub inferred: u64,
}

impl Estimate {
    pub fn exact(total: Nanos) -> Self {
        Self { total, ..Self::default() }
    }
}

/// A graph, in its process.
type Graph = (ProcessIndex, Handle);

/// What the runs of a group have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct GroupKey {
    subject: Subject,
    /// A hash of the launch's dimensions, or of the copy's size.
    shape: u64,
    /// A node's number in its graph, or else a hash of the two shapes before it on its stream.
    position: u64,
    graph: Option<Graph>,
}

#[derive(Clone, Copy, Default)]
struct Group {
    count: f64,
    timed: f64,
    sum: f64,
    squares: f64,
}

impl Group {
    fn add(&mut self, op: &Op) {
        self.count += 1.0;
        if let Some(time) = op.gpu_time() {
            let time = time.0 as f64;
            self.timed += 1.0;
            self.sum += time;
            self.squares += time * time;
        }
    }

    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.timed += other.timed;
        self.sum += other.sum;
        self.squares += other.squares;
    }

    fn variance(&self) -> Option<f64> {
        if self.timed <= 1.0 {
            return None;
        }
        Some((self.squares - self.sum * self.sum / self.timed).max(0.0) / (self.timed - 1.0))
    }
}

/// How many replays of a graph had their nodes seen, and how many not.
#[derive(Clone, Copy, Default)]
struct Replays {
    seen: f64,
    unseen: f64,
}

/// An [`Estimate`] while it is added up.
#[derive(Default)]
struct Sums {
    total: f64,
    variance: f64,
    inferred: f64,
}

#[derive(Clone, Default)]
pub struct Estimates {
    groups: HashMap<GroupKey, Group>,
    /// The shapes of each stream's last two operations.
    recent: HashMap<(ProcessIndex, StreamId), [u64; 2]>,
    replays: HashMap<Graph, Replays>,
    /// The replay that nodes belong to, and how many have come.
    graph: Handle,
    nodes: u64,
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

    fn add_sampled(&mut self, process: ProcessIndex, op: &Op) {
        let hasher = FixedState::default();
        let (subject, shape) = match op.work {
            Work::Kernel { name, grid, block, .. } => (
                Subject::Kernel(name),
                hasher.hash_one((name, [grid, block].map(|dim| [dim.x, dim.y, dim.z]))),
            ),
            Work::Transfer(transfer) => (
                Subject::Transfer(transfer.direction),
                hasher.hash_one((transfer.bytes, transfer.from, transfer.to)),
            ),
            Work::Replay { graph, .. } => (Subject::Replays, graph.0),
            _ => return,
        };
        let mut key = if op.in_graph {
            self.nodes += 1;
            GroupKey { subject, shape, position: self.nodes, graph: Some((process, self.graph)) }
        } else {
            let stream = op.call.map(|call| call.stream).unwrap_or_default();
            let recent = self.recent.entry((process, stream)).or_default();
            let position = hasher.hash_one(*recent);
            *recent = [shape, recent[0]];
            GroupKey { subject, shape, position, graph: None }
        };
        if self.groups.len() >= GROUPS && !self.groups.contains_key(&key) {
            key = GroupKey { shape: 0, position: 0, ..key };
        }
        self.groups.entry(key).or_default().add(op);
    }

    fn begin_replay(&mut self, process: ProcessIndex, graph: Handle, has_nodes: bool) {
        self.graph = graph;
        self.nodes = 0;
        if self.replays.len() < GROUPS {
            let replays = self.replays.entry((process, graph)).or_default();
            if has_nodes {
                replays.seen += 1.0;
            } else {
                replays.unseen += 1.0;
            }
        }
    }

    /// How many runs are inferred for each that a group has.
    fn inferred_ratio(&self, key: &GroupKey) -> f64 {
        let replays = key.graph.and_then(|graph| self.replays.get(&graph));
        replays.map_or(0.0, |replays| replays.unseen / replays.seen.max(1.0))
    }
}

impl Pass for Estimates {
    /// The nodes that `--name` asks for are inferred from replays, which that filter does not select.
    #[inline(always)]
    fn follow(&mut self, event: &Event<'_>) {
        if let Work::Replay { nodes, graph } = event.op.work
            && event.process.is_sampled()
            && event.ran
            && event.matches_all_but_name
        {
            self.begin_replay(event.process.index, graph, nodes > 0);
        }
    }

    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        if event.process.is_sampled() && event.ran {
            self.add_sampled(event.process.index, event.op);
        }
    }

    fn finish(&mut self, _: &Metadata, _: &Selection) {
        // In a fixed order, so that rounding gives the same figures each time.
        let mut groups: Vec<_> = self.groups.drain().collect();
        groups.sort_unstable_by_key(|(key, group)| (key.shape, key.position, key.graph, group.sum.to_bits()));
        let mut by_shape = HashMap::<_, Group>::default();
        let mut by_subject = HashMap::<_, Group>::default();
        for (key, group) in &groups {
            by_shape.entry((key.subject, key.shape)).or_default().merge(group);
            by_subject.entry(key.subject).or_default().merge(group);
        }

        let mut all_sums = HashMap::<Subject, Sums>::default();
        for (key, own) in &groups {
            let ever_wider = [*own, by_shape[&(key.subject, key.shape)], by_subject[&key.subject]];
            let Some(like) = ever_wider.iter().find(|group| group.timed > 0.0) else { continue };
            let mean = like.sum / like.timed;
            // With one time or none of its own, nothing says that the group is as even as most are.
            let variance = ever_wider.iter().find_map(Group::variance).unwrap_or(mean * mean);
            let ratio = self.inferred_ratio(key);
            let untimed = own.count * (1.0 + ratio) - own.timed;
            let sums = all_sums.entry(key.subject).or_default();
            sums.total += own.sum + untimed * mean;
            sums.variance += variance * untimed * (1.0 + untimed / own.timed.max(1.0));
            sums.inferred += own.count * ratio;
        }

        for (subject, sums) in all_sums {
            let estimate = Estimate {
                total: Nanos(sums.total.round() as u64),
                measured: Nanos(by_subject[&subject].sum.round() as u64),
                error: Nanos((2.0 * sums.variance.sqrt()).round() as u64),
                inferred: sums.inferred.round() as u64,
            };
            self.results.insert(subject, estimate);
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
        // `hypot` would have every traced process load libm, which is a third of our start-up.
        let [own, more] = [estimate.error, extrapolation.error].map(|error| u128::from(error.0).pow(2));
        estimate.error = Nanos(own.saturating_add(more).isqrt() as u64);
    }
}

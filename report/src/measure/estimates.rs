//! Totals for a trace in which only a sample of the work was timed.
//!
//! Runs that have the same name and shape, and follow the same two on their stream, are nearly always
//! the same step of a loop. So each untimed run is taken to last as long as the timed ones like it.

use crate::read::{Op, Work};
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
    pub measured: Nanos,
    /// Two standard errors.
    pub error: Nanos,
    /// How many runs were inside replays whose nodes were not seen.
    pub inferred: u64,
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
        let time = op.gpu.map(|gpu| gpu.duration.0 as f64);
        let (timed, sum) = time.map_or((0.0, 0.0), |time| (1.0, time));
        self.merge(&Self { count: 1.0, timed, sum, squares: sum * sum });
    }

    fn merge(&mut self, it: &Self) {
        (self.count, self.timed) = (self.count + it.count, self.timed + it.timed);
        (self.sum, self.squares) = (self.sum + it.sum, self.squares + it.squares);
    }

    fn variance(&self) -> Option<f64> {
        (self.timed > 1.0)
            .then(|| (self.squares - self.sum * self.sum / self.timed).max(0.0) / (self.timed - 1.0))
    }
}

/// A graph, in its process.
type Graph = (usize, Handle);

#[derive(Default)]
pub struct Estimates {
    /// By subject, shape and surroundings. Nodes also have their graph.
    groups: HashMap<(Subject, u64, u64, Option<Graph>), Group>,
    /// The shapes of each stream's last two operations.
    recent: HashMap<(usize, StreamId), [u64; 2]>,
    /// How many replays had their nodes seen, and how many not.
    replays: HashMap<Graph, [f64; 2]>,
    /// The replay that nodes belong to, and how many have come.
    replay: (Handle, u64),
    pub results: HashMap<Subject, Estimate>,
}

impl Estimates {
    pub fn add(&mut self, process: usize, op: &Op) {
        let hasher = FixedState::default();
        let (subject, shape) = match op.work {
            Work::Kernel { name, grid, block, .. } => {
                (Subject::Kernel(name), hasher.hash_one((name, [grid, block].map(|it| [it.x, it.y, it.z]))))
            }
            Work::Transfer(it) => {
                (Subject::Transfer(it.direction), hasher.hash_one((it.bytes, it.from, it.to)))
            }
            Work::Replay(nodes, graph) => {
                self.replay = (graph, 0);
                if self.replays.len() < GROUPS {
                    self.replays.entry((process, graph)).or_default()[usize::from(nodes == 0)] += 1.0;
                }
                (Subject::Replays, graph.0)
            }
            _ => return,
        };
        let key = if op.in_graph {
            self.replay.1 += 1;
            (subject, shape, self.replay.1, Some((process, self.replay.0)))
        } else {
            let recent = self
                .recent
                .entry((process, op.call.map(|call| call.stream).unwrap_or_default()))
                .or_default();
            (subject, shape, hasher.hash_one(std::mem::replace(recent, [shape, recent[0]])), None)
        };
        let has_room = self.groups.len() < GROUPS || self.groups.contains_key(&key);
        self.groups.entry(if has_room { key } else { (subject, 0, 0, key.3) }).or_default().add(op);
    }

    pub fn finish(&mut self) {
        // In a fixed order, so that rounding gives the same figures each time.
        let mut groups: Vec<_> = self.groups.drain().collect();
        groups.sort_unstable_by_key(|&((_, shape, place, graph), group)| {
            (shape, place, graph, group.sum.to_bits())
        });
        let (mut by_shape, mut by_subject) = (HashMap::<_, Group>::default(), HashMap::<_, Group>::default());
        for &((subject, shape, ..), ref group) in &groups {
            by_shape.entry((subject, shape)).or_default().merge(group);
            by_subject.entry(subject).or_default().merge(group);
        }
        let mut sums = HashMap::<Subject, [f64; 3]>::default();
        for &((subject, shape, _, graph), own) in &groups {
            let wider = [own, by_shape[&(subject, shape)], by_subject[&subject]];
            let Some(like) = wider.iter().find(|group| group.timed > 0.0) else { continue };
            let [seen, unseen] =
                graph.and_then(|graph| self.replays.get(&graph)).copied().unwrap_or([1.0, 0.0]);
            let (more, mean) = (unseen / seen.max(1.0), like.sum / like.timed);
            let untimed = own.count * (1.0 + more) - own.timed;
            // With one time or none of its own, nothing says that the group is as even as most are.
            let variance = wider.iter().find_map(Group::variance).unwrap_or(mean * mean);
            let parts = [
                own.sum + untimed * mean,
                variance * untimed * (1.0 + untimed / own.timed.max(1.0)),
                own.count * more,
            ];
            sums.entry(subject).or_default().iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
        }
        let estimate = |subject, [total, variance, count]: [f64; 3]| Estimate {
            total: Nanos(total.round() as u64),
            measured: Nanos(by_subject[&subject].sum.round() as u64),
            error: Nanos((2.0 * variance.sqrt()).round() as u64),
            inferred: count.round() as u64,
        };
        self.results = sums.into_iter().map(|(subject, sums)| (subject, estimate(subject, sums))).collect();
    }
}

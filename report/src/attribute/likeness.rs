//! Gives the work that `--light` left out of its sample the time and the stack of the sampled work like it.
//!
//! Runs that have the same name and shape, and follow the same two on their stream, are nearly always the same step
//! of a loop. So are those of one node of a graph.

use crate::metadata::{ProcessIndex, ProcessInfo};
use crate::op::{Op, Subject, Work};
use foldhash::HashMap;
use foldhash::fast::FixedState;
use gputrace_trace::units::{Nanos, StackId, StreamId};
use std::hash::{BuildHasher, Hash};

/// Beyond this many groups, runs are grouped by name alone. Nor does any other table here grow beyond it.
const GROUPS: usize = 1 << 17;
/// So many runs of each kernel are timed for being its first, and stand for no other.
const FIRST: u32 = 3;

/// A hash of a process, the handle of an executable graph, and what that holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GraphKey(pub u64);

/// What the runs of a group have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct GroupKey {
    pub process: ProcessIndex,
    pub subject: Subject,
    /// A hash of the device, and of the launch's dimensions or the copy's size.
    pub shape: u64,
    /// A node's place in its graph, or else a hash of the two shapes before it on its stream.
    position: u64,
    /// The graph that it is a node of.
    pub graph: Option<GraphKey>,
}

/// For how long an operation of a sampled process is taken to have run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expected {
    /// Its own time, or that of the latest runs like it.
    Time(Nanos),
    /// It is a node of a graph that was only ever timed as a whole.
    InReplay,
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Likeness {
    /// Groups are numbered as they appear.
    pub group: usize,
    pub key: GroupKey,
    /// That of the latest replay, which may be this one.
    pub graph: GraphKey,
    /// It was timed for being one of the first of its kernel.
    pub is_first: bool,
    pub time: Expected,
    pub stack: StackId,
}

/// The latest times of some runs.
#[derive(Clone, Copy, Default)]
struct Recent {
    times: [Option<Nanos>; 3],
    /// The least of those that were timed for being first.
    first: Option<Nanos>,
}

impl Recent {
    fn add(&mut self, time: Nanos, is_first: bool) {
        if is_first {
            self.first = Some(self.first.map_or(time, |first| first.min(time)));
        } else {
            self.times = [Some(time), self.times[0], self.times[1]];
        }
    }

    /// One run that was held up does not move it.
    fn typical(&self) -> Option<Nanos> {
        match self.times {
            [Some(a), Some(b), Some(c)] => Some(a.min(b).max(a.max(b).min(c))),
            [Some(a), b, _] => Some(a.min(b.unwrap_or(a))),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Group {
    recent: Recent,
    stack: StackId,
}

#[derive(Clone, Default)]
pub struct Groups {
    numbers: HashMap<GroupKey, usize>,
    groups: Vec<Group>,
    /// What stands in where a group has had no sample: by shape, by name with its count, and by the names before it.
    shapes: HashMap<(ProcessIndex, u64), Recent>,
    subjects: HashMap<(ProcessIndex, Subject), (Recent, u32)>,
    sites: HashMap<(ProcessIndex, u64), StackId>,
    before: HashMap<(ProcessIndex, StreamId), LastTwo>,
    /// The replay that nodes belong to, and whether it stands for their time.
    replay: (GraphKey, bool),
    /// That of the latest call.
    stack: StackId,
}

/// The subjects and shapes of a stream's last two operations.
type LastTwo = [Option<(Subject, u64)>; 2];

pub(super) fn hash(value: impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

fn bounded<K: Eq + Hash, V: Default>(table: &mut HashMap<K, V>, key: K) -> &mut V {
    if table.len() >= GROUPS {
        table.clear();
    }
    table.entry(key).or_default()
}

/// A backward pass is tied to its forward lines only while each call has a stack. Later samples must not undo that.
fn better_stack(process: &ProcessInfo, known: StackId, new: StackId) -> StackId {
    let has_forward =
        |id| process.stacks.get(&id).is_some_and(|stack| stack.forward.0 != 0 || stack.caller.0 != 0);
    if known != new && has_forward(known) && !has_forward(new) { known } else { new }
}

impl Groups {
    /// Takes each operation that ran, in order. `graph` is that of a replay.
    pub(super) fn follow(&mut self, process: &ProcessInfo, op: &Op, graph: GraphKey) -> Option<Likeness> {
        let subject = Subject::of(&op.work)?;
        let shape = match op.work {
            Work::Kernel { grid, block, .. } => {
                hash((subject, op.device, [grid, block].map(|dim| [dim.x, dim.y, dim.z])))
            }
            Work::Transfer(transfer) => {
                hash((subject, op.device, transfer.bytes, transfer.from, transfer.to))
            }
            Work::Replay { nodes, .. } => {
                self.replay = (graph, nodes == 0);
                graph.0
            }
            _ => return None,
        };
        let mut key = GroupKey { process: process.index, subject, shape, position: 0, graph: None };
        let mut site = 0;
        if op.in_graph {
            (key.position, key.graph) = (op.node.into(), Some(self.replay.0));
        } else {
            let before = bounded(
                &mut self.before,
                (process.index, op.call.map(|call| call.stream).unwrap_or_default()),
            );
            key.position = hash(before.map(|op| op.map(|(_, shape)| shape)));
            site = hash((subject, before.map(|op| op.map(|(subject, _)| subject))));
            *before = [Some((subject, shape)), before[0]];
        }
        if self.groups.len() >= GROUPS && !self.numbers.contains_key(&key) {
            key = GroupKey { shape: 0, position: 0, graph: None, ..key };
        }
        let group = *self.numbers.entry(key).or_insert(self.groups.len());
        if group == self.groups.len() {
            self.groups.push(Group::default());
        }
        let is_first = op.gpu_time().is_some_and(|time| self.add_time(group, &key, time));
        let time = match op.gpu_time() {
            Some(time) => Expected::Time(time),
            None if op.in_graph && self.replay.1 => Expected::InReplay,
            None => self.expected(group, &key).map_or(Expected::Unknown, Expected::Time),
        };
        if !op.in_graph {
            self.stack = self.stack_of(process, group, site, op.stack);
        }
        let stack = self.stack;
        Some(Likeness { group, key, graph: self.replay.0, is_first, time, stack })
    }

    /// True if it is one of the first.
    fn add_time(&mut self, group: usize, key: &GroupKey, time: Nanos) -> bool {
        let (of_subject, samples) = bounded(&mut self.subjects, (key.process, key.subject));
        *samples = samples.saturating_add(1);
        let is_first = *samples <= FIRST;
        of_subject.add(time, is_first);
        bounded(&mut self.shapes, (key.process, key.shape)).add(time, is_first);
        self.groups[group].recent.add(time, is_first);
        is_first
    }

    fn expected(&self, group: usize, key: &GroupKey) -> Option<Nanos> {
        let own = &self.groups[group].recent;
        own.typical().or_else(|| {
            let of_shape = self.shapes.get(&(key.process, key.shape));
            let of_subject = self.subjects.get(&(key.process, key.subject)).map(|(recent, _)| recent);
            [of_shape, of_subject].into_iter().flatten().find_map(|recent| recent.typical().or(recent.first))
        })
    }

    fn stack_of(&mut self, process: &ProcessInfo, group: usize, site: u64, own: StackId) -> StackId {
        let known = &mut self.groups[group].stack;
        if own.0 != 0 {
            let of_site = bounded(&mut self.sites, (process.index, site));
            *of_site = better_stack(process, *of_site, own);
            *known = better_stack(process, if known.0 == 0 { *of_site } else { *known }, own);
        } else if known.0 == 0 {
            return self.sites.get(&(process.index, site)).copied().unwrap_or_default();
        }
        *known
    }
}

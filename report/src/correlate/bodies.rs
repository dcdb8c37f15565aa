//! Finds the replay that the work in a conditional node's body belongs to.
//!
//! That work has no correlation id, only the id of its graph. The replays of one graph run one after
//! another, so each gets the work that started before the next one did.

use super::entry::Entry;
use super::queue::{Key, Queue};
use crate::op::{Op, Unjoined};
use foldhash::HashMap;
use gputrace_trace::record::Replay;
use gputrace_trace::units::Time;
use std::collections::{BTreeMap, VecDeque};

#[derive(Clone, Default)]
struct Graph {
    /// By its start, and then by a number of its own.
    work: BTreeMap<(Time, u64), Op>,
    /// Those that wait in the joiner, by their entries.
    replays: VecDeque<(Key, Replay)>,
    /// The latest that has left it.
    emitted: Option<Replay>,
}

#[derive(Clone, Default)]
pub struct Bodies {
    graphs: HashMap<u32, Graph>,
    /// The graph of each replay that waits.
    graph_of: HashMap<Key, u32>,
    added: u64,
    waiting: usize,
}

impl Bodies {
    /// How much work waits for its replay.
    #[inline]
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    #[inline]
    pub fn has_replay(&self, key: Key) -> bool {
        !self.graph_of.is_empty() && self.graph_of.contains_key(&key)
    }

    pub fn add_replay(&mut self, key: Key, replay: Replay) {
        self.graph_of.insert(key, replay.bodies);
        self.graphs.entry(replay.bodies).or_default().replays.push_back((key, replay));
    }

    pub fn add_work(&mut self, graph: u32, op: Op) {
        self.added += 1;
        self.waiting += 1;
        // Work that a fault cut short has no time, and was the last to run.
        let start = op.gpu.map_or(Time(u64::MAX - 1), |gpu| gpu.start);
        self.graphs.entry(graph).or_default().work.insert((start, self.added), op);
    }

    /// Gives the replay at `key` its work, and emits it. `may_run_on` says that more of it may come.
    /// Returns the work that belongs to no replay.
    pub fn emit_replay(
        &mut self,
        key: Key,
        entries: &mut Queue<Entry>,
        may_run_on: bool,
        emit: &mut dyn FnMut(&Op),
    ) -> Option<Vec<Op>> {
        let graph = self.graphs.get_mut(&self.graph_of.remove(&key)?)?;
        let position = graph.replays.iter().position(|&(waiting, _)| waiting == key)?;
        let (_, replay) = graph.replays.remove(position)?;
        let next = graph.replays.get(position).copied();
        let extent = entries.get(key)?.extent();
        let own_end = extent.map_or(Time(0), |(_, end)| end);
        // Replays from a pause may still be running when this one is submitted.
        let own_start =
            extent.filter(|_| replay.starts_with_work).map_or(replay.call.start, |(start, _)| start);
        let next_start =
            next.map_or(Time(u64::MAX), |(key, next)| match entries.get(key).and_then(Entry::extent) {
                Some((start, _)) if next.starts_with_work => start,
                _ => next.call.start.max(own_end),
            });

        let before = graph.work.len();
        let strays = graph.emit_late_work(own_start, emit);
        let entry = entries.get_mut(key)?;
        while let Some(op) = graph.take_before(next_start) {
            entry.add_activity(op);
        }
        self.waiting -= before - graph.work.len();
        if replay.overlaps || next.map_or(may_run_on, |(_, next)| next.overlaps) {
            entry.cut();
        }
        graph.emitted = Some(replay);
        if !replay.paused {
            entry.emit(&mut Unjoined::default(), &mut |op: &Op| emit(op));
        }
        Some(strays)
    }

    /// Emits the work of the graphs that have no replay waiting. Returns what belongs to no replay.
    pub fn emit_rest(&mut self, emit: &mut dyn FnMut(&Op)) -> Vec<Op> {
        let mut strays = Vec::new();
        for graph in self.graphs.values_mut().filter(|graph| graph.replays.is_empty()) {
            self.waiting -= graph.work.len();
            strays.extend(graph.emit_late_work(Time(u64::MAX), emit));
        }
        strays
    }
}

impl Graph {
    fn take_before(&mut self, time: Time) -> Option<Op> {
        Some(self.work.first_entry().filter(|first| first.key().0 < time)?.remove())
    }

    /// Emits the work before `time` as nodes of the replay that has left. Returns it if there is none.
    fn emit_late_work(&mut self, time: Time, emit: &mut dyn FnMut(&Op)) -> Vec<Op> {
        let mut strays = Vec::new();
        while let Some(op) = self.take_before(time) {
            match self.emitted {
                Some(replay) if replay.paused => {}
                Some(replay) => {
                    emit(&Op { call: Some(replay.call), in_graph: true, stack: replay.stack, ..op })
                }
                None => strays.push(op),
            }
        }
        strays
    }
}

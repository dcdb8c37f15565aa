//! Joins one process's activities to its calls by correlation id, and puts the calls in order.
//!
//! Either half may come first, so both wait in a window of bounded size.

use super::bodies::Bodies;
use super::entry::Entry;
use super::index::Index;
use super::queue::{Key, Queue};
use crate::op::{Op, Unjoined, Work};
use foldhash::{HashMap, HashSet};
use gputrace_trace::record::{Call, MemoryAction, Replay};
use gputrace_trace::units::{Correlation, Time};
use std::collections::VecDeque;

/// How many calls and activities may wait. It is far more than a driver queues.
const WINDOW: usize = 1 << 19;

#[derive(Clone, Default)]
pub struct Joiner {
    entries: Queue<Entry>,
    /// The keys of the entries: in order of time, and those of the segment in hand.
    order: VecDeque<(Time, Key)>,
    unsorted: Vec<(Time, Key)>,
    keys: Index,
    /// Activities whose call has not come, and their ids in order of arrival.
    early: HashMap<Correlation, Vec<Op>>,
    early_order: VecDeque<Correlation>,
    bodies: Bodies,
    waiting_activities: usize,
    waiting_early: usize,
    /// The time of the latest call as of the segment before. No call that is still to come is older.
    watermark: Time,
    /// Some call is counted although it is not here, so an activity with no call may be its activity.
    pub calls_missing: bool,
    /// Work was left out on purpose, and the timer may have seen some of that work.
    pub has_pauses: bool,
    /// The process lived to collect its last activities.
    pub is_whole: bool,
    /// The calls that had returned by this time have all their activities.
    pub collected: Time,
    pub unjoined: Unjoined,
}

impl Joiner {
    #[inline(always)]
    pub fn add_call(&mut self, op: Op) {
        let Some(call) = op.call else { return };
        let id = call.correlation;
        if call.continued && self.update(id, |entry| entry.add_part(op)) {
            return;
        }
        // An address is given out before its call returns, and given up after its call starts.
        let takes_address =
            matches!(op.work, Work::Memory(memory) if memory.action == MemoryAction::Allocate);
        let key = self.entries.push(Entry::new(op));
        self.unsorted.push((if takes_address { call.start + call.duration } else { call.start }, key));
        if id.0 != 0 {
            self.keys.insert(id, key, self.entries.size());
            if !self.early.is_empty() {
                self.take_early(id);
            }
        }
    }

    /// Adds the replay of a graph that has conditional nodes.
    pub fn add_conditional_replay(&mut self, replay: Replay) {
        let Some(op) =
            Op::from_call(Replay { call: Call { continued: false, ..replay.call }, ..replay }.into())
        else {
            return;
        };
        self.add_call(op);
        if let Some(&(_, key)) = self.unsorted.last() {
            self.bodies.add_replay(key, replay);
        }
    }

    /// Adds an activity from the body of a conditional node.
    pub fn add_body(&mut self, graph: u32, activity: Op) {
        self.bodies.add_work(graph, activity);
    }

    fn take_early(&mut self, id: Correlation) {
        for activity in self.early.remove(&id).unwrap_or_default() {
            self.waiting_early -= 1;
            self.update(id, |entry| entry.add_activity(activity));
        }
    }

    /// False if no call with this id is waiting.
    #[inline(always)]
    fn update(&mut self, id: Correlation, add: impl FnOnce(&mut Entry)) -> bool {
        let Some(entry) = self.keys.get(id).and_then(|key| self.entries.get_mut(key)) else { return false };
        self.waiting_activities -= entry.weight();
        add(entry);
        self.waiting_activities += entry.weight();
        true
    }

    /// Puts an operation that has no call in its place among the calls.
    pub fn add_without_call(&mut self, op: Op) {
        let key = self.entries.push(Entry::new(op));
        self.unsorted.push((op.time().unwrap_or(self.watermark), key));
    }

    #[inline(always)]
    pub fn add_activity(&mut self, id: Correlation, activity: Op) {
        if matches!(activity.work, Work::Migration(..)) {
            self.add_without_call(activity);
        } else if !self.update(
            id,
            #[inline(always)]
            |entry| entry.add_activity(activity),
        ) {
            self.keep_early(id, activity);
        }
    }

    fn keep_early(&mut self, id: Correlation, activity: Op) {
        self.waiting_early += 1;
        let activities = self.early.entry(id).or_insert_with(|| {
            self.early_order.push_back(id);
            Vec::with_capacity(1)
        });
        activities.push(activity);
    }

    fn sort(&mut self) {
        let Some(earliest) = self.unsorted.iter().map(|&(time, _)| time).min() else { return };
        let overlap = self.order.partition_point(|&(time, _)| time <= earliest);
        self.unsorted.splice(..0, self.order.drain(overlap..));
        self.unsorted.sort_by_key(|&(time, _)| time);
        self.order.extend(self.unsorted.drain(..));
    }

    /// Emits what is ready, after a segment. A thread's record can be one segment late.
    pub fn advance(&mut self, emit: &mut impl FnMut(&Op)) {
        self.sort();
        while let Some(&(time, key)) = self.order.front() {
            let has_room = self.entries.size() + self.waiting_activities + self.bodies.waiting() <= WINDOW;
            let Some(entry) = self.entries.get_mut(key) else { break };
            if has_room && !(time < self.watermark && entry.is_complete()) {
                break;
            }
            self.calls_missing |=
                entry.first.awaits_time() && !entry.has_activities() && !self.bodies.has_replay(key);
            self.emit_first_call(self.bodies.waiting() > WINDOW / 2, emit);
        }
        if self.bodies.waiting() > WINDOW {
            self.emit_other_bodies(emit);
        }
        self.watermark = self.order.back().map_or(self.watermark, |&(time, _)| time);
        while self.early_order.front().is_some_and(|id| !self.early.contains_key(id))
            || self.waiting_early.max(self.early_order.len()) > WINDOW
        {
            self.emit_first_unmatched(emit);
        }
    }

    /// Emits everything.
    pub fn finish(&mut self, emit: &mut impl FnMut(&Op)) {
        self.sort();
        if !self.is_whole {
            self.cut_last_calls();
        }
        while !self.order.is_empty() {
            let is_collected = self.order.front().is_some_and(|&(time, _)| time < self.collected);
            self.emit_first_call(!self.is_whole && !is_collected, emit);
        }
        self.emit_other_bodies(emit);
        while !self.early_order.is_empty() {
            self.emit_first_unmatched(emit);
        }
        // A file may hold thousands of processes, one after the other.
        self.entries = Queue::default();
        self.keys = Index::default();
        self.bodies = Bodies::default();
        self.order = VecDeque::new();
        self.unsorted = Vec::new();
    }

    /// The process died, so the last call with activities on each stream may have had more.
    fn cut_last_calls(&mut self) {
        let mut streams = HashSet::default();
        for &(_, key) in self.order.iter().rev().take_while(|&&(time, _)| time >= self.collected) {
            if let Some(entry) = self.entries.get_mut(key)
                && entry.has_activities()
                && streams.insert(entry.first.call.map(|call| call.stream))
            {
                self.waiting_activities -= entry.weight();
                entry.cut();
                self.waiting_activities += entry.weight();
            }
        }
    }

    /// `may_run_on` says that the latest replay of a conditional graph may have more work to come.
    #[inline(always)]
    fn emit_first_call(&mut self, may_run_on: bool, emit: &mut impl FnMut(&Op)) {
        let Some((_, key)) = self.order.pop_front() else { return };
        let Some(entry) = self.entries.get_mut(key) else { return };
        self.keys.remove(entry.first.call.map(|call| call.correlation).unwrap_or_default(), key);
        self.waiting_activities -= entry.weight();
        if self.bodies.has_replay(key) {
            let strays = self.bodies.emit_replay(key, &mut self.entries, may_run_on, emit);
            self.emit_unmatched(&strays.unwrap_or_default(), emit);
        } else {
            entry.emit(&mut self.unjoined, emit);
        }
        self.entries.remove(key);
    }

    fn emit_other_bodies(&mut self, emit: &mut impl FnMut(&Op)) {
        let strays = self.bodies.emit_rest(emit);
        self.emit_unmatched(&strays, emit);
    }

    fn emit_first_unmatched(&mut self, emit: &mut impl FnMut(&Op)) {
        let activities =
            self.early_order.pop_front().and_then(|id| self.early.remove(&id)).unwrap_or_default();
        self.waiting_early -= activities.len();
        self.emit_unmatched(&activities, emit);
    }

    fn emit_unmatched(&mut self, activities: &[Op], emit: &mut impl FnMut(&Op)) {
        if self.has_pauses {
            return;
        }
        self.unjoined.add(activities);
        if !self.calls_missing {
            for activity in activities {
                emit(activity);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::op::Interval;
    use gputrace_trace::record::{ActivityKind, Direction, GpuActivity, Launch, Transfer};
    use gputrace_trace::text::TextId;
    use gputrace_trace::units::{Bytes, Nanos};

    fn call(id: u32, start: u64) -> Call {
        Call { correlation: Correlation(id), start: Time(start), ..Call::default() }
    }

    fn launch(id: u32, start: u64, name: u32) -> Op {
        Op::from_call(Launch { call: call(id, start), name: TextId(name), ..Launch::default() }.into())
            .unwrap()
    }

    fn activity(activity: GpuActivity, duration: u64) -> Op {
        Op::from_activity(&activity, Some(Interval::exact(Time(1), Nanos(duration))))
    }

    fn kernel(name: u32, duration: u64) -> Op {
        activity(
            GpuActivity { kind: ActivityKind::Kernel, name: TextId(name), ..GpuActivity::default() },
            duration,
        )
    }

    fn times(joiner: &mut Joiner) -> Vec<Option<u64>> {
        let mut times = Vec::new();
        joiner.finish(&mut |op: &Op| times.push(op.gpu.map(|gpu| gpu.duration.0)));
        times
    }

    #[test]
    fn either_half_may_come_first_and_calls_come_out_in_order() {
        let mut joiner = Joiner::default();
        joiner.add_activity(Correlation(2), kernel(7, 20));
        joiner.add_call(launch(2, 200, 7));
        joiner.advance(&mut |_: &Op| panic!("too early"));
        joiner.add_call(launch(1, 100, 7));
        joiner.add_activity(Correlation(1), kernel(7, 10));
        assert_eq!((times(&mut joiner), joiner.unjoined.count), (vec![Some(10), Some(20)], 0));
    }

    #[test]
    fn an_activity_of_another_name_is_not_believed() {
        let mut joiner = Joiner::default();
        joiner.add_call(launch(1, 100, 7));
        joiner.add_activity(Correlation(1), kernel(8, 10));
        assert_eq!((times(&mut joiner), joiner.unjoined.count), (vec![None], 1));
    }

    #[test]
    fn an_activity_with_no_call_counts_unless_its_call_was_counted_as_dropped() {
        for (calls_missing, expected) in [(false, vec![Some(10)]), (true, vec![])] {
            let mut joiner = Joiner { calls_missing, ..Joiner::default() };
            joiner.add_activity(Correlation(1), kernel(7, 10));
            assert_eq!((times(&mut joiner), joiner.unjoined.count), (expected, 1));
        }
    }

    #[test]
    fn an_id_that_wraps_goes_to_its_latest_call() {
        let mut joiner = Joiner::default();
        for round in 1..=2 {
            joiner.add_call(launch(1, round, 7));
            joiner.add_activity(Correlation(1), kernel(7, round));
        }
        assert_eq!(times(&mut joiner), [Some(1), Some(2)]);
    }

    #[test]
    fn a_second_activity_changes_what_the_first_one_meant() {
        let piece = |duration| {
            activity(GpuActivity { kind: ActivityKind::Piece, ..GpuActivity::default() }, duration)
        };
        for (activities, expected) in [
            ([piece(10), piece(5)], (vec![Some(15)], 0)),
            ([kernel(7, 10), kernel(7, 5)], (vec![Some(10)], 1)),
        ] {
            let mut joiner = Joiner::default();
            joiner.add_call(launch(1, 100, 7));
            for activity in activities {
                joiner.add_activity(Correlation(1), activity);
            }
            assert_eq!((times(&mut joiner), joiner.unjoined.count), expected);
        }
    }

    #[test]
    fn ids_that_are_far_apart_are_told_apart() {
        let mut joiner = Joiner::default();
        for id in 1..3000 {
            joiner.add_call(launch(id << 12, id.into(), 7));
        }
        for id in 1..3000 {
            joiner.add_activity(Correlation(id << 12), kernel(7, id.into()));
        }
        assert_eq!(times(&mut joiner), Vec::from_iter((1..3000).map(Some)));
    }

    #[test]
    fn a_loop_too_long_for_the_window_is_counted_in_its_replay_which_gets_no_time() {
        let mut joiner = Joiner { is_whole: true, ..Joiner::default() };
        joiner.add_conditional_replay(Replay { call: call(1, 0), bodies: 3, ..Replay::default() });
        let mut nodes = 0;
        let mut check = |op: &Op| {
            assert_eq!((op.call.unwrap().correlation.0, op.gpu.is_some()), (1, op.in_graph));
            nodes += usize::from(op.in_graph);
        };
        for turn in 1..=2 * WINDOW + 10 {
            joiner.add_body(3, kernel(7, 10));
            if turn % 1000 == 0 {
                joiner.advance(&mut check);
                assert!(joiner.bodies.waiting() <= WINDOW);
            }
        }
        joiner.finish(&mut check);
        assert_eq!((nodes, joiner.unjoined.count), (2 * WINDOW + 10, 0));
    }

    #[test]
    fn the_parts_of_a_batch_are_joined_by_direction() {
        let (up, down) = (Direction::HostToDevice, Direction::DeviceToHost);
        let mut joiner = Joiner::default();
        for (direction, continued) in [(up, false), (down, true)] {
            let call = Call { continued, ..call(1, 100) };
            joiner.add_call(
                Op::from_call(Transfer { call, direction, bytes: Bytes(8), ..Transfer::default() }.into())
                    .unwrap(),
            );
        }
        for (direction, bytes, duration) in [(down, 8, 5), (up, 3, 10), (up, 5, 20)] {
            let piece = GpuActivity {
                kind: ActivityKind::Transfer,
                direction,
                bytes: Bytes(bytes),
                ..GpuActivity::default()
            };
            joiner.add_activity(Correlation(1), activity(piece, duration));
        }
        assert_eq!((times(&mut joiner), joiner.unjoined.count), (vec![Some(30), Some(5)], 0));
    }
}

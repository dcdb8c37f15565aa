//! Works out which ranges an operation was submitted in, and adds those up by name.

use super::Tally;
use crate::read::Op;
use foldhash::HashMap;
use gputrace_trace::record::{Annotation, AnnotationKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, ThreadId, Time};
use std::collections::{BTreeMap, VecDeque};

/// How many ranges that have ended are kept for calls whose records come late.
const ENDED: usize = 4096;

/// A domain, and a name in it.
pub type Label = (TextId, TextId);

pub struct RangeRow {
    pub label: Label,
    pub count: u64,
    /// The host's time in those that ended.
    pub host: Option<Nanos>,
    /// The row of the range that each of these was directly inside, if that was always the same.
    pub parent: Option<usize>,
    pub tally: Tally,
}

#[derive(Clone, Copy)]
struct Range {
    row: usize,
    thread: ThreadId,
    start: Time,
}

#[derive(Default)]
struct Process {
    /// Each thread's, by id, which is the order that they began in.
    open: HashMap<ThreadId, BTreeMap<u64, Range>>,
    threads: HashMap<u64, ThreadId>,
    ended: VecDeque<(Range, Time)>,
}

#[derive(Default)]
pub struct Ranges {
    pub rows: Vec<RangeRow>,
    pub marks: BTreeMap<Label, u64>,
    /// How many ends matched no range.
    pub stray_ends: u64,
    places: HashMap<Label, usize>,
    processes: HashMap<usize, Process>,
    /// The rows that [`Ranges::locate`] found.
    found: Vec<usize>,
}

impl Ranges {
    pub fn follow(&mut self, process: usize, annotation: &Annotation) {
        let Annotation { kind, time, thread, id, name, domain } = *annotation;
        let process = self.processes.entry(process).or_default();
        match kind {
            AnnotationKind::Push | AnnotationKind::Start => {
                let open = process.open.entry(thread).or_default();
                let parent = open.values().next_back().map(|range| range.row);
                let row = *self.places.entry((domain, name)).or_insert_with(|| {
                    self.rows.push(RangeRow {
                        label: (domain, name),
                        count: 0,
                        host: None,
                        parent,
                        tally: Tally::default(),
                    });
                    self.rows.len() - 1
                });
                self.rows[row].count += 1;
                self.rows[row].parent.take_if(|known| Some(*known) != parent && Some(row) != parent);
                open.insert(id, Range { row, thread, start: time });
                process.threads.insert(id, thread);
            }
            AnnotationKind::End => {
                let range = process.threads.remove(&id).and_then(|it| process.open.get_mut(&it)?.remove(&id));
                let Some(range) = range else { return self.stray_ends += 1 };
                super::grow(
                    &mut self.rows[range.row].host.get_or_insert_default().0,
                    time.since(range.start).0,
                );
                if process.ended.len() == ENDED {
                    process.ended.pop_front();
                }
                process.ended.push_back((range, time));
            }
            AnnotationKind::Mark => *self.marks.entry((domain, name)).or_default() += 1,
            _ => {}
        }
    }

    /// The ranges that `op` was submitted in: by their own thread, or by `any_thread`. Each name counts once.
    #[inline]
    pub fn locate(&mut self, process: usize, op: &Op, any_thread: bool) -> impl Iterator<Item = Label> + '_ {
        self.found.clear();
        if !self.rows.is_empty() {
            self.find(process, op, any_thread);
        }
        self.found.iter().map(|&row| self.rows[row].label)
    }

    fn find(&mut self, process: usize, op: &Op, any_thread: bool) {
        if let Some((process, call)) = self.processes.get(&process).zip(op.call) {
            let others = any_thread.then(|| process.open.values()).into_iter().flatten();
            let open = others.chain(process.open.get(&call.thread)).flat_map(BTreeMap::values);
            let ended =
                process.ended.iter().rev().take_while(|(_, end)| *end >= call.start).map(|(range, _)| range);
            let holds =
                |range: &&Range| range.start <= call.start && (any_thread || range.thread == call.thread);
            self.found.extend(open.chain(ended).filter(holds).map(|range| range.row));
            self.found.sort_unstable();
            self.found.dedup();
        }
    }

    /// The shortest range that `thread` was in for most of a stretch that has just ended.
    pub fn around(&self, process: usize, thread: ThreadId, from: Time, to: Time) -> Option<Label> {
        let process = self.processes.get(&process)?;
        let ended = process.ended.iter().rev().take_while(|(_, end)| *end >= from).copied();
        let open = process
            .open
            .get(&thread)
            .into_iter()
            .flat_map(BTreeMap::values)
            .map(|&range| (range, Time(u64::MAX)));
        let covers = |(range, end): &(Range, Time)| {
            range.thread == thread && to.min(*end).since(from.max(range.start)).0 > to.since(from).0 / 2
        };
        ended
            .chain(open)
            .filter(covers)
            .min_by_key(|(range, end)| end.since(range.start))
            .map(|(range, _)| self.rows[range.row].label)
    }

    /// Adds the operation that was last located.
    pub fn add(&mut self, op: &Op) {
        self.found.iter().for_each(|&row| self.rows[row].tally.add(op));
    }

    /// The rows of the ranges that `process` never ended.
    pub fn unended(&self, process: usize) -> impl Iterator<Item = &RangeRow> {
        let open = self.processes.get(&process).into_iter().flat_map(|it| it.open.values());
        open.flat_map(BTreeMap::values).map(|range| &self.rows[range.row])
    }
}

//! Communication: its totals, each rank's part in it, and when each rank's latest work ended.

mod calls;
mod kernel_names;
mod overlap;
mod totals;

pub use calls::LatestCall;
pub use kernel_names::Communication;
pub use totals::{Amounts, Row, Subject};

use super::Pass;
use crate::attribute::{Event, Selection};
use crate::metadata::{Metadata, PerProcess, ProcessIndex};
use crate::op::Work;
use crate::stats::add_time;
use calls::Calls;
use foldhash::HashMap;
use gputrace_trace::record::Collective;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, Nanos, Time};
use overlap::Overlap;
use std::collections::VecDeque;
use totals::{Batch, RowIndex, Rows};

/// How many of a process's latest collectives, and of its latest operations, are compared with others'.
const KEPT: usize = 2048;

/// When the latest of something ended.
#[derive(Clone, Default)]
pub struct EndTimes {
    pub count: u64,
    pub latest: VecDeque<Time>,
}

impl EndTimes {
    fn add(&mut self, end: Time) {
        self.count += 1;
        if self.latest.len() == KEPT {
            self.latest.pop_front();
        }
        self.latest.push_back(end);
    }
}

#[derive(Clone, Default)]
pub struct CollectiveStats {
    /// The time in communication kernels.
    pub time: Option<Nanos>,
    /// The part of it in which the process ran no other kernel on that GPU.
    pub exposed: Nanos,
    /// The longest of those kernels, which is mostly the wait for the others to start.
    pub longest: Nanos,
    pub synchronizing: EndTimes,
    /// Of all kernels and transfers.
    pub operations: EndTimes,
    pub calls: Calls,
}

#[derive(Clone, Default)]
pub struct Collectives {
    pub by_process: PerProcess<CollectiveStats>,
    pub totals: Rows,
    kinds: HashMap<TextId, Option<Communication>>,
    overlaps: HashMap<(ProcessIndex, DeviceId), Overlap>,
}

impl Collectives {
    pub fn add_call(&mut self, process: ProcessIndex, call: Collective) {
        self.by_process[process].calls.add(call);
    }

    fn kind(&mut self, event: &Event<'_>, name: TextId) -> Option<Communication> {
        *self.kinds.entry(name).or_insert_with(|| Communication::of(event.metadata.texts.get(name)))
    }

    fn add_batch(totals: &mut Rows, batch: &Batch, is_timed: bool) -> RowIndex {
        let index = totals.index(batch.subject);
        totals.get(index).all.merge(&batch.amounts);
        if is_timed {
            totals.get(index).timed.merge(&batch.amounts);
        }
        index
    }

    fn add_communication(&mut self, event: &Event<'_>, name: TextId) -> RowIndex {
        let (op, process, time) = (event.op, event.process, event.op.gpu_time());
        let calls = &mut self.by_process[process.index].calls;
        let index = match op.own_call().and_then(|call| calls.launched(call.thread, event.stack)) {
            Some((batch, row)) => {
                *row.get_or_insert_with(|| Self::add_batch(&mut self.totals, &batch, time.is_some()))
            }
            None => self.totals.index(Subject::Kernel(name)),
        };
        let row = self.totals.get(index);
        row.kernels += 1;
        row.timed_kernels += u64::from(time.is_some());
        row.time += time.unwrap_or_default();
        row.is_sampled |= process.is_sampled();
        row.lacks_overlap |= !process.has_times();
        row.longest = row.longest.max(Some((time.unwrap_or_default(), process.index, event.stack)));
        index
    }

    fn add_kernel(&mut self, event: &Event<'_>, name: TextId) {
        let kind = self.kind(event, name);
        let row = kind.map(|_| self.add_communication(event, name));
        let Some(gpu) = event.op.gpu.filter(|_| !event.process.is_sampled()) else { return };
        let stats = &mut self.by_process[event.process.index];
        stats.operations.add(gpu.end());
        if kind.is_some() {
            add_time(&mut stats.time, Some(gpu.duration));
            stats.longest = stats.longest.max(gpu.duration);
        }
        if kind == Some(Communication::Synchronizing) {
            stats.synchronizing.add(gpu.end());
        }
        let overlap = self.overlaps.entry((event.process.index, event.op.device)).or_default();
        if overlap.add(gpu.start, gpu.end(), row) {
            Self::settle(overlap, event.op.time().unwrap_or_default(), stats, &mut self.totals);
        }
    }

    fn settle(overlap: &mut Overlap, now: Time, stats: &mut CollectiveStats, totals: &mut Rows) {
        overlap.settle(now, |row, exposed| {
            stats.exposed += exposed;
            totals.get(row).exposed += exposed;
        });
    }

    fn follow_calls(&mut self, event: &Event<'_>) {
        let process = event.process.index;
        match (event.op.work, event.op.call) {
            (Work::Annotation(annotation), _) => {
                let ended = self.by_process[process].calls.follow(event.metadata, &annotation);
                if let Some(batch) = ended.filter(|_| event.is_selected) {
                    Self::add_batch(&mut self.totals, &batch, false);
                }
            }
            (Work::Kernel { name, .. }, Some(call)) if call.captured && self.kind(event, name).is_some() => {
                self.by_process[process].calls.captured(call.thread);
            }
            _ => {}
        }
    }
}

impl Pass for Collectives {
    #[inline(always)]
    fn follow(&mut self, event: &Event<'_>) {
        if !event.is_activity() {
            self.follow_calls(event);
        }
    }

    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        let process = event.process;
        let communicates = process.rank().is_some() || self.by_process[process.index].calls.has_any;
        match (event.op.work, event.op.gpu) {
            _ if !communicates || !event.ran => {}
            (Work::Kernel { name, .. }, _) => self.add_kernel(event, name),
            (Work::Transfer(_), Some(gpu)) if !process.is_sampled() => {
                self.by_process[process.index].operations.add(gpu.end());
            }
            _ => {}
        }
    }

    fn end_file(&mut self) {
        for ((process, _), mut overlap) in self.overlaps.drain() {
            Self::settle(&mut overlap, Time(u64::MAX), &mut self.by_process[process], &mut self.totals);
        }
    }

    fn finish(&mut self, metadata: &Metadata, selection: &Selection) {
        for process in metadata.processes.iter().filter(|_| !selection.has_filters()) {
            for batch in self.by_process[process.index].calls.take_unfinished() {
                Self::add_batch(&mut self.totals, &batch, false);
            }
        }
    }
}

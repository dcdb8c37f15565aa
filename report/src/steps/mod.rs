//! Finds the steps of each process from the repetition of its work, and why the GPU is idle in them.
//!
//! Calls go into a [`timeline`] of bounded length. When that is full, [`repetition`] finds the site that begins
//! each step, and [`loops`] adds the steps to their [`totals`].

mod counts;
mod loops;
mod repetition;
mod timeline;
mod totals;

pub use timeline::{LONG, PROMPT};
pub use totals::{Budget, Loop, Step};

use crate::attribute::{Event, RangePatterns, Selection};
use crate::metadata::{PerProcess, ProcessIndex, ProcessInfo};
use crate::passes::Pass;
use gputrace_trace::record::TimerKind;
use gputrace_trace::units::Time;
use loops::{Loops, Options};
use timeline::Timeline;

#[derive(Clone, Default)]
struct ProcessSteps {
    timeline: Timeline,
    loops: Loops,
    /// How often the process had paused or resumed by its last call.
    switches: usize,
}

#[derive(Clone, Default)]
pub struct Steps {
    by_process: PerProcess<ProcessSteps>,
    /// The processes whose timelines hold anything.
    open: Vec<ProcessIndex>,
    step_ranges: RangePatterns,
    options: Options,
}

/// Whether each of its operations is to get a GPU time.
#[inline]
pub fn has_times(process: &ProcessInfo) -> bool {
    process.timer() != TimerKind::Off && !process.is_sampled()
}

impl Steps {
    pub fn new(selection: &Selection) -> Self {
        let options = Options { are_named: !selection.step_ranges.is_empty(), keeps_each: false };
        Self { step_ranges: RangePatterns::new(&selection.step_ranges), options, ..Self::default() }
    }

    /// Keeps a row for each step, so memory then grows with their number.
    pub fn keep_each(&mut self) {
        self.options.keeps_each = true;
    }

    /// The loops of a process that are worth telling of, the chief one first.
    pub fn loops(&self, process: &ProcessInfo) -> Vec<&Loop> {
        // Where calls were dropped, two steps could pass for one.
        if process.losses.operations > 0 {
            return Vec::new();
        }
        self.by_process[process.index].loops.notable(self.options.are_named)
    }

    /// When the process began its first step after warm-up.
    pub fn end_of_warm_up(&self, process: &ProcessInfo) -> Option<Time> {
        self.loops(process).iter().filter_map(|each| each.began).min()
    }

    pub fn whole_budget(&self, process: &ProcessInfo) -> Budget {
        self.by_process[process.index].loops.whole_budget()
    }

    /// Takes in the rest of a process that has ended, and frees its timeline.
    pub fn end_process(&mut self, process: ProcessIndex) {
        if let Some(position) = self.open.iter().rposition(|&open| open == process) {
            self.open.swap_remove(position);
            let own = &mut self.by_process[process];
            own.loops.take_all(&mut own.timeline, self.options);
            own.timeline = Timeline::default();
        }
    }

    /// The process's timeline, with room for a call at `time`.
    #[inline(always)]
    fn timeline_at(&mut self, process: &ProcessInfo, time: Time) -> &mut Timeline {
        let own = &mut self.by_process[process.index];
        if own.timeline.len() == 0 && !self.open.contains(&process.index) {
            self.open.push(process.index);
        }
        // What the GPU did during a pause is unknown.
        if process.windows.get(own.switches).is_some_and(|window| window.time <= time) {
            own.switches = process.windows.partition_point(|window| window.time <= time);
            own.loops.take_all(&mut own.timeline, self.options);
            own.timeline.restart();
        }
        own.loops.make_room(&mut own.timeline, self.options);
        &mut own.timeline
    }
}

impl Pass for Steps {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        // A gap is real only if all the work around it is known.
        if !event.ran || !event.selection.keeps_stretches_whole() {
            return;
        }
        let (op, process) = (event.op, event.process);
        let has_times = has_times(process);
        if op.call.is_none() {
            if self.step_ranges.is_begun_by(event.metadata, op)
                && let Some(time) = op.time()
            {
                self.timeline_at(process, time).add_step_range(time);
            }
            return;
        }
        let timeline = if let Some(call) = &op.own_call() {
            let timeline = self.timeline_at(process, call.start);
            timeline.add_call(event, call, has_times);
            timeline
        } else {
            let timeline = &mut self.by_process[process.index].timeline;
            timeline.add_part(op);
            timeline
        };
        if has_times {
            timeline.add_busy_time(op);
        }
    }

    fn end_file(&mut self) {
        while let Some(&process) = self.open.last() {
            self.end_process(process);
        }
    }
}

//! Finds the steps of each process from the repetition of its work, and why the GPU is idle in them.
//!
//! Calls come through a [`feed`] into a [`timeline`] of bounded length. When that is full, [`repetition`] finds
//! the site that begins each step, and [`loops`] adds the steps to their [`totals`]. Once two searches agree,
//! steps are added in small batches with no search, for as long as they stay regular.

mod budget;
mod counts;
mod excerpts;
mod feed;
mod gaps;
mod holds;
mod lines;
mod list;
mod loops;
mod repetition;
mod series;
mod sites;
mod submissions;
mod timeline;
mod totals;
mod trend;

pub use budget::{Budget, Cases, WorstCase};
pub use excerpts::Excerpt;
pub(crate) use feed::{Feed, Label, Labeller};
pub use lines::{Line, LineId, Lines, Reason};
pub use submissions::{Class, Submission, TINY};
pub use timeline::LONG;
pub use totals::{Loop, Step};
pub use trend::Stretch;

use crate::attribute::Selection;
use crate::metadata::{Metadata, PerProcess, ProcessIndex, ProcessInfo};
use crate::op::{Op, Work};
use feed::Role;
use gputrace_trace::units::Time;
use loops::{Loops, Options};
use timeline::{Setting, Timeline};

#[derive(Clone, Default)]
struct ProcessSteps {
    timeline: Timeline,
    loops: Loops,
}

#[derive(Clone, Default)]
pub struct Steps {
    by_process: PerProcess<ProcessSteps>,
    /// The processes whose timelines hold anything.
    open: Vec<ProcessIndex>,
    /// That of the last process to end, for the next to use.
    spare: Option<Timeline>,
    options: Options,
}

/// Whether a gap in its recorded work after `from` shows that it ran none.
pub fn knows_idle_time(metadata: &Metadata, process: &ProcessInfo, from: Time) -> bool {
    process.has_times() && metadata.has_lost_nothing() && process.unjoined.until <= from
}

impl Steps {
    pub fn new(selection: &Selection) -> Self {
        let options = Options { are_named: !selection.step_ranges.is_empty(), ..Options::default() };
        Self { options, ..Self::default() }
    }

    /// Keeps a row for each step, so memory then grows with their number.
    pub fn keep_each(&mut self) {
        self.options.keeps_each = true;
    }

    pub fn keep_series(&mut self) {
        self.options.keeps_series = true;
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
    fn end_process(&mut self, process: ProcessIndex) {
        if let Some(position) = self.open.iter().rposition(|&open| open == process) {
            self.open.swap_remove(position);
            let own = &mut self.by_process[process];
            own.loops.take_all(&mut own.timeline, self.options);
            own.loops.shrink(self.options);
            self.spare = Some(std::mem::take(&mut own.timeline).recycled());
        }
    }

    pub(crate) fn take(&mut self, feed: Feed) {
        match feed {
            Feed::Ops { process, setting, ops, labels } => self.add_ops(process, setting, &ops, &labels),
            Feed::EndOfProcess(process) => self.end_process(process),
            Feed::EndOfFile => {
                while let Some(&process) = self.open.last() {
                    self.end_process(process);
                }
            }
        }
    }

    fn add_ops(&mut self, process: ProcessIndex, setting: Setting, ops: &[Op], labels: &[Label]) {
        let ProcessSteps { timeline, loops } = &mut self.by_process[process];
        if timeline.len() == 0 && !self.open.contains(&process) {
            self.open.push(process);
            *timeline = self.spare.take().unwrap_or_default();
        }
        for (op, label) in ops.iter().zip(labels).filter(|(_, label)| label.role != Role::Nothing) {
            if label.follows_pause {
                loops.take_all(timeline, self.options);
                timeline.restart();
            }
            if label.role == Role::StepRange {
                loops.make_room(timeline, self.options);
                timeline.add_step_range(op.time().unwrap_or_default());
            } else if let Work::HostSample(sample) = &op.work {
                timeline.add_sample(sample);
            } else if setting.is_sampled {
                if op.own_call().is_some() {
                    loops.make_room(timeline, self.options);
                }
                timeline.add_sampled(op, label, setting);
            } else if let Some(call) = &op.own_call() {
                loops.make_room(timeline, self.options);
                timeline.add_call(op, call, label.gap, setting);
            } else {
                timeline.add_part(op);
            }
            if setting.has_times {
                timeline.add_busy_time(op);
            }
        }
    }
}

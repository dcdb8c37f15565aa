//! Says what each operation is to the steps, so that they can be found with no metadata, on another thread.

use super::gaps::{Gap, Gaps};
use super::timeline::Setting;
use crate::attribute::{Event, Expected, RangePatterns, Selection};
use crate::metadata::{PerProcess, ProcessIndex, ProcessInfo};
use crate::op::{Op, Work};
use gputrace_trace::text::TextId;
use gputrace_trace::units::StackId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It did not run, is not selected, or has no call.
    Nothing,
    /// A call, a part of one, or a sample of the host.
    Work,
    /// It begins a range that `--step-range` names.
    StepRange,
}

#[derive(Clone, Copy)]
pub struct Label {
    pub role: Role,
    /// It is the first since its process paused or resumed. What the GPU did in between is unknown.
    pub follows_pause: bool,
    pub gap: Gap,
    /// Where only a sample was timed: the time that it adds, if it adds any, and its stack.
    pub time: Option<Expected>,
    pub stack: StackId,
}

/// What [`Steps`](super::Steps) takes, in order.
pub enum Feed {
    Ops { process: ProcessIndex, setting: Setting, ops: Vec<Op>, labels: Vec<Label> },
    EndOfProcess(ProcessIndex),
    EndOfFile,
}

impl Label {
    pub const NOTHING: Self = Self {
        role: Role::Nothing,
        follows_pause: false,
        gap: Gap::InRange(TextId::NONE),
        time: None,
        stack: StackId(0),
    };
    pub const SAMPLE: Self = Self { role: Role::Work, ..Self::NOTHING };
}

impl Feed {
    pub fn of_ops(process: &ProcessInfo, ops: Vec<Op>, labels: Vec<Label>) -> Self {
        let setting = Setting {
            has_times: process.has_times(),
            is_sampled: process.is_sampled(),
            multiprocessors: process.multiprocessors(),
        };
        Self::Ops { process: process.index, setting, ops, labels }
    }
}

#[derive(Clone, Default)]
pub struct Labeller {
    step_ranges: RangePatterns,
    /// How often each process had paused or resumed by its last operation.
    switches: PerProcess<usize>,
    gaps: PerProcess<Gaps>,
}

impl Labeller {
    pub fn new(selection: &Selection) -> Self {
        Self { step_ranges: RangePatterns::new(&selection.step_ranges), ..Self::default() }
    }

    #[inline(always)]
    pub fn label(&mut self, event: &Event<'_>) -> Label {
        let (op, windows) = (event.op, &event.process.windows);
        let role = if !event.is_selected || !event.ran {
            Role::Nothing
        } else if op.call.is_some() {
            Role::Work
        } else if self.step_ranges.is_begun_by(event.metadata, op) {
            Role::StepRange
        } else {
            Role::Nothing
        };
        let follows_pause = role != Role::Nothing && !windows.is_empty() && {
            let switches = windows.partition_point(|window| Some(window.time) <= op.time());
            let before = &mut self.switches[event.process.index];
            switches > std::mem::replace(before, switches.max(*before))
        };
        let gap = self.gaps[event.process.index].follow(event);
        let time = event.expected_time().filter(|_| !matches!(op.work, Work::Replay { nodes: 1.., .. }));
        Label { role, follows_pause, gap, time, stack: event.stack }
    }
}

//! One call, with what the GPU and the host did since the one before.

use crate::attribute::{Event, RangeName};
use crate::op::{Op, Work};
use crate::stats::LastKeyCache;
use crate::steps::{LONG, PROMPT};
use gputrace_trace::record::{Call, Direction};
use gputrace_trace::units::{Bytes, DeviceId, Nanos, Time};

/// A smaller copy costs more to start than to do.
pub const TINY: Bytes = Bytes(64 << 10);

pub struct Submission<'a> {
    pub op: &'a Op,
    pub call: Call,
    /// For how long the GPU had nothing to do before this work, apart from allocations.
    pub gap: Nanos,
    /// The part of the call in which the GPU was idle.
    pub idle_in_call: Nanos,
    pub before: SinceLastWork,
    /// The range that the thread spent most of a long gap in.
    pub range: Option<RangeName>,
}

/// What has happened since the last work was submitted.
#[derive(Clone, Copy, Default)]
pub struct SinceLastWork {
    pub waited: bool,
    /// The direction of that work, if it was a tiny copy.
    tiny_copy: Option<Direction>,
    idle_in_allocations: Nanos,
}

impl Submission<'_> {
    pub fn has_long_gap(&self) -> bool {
        self.gap >= LONG
    }

    pub fn has_short_gap(&self) -> bool {
        self.gap.0 > 0 && self.gap < LONG
    }

    fn tiny_copy(&self) -> Option<Direction> {
        match self.op.work {
            Work::Transfer(copy) if !copy.is_memset() && copy.count == 1 && copy.bytes < TINY => {
                Some(copy.direction)
            }
            _ => None,
        }
    }

    /// Whether it is a tiny copy that follows another in the same direction.
    pub fn repeats_tiny_copy(&self) -> bool {
        self.before.tiny_copy.is_some() && self.before.tiny_copy == self.tiny_copy()
    }
}

/// Follows the calls of one process, in order, to find the GPU's idle time before each.
#[derive(Clone, Default)]
pub struct GapTracker {
    /// When all that was submitted to each device will have finished, if that is known.
    busy_until: LastKeyCache<DeviceId, Option<Time>>,
    before: SinceLastWork,
    last_call: Time,
}

impl GapTracker {
    /// `call` is the event's own, and ran.
    #[inline(always)]
    pub fn follow<'a>(&mut self, event: &Event<'a>, call: Call) -> Submission<'a> {
        let windows = &event.process.windows;
        let next_switch = windows.get(windows.partition_point(|window| window.time <= self.last_call));
        if next_switch.is_some_and(|window| window.time <= call.start) {
            // What the GPU did during a pause is unknown.
            *self = Self::default();
        }
        self.last_call = call.start;

        let op = event.op;
        let busy_until = self.busy_until.entry(op.device, || None);
        let returned = call.start + call.duration;
        let idle_in_call = returned.since(busy_until.unwrap_or_default().max(call.start));
        let mut submission =
            Submission { op, call, gap: Nanos(0), idle_in_call, before: self.before, range: None };

        if op.work.is_gpu_work() && !op.work.is_on_host() {
            if let (Some(gpu), Some(idle_from)) = (op.gpu, *busy_until) {
                let idle_to = if gpu.start.since(returned) < PROMPT { gpu.start } else { returned };
                submission.gap = idle_to.since(idle_from).saturating_sub(self.before.idle_in_allocations);
                if submission.has_long_gap() {
                    submission.range = event.range_around(call.thread, idle_from, idle_to);
                }
            }
            *busy_until = op.gpu.map(|gpu| gpu.end().max(busy_until.unwrap_or_default()));
            self.before = SinceLastWork {
                waited: matches!(op.work, Work::Transfer(transfer) if transfer.is_blocking_copy()),
                tiny_copy: submission.tiny_copy(),
                idle_in_allocations: Nanos(0),
            };
        } else if matches!(op.work, Work::Wait) {
            self.before.waited = true;
        } else if op.work.allocation().is_some() {
            self.before.idle_in_allocations += idle_in_call;
        }
        submission
    }
}

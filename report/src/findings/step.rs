//! One operation, with what the GPU and the host did since the one before.

use crate::measure::Label;
use crate::read::{Op, ProcessInfo, Work};
use crate::sticky::StickyMap;
use gputrace_trace::record::{Call, Direction, MemoryAction, Space};
use gputrace_trace::units::{DeviceId, Nanos, Time};

/// Work that starts this soon after its call was not waiting in a queue.
const PROMPT: Nanos = Nanos(50_000);
/// A longer gap is more than the cost of a call.
const LONG: Nanos = Nanos(200_000);
/// A smaller copy costs more to start than to do.
pub const TINY: u64 = 64 << 10;

pub struct Step<'a> {
    pub op: &'a Op,
    pub call: Call,
    /// For how long the GPU had nothing to do before this work, apart from allocations.
    pub gap: Nanos,
    /// The part of the call in which the GPU was idle.
    pub stalled: Nanos,
    pub before: Before,
    /// The range that the thread spent most of a long gap in.
    pub range: Option<Label>,
}

/// What has happened since the last work was submitted.
#[derive(Clone, Copy, Default)]
pub struct Before {
    pub waited: bool,
    /// That work, if it was a tiny copy.
    pub tiny_copy: Option<Direction>,
    allocating: Nanos,
}

impl Step<'_> {
    pub fn is_long(&self) -> bool {
        self.gap >= LONG
    }

    pub fn tiny_copy(&self) -> Option<Direction> {
        let Work::Transfer(it) = self.op.work else { return None };
        (it.direction != Direction::Memset && it.count == 1 && it.bytes.0 < TINY).then_some(it.direction)
    }

    /// Whether it takes memory from the system or gives it back, as a pool does not.
    pub fn allocation(&self) -> Option<MemoryAction> {
        let Work::Memory(it) = self.op.work else { return None };
        (it.space != Space::Pool && it.address.0 != 0).then_some(it.action)
    }
}

/// Follows the calls of one process, in order.
#[derive(Default)]
pub struct Pace {
    /// When all that was submitted to each device will have finished, if that is known.
    busy_until: StickyMap<DeviceId, Option<Time>>,
    before: Before,
    last_call: Time,
}

impl Pace {
    pub fn step<'a>(
        &mut self,
        info: &ProcessInfo,
        op: &'a Op,
        range_in: impl Fn(Time, Time) -> Option<Label>,
    ) -> Option<Step<'a>> {
        let call = op.own_call().filter(Call::ran)?;
        if info
            .windows
            .get(info.windows.partition_point(|it| it.time <= self.last_call))
            .is_some_and(|it| it.time <= call.start)
        {
            *self = Self::default();
        }
        self.last_call = call.start;
        let device = self.busy_until.entry(op.device, || None);
        let (returned, busy_until) = (call.start + call.duration, *device);
        let stalled = returned.since(busy_until.unwrap_or_default().max(call.start));
        let mut step = Step { op, call, gap: Nanos(0), stalled, before: self.before, range: None };
        match op.work {
            Work::Kernel { .. } | Work::Transfer(_) | Work::Replay(..) => {
                if let Some((gpu, idle)) = op.gpu.zip(busy_until) {
                    let until = if gpu.start.since(returned) < PROMPT { gpu.start } else { returned };
                    step.gap = Nanos(until.since(idle).0.saturating_sub(self.before.allocating.0));
                    step.range = step.is_long().then(|| range_in(idle, until)).flatten();
                }
                *device = op.gpu.map(|gpu| gpu.end().max(busy_until.unwrap_or_default()));
                let waited =
                    matches!(op.work, Work::Transfer(it) if it.blocking && it.direction != Direction::Memset);
                self.before = Before { waited, tiny_copy: step.tiny_copy(), allocating: Nanos(0) };
            }
            Work::Wait => self.before.waited = true,
            _ if step.allocation().is_some() => {
                self.before.allocating.0 = self.before.allocating.0.saturating_add(stalled.0)
            }
            _ => {}
        }
        Some(step)
    }
}

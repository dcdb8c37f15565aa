//! What each call cost the host and the GPU, apart from waiting for each other. A step can be played again from that.

use crate::op::{Interval, Op, Work, volume};
use gputrace_trace::record::{Call, CallKind, Direction, MemoryAction};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, Nanos, StackId, Time};

/// A smaller copy costs more to start than to do.
pub const TINY: Bytes = Bytes(64 << 10);
/// A briefer kernel cannot gain much from a larger grid.
const COSTLY: Nanos = Nanos(50_000);
/// A kernel with no more threads than this is serial on purpose.
const WARP: u64 = 32;
/// An untraced launch or replay takes no longer than this, unless it waits for room in the queue.
const LONGEST_LAUNCH: Nanos = Nanos(10_000);
/// The timer makes up about this part of the time that a graph takes to instantiate.
const TRACING_OF_INSTANTIATION: u64 = 3;
/// A graph's first replay uploads it. That is about this part of the call, and the timer the rest.
pub const UPLOAD: u64 = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Class {
    #[default]
    Launch,
    /// A costly kernel with blocks for at most half of the SMs.
    SmallGrid,
    /// A kernel that took far longer than it has before, as when the GPU turns to another process meanwhile.
    Interrupted,
    Replay,
    /// One that is none of the next three.
    Copy,
    /// It follows another small one in the same direction.
    TinyCopy,
    PageableCopy,
    /// The host waits for it.
    BlockingCopy,
    Wait,
    /// It follows a copy that held the host up already, as in PyTorch. The two are one case.
    WaitAfterCopy,
    Allocation,
    Free,
    GraphInstantiation,
    HostFunction,
    Other,
}

impl Class {
    pub fn is_kernel(self) -> bool {
        matches!(self, Self::Launch | Self::SmallGrid | Self::Interrupted)
    }

    pub fn is_wait(self) -> bool {
        matches!(self, Self::Wait | Self::WaitAfterCopy)
    }

    /// Whether some finding counts such calls.
    #[inline(always)]
    pub fn is_suspect(self) -> bool {
        !matches!(self, Self::Launch | Self::Replay | Self::Copy | Self::WaitAfterCopy | Self::Other)
    }
}

/// One call. The host's times are without what tracing is estimated to have added.
#[derive(Clone, Copy, Default)]
pub struct Submission {
    pub class: Class,
    pub stack: StackId,
    /// Its kernel or its function.
    pub name: TextId,
    pub began: Time,
    /// The bytes of a copy, or the blocks of a kernel.
    pub amount: u64,
    /// The host's time since the call before.
    pub before: Nanos,
    /// The host's time in the call, apart from waiting for the GPU.
    pub inside: Nanos,
    /// By how much its work moved the end of all work.
    pub gpu: Nanos,
    /// For how long the GPU was idle although it had this work, and the host function that held it up, if any.
    pub held: Nanos,
    pub held_by: Option<StackId>,
    /// It returned only once all work was done, apart from that of this many of the latest calls.
    pub awaits: Option<u32>,
}

impl Submission {
    /// As if the program did not make the call.
    pub fn remove(&mut self) {
        *self = Self { class: Class::Other, before: self.before, stack: self.stack, ..Self::default() };
    }
}

/// What tracing adds to a launch or a copy that comes `interval` after the last. It is more where the program
/// evicts the tracer from the cache in between. docs/performance.md has the measurements.
#[inline(always)]
fn cost_of_tracing(interval: Nanos) -> Nanos {
    Nanos((1_200 + interval.0 / 9).min(6_000).min(interval.0 / 5 * 2))
}

/// Follows the calls of one process, in order.
#[derive(Clone, Default)]
pub struct Submissions {
    pub log: Vec<Submission>,
    /// For each of those, when the GPU had done its work and all before it.
    done: Vec<Time>,
    /// When the latest call returned, and when all work so far ends.
    returned: Time,
    busy_until: Time,
    /// The direction of the latest call, if that was a tiny copy.
    tiny_copy: Option<Direction>,
}

impl Submissions {
    /// `None` for a call that is too brief to matter. The GPU has that many SMs, or 0 if that is unknown.
    #[inline(always)]
    pub fn classify(&mut self, op: &Op, multiprocessors: u32) -> Option<Class> {
        let mut tiny_copy = None;
        let class = match op.work {
            Work::Kernel { grid, block, .. } => {
                let is_small = op.gpu_time() >= Some(COSTLY)
                    && volume(grid) <= u64::from(multiprocessors / 2)
                    && volume(grid).saturating_mul(volume(block)) > WARP;
                if is_small { Class::SmallGrid } else { Class::Launch }
            }
            Work::Replay { .. } => Class::Replay,
            Work::Transfer(_) if op.work.is_on_host() => return None,
            Work::Transfer(copy) if copy.is_memset() => Class::Copy,
            Work::Transfer(copy) => {
                let is_tiny = copy.count == 1 && copy.bytes < TINY;
                tiny_copy = if is_tiny { Some(copy.direction) } else { None };
                let waits = copy.blocking
                    || (copy.uses_pageable_memory() && copy.direction == Direction::DeviceToHost);
                if is_tiny && tiny_copy == self.tiny_copy {
                    Class::TinyCopy
                } else if copy.uses_pageable_memory() && copy.bytes >= TINY {
                    Class::PageableCopy
                } else if waits && copy.direction != Direction::DeviceToDevice {
                    Class::BlockingCopy
                } else {
                    Class::Copy
                }
            }
            Work::Wait => match self.log.last().map(|last| last.class) {
                Some(Class::PageableCopy | Class::BlockingCopy) => Class::WaitAfterCopy,
                _ => Class::Wait,
            },
            Work::Other(CallKind::GraphInstantiation) => Class::GraphInstantiation,
            Work::Other(CallKind::HostFunction) => Class::HostFunction,
            Work::Other(CallKind::GraphUpdate | CallKind::ModuleLoad) => Class::Other,
            work => match work.allocation()? {
                MemoryAction::Free | MemoryAction::Unmap => Class::Free,
                _ => Class::Allocation,
            },
        };
        self.tiny_copy = tiny_copy;
        Some(class)
    }

    /// Takes a call of that class, and gives what tracing is estimated to have added to it.
    #[inline(always)]
    pub fn add(&mut self, op: &Op, call: &Call, class: Class) -> Nanos {
        let returned = call.start + call.duration;
        let (name, amount) = match op.work {
            Work::Kernel { name, grid, .. } => (name, volume(grid)),
            Work::Transfer(copy) => (call.api, copy.bytes.0),
            _ => (call.api, 0),
        };
        let mut own = Submission {
            class,
            stack: op.stack,
            name,
            began: call.start,
            amount,
            before: if self.returned.0 == 0 { Nanos(0) } else { call.start.since(self.returned) },
            inside: call.duration,
            ..Submission::default()
        };
        let mut tracing = Nanos(0);
        if class == Class::Replay
            && let Some(last) = self.log.last_mut().filter(|last| last.class == Class::GraphInstantiation)
        {
            last.inside += Nanos(call.duration.0 / UPLOAD);
        }
        if let Some(gpu) = op.gpu {
            self.add_work(&mut own, op, gpu, returned);
            tracing = cost_of_tracing(own.before + own.inside);
            own.before = own.before.saturating_sub(tracing.saturating_sub(own.inside));
            own.inside = own.inside.saturating_sub(tracing);
        } else if class == Class::GraphInstantiation {
            tracing = Nanos(own.inside.0 / TRACING_OF_INSTANTIATION);
            own.inside = own.inside.saturating_sub(tracing);
        } else if class.is_wait() || (class == Class::Free && returned >= self.busy_until) {
            let finished = self.done.partition_point(|&done| done <= returned);
            own.awaits = Some((self.done.len() - finished) as u32);
            let done = finished.checked_sub(1).map_or(Time(0), |last| self.done[last]);
            own.inside = returned.since(done.max(call.start));
        }
        self.returned = self.returned.max(returned);
        self.log.push(own);
        self.done.push(self.busy_until);
        tracing
    }

    #[inline(always)]
    fn add_work(&mut self, own: &mut Submission, op: &Op, gpu: Interval, returned: Time) {
        own.gpu = gpu.end().since(gpu.start.max(self.busy_until));
        let holds_host =
            matches!(op.work, Work::Transfer(copy) if copy.blocking || copy.uses_pageable_memory());
        if holds_host && returned > gpu.start {
            own.awaits = Some(0);
            own.inside = returned.since(own.began.max(self.busy_until)).saturating_sub(own.gpu);
        } else if returned < self.busy_until || matches!(op.work, Work::Replay { nodes: 1.., .. }) {
            // The queue may have been full, or the timer has prepared each node.
            own.inside = own.inside.min(LONGEST_LAUNCH);
        }
        self.busy_until = self.busy_until.max(gpu.end());
    }

    /// Says that the latest call's work, or what it waited for, was held up.
    pub fn hold_last(&mut self, time: Nanos, by: Option<StackId>) {
        if let Some(last) = self.log.last_mut() {
            (last.held, last.held_by) = (time, by);
            if last.awaits.is_some() {
                last.inside = last.inside.saturating_sub(time);
            }
        }
    }

    pub fn recycled(mut self) -> Self {
        self.forget(self.log.len());
        Self { log: self.log, done: self.done, ..Self::default() }
    }

    pub fn forget(&mut self, count: usize) {
        self.log.drain(..count);
        self.done.drain(..count);
    }
}

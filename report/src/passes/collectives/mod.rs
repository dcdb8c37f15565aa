//! Each rank's communication kernels, and when its latest work ended.

use super::Pass;
use crate::attribute::Event;
use crate::metadata::PerProcess;
use crate::op::{Interval, Work};
use crate::stats::add_time;
use foldhash::HashMap;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, Time};
use std::collections::VecDeque;

/// How many of a process's latest collectives, and of its latest operations, are compared with others'.
const KEPT: usize = 2048;

/// A kernel of NCCL's or RCCL's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Communication {
    /// It ends on all ranks together.
    Synchronizing,
    Other,
}

impl Communication {
    pub fn of(kernel: &[u8]) -> Option<Self> {
        let has = |part: &str| kernel.windows(part.len()).any(|window| window == part.as_bytes());
        if !["ncclDevKernel", "ncclKernel", "ncclSym", "rccl_main_kernel", "mscclKernel"].into_iter().any(has)
        {
            return None;
        }
        let ends_together = ["AllReduce", "AllGather", "ReduceScatter"].into_iter().any(has);
        Some(if ends_together { Self::Synchronizing } else { Self::Other })
    }
}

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
    /// The longest of those kernels, which is mostly the wait for the others to start.
    pub longest: Nanos,
    pub synchronizing: EndTimes,
    /// Of all kernels and transfers.
    pub operations: EndTimes,
}

#[derive(Clone, Default)]
pub struct Collectives {
    pub by_process: PerProcess<CollectiveStats>,
    kinds: HashMap<TextId, Option<Communication>>,
}

impl Collectives {
    fn add_timed(&mut self, event: &Event<'_>, gpu: Interval) {
        let kind = match event.op.work {
            Work::Kernel { name, .. } => {
                *self.kinds.entry(name).or_insert_with(|| Communication::of(event.metadata.texts.get(name)))
            }
            Work::Transfer(_) => None,
            _ => return,
        };
        let stats = &mut self.by_process[event.process.index];
        stats.operations.add(gpu.end());
        if kind.is_some() {
            add_time(&mut stats.time, Some(gpu.duration));
            stats.longest = stats.longest.max(gpu.duration);
        }
        if kind == Some(Communication::Synchronizing) {
            stats.synchronizing.add(gpu.end());
        }
    }
}

impl Pass for Collectives {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        if event.process.rank().is_some()
            && !event.process.is_sampled()
            && event.ran
            && let Some(gpu) = event.op.gpu
        {
            self.add_timed(event, gpu);
        }
    }
}

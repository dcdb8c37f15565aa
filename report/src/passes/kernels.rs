//! How often each kernel ran, and for how long.

use super::Pass;
use crate::attribute::Event;
use crate::digest::{Digest, Times};
use crate::op::{Op, Work};
use crate::stats::{Distribution, add_count, sum_counts};
use foldhash::HashMap;
use gputrace_trace::text::TextId;
use gputrace_trace::units::Nanos;

/// How often something ran, and the GPU times that are known.
#[derive(Clone, Default)]
pub struct Executions {
    pub count: u64,
    pub times: Distribution<Nanos>,
}

impl Executions {
    #[inline(always)]
    pub(crate) fn add(&mut self, op: &Op) {
        self.count += 1;
        if let Some(time) = op.gpu_time() {
            self.times.add(time);
        }
    }

    pub(super) fn merge_digest(&mut self, count: u64, times: &Times) {
        add_count(&mut self.count, count);
        self.times.merge_digest(times);
    }
}

#[derive(Clone, Default)]
pub struct Kernels {
    pub by_name: HashMap<TextId, Executions>,
}

impl Kernels {
    pub fn launches(&self) -> u64 {
        sum_counts(self.by_name.values().map(|kernel| kernel.count))
    }

    pub fn timed(&self) -> u64 {
        sum_counts(self.by_name.values().map(|kernel| kernel.times.count))
    }
}

impl Pass for Kernels {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        if let Work::Kernel { name, .. } = event.op.work
            && event.ran
        {
            self.by_name.entry(name).or_default().add(event.op);
        }
    }

    fn merge_digest(&mut self, digest: &Digest) {
        if let Digest::Kernel { name, count, times, .. } = *digest {
            self.by_name.entry(name).or_default().merge_digest(count, &times);
        }
    }
}

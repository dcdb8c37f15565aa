//! Runs of small copies that go the same way.

use super::{Evidence, Rule, each};
use crate::read::Work;
use gputrace_trace::units::Nanos;

pub const RULE: Rule = Rule {
    name: "tiny-copies",
    least_share: 0.05,
    weigh: |step| {
        let Work::Transfer(it) = step.op.work else { return None };
        let gpu =
            step.op.gpu.filter(|_| step.tiny_copy().is_some_and(|way| step.before.tiny_copy == Some(way)))?;
        let gap = if step.is_long() { 0 } else { step.gap.0 };
        Some(Evidence::of(Nanos(gpu.duration.0.saturating_add(gap)), it.bytes.0, step.call.api))
    },
    describe: |_, it| format!("{} each followed another small one in the same direction.", each(it, "copy")),
    advice: "Gather the data into one buffer and copy that, or use cudaMemcpyBatchAsync.",
};

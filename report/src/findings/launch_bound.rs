//! Kernels that end before the host has launched the next.

use super::{Evidence, Rule};
use crate::read::Work;
use crate::show::{Cell, counted};
use gputrace_trace::units::Nanos;

pub const RULE: Rule = Rule {
    name: "launch-bound",
    least_share: 0.2,
    weigh: |step| {
        let Work::Kernel { name, .. } = step.op.work else { return None };
        let is_starved = step.gap.0 > 0 && !step.is_long() && !step.before.waited;
        step.op.gpu.filter(|_| is_starved).map(|gpu| Evidence::of(step.gap, gpu.duration.0, name))
    },
    describe: |_, it| {
        let [kernel, gap] = [it.amount, it.cost.0].map(|total| Cell::Time(Nanos(total / it.count)));
        let kernels = counted(it.count, "kernel");
        format!(
            "The host cannot launch fast enough: {kernels} ran for {kernel} on average, each after a wait of {gap}."
        )
    },
    advice: "Replay the loop as a graph (in PyTorch, torch.compile with mode=\"reduce-overhead\"), fuse kernels, \
             or use larger batches. Tracing adds a few microseconds to each wait.",
};

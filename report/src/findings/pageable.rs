//! Large copies that the driver has to stage.

use super::step::TINY;
use super::{Evidence, Rule, each};
use crate::read::Work;
use crate::show::Cell;
use gputrace_trace::record::{Direction, Space};

pub const RULE: Rule = Rule {
    name: "pageable-copies",
    least_share: 0.05,
    weigh: |step| {
        let Work::Transfer(it) = step.op.work else { return None };
        let is_staged = [it.from, it.to].contains(&Space::Pageable) && it.direction != Direction::HostToHost;
        step.op
            .gpu
            .filter(|_| is_staged && it.bytes.0 >= TINY)
            .map(|gpu| Evidence::of(gpu.duration, it.bytes.0, step.call.api))
    },
    describe: |_, it| {
        let rate = Cell::Rate(it.amount as f64 / it.cost.0 as f64 * 1e9);
        format!("{} used pageable memory, at {rate}.", each(it, "copy"))
    },
    advice: "Use pinned memory (cudaMallocHost, or pin_memory=True), which is faster and lets copies overlap with kernels.",
};

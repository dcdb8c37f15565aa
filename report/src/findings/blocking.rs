//! Waits in a loop, after each of which the GPU has run dry.

use super::{Evidence, Rule};
use crate::show::{Cell, counted};
use gputrace_trace::units::Nanos;

pub const RULE: Rule = Rule {
    name: "blocking-in-loop",
    least_share: 0.1,
    weigh: |step| {
        let is_in_a_run = step.tiny_copy().is_some() && step.before.tiny_copy == step.tiny_copy();
        let is_case = step.before.waited && step.gap.0 > 0 && !step.is_long() && !is_in_a_run;
        is_case.then(|| Evidence::of(step.gap, 0, step.call.api))
    },
    describe: |_, it| {
        let (times, gap) = (counted(it.count, "time"), Cell::Time(Nanos(it.cost.0 / it.count)));
        format!(
            "The host waited for the GPU {times}, in a synchronization or a blocking copy, and each left it idle for {gap}."
        )
    },
    advice: "Wait once, after the loop: use asynchronous copies, and keep results on the GPU (.item() and .cpu() wait).",
};

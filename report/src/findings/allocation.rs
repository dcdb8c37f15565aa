//! Memory that is allocated and freed again and again.

use super::{Evidence, Rule};
use crate::show::{Cell, counted, printable};
use gputrace_trace::record::MemoryAction;

pub const RULE: Rule = Rule {
    name: "allocation-in-loop",
    least_share: 0.05,
    weigh: |step| {
        // Memory that is only allocated is growth. It takes frees to make a loop.
        let is_free = step.allocation()? == MemoryAction::Free;
        Some(Evidence {
            count: is_free.into(),
            ..Evidence::of(step.stalled, (!is_free).into(), step.call.api)
        })
    },
    describe: |context, it| {
        let (longest, function) = (Cell::Time(it.worst.0), printable(context.texts.get(it.worst.1)));
        let [allocations, frees] =
            [(it.amount, "allocation"), (it.count, "free")].map(|(count, noun)| counted(count, noun));
        format!("The GPU was idle during {allocations} and {frees}, for up to {longest} in {function}.")
    },
    advice: "Allocate once and reuse the memory, or use a pool (cudaMallocAsync). In PyTorch, avoid empty_cache().",
};

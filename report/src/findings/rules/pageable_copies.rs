//! Large copies that the driver has to stage.

use crate::findings::advice::Advice;
use crate::findings::evidence::Evidence;
use crate::findings::rule::{Flaw, LoopInRun, Method, Rule};
use crate::steps::{Class, Submission};
use crate::text::{rate, size};
use gputrace_trace::units::Nanos;

pub const RULE: Rule = Rule {
    name: "pageable-copies",
    method: Method::Mend(Flaw { calls: &[Class::PageableCopy], mend, describe, ..Flaw::DEFAULT }),
    advice: Advice {
        pytorch: Some("Use pinned memory (pin_memory=True), and copy with non_blocking=True."),
        jax: Some("Call jax.device_put a step ahead, or keep the data on the GPU."),
        ..Advice::general(
            "Use pinned memory (cudaMallocHost) and an asynchronous copy, which is faster and frees the host.",
        )
    },
};

/// What a copy of pinned memory reaches over 16 lanes of PCIe 4, and of PCIe 5, which came with Hopper.
const BYTES_PER_NANOSECOND: [u64; 2] = [25, 50];

fn mend(run: &LoopInRun<'_>, call: &mut Submission) {
    if call.class == Class::PageableCopy {
        let device = run.process.devices.values().next();
        let has_pcie_5 =
            device.and_then(|device| run.snapshot.metadata.compute_capability(device)) >= Some(90);
        call.gpu = call.gpu.min(Nanos(call.amount / BYTES_PER_NANOSECOND[usize::from(has_pcie_5)]));
        (call.inside, call.awaits) = (Nanos(0), None);
    } else if call.class == Class::WaitAfterCopy {
        call.remove();
    }
}

fn describe(run: &LoopInRun<'_>, Evidence { calls, .. }: &Evidence) -> String {
    format!(
        "Pageable memory is used for {}, of {} on average, at {}.",
        run.how_often(calls.count, "copy"),
        size(calls.amount / calls.count.max(1)),
        rate(calls.amount as f64 / calls.time.0.max(1) as f64 * 1e9)
    )
}

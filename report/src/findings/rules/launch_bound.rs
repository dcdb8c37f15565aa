//! Kernels that end before the host has launched the next.

use crate::findings::rule::{Evidence, Method, PerCall, Rule};
use crate::findings::submission::Submission;
use crate::metadata::Metadata;
use crate::op::Work;
use crate::text::{counted, time};

pub const RULE: Rule = Rule {
    name: "launch-bound",
    method: Method::PerCall(PerCall { min_share: 0.2, needs_all_work: true, min_amount: 0, weigh, describe }),
    advice: "Replay the loop as a graph (in PyTorch, torch.compile with mode=\"reduce-overhead\"), fuse kernels, \
             or use larger batches. Tracing adds a few microseconds to each wait.",
};

/// The amount is the time of the kernels.
#[inline(always)]
fn weigh(submission: &Submission<'_>) -> Option<Evidence> {
    let Work::Kernel { name, .. } = submission.op.work else { return None };
    if !submission.has_short_gap() || submission.before.waited {
        return None;
    }
    Some(Evidence::new(submission.gap, name).with_amount(submission.op.gpu_time()?))
}

fn describe(_: &Metadata, evidence: &Evidence) -> String {
    format!(
        "The host cannot launch fast enough: {} ran for {} on average, each after a wait of {}.",
        counted(evidence.count, "kernel"),
        time(evidence.mean_amount()),
        time(evidence.mean_cost())
    )
}

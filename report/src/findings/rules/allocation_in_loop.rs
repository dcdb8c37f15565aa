//! Memory that is allocated and freed again and again.

use crate::findings::rule::{Evidence, MIN_CASES, Method, PerCall, Rule};
use crate::findings::submission::Submission;
use crate::metadata::Metadata;
use crate::text::{counted, time};
use gputrace_trace::record::MemoryAction;

pub const RULE: Rule = Rule {
    name: "allocation-in-loop",
    method: Method::PerCall(PerCall {
        min_share: 0.05,
        needs_all_work: true,
        min_amount: MIN_CASES,
        weigh,
        describe,
    }),
    advice: "Allocate once and reuse the memory, or use a pool (cudaMallocAsync). In PyTorch, avoid empty_cache().",
};

/// Memory that is only allocated is growth, and memory that is only freed is cleaning up. It takes both to make
/// a loop. The frees are the count, and the other calls are the amount.
#[inline(always)]
fn weigh(submission: &Submission<'_>) -> Option<Evidence> {
    let action = submission.op.work.allocation()?;
    let evidence = Evidence::new(submission.idle_in_call, submission.call.api);
    Some(if action == MemoryAction::Free { evidence } else { Evidence { count: 0, amount: 1, ..evidence } })
}

fn describe(metadata: &Metadata, evidence: &Evidence) -> String {
    format!(
        "The GPU was idle during {} and {}, for up to {} in {}.",
        counted(evidence.amount, "allocation"),
        counted(evidence.count, "free"),
        time(evidence.worst.cost),
        metadata.text(evidence.worst.name)
    )
}

//! Runs of small copies that go the same way.

use crate::findings::rule::{Evidence, Method, PerCall, Rule};
use crate::findings::submission::Submission;
use crate::metadata::Metadata;
use crate::op::Work;

pub const RULE: Rule = Rule {
    name: "tiny-copies",
    method: Method::PerCall(PerCall {
        min_share: 0.05,
        needs_all_work: true,
        min_amount: 0,
        weigh,
        describe,
    }),
    advice: "Gather the data into one buffer and copy that, or use cudaMemcpyBatchAsync.",
};

/// The amount is bytes.
#[inline(always)]
fn weigh(submission: &Submission<'_>) -> Option<Evidence> {
    let Work::Transfer(copy) = submission.op.work else { return None };
    if !submission.repeats_tiny_copy() {
        return None;
    }
    let mut cost = submission.op.gpu_time()?;
    if submission.has_short_gap() {
        cost += submission.gap;
    }
    Some(Evidence::new(cost, submission.call.api).with_amount(copy.bytes))
}

fn describe(_: &Metadata, evidence: &Evidence) -> String {
    format!("{} each followed another small one in the same direction.", evidence.describe_copies())
}

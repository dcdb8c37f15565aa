//! Waits in a loop, after each of which the GPU has run dry.

use crate::findings::rule::{Evidence, Method, PerCall, Rule};
use crate::findings::submission::Submission;
use crate::metadata::Metadata;
use crate::text::{counted, time};

pub const RULE: Rule = Rule {
    name: "blocking-in-loop",
    method: Method::PerCall(PerCall { min_share: 0.1, needs_all_work: true, min_amount: 0, weigh, describe }),
    advice: "Wait once, after the loop: use asynchronous copies, and keep results on the GPU (.item() and .cpu() wait).",
};

#[inline(always)]
fn weigh(submission: &Submission<'_>) -> Option<Evidence> {
    if !submission.before.waited || !submission.has_short_gap() || submission.repeats_tiny_copy() {
        return None;
    }
    Some(Evidence::new(submission.gap, submission.call.api))
}

fn describe(_: &Metadata, evidence: &Evidence) -> String {
    format!(
        "The host waited for the GPU {}, in a synchronization or a blocking copy, and each left it idle for {}.",
        counted(evidence.count, "time"),
        time(evidence.mean_cost())
    )
}

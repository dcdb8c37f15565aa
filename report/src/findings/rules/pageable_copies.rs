//! Large copies that the driver has to stage.

use crate::findings::rule::{Evidence, Method, PerCall, Rule};
use crate::findings::submission::{Submission, TINY};
use crate::metadata::Metadata;
use crate::op::Work;
use crate::text::rate;
use gputrace_trace::record::Direction;

pub const RULE: Rule = Rule {
    name: "pageable-copies",
    method: Method::PerCall(PerCall {
        min_share: 0.05,
        needs_all_work: false,
        min_amount: 0,
        weigh,
        describe,
    }),
    advice: "Use pinned memory (cudaMallocHost, or pin_memory=True), which is faster and lets copies overlap with kernels.",
};

/// The amount is bytes.
#[inline(always)]
fn weigh(submission: &Submission<'_>) -> Option<Evidence> {
    let Work::Transfer(copy) = submission.op.work else { return None };
    let is_staged = copy.uses_pageable_memory() && copy.direction != Direction::HostToHost;
    if !is_staged || copy.bytes < TINY {
        return None;
    }
    Some(Evidence::new(submission.op.gpu_time()?, submission.call.api).with_amount(copy.bytes))
}

fn describe(_: &Metadata, evidence: &Evidence) -> String {
    let bandwidth = rate(evidence.amount as f64 / evidence.cost.0 as f64 * 1e9);
    format!("{} used pageable memory, at {bandwidth}.", evidence.describe_copies())
}

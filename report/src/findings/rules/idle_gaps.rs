//! Long gaps on the GPU, while the host is busy with something else.

use crate::findings::rule::{Evidence, Method, PerCall, Rule};
use crate::findings::submission::Submission;
use crate::metadata::Metadata;
use crate::op::Work;
use crate::text::{KernelName, counted, time};
use gputrace_trace::text::TextId;

pub const RULE: Rule = Rule {
    name: "idle-gaps",
    method: Method::PerCall(PerCall { min_share: 0.1, needs_all_work: true, min_amount: 0, weigh, describe }),
    advice: "Prepare the next step while the GPU works: load data in other workers, and wait for results later.",
};

/// The amount is the part of the gap that the host spent inside the call that ended it.
#[inline(always)]
fn weigh(submission: &Submission<'_>) -> Option<Evidence> {
    if !submission.has_long_gap() {
        return None;
    }
    let kernel = if let Work::Kernel { name, .. } = submission.op.work { name } else { TextId::NONE };
    let mut evidence =
        Evidence::new(submission.gap, kernel).with_amount(submission.idle_in_call.min(submission.gap));
    evidence.worst.range = submission.range;
    Some(evidence)
}

fn describe(metadata: &Metadata, evidence: &Evidence) -> String {
    let host = if evidence.amount > evidence.cost.0 / 2 {
        "mostly inside the call that ended each"
    } else {
        "in its own code, not in the driver"
    };
    let next = match metadata.texts.get(evidence.worst.name) {
        [] => "a copy or a graph".into(),
        kernel => KernelName::new(kernel).brief(),
    };
    let range = match evidence.worst.range {
        Some(range) => format!("in the range {} and ", metadata.text(range.name)),
        None => String::new(),
    };
    format!(
        "The GPU had nothing to do in {}, while the host was {host}. The longest, {range}before {next}, took {}.",
        counted(evidence.count, "long gap"),
        time(evidence.worst.cost)
    )
}

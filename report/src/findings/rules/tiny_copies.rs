//! Runs of small copies that go the same way.

use crate::findings::advice::Advice;
use crate::findings::evidence::Evidence;
use crate::findings::rule::{Flaw, LoopInRun, Method, Rule};
use crate::steps::{Class, Submission};
use crate::text::size;

pub const RULE: Rule = Rule {
    name: "tiny-copies",
    method: Method::Mend(Flaw { calls: &[Class::TinyCopy], mend, describe, ..Flaw::DEFAULT }),
    advice: Advice {
        pytorch: Some("Gather the tensors with torch.cat or torch.stack, and copy that once."),
        jax: Some("Stack the arrays, and copy that once."),
        ..Advice::general("Gather the data into one buffer and copy that, or use cudaMemcpyBatchAsync.")
    },
};

fn mend(_: &LoopInRun<'_>, call: &mut Submission) {
    if call.class == Class::TinyCopy {
        call.remove();
    }
}

fn describe(run: &LoopInRun<'_>, Evidence { calls, .. }: &Evidence) -> String {
    format!(
        "Small copies follow each other in the same direction: {}, of {} on average.",
        run.how_often(calls.count, "copy"),
        size(calls.amount / calls.count.max(1))
    )
}

//! A loop that waits for its next batch.

use crate::findings::advice::Advice;
use crate::findings::evidence::Evidence;
use crate::findings::rule::{Flaw, LoopInRun, Method, Rule};
use crate::model::Cause;
use crate::text::time;

pub const RULE: Rule = Rule {
    name: "data-loading",
    method: Method::Mend(Flaw {
        host_code: &[Cause::DataLoading, Cause::Waiting],
        applies,
        describe,
        ..Flaw::DEFAULT
    }),
    advice: Advice {
        pytorch: Some(
            "Give the DataLoader more workers (num_workers), or prepare the samples once, beforehand.",
        ),
        ..Advice::general(
            "Load in more threads or processes that run ahead, or prepare the data once, beforehand.",
        )
    },
};

/// A server that sleeps is waiting for requests, which is no flaw. A loop that trains has no such excuse.
fn applies(run: &mut LoopInRun<'_>, evidence: &Evidence) -> bool {
    let is_in_loader =
        run.idle.keys().any(|reason| reason.cause == Cause::DataLoading && reason.line == evidence.lines[0]);
    let mut calls = run.totals.excerpts.ends().flat_map(|excerpt| &excerpt.calls);
    is_in_loader || calls.any(|call| run.lines.stack(call.stack).is_some_and(|stack| stack.is_backward))
}

fn describe(run: &LoopInRun<'_>, evidence: &Evidence) -> String {
    format!("In each step the GPU waits {} for its data.", time(run.per_step(evidence.idle.time)))
}

//! Pauses of Python's garbage collector.

use crate::findings::advice::Advice;
use crate::findings::evidence::Evidence;
use crate::findings::rule::{Flaw, LoopInRun, Method, Rule, Scope};
use crate::model::Cause;
use crate::text::time;

pub const RULE: Rule = Rule {
    name: "garbage-collection",
    method: Method::Mend(Flaw {
        scope: Scope::AllLines,
        host_code: &[Cause::GarbageCollection],
        describe,
        ..Flaw::DEFAULT
    }),
    advice: Advice::general("Call gc.freeze() before the loop, and gc.collect() seldom or never inside it."),
};

fn describe(run: &LoopInRun<'_>, evidence: &Evidence) -> String {
    format!(
        "In the mean step the GPU waits {} for Python's garbage collector.",
        time(run.per_step(evidence.idle.time))
    )
}

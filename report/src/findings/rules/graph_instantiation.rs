//! A graph that is instantiated anew for each replay.

use crate::findings::advice::Advice;
use crate::findings::evidence::Evidence;
use crate::findings::rule::{Flaw, LoopInRun, Method, Rule, Scope};
use crate::steps::{Class, Submission};
use crate::text::time;

pub const RULE: Rule = Rule {
    name: "graph-instantiation",
    method: Method::Mend(Flaw {
        scope: Scope::AllLines,
        calls: &[Class::GraphInstantiation],
        mend,
        describe,
        ..Flaw::DEFAULT
    }),
    advice: Advice {
        pytorch: Some("Capture the graph once, and copy new inputs into the tensors that it reads."),
        ..Advice::general("Instantiate the graph once. Where its arguments change, use cudaGraphExecUpdate.")
    },
};

fn mend(_: &LoopInRun<'_>, call: &mut Submission) {
    if call.class == Class::GraphInstantiation {
        call.remove();
    }
}

fn describe(run: &LoopInRun<'_>, evidence: &Evidence) -> String {
    format!(
        "In each step the GPU waits {} while graphs are instantiated and destroyed.",
        time(run.per_step(evidence.idle.time))
    )
}

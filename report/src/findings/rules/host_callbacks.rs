//! Functions that a stream runs on the host, while its later work waits.

use crate::findings::advice::Advice;
use crate::findings::evidence::Evidence;
use crate::findings::rule::{Flaw, LoopInRun, Method, Rule};
use crate::steps::{Class, Submission};
use crate::text::time;
use gputrace_trace::units::Nanos;

pub const RULE: Rule = Rule {
    name: "host-callbacks",
    method: Method::Mend(Flaw { calls: &[Class::HostFunction], mend, describe, ..Flaw::DEFAULT }),
    advice: Advice {
        jax: Some("Take jax.debug.print and other callbacks out of the jitted step."),
        ..Advice::general(
            "Launch the function in another stream that waits for an event, or hand its work to a thread.",
        )
    },
};

fn mend(_: &LoopInRun<'_>, call: &mut Submission) {
    if call.held_by.is_some() {
        call.held = Nanos(0);
    }
}

fn describe(run: &LoopInRun<'_>, evidence: &Evidence) -> String {
    format!(
        "In each step the GPU waits {} for a function that its stream runs on the host.",
        time(run.per_step(evidence.idle.time))
    )
}

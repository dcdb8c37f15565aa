//! Kernels that end before the host has launched the next.

use crate::findings::advice::Advice;
use crate::findings::evidence::Evidence;
use crate::findings::rule::{Flaw, LoopInRun, Method, Rule, Scope};
use crate::steps::{Class, LONG, Submission};
use crate::text::time;
use gputrace_trace::units::Nanos;

pub const RULE: Rule = Rule {
    name: "launch-bound",
    method: Method::Mend(Flaw {
        scope: Scope::AllLinesLast,
        min_share: [0.2; 2],
        calls: &[Class::Launch],
        mend,
        describe,
        ..Flaw::DEFAULT
    }),
    advice: Advice {
        pytorch: Some(
            "Replay the step as a graph (torch.compile with mode=\"reduce-overhead\"), or use larger batches.",
        ),
        jax: Some("Put the whole step in one jit, or use larger batches."),
        ..Advice::general("Capture the step in a graph and replay that, or give each kernel more work.")
    },
};

/// A graph's nodes cost the host nothing.
fn mend(_: &LoopInRun<'_>, call: &mut Submission) {
    if call.class.is_kernel() || call.class == Class::Copy {
        call.inside = Nanos(0);
        if call.before < LONG {
            call.before = Nanos(0);
        }
    }
}

fn describe(run: &LoopInRun<'_>, evidence: &Evidence) -> String {
    let work = run.totals.work;
    format!(
        "The host cannot launch fast enough: of {}, the mean one runs for {}. The GPU waits {} for them.",
        run.how_often(work.kernels, "kernel"),
        time(Nanos(work.kernel_ns.unwrap_or_default().0 / work.kernels.max(1))),
        time(run.per_step(evidence.idle.time))
    )
}

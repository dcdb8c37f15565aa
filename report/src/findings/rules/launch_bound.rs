//! Kernels that end before the host has launched the next.

use crate::findings::advice::Advice;
use crate::findings::evidence::Evidence;
use crate::findings::rule::{Flaw, LoopInRun, Method, Rule, Scope};
use crate::findings::what_if::GAP;
use crate::steps::{Class, LONG, Submission};
use crate::text::time;
use gputrace_trace::units::Nanos;

pub const RULE: Rule = Rule {
    name: "launch-bound",
    method: Method::Mend(Flaw {
        scope: Scope::AllLinesLast,
        // On a slow host, tracing alone can leave a healthy loop a fifth idle beyond its estimated cost.
        min_share: [0.25; 2],
        calls: &[Class::Launch],
        mend,
        describe,
        advice: |run, _| run.kept_calls().any(|call| call.class == Class::Replay).then_some(WITH_A_GRAPH),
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

const WITH_A_GRAPH: &str =
    "A part of the step is a graph already. Capture the rest in it too, or give each kernel more work.";

/// A graph's nodes cost the host nothing, and follow each other with next to no gap.
fn mend(_: &LoopInRun<'_>, call: &mut Submission) {
    if call.class.is_kernel() || call.class == Class::Copy {
        call.inside = Nanos(0);
        call.gpu = call.gpu.saturating_sub(GAP).max(call.gpu.min(Nanos(1)));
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

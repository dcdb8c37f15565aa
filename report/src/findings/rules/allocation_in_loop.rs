//! Memory that is allocated and freed again and again.

use crate::findings::advice::Advice;
use crate::findings::evidence::Evidence;
use crate::findings::rule::{Flaw, LoopInRun, MIN_CASES, Method, Rule, Scope};
use crate::steps::{Class, LineId, Submission};
use crate::text::time;

const CLASSES: [Class; 2] = [Class::Allocation, Class::Free];

pub const RULE: Rule = Rule {
    name: "allocation-in-loop",
    method: Method::Mend(Flaw {
        scope: Scope::AllLines,
        calls: &CLASSES,
        applies,
        mend,
        chief_line,
        describe,
        ..Flaw::DEFAULT
    }),
    advice: Advice {
        pytorch: Some("Leave the memory in PyTorch's cache: do not call empty_cache() in the loop."),
        jax: Some("Let XLA keep its memory: do not set XLA_PYTHON_CLIENT_ALLOCATOR=platform."),
        ..Advice::general("Allocate once and reuse the memory, or use a pool (cudaMallocAsync).")
    },
};

/// Memory that is only allocated is growth, and memory that is only freed is cleaning up. It takes both to make a loop.
fn applies(run: &mut LoopInRun<'_>, _: &Evidence) -> bool {
    CLASSES.iter().all(|&class| run.calls_of(class).count >= MIN_CASES)
}

fn mend(_: &LoopInRun<'_>, call: &mut Submission) {
    if CLASSES.contains(&call.class) {
        call.remove();
    }
}

/// The line that frees. Under a caching allocator, any line may then have to allocate.
fn chief_line(run: &mut LoopInRun<'_>, evidence: &Evidence) -> LineId {
    let frees = run.totals.budget.calls.keys().filter(|(class, _)| *class == Class::Free);
    let freeing = Vec::from_iter(frees.map(|&(_, stack)| run.lines.of(stack)));
    evidence.lines.iter().copied().find(|line| freeing.contains(line)).unwrap_or(evidence.lines[0])
}

fn describe(run: &LoopInRun<'_>, evidence: &Evidence) -> String {
    format!(
        "The program frees memory {}, and allocates it again. In each step the GPU waits {} for that.",
        run.how_often(run.calls_of(Class::Free).count, "time"),
        time(run.per_step(evidence.idle.time))
    )
}

//! A costly kernel whose grid cannot fill the GPU.

use crate::findings::advice::Advice;
use crate::findings::evidence::Evidence;
use crate::findings::rule::{Flaw, LoopInRun, Method, Rule};
use crate::passes::collectives::Communication;
use crate::steps::{Class, Submission};
use crate::text::{KernelName, counted, time};
use gputrace_trace::units::Nanos;

pub const RULE: Rule = Rule {
    name: "small-grid",
    method: Method::Mend(Flaw {
        min_share: [0.1; 2],
        calls: &[Class::SmallGrid],
        applies,
        mend,
        describe,
        ..Flaw::DEFAULT
    }),
    advice: Advice::general("Split its work over at least as many blocks as there are SMs."),
};

/// Kernels run side by side if their times add up to this much more than the busy time.
const OVERLAP: f64 = 1.2;

/// A library's grid is not the user's to choose, and kernels that run side by side may fill the GPU together.
fn applies(run: &mut LoopInRun<'_>, evidence: &Evidence) -> bool {
    let kernels = run.totals.work.kernel_ns.unwrap_or_default();
    kernels.0 as f64 <= run.totals.budget.busy().0 as f64 * OVERLAP
        && Communication::of(run.snapshot.metadata.texts.get(evidence.calls.worst.name)).is_none()
        && run
            .lines
            .stack(evidence.stack)
            .is_none_or(|stack| stack.operator().is_none() && !stack.is_in_library)
}

fn multiprocessors(run: &LoopInRun<'_>) -> u64 {
    run.process.multiprocessors().max(1).into()
}

fn mend(run: &LoopInRun<'_>, call: &mut Submission) {
    if call.class == Class::SmallGrid {
        call.gpu =
            call.gpu.min(Nanos((call.gpu.0 / multiprocessors(run)).saturating_mul(call.amount).max(1)));
    }
}

fn describe(run: &LoopInRun<'_>, Evidence { calls, .. }: &Evidence) -> String {
    format!(
        "{} runs for {} of each step with {}, on a GPU with {} SMs.",
        KernelName::new(run.snapshot.metadata.texts.get(calls.worst.name)).brief(),
        time(run.per_step(calls.time)),
        counted(calls.amount / calls.count.max(1), "block"),
        multiprocessors(run)
    )
}

//! Long gaps on the GPU, while the host runs code of its own.

use crate::findings::advice::{Advice, Framework};
use crate::findings::evidence::Evidence;
use crate::findings::rule::{Flaw, LoopInRun, Method, Rule};
use crate::model::Cause;
use crate::steps::{Class, Submission};
use crate::text::time;
use gputrace_trace::text::TextId;
use gputrace_trace::units::Nanos;

pub const RULE: Rule = Rule {
    name: "idle-gaps",
    method: Method::Mend(Flaw {
        min_share: [0.05, 0.1],
        host_code: &[Cause::HostCode],
        applies,
        mend,
        describe,
        ..Flaw::DEFAULT
    }),
    advice: Advice {
        general: "Do that work in a kernel, once before the loop, or while the GPU runs: launch first, and wait later.",
        pytorch: Some(
            "Do that work on the GPU (device=\"cuda\"), once before the loop, or in a DataLoader's workers.",
        ),
        jax: Some(
            "Do that work in the jitted function, once before the loop, or in a thread that runs ahead.",
        ),
        without_stacks: Some(
            "The trace has no stacks to show that code. Unless it waits for input, run it while the GPU works.",
        ),
    },
};

/// PyTorch and JAX may take this long to get going again after a wait, in code that looks like the user's line.
const DISPATCH: Nanos = Nanos(1_000_000);

fn applies(run: &mut LoopInRun<'_>, Evidence { idle, .. }: &Evidence) -> bool {
    match run.framework {
        // The mean is that of whole gaps, which the line shares with the framework. The worst is the line's part.
        Framework::PyTorch | Framework::Jax => {
            idle.time.0 / idle.count.max(1) >= DISPATCH.0 && idle.worst.time >= DISPATCH
        }
        Framework::Unknown => idle.worst.name != TextId::NONE || !run.may_serve_requests(),
        Framework::Python | Framework::Native => true,
    }
}

/// What the line has made on the host need not be copied any more.
fn mend(_: &LoopInRun<'_>, call: &mut Submission) {
    if matches!(call.class, Class::PageableCopy | Class::WaitAfterCopy) {
        call.remove();
    }
}

fn describe(run: &LoopInRun<'_>, evidence: &Evidence) -> String {
    let has_source = run.lines.get(evidence.lines[0]).source.is_some();
    let mut code = match (has_source, evidence.is_before()) {
        (false, _) => "host code".to_owned(),
        (true, false) => "the host code on this line".to_owned(),
        (true, true) => "host code that runs before this line".to_owned(),
    };
    if let Some(range) = run.snapshot.metadata.known_text(evidence.idle.worst.name) {
        code += &format!(", in the range {range}");
    }
    format!("In each step the GPU waits {} for {code}.", time(run.per_step(evidence.idle.time)))
}

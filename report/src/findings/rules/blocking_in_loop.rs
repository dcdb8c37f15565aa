//! Waits in a loop, after each of which the GPU has run dry.

use crate::findings::advice::Advice;
use crate::findings::evidence::Evidence;
use crate::findings::rule::{Flaw, LoopInRun, Method, Rule, Scope};
use crate::model::Source;
use crate::passes::stacks::Subject;
use crate::steps::{Class, LineId, Submission, TINY};
use gputrace_trace::record::Direction;

pub const RULE: Rule = Rule {
    name: "blocking-in-loop",
    method: Method::Mend(Flaw {
        scope: Scope::EachLineThenAll,
        calls: &[Class::Wait, Class::WaitAfterCopy, Class::BlockingCopy],
        // A wait after a large pageable copy is that rule's.
        applies: |_, evidence| evidence.calls.count > 0,
        mend,
        describe,
        advice: |run, line| only_uploads(run, line).then(|| FOR_UPLOADS.of(run.framework)),
        ..Flaw::DEFAULT
    }),
    advice: Advice {
        pytorch: Some(
            "Keep such values on the GPU, and fetch them together, every so many steps (.item() and .cpu() wait).",
        ),
        jax: Some(
            "Keep such values on the GPU, and fetch them every so many steps (float() and np.asarray() wait).",
        ),
        ..Advice::general(
            "Wait only every so many steps: keep results on the GPU, or copy them asynchronously to pinned memory.",
        )
    },
};

const FOR_UPLOADS: Advice = Advice {
    pytorch: Some(
        "This line waits for a copy to the GPU. Copy with non_blocking=True from pinned memory (pin_memory=True), \
         or make the tensor on the GPU.",
    ),
    ..Advice::general("This line waits for a copy to the GPU. Copy asynchronously, from pinned memory.")
};

/// How many other lines a message names.
const OTHERS: usize = 2;

/// Whether the line copies to the GPU, and fetches nothing.
fn only_uploads(run: &mut LoopInRun<'_>, line: LineId) -> bool {
    let (totals, own) = (&run.snapshot.passes.stacks.totals, run.process.index);
    let has_number = run.lines.get(line).source.as_ref().is_some_and(|source| source.line.is_some());
    let mut copies = |direction| {
        totals.iter().any(|&((process, stack, subject), _)| {
            process == own && subject == Subject::Transfer(direction) && run.lines.of(stack) == line
        })
    };
    has_number && copies(Direction::HostToDevice) && !copies(Direction::DeviceToHost)
}

fn mend(_: &LoopInRun<'_>, call: &mut Submission) {
    match call.class {
        Class::Wait | Class::WaitAfterCopy => call.remove(),
        // The data may still be needed.
        Class::BlockingCopy if call.amount >= TINY.0 => call.awaits = None,
        Class::BlockingCopy => call.remove(),
        _ => {}
    }
}

fn describe(run: &LoopInRun<'_>, evidence: &Evidence) -> String {
    let others = evidence.lines[1..].iter().filter_map(|&line| {
        let line = run.lines.get(line);
        line.in_package.as_ref().or(line.source.as_ref()).map(Source::brief)
    });
    let others = Vec::from_iter(others.take(OTHERS));
    let places =
        if others.is_empty() { String::new() } else { format!(", here and at {}", others.join(" and ")) };
    format!(
        "The host waits for the GPU {}{places}. The GPU then has nothing to do until the host catches up.",
        run.how_often(evidence.calls.count, "time")
    )
}

//! Memory that is still growing when the loop ends.

use crate::findings::MEMORY_GROWTH;
use crate::findings::advice::Advice;
use crate::findings::rule::{Case, MIN_CASES, Method, Rule};
use crate::growth::leaks;
use crate::metadata::ProcessInfo;
use crate::model::{Growth, HolderKind};
use crate::snapshot::Snapshot;
use crate::text::{counted, percent, size, time};
use gputrace_trace::units::{Bytes, Nanos};

pub const RULE: Rule = Rule {
    name: MEMORY_GROWTH,
    method: Method::InProcess(find),
    advice: Advice {
        pytorch: Some(
            "Look for tensors that each step adds to a list or a cache, or a loss that is kept without detach().",
        ),
        jax: Some("Look for arrays that each step adds to a list or a cache."),
        ..Advice::general("Look for memory that a step allocates and nothing frees.")
    },
};

fn find(snapshot: &Snapshot, process: &ProcessInfo) -> Option<Case> {
    let growth = leaks(snapshot, process).into_iter().next()?;
    let steps = growth.steps.filter(|&steps| steps >= MIN_CASES - 1)?;
    let mut message = format!("{}.", growth.sentence());
    message += &whose(&growth);
    let has_run_out = snapshot.holdings[process.index].failures.last_word().is_some();
    if let (Some(steps), Some(duration), false) = (growth.full_in_steps, growth.full_in_ns, has_run_out) {
        message += &format!(
            " At that rate the GPU is full after {} ({}).",
            counted(steps, "more step"),
            long_time(duration)
        );
    }
    Some(Case {
        message,
        count: steps,
        source: growth.holders.first().and_then(|holder| holder.name.source.clone()),
        began: Some(snapshot.metadata.start_of(process) + growth.start_ns),
        ..Case::default()
    })
}

/// What there is to say besides the line of the finding.
fn whose(growth: &Growth) -> String {
    let Some(chief) = growth.holders.first() else { return String::new() };
    match (chief.name.kind, chief.name.allocator, growth.holders.get(1)) {
        (HolderKind::SmallTensors, ..) => {
            " It is in tensors under 1 MiB, whose line --tensors all names.".into()
        }
        (HolderKind::Blocks, allocator, _) => {
            format!(
                " Only the blocks of {}'s pool are seen, and not who uses them.",
                allocator.unwrap_or("an allocator")
            )
        }
        (.., Some(next)) if chief.name.source.is_some() => {
            let all: Bytes = growth.holders.iter().map(|holder| holder.bytes).sum();
            let each = next.bytes_per_step.unwrap_or_default();
            let share = percent(chief.bytes.0 as f64 / all.0 as f64);
            format!(" This line allocates {share} of it, and {} {} a step.", next.name.brief(), size(each.0))
        }
        _ => String::new(),
    }
}

fn long_time(duration: Nanos) -> String {
    let seconds = duration.0 / 1_000_000_000;
    let unit = [(86_400, "day"), (3600, "hour"), (60, "minute")]
        .into_iter()
        .find(|&(length, _)| seconds >= 2 * length);
    unit.map_or_else(|| time(duration), |(length, noun)| counted(seconds / length, noun))
}

//! A line that compiles again and again.

use crate::findings::advice::Advice;
use crate::findings::rule::{Case, Method, Rule};
use crate::metadata::ProcessInfo;
use crate::passes::compiles::Compile;
use crate::snapshot::Snapshot;
use crate::steps::{Budget, Lines, knows_idle_time};
use crate::text::{counted, time};
use foldhash::HashMap;
use gputrace_trace::units::{Nanos, StackId};

pub const RULE: Rule = Rule {
    name: "compilation",
    method: Method::InProcess(find),
    advice: Advice {
        pytorch: Some(
            "Pad the inputs to a few shapes, or compile with dynamic=True and without CUDA graphs, which are recorded \
             for each shape. TORCH_LOGS=recompiles says what changed.",
        ),
        jax: Some(
            "Pad the inputs to a few shapes, and call jit once, outside the loop. JAX_EXPLAIN_CACHE_MISSES=1 says what changed.",
        ),
        ..Advice::general(
            "Keep the shapes and constants that a kernel is compiled for the same from step to step.",
        )
    },
};

/// One late compile is usual, as for an evaluation.
const MIN_COMPILES: u64 = 2;
const MIN_SHARE: f64 = 0.05;

fn find(snapshot: &Snapshot, process: &ProcessInfo) -> Option<Case> {
    let Snapshot { metadata, selection, passes, .. } = snapshot;
    let from = snapshot.steps.loops(process).iter().filter_map(|each| each.third_began).min()?;
    let until = passes.crashes[process.index].last_timed?;
    if !knows_idle_time(metadata, process, until) {
        return None;
    }
    let mut lines = Lines::new(metadata, process.index, &Budget::default());
    let mut by_line = HashMap::<_, Vec<&Compile>>::default();
    let mut line = lines.of(StackId(0));
    for compile in &passes.compiles.0[process.index].list {
        // A backward pass is compiled on a thread with no line of the user's. It follows from the compile before.
        let own = lines.of(compile.stack);
        if lines.get(own).source.is_some() {
            line = own;
        }
        if compile.began >= from && selection.includes_moment(metadata.since_start(process, compile.began)) {
            by_line.entry(line).or_default().push(compile);
        }
    }
    let idle = |compiles: &[&Compile]| compiles.iter().map(|compile| compile.idle).sum::<Nanos>();
    let count = |compiles: &[&Compile]| compiles.iter().map(|compile| compile.count).sum::<u64>();
    let repeated = by_line.into_iter().filter(|(_, compiles)| count(compiles) >= MIN_COMPILES);
    let (line, compiles) = repeated.max_by_key(|(_, compiles)| (idle(compiles), compiles[0].began))?;
    let (cost, count) = (idle(&compiles), count(&compiles));
    let worst = compiles.iter().max_by_key(|compile| compile.idle)?;
    let share = (cost.0 as f64 / until.since(from).0.max(1) as f64).min(1.0);
    if share < MIN_SHARE {
        return None;
    }
    Some(Case {
        message: format!(
            "After warm-up the GPU waited for {}, of {} each.",
            counted(count, "more compile"),
            time(Nanos(cost.0 / count))
        ),
        cost,
        share: Some(share),
        count,
        source: lines.get(line).source.clone(),
        began: Some(worst.began),
        saving: Some(cost),
        ..Case::default()
    })
}

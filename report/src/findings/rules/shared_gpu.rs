//! Another process that takes turns with this one on its GPU.

use crate::findings::advice::Advice;
use crate::findings::rule::{Case, LoopInRun, MIN_CASES, Method, Rule};
use crate::metadata::Telemetry;
use crate::model::Cause;
use crate::steps::Class;
use crate::text::{counted, time};
use gputrace_trace::units::Nanos;

pub const RULE: Rule = Rule {
    name: "shared-gpu",
    method: Method::InLoop(find),
    advice: Advice::general(
        "The GPU times in this trace include its turns. Find it with nvidia-smi, or choose another GPU (CUDA_VISIBLE_DEVICES).",
    ),
};

const MIN_SHARE: f64 = 0.1;

/// A process that only has a context costs nothing, and a kernel may be slow for reasons of its own. It takes both.
fn find(run: &mut LoopInRun<'_>) -> Option<Case> {
    let metadata = &run.snapshot.metadata;
    let mut gpus = run.snapshot.passes.devices.gpus.iter();
    let gpu = gpus.find(|gpu| {
        let others = |telemetry: &Telemetry| telemetry.samples_with_more_than(gpu.users.len() as u64);
        gpu.users.iter().any(|&(user, _)| user == run.process.index)
            && gpu
                .telemetry(metadata)
                .is_some_and(|telemetry| others(telemetry) >= telemetry.samples.div_ceil(4))
    })?;
    let (interrupted, queued) = (run.calls_of(Class::Interrupted), run.idle_for(Cause::Queued));
    let (cost, count) = (Nanos(interrupted.amount) + queued.time, interrupted.count + queued.count);
    if count < MIN_CASES || run.share(cost) < MIN_SHARE {
        return None;
    }
    let worst = interrupted.worst.max(queued.worst);
    Some(Case {
        message: format!(
            "Another process uses {}. Work was held up {}, for up to {}.",
            gpu.name(metadata),
            counted(count, "time"),
            time(worst.time)
        ),
        cost,
        share: Some(run.share(cost)),
        count,
        began: Some(worst.began),
        saving: Some(cost),
        step_saving: Some(run.per_step(cost)),
        ..Case::default()
    })
}

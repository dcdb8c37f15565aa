//! A GPU that ran below its best clock.

use crate::findings::THROTTLING;
use crate::findings::advice::Advice;
use crate::findings::rule::{Case, MIN_COST, Method, Rule};
use crate::metadata::Metadata;
use crate::passes::devices::Gpu;
use crate::snapshot::Snapshot;
use crate::text::counted;
use gputrace_trace::record::Throttle;
use gputrace_trace::units::Nanos;

pub const RULE: Rule = Rule {
    name: THROTTLING,
    method: Method::WholeRun(worst_gpu),
    advice: Advice::general(
        "Check its cooling and its power limit (nvidia-smi -q -d POWER,TEMPERATURE, or amd-smi).",
    ),
};

/// A smaller loss of speed is not worth telling.
const MIN_LOSS: f64 = 0.02;

fn worst_gpu(Snapshot { metadata, passes, .. }: &Snapshot) -> Option<Case> {
    passes.devices.gpus.iter().filter_map(|gpu| examine(metadata, gpu)).max_by_key(|case| case.cost)
}

fn examine(metadata: &Metadata, gpu: &Gpu) -> Option<Case> {
    let telemetry = gpu.telemetry(metadata)?;
    let (cause, count) = telemetry.throttled().max_by_key(|&(_, count)| count)?;
    let best = telemetry.clock().max?;
    let slow = telemetry.throttled_clock.mean()?;
    let loss = 1.0 - slow as f64 / best.max(1) as f64;
    let busy = gpu.busy.total()?.0 as f64;
    let cost = Nanos((busy.min(telemetry.throttled_time.0 as f64) * loss) as u64);
    if loss < MIN_LOSS || cost < MIN_COST || (cost.0 as f64) < busy * MIN_LOSS {
        return None;
    }
    let message = format!(
        "{} was held back by {} in {count} of {}, to {slow} MHz from {best} MHz.",
        gpu.name(metadata),
        cause.label(),
        counted(telemetry.samples, "sample")
    );
    let advice = match cause {
        Throttle::Power => Some(
            "Heavy work can draw all the power that it may. See whether the limit can be raised (nvidia-smi -q -d POWER, or amd-smi).",
        ),
        Throttle::Heat => Some("Check its cooling (nvidia-smi -q -d TEMPERATURE, or amd-smi)."),
        _ => None,
    };
    Some(Case { message, advice, cost, count, ..Case::default() })
}

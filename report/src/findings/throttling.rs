//! A GPU that ran below its best clock.

use super::{COSTLY, Finding};
use crate::measure::Totals;
use crate::read::Context;
use crate::show::{counted, device_name};
use gputrace_trace::units::Nanos;

/// A smaller loss of speed is not worth telling.
const LEAST: f64 = 0.02;

pub fn finding(context: &Context, totals: &Totals) -> Option<Finding> {
    let findings = totals.devices.iter().filter_map(|device| {
        let telemetry = device.telemetry(context)?;
        let (cause, count) = telemetry.throttled().max_by_key(|it| it.1)?;
        let (best, slow) = (telemetry.clock().max?, telemetry.throttled_clock.mean()?);
        let loss = 1.0 - slow as f64 / best.max(1) as f64;
        let busy = device.busy.total()?.0 as f64;
        let cost = Nanos((busy.min(telemetry.throttled_time.0 as f64) * loss) as u64);
        (loss >= LEAST && cost >= COSTLY && cost.0 as f64 >= busy * LEAST).then(|| Finding {
            rule: "throttling",
            message: format!(
                "{} was held back by {} in {count} of {}, to {slow} MHz from {best} MHz.",
                device_name(context, device),
                cause.label(),
                counted(telemetry.samples, "sample")
            ),
            advice: "Check its cooling and its power limit (nvidia-smi -q -d POWER,TEMPERATURE, or rocm-smi).",
            cost,
            share: None,
            count,
        })
    });
    findings.max_by_key(|finding| finding.cost)
}

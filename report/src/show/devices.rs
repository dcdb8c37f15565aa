//! What the reports say of each GPU.

use super::cell::{Cell, counted};
use super::names::printable;
use super::tables::text;
use crate::measure::{DeviceTotals, Totals, sum, wall_time};
use crate::read::{Context, GAUGES, Telemetry};
use serde_json::{Value, json};

pub fn name(context: &Context, it: &DeviceTotals) -> String {
    let name = printable(context.texts.get(it.device.name));
    if name.is_empty() { format!("GPU {}", it.device.id.0) } else { name }
}

/// The summary's lines about one GPU.
pub fn lines(context: &Context, totals: &Totals, it: &DeviceTotals) -> Vec<String> {
    let memory = Some(it.device.memory.0).filter(|&bytes| bytes > 0).map(Cell::Size).into();
    let [arch, pci, driver] = [it.device.arch, it.device.pci, it.device.driver].map(|id| text(context, id));
    let facts = [("architecture", arch), ("memory", memory), ("address", pci), ("driver", driver)];
    let facts =
        facts.map(
            |(what, fact)| {
                if matches!(fact, Cell::Missing) { format!("{what} unknown") } else { fact.to_string() }
            },
        );
    let busy = match it.busy.total() {
        Some(busy) => format!(
            "Busy {} ({})",
            Cell::Time(busy),
            Cell::share(busy.0, totals.part().or(wall_time(context)).unwrap_or_default().0)
        ),
        None => "Busy time not measured".into(),
    };
    let (peak, users) = totals.peak_memory(it);
    let scope = if users > 1 { " in one process" } else { "" };
    let heading = format!("{} ({})", name(context, it), facts.join(", "));
    [heading, format!("{busy}, peak memory {}{scope}", Cell::Size(peak.0))]
        .into_iter()
        .chain(it.telemetry(context).map(telemetry_line))
        .collect()
}

fn telemetry_line(telemetry: &Telemetry) -> String {
    let [utilization, memory, power, clock, _, heat] = telemetry.gauges;
    let figures = [
        ("utilization", utilization.mean().map(|it| format!("{it}% utilized"))),
        ("power", power.mean().map(|it| format!("{} W", it / 1000))),
        ("clock", clock.mean().map(|it| format!("{it} MHz"))),
        ("temperature", heat.max.map(|it| format!("up to {it} C"))),
        ("memory", memory.max.map(|it| format!("up to {} in use", Cell::Size(it)))),
    ];
    let figures = figures.map(|(what, figure)| figure.unwrap_or(format!("{what} unknown")));
    format!("Whole GPU, in {}: {}", counted(telemetry.samples, "sample"), figures.join(", "))
}

pub fn json(context: &Context, totals: &Totals, it: &DeviceTotals) -> Value {
    let telemetry = it.telemetry(context).map(|telemetry| {
        let gauges = telemetry
            .gauges
            .map(|gauge| gauge.max.map(|max| json!({"mean": gauge.mean(), "max": max})).into());
        let throttled = (!telemetry.throttles.is_empty()).then(|| sum(telemetry.throttled().map(|it| it.1)));
        let counts = [("samples", telemetry.samples.into()), ("throttled_samples", throttled.into())];
        counts.into_iter().chain(GAUGES.into_iter().zip::<[Value; 6]>(gauges)).collect::<Value>()
    });
    json!({
        "name": text(context, it.device.name).exact(),
        "arch": text(context, it.device.arch).exact(),
        "uuid": text(context, it.device.uuid).exact(),
        "pci": text(context, it.device.pci).exact(),
        "driver": text(context, it.device.driver).exact(),
        "memory_bytes": Some(it.device.memory.0).filter(|&bytes| bytes > 0),
        "busy_ns": it.busy.total().map(|busy| busy.0),
        "peak_memory_bytes": totals.peak_memory(it).0.0,
        "telemetry": telemetry,
    })
}

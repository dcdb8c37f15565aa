//! A comparison as JSON, as docs/ci.md specifies it.

use super::changes::{Change, Kind, Side};
use super::gate::{Gate, Standing};
use crate::model::Quantity;
use crate::model::SCHEMA;
use serde::Serialize;

#[derive(Serialize)]
struct Document<'a> {
    schema: u64,
    changes: Vec<ChangeRow<'a>>,
    gate: Option<GateResult<'a>>,
}

#[derive(Serialize)]
struct ChangeRow<'a> {
    kind: Kind,
    name: &'a str,
    change: &'static str,
    base: Option<SideRow<'a>>,
    new: Option<SideRow<'a>>,
}

#[derive(Serialize)]
struct SideRow<'a> {
    count: Option<Number>,
    bytes: Option<Number>,
    syncs: Option<Number>,
    allocations: Option<Number>,
    time_ns: Option<Number>,
    status: Option<&'a str>,
    peak_bytes: Option<Number>,
    leaked_bytes: Option<Number>,
}

/// Only a mean over several runs has a fraction.
#[derive(Serialize)]
#[serde(untagged)]
enum Number {
    Whole(u64),
    Mean(f64),
}

#[derive(Serialize)]
struct GateResult<'a> {
    result: Standing,
    failures: &'a [String],
    refusals: &'a [String],
    breaches: Vec<BreachRow<'a>>,
    not_compared: Vec<NotCompared<'a>>,
    lines: Vec<BreachRow<'a>>,
}

#[derive(Serialize)]
struct BreachRow<'a> {
    name: &'a str,
    rule: Quantity,
    message: &'a str,
}

#[derive(Serialize)]
struct NotCompared<'a> {
    name: &'a str,
    why: &'a str,
}

fn side(Side { amounts, status }: &Side) -> SideRow<'_> {
    let number =
        |value: f64| if value.fract() == 0.0 { Number::Whole(value as u64) } else { Number::Mean(value) };
    SideRow {
        count: amounts.launches.map(number),
        bytes: amounts.bytes.map(number),
        syncs: amounts.syncs.map(number),
        allocations: amounts.allocations.map(number),
        time_ns: amounts.time.map(number),
        status: status.as_deref(),
        peak_bytes: amounts.peak.map(number),
        leaked_bytes: amounts.leaked.map(number),
    }
}

fn gate_result(gate: &Gate) -> Option<GateResult<'_>> {
    let result = gate.standing();
    if result == Standing::Unjudged {
        return None;
    }
    let mut breaches = Vec::new();
    let mut not_compared = Vec::new();
    for judged in &gate.judged {
        let name = &judged.name;
        for breach in &judged.breaches {
            breaches.push(BreachRow { name, rule: breach.quantity, message: &breach.message });
        }
        if let Some(why) = &judged.skipped {
            not_compared.push(NotCompared { name, why });
        }
    }
    let lines = gate
        .lines
        .iter()
        .map(|(name, breach)| BreachRow { name, rule: breach.quantity, message: &breach.message })
        .collect();
    Some(GateResult {
        result,
        failures: &gate.failures,
        refusals: &gate.refusals,
        breaches,
        not_compared,
        lines,
    })
}

pub fn json(changes: &[Change], gate: &Gate) -> String {
    let rows = changes.iter().map(|change| ChangeRow {
        kind: change.kind,
        name: &change.name,
        change: change.verb(),
        base: change.base.as_ref().map(side),
        new: change.new.as_ref().map(side),
    });
    let document = Document { schema: SCHEMA, changes: rows.collect(), gate: gate_result(gate) };
    serde_json::to_string_pretty(&document).expect("it holds only numbers and text") + "\n"
}

//! A comparison for people: as tables, or as Markdown.

use super::amounts::{describe, describe_change};
use super::changes::{Change, Kind, Side};
use super::gate::{Gate, Standing};
use crate::model::Quantity;
use crate::render::Style;
use crate::render::table::{Cell, Column, Table};
use crate::text::{counted, printable};

/// How many rows of each kind, and how many lines of the verdict, are printed.
const SHOWN: usize = 25;
const NO_CHANGES: &str = "Nothing changed.\n\n";

/// A saved report may have been edited, so its text is not trusted to be printable.
pub fn clean(text: &str) -> String {
    printable(text.as_bytes())
}

fn figure(change: &Change, quantity: Quantity) -> String {
    let value = |side: &Option<Side>| side.as_ref().map(|side| side.amounts.get(quantity));
    match (value(&change.base), value(&change.new)) {
        (Some(Some(from)), Some(Some(to))) => describe_change(quantity, from, to),
        (None, Some(Some(only))) | (Some(Some(only)), None) => describe(quantity, only),
        _ => String::new(),
    }
}

/// The changes that have no column of their own.
fn also(change: &Change) -> String {
    let mut parts = Vec::new();
    if let (Some(Side { status: Some(from), .. }), Some(Side { status: Some(to), .. })) =
        (&change.base, &change.new)
        && from != to
    {
        parts.push(clean(&format!("{from} -> {to}")));
    }
    for quantity in [Quantity::Syncs, Quantity::Allocations] {
        if change.growth(quantity).is_some_and(|growth| growth != 0.0) {
            parts.push(format!("{quantity} {}", figure(change, quantity)));
        }
    }
    for (name, from, to) in change.memory_changes() {
        parts.push(format!("{name} {}", describe_change(Quantity::Memory, from, to)));
    }
    parts.join(", ")
}

fn columns(kind: Kind) -> [Column<Change>; 6] {
    let (count, name) = match kind {
        Kind::Test => ("Launches", "Test"),
        Kind::Source => ("Launches", "Source"),
        Kind::Kernel => ("Launches", "Kernel"),
        Kind::Step => ("Launches", "Step"),
        Kind::Rank => ("Launches", "Rank"),
        Kind::Transfer => ("Count", "Transfer"),
    };
    let columns: [Column<Change>; _] = [
        Column::text_only("Change", |change| change.verb().into()),
        Column::text_only("Time", |change| Cell::text(figure(change, Quantity::Time))),
        Column::text_only(count, |change| Cell::text(figure(change, Quantity::Launches))),
        Column::text_only("Bytes", |change| Cell::text(figure(change, Quantity::Bytes))),
        Column::text_only("Also", |change| Cell::text(also(change))),
        Column::text_only(name, |change| Cell::text(clean(&change.name))),
    ];
    columns.map(Column::if_not_empty)
}

/// A table for each kind of change, as `draw` writes it. The changes are sorted by kind.
fn tables(changes: &[Change], draw: impl Fn(Table) -> String) -> String {
    if changes.is_empty() {
        return NO_CHANGES.into();
    }
    let mut text = String::new();
    for changes in changes.chunk_by(|a, b| a.kind == b.kind) {
        text += &draw(Table::new(&columns(changes[0].kind), changes.iter().take(SHOWN)));
        if changes.len() > SHOWN {
            text += &format!("and {} more; --format json has them all\n", changes.len() - SHOWN);
        }
        text.push('\n');
    }
    text
}

struct Verdict {
    heading: String,
    reasons: Vec<String>,
}

/// `None` if no rule was given.
fn verdict(gate: &Gate) -> Option<Verdict> {
    let compared = gate.judged.iter().filter(|judged| judged.skipped.is_none()).count();
    let heading = match gate.standing() {
        Standing::Unjudged => return None,
        Standing::Passed => format!("The gate passed, in {}.", counted(compared as u64, "comparison")),
        Standing::Failed => "The gate failed.".into(),
        Standing::Refused => "The gate cannot decide.".into(),
    };
    let mut reasons = [&gate.failures[..], &gate.refusals].concat();
    reasons.extend(gate.lines.iter().map(|(line, breach)| format!("At {line}: {}", breach.message)));
    for judged in &gate.judged {
        reasons.extend(judged.breaches.iter().map(|breach| format!("{}: {}", judged.name, breach.message)));
    }
    for judged in &gate.judged {
        if let Some(why) = &judged.skipped {
            reasons.push(format!("Not compared: {} ({why})", judged.name));
        }
    }
    if reasons.len() > SHOWN {
        let more = reasons.len() - SHOWN;
        reasons.truncate(SHOWN);
        reasons.push(format!("and {more} more"));
    }
    Some(Verdict { heading, reasons: reasons.iter().map(|reason| clean(reason)).collect() })
}

pub fn table(changes: &[Change], gate: &Gate, style: Style) -> String {
    let mut text = tables(changes, |table| table.into_text(style));
    if let Some(Verdict { heading, reasons }) = verdict(gate) {
        text += &heading;
        for reason in reasons {
            text += &format!("\n  {reason}");
        }
    }
    format!("{}\n", text.trim_end())
}

fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if "\\`*_[]<>|&~$#@!".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

fn markdown_table(table: Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let mut text = line(table.headings.iter().map(|heading| heading.title().into()).collect());
    text += &format!("|{}\n", "---|".repeat(table.headings.len()));
    for row in table.rows {
        text += &line(row.iter().map(|cell| escape_markdown(&cell.to_string())).collect());
    }
    text + "\n"
}

pub fn markdown(changes: &[Change], gate: &Gate) -> String {
    let mut text = String::new();
    if let Some(Verdict { heading, reasons }) = verdict(gate) {
        text += &format!("**{heading}**\n\n");
        for reason in reasons {
            text += &format!("- {}\n", escape_markdown(&reason));
        }
        text.push('\n');
    }
    text += &tables(changes, markdown_table);
    format!("{}\n", text.trim_end())
}

//! A comparison as a table, as Markdown, as JSON and as JUnit XML.

use super::changes::Change;
use super::rule::Quantity;
use super::{Comparison, Standing};
use crate::show::{Cell, Column, Format, Row, Style, Table, counted, if_any, printable};
use gputrace_trace::units::Nanos;
use quick_xml::escape::escape;
use serde_json::{Value, json};

/// How many rows of each kind, and how many lines of the verdict, are printed for people.
const SHOWN: usize = 25;

const fn columns(count: &'static str, name: &'static str) -> [Column; 6] {
    [
        if_any("", "Change"),
        if_any("", "Time"),
        if_any("", count),
        if_any("", "Bytes"),
        if_any("", "Also"),
        if_any("", name),
    ]
}

static KINDS: [(&str, [Column; 6]); 4] = [
    ("test", columns("Launches", "Test")),
    ("kernel", columns("Launches", "Kernel")),
    ("rank", columns("Launches", "Rank")),
    ("transfer", columns("Count", "Transfer")),
];

fn amount(quantity: Quantity, value: f64) -> String {
    match quantity {
        Quantity::Time => Cell::Time(Nanos(value as u64)).to_string(),
        _ if value.fract() != 0.0 => format!("{value:.2}"),
        Quantity::Bytes => Cell::Size(value as u64).to_string(),
        _ => Cell::Count(value as u64).to_string(),
    }
}

/// Such as `2 -> 3 (+1)`.
pub fn transition(quantity: Quantity, from: f64, to: f64) -> String {
    let growth = match quantity {
        _ if from == to => return amount(quantity, to),
        Quantity::Time if from > 0.0 => format!("{:+.0}%", (to / from - 1.0) * 100.0),
        _ => format!("{}{}", if to > from { '+' } else { '-' }, amount(quantity, (to - from).abs())),
    };
    format!("{} -> {} ({growth})", amount(quantity, from), amount(quantity, to))
}

/// A saved report may have been edited, so its text is not trusted to be printable.
fn clean(text: &str) -> String {
    printable(text.as_bytes())
}

fn row(change: &Change) -> Row {
    let figure = |quantity| match change.sides.map(|side| side.map(|it| it.of(quantity))) {
        [Some(Some(from)), Some(Some(to))] => transition(quantity, from, to),
        [None, Some(Some(only))] | [Some(Some(only)), None] => amount(quantity, only),
        _ => String::new(),
    };
    let others = [Quantity::Syncs, Quantity::Allocations]
        .into_iter()
        .filter(|&it| change.growth(it).is_some_and(|it| it != 0.0));
    let status = match &change.statuses {
        [Some(from), Some(to)] if from != to => Some(clean(&format!("{from} -> {to}"))),
        _ => None,
    };
    let also: Vec<_> =
        status.into_iter().chain(others.map(|it| format!("{} {}", it.name(), figure(it)))).collect();
    let [time, launches, bytes] = [Quantity::Time, Quantity::Launches, Quantity::Bytes].map(figure);
    [change.verb().into(), time, launches, bytes, also.join(", "), clean(&change.name)].map(Cell::text).into()
}

fn markdown_text(text: &str) -> String {
    text.chars()
        .flat_map(|it| "\\`*_[]<>|&~$#@!".contains(it).then_some('\\').into_iter().chain([it]))
        .collect()
}

impl Comparison {
    /// Each kind's table, and a line about the rows that it leaves out.
    fn tables(&self) -> impl Iterator<Item = (Table, String)> {
        KINDS.iter().filter_map(|(kind, columns)| {
            let changes: Vec<_> = self.changes.iter().filter(|change| change.kind == *kind).collect();
            let hidden = changes.len().saturating_sub(SHOWN);
            let rest = if hidden == 0 {
                String::new()
            } else {
                format!("and {hidden} more; --format json has them all\n")
            };
            (!changes.is_empty())
                .then(|| (Table { columns, rows: changes.into_iter().take(SHOWN).map(row).collect() }, rest))
        })
    }

    /// A heading, and a line for each reason.
    fn verdict(&self) -> Option<(String, Vec<String>)> {
        let gate = &self.gate;
        let breaches = gate
            .judged
            .iter()
            .flat_map(|it| it.breaches.iter().map(|(_, text)| format!("{}: {text}", it.name)));
        let skipped = gate
            .judged
            .iter()
            .filter_map(|it| Some(format!("Not compared: {} ({})", it.name, it.skipped.as_ref()?)));
        let mut lines: Vec<_> = gate
            .failures
            .iter()
            .chain(&gate.refusals)
            .cloned()
            .chain(breaches)
            .chain(skipped)
            .map(|it| clean(&it))
            .collect();
        if lines.len() > SHOWN {
            let rest = format!("and {} more", lines.len() - SHOWN);
            lines.splice(SHOWN.., [rest]);
        }
        let compared =
            counted(gate.judged.iter().filter(|it| it.skipped.is_none()).count() as u64, "comparison");
        let heading = match self.standing() {
            Standing::Unjudged => return None,
            Standing::Passed => format!("The gate passed, in {compared}."),
            Standing::Failed => "The gate failed.".into(),
            Standing::Refused => "The gate cannot decide.".into(),
        };
        Some((heading, lines))
    }

    fn or_nothing(tables: String) -> String {
        if tables.is_empty() { "Nothing changed.\n\n".into() } else { tables }
    }

    pub fn table(&self, style: Style) -> String {
        let draw = |(table, rest): (Table, String)| {
            let mut out = Vec::new();
            let _ = table.write(Format::Table, style, &mut out);
            format!("{}{rest}\n", String::from_utf8_lossy(&out))
        };
        let verdict = self
            .verdict()
            .map(|(heading, lines)| lines.iter().fold(heading, |text, line| format!("{text}\n  {line}")));
        (Self::or_nothing(self.tables().map(draw).collect()) + &verdict.unwrap_or_default())
            .trim_end()
            .to_owned()
            + "\n"
    }

    pub fn markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let draw = |(table, rest): (Table, String)| {
            let titles = line(table.columns.iter().map(|it| it.title.into()).collect());
            let rows = table
                .rows
                .iter()
                .map(|row| line(row.iter().map(|cell| markdown_text(&cell.to_string())).collect()));
            format!("{titles}|{}\n{}\n{rest}\n", "---|".repeat(table.columns.len()), rows.collect::<String>())
        };
        let verdict = self.verdict().map(|(heading, lines)| {
            format!(
                "**{heading}**\n\n{}\n",
                lines.iter().map(|it| format!("- {}\n", markdown_text(it))).collect::<String>()
            )
        });
        (verdict.unwrap_or_default() + &Self::or_nothing(self.tables().map(draw).collect()))
            .trim_end()
            .to_owned()
            + "\n"
    }

    pub fn json(&self) -> String {
        let number = |value: f64| if value.fract() == 0.0 { Value::from(value as u64) } else { value.into() };
        let change = |change: &Change| {
            let side = |index: usize| {
                let figures = ["count", "bytes", "syncs", "allocations", "time_ns"]
                    .into_iter()
                    .zip(change.sides[index]?.0);
                let figures = figures.map(|(key, value)| (key, value.map(number).into()));
                Some(figures.chain([("status", json!(change.statuses[index]))]).collect::<Value>())
            };
            json!({"kind": change.kind, "name": change.name, "change": change.verb(), "base": side(0), "new": side(1)})
        };
        let judged = || self.gate.judged.iter();
        let breaches = judged().flat_map(|it| {
            it.breaches
                .iter()
                .map(|(rule, message)| json!({"name": it.name, "rule": rule.name(), "message": message}))
        });
        let skipped = judged().filter_map(|it| Some(json!({"name": it.name, "why": it.skipped.as_ref()?})));
        let gate = (self.standing() != Standing::Unjudged).then(|| {
            json!({
                "result": format!("{:?}", self.standing()).to_lowercase(),
                "failures": self.gate.failures,
                "refusals": self.gate.refusals,
                "breaches": breaches.collect::<Value>(),
                "not_compared": skipped.collect::<Value>(),
            })
        });
        format!(
            "{:#}\n",
            json!({"schema": 1, "changes": self.changes.iter().map(change).collect::<Value>(), "gate": gate})
        )
    }

    pub fn junit(&self) -> String {
        let mut cases = vec![
            ("(run)", "failure", self.gate.failures.join(" ")),
            ("(rules)", "error", self.gate.refusals.join(" ")),
        ];
        cases.retain(|(.., message)| !message.is_empty());
        cases.extend(self.gate.judged.iter().map(|it| match &it.skipped {
            Some(why) => (it.name.as_str(), "skipped", why.clone()),
            None if it.breaches.is_empty() => (it.name.as_str(), "", String::new()),
            None => (
                it.name.as_str(),
                "failure",
                it.breaches.iter().map(|it| it.1.as_str()).collect::<Vec<_>>().join("; "),
            ),
        }));
        let [failures, errors, skipped] =
            ["failure", "error", "skipped"].map(|tag| cases.iter().filter(|it| it.1 == tag).count());
        let xml = |text: &str| escape(clean(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")).into_owned();
        let case = |(name, tag, message): &(&str, &str, String)| {
            let result =
                if tag.is_empty() { String::new() } else { format!("<{tag} message=\"{}\"/>", xml(message)) };
            format!("  <testcase classname=\"gputrace\" name=\"{}\">{result}</testcase>\n", xml(name))
        };
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"gputrace\" tests=\"{}\" \
             failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\">\n{}</testsuite>\n</testsuites>\n",
            cases.len(),
            cases.iter().map(case).collect::<String>()
        )
    }
}

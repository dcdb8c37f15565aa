//! The summary that ends a run.

mod lines;
mod next_command;
pub(crate) mod steps;

use super::table::{Cell, Table};
use super::views::{kernel, range, rank, source, test, transfer};
use super::{Style, post_mortem};
use crate::findings::THROTTLING;
use crate::model::{Level, Note, Report, Run, Steps};
use crate::text::{counted, fitted, signal_name, time};
use gputrace_trace::units::Nanos;
use std::cmp::Reverse;
use std::collections::BTreeMap;

const TOP_DEVICES: usize = 4;
/// The tables lose rows until the summary fits a screen of this size.
const SCREEN_LINES: usize = 45;
const SCREEN_WIDTH: usize = 100;
/// Names are cut to this width where there is no terminal.
const LOG_WIDTH: usize = 120;
/// The heading has at least this much of the command.
const SHORTEST_TITLE: usize = 24;
/// The tables leave out a warm-up of this long, before this many steps, in a trace of up to this many operations.
const LONG_WARM_UP: Nanos = Nanos(100_000_000);
const MANY_STEPS: u64 = 8;
const QUICKLY_READ: u64 = 500_000;

/// How many rows each table has at most.
#[derive(Clone, Copy)]
struct Limits {
    findings: usize,
    kernels: usize,
    lines: usize,
    /// Lines of a package, under each of the user's.
    inside: usize,
    /// Of tests, and of ranges.
    scopes: usize,
    ranks: usize,
}

const LIMITS: [Limits; 6] = [
    Limits { findings: 8, kernels: 10, lines: 6, inside: 2, scopes: 5, ranks: 8 },
    Limits { findings: 6, kernels: 7, lines: 6, inside: 1, scopes: 4, ranks: 8 },
    Limits { findings: 5, kernels: 5, lines: 5, inside: 1, scopes: 3, ranks: 4 },
    Limits { findings: 5, kernels: 4, lines: 4, inside: 1, scopes: 2, ranks: 4 },
    Limits { findings: 4, kernels: 3, lines: 4, inside: 0, scopes: 1, ranks: 4 },
    Limits { findings: 3, kernels: 2, lines: 2, inside: 0, scopes: 1, ranks: 2 },
];

/// Whether a second reading without warm-up is worth its time.
pub fn wants_steady_tables(report: &Report) -> bool {
    let has_warm_up =
        |steps: &Steps| steps.warm_up_ns >= Some(LONG_WARM_UP) && steps.chief.count >= MANY_STEPS;
    report.filter.is_none()
        && report.completeness.seen <= QUICKLY_READ
        && report.steps.as_ref().is_some_and(has_warm_up)
}

/// The tables are those of `steady`, if it is given. It has the same rows at every width.
pub fn text(report: &Report, steady: Option<&Report>, style: Style) -> String {
    let screen = Style { width: Some(SCREEN_WIDTH), full_names: false };
    let [larger @ .., least] = LIMITS;
    let fits = |limits: &Limits| text_within(report, steady, screen, *limits).lines().count() <= SCREEN_LINES;
    text_within(report, steady, style, larger.into_iter().find(fits).unwrap_or(least))
}

fn text_within(report: &Report, steady: Option<&Report>, style: Style, limits: Limits) -> String {
    let mut text = heading(report, style);
    text += &post_mortem::text(&report.post_mortem, style);
    if report.has_gpu_work() {
        text += &devices(report, style);
        text += &steps::text(report, style);
        text += &findings(report, style, limits);
        let tables = tables(steady.unwrap_or(report), style, limits);
        let warm_up =
            report.steps.as_ref().and_then(|steps| steps.warm_up_ns).filter(|_| report.filter.is_none());
        text += match steady {
            Some(_) => "\nThe tables leave out warm-up.",
            None if warm_up >= Some(LONG_WARM_UP) => "\nThe tables include warm-up. --steady leaves it out.",
            None => "",
        };
        text += &tables;
        text.push('\n');
        for line in lines::totals(report) {
            text += &style.paragraph(&line);
        }
    } else {
        text += &style.paragraph(&format!("No GPU work was recorded. {}", report.why_empty.join(" ")));
        if let [Run { command: Some(_), exe, .. }] = &report.runs[..] {
            text += &style.paragraph(&format!("The file that ran: {}", exe.as_deref().unwrap_or_default()));
        }
        text.extend(lines::failed_allocations(&report.memory).map(|line| style.paragraph(&line)));
    }
    // A finding about the one GPU that was throttled says all that its warning does.
    let has_finding = report.findings.iter().any(|finding| finding.rule == THROTTLING);
    let is_said = has_finding && report.notes.iter().filter(|note| note.is_on_throttling).count() == 1;
    text += &notes(report.notes.iter().filter(|note| !(is_said && note.is_on_throttling)), style);
    text + &next_command::line(report, limits) + "\n"
}

pub fn notes<'a>(notes: impl IntoIterator<Item = &'a Note>, style: Style) -> String {
    let mut text = String::new();
    for note in notes {
        let level = if note.level == Level::Warning { "Warning" } else { "Note" };
        text += &style.paragraph(&format!("{level}: {}", note.message));
    }
    text
}

fn heading(report: &Report, style: Style) -> String {
    let mut facts = Cell::from(report.totals.wall_ns).to_string();
    if report.totals.is_partial {
        facts = format!("{} of {facts}", Cell::from(report.totals.recorded_ns));
    }
    if report.processes.len() > 1 {
        facts += &format!(", {} GPU processes", report.processes.len());
    }
    let tail = format!(" ({facts}{})", endings(&report.runs));
    let room = style.width.unwrap_or(LOG_WIDTH).saturating_sub(tail.len()).max(SHORTEST_TITLE);
    format!("{}{tail}\n", fitted(&format!("gputrace: {}", report.title()), room))
}

/// The signals and exit codes that ended the runs, with a count of each if there are several runs.
fn endings(runs: &[Run]) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for run in runs {
        let ending = match (run.signal, run.exit_code) {
            (Some(signal), _) => format!("killed by {}", signal_name(signal)),
            (None, Some(code @ 1..)) if runs.len() == 1 => format!("exit code {code}"),
            (None, Some(code @ 1..)) => format!("with exit code {code}"),
            _ => continue,
        };
        *counts.entry(ending).or_default() += 1;
    }
    let clause =
        |(ending, count)| if runs.len() == 1 { format!(", {ending}") } else { format!(", {count} {ending}") };
    counts.into_iter().map(clause).collect()
}

/// A line that counts the rows beyond the `most` that are shown.
fn more(rows: usize, most: usize, noun: &str) -> String {
    if rows > most { format!("and {}\n", counted((rows - most) as u64, noun)) } else { String::new() }
}

fn devices(report: &Report, style: Style) -> String {
    let mut text = String::new();
    for device in report.devices.iter().take(TOP_DEVICES) {
        for line in lines::device(device, report) {
            text += &style.paragraph(&line);
        }
    }
    text + &more(report.devices.len(), TOP_DEVICES, "more GPU")
}

fn tables(report: &Report, style: Style, limits: Limits) -> String {
    let style = Style { width: style.width.or(Some(LOG_WIDTH)), ..style };
    let draw = |table: Table| {
        if table.rows.is_empty() { String::new() } else { format!("\n{}", table.into_text(style)) }
    };

    let mut text = draw(Table::new(kernel::COLUMNS, report.kernels.iter().take(limits.kernels)));
    text += &more(report.kernels.len(), limits.kernels, "more kernel");
    text += &draw(transfer::table(report));
    text += &draw(source::table(&report.sources[..report.sources.len().min(limits.lines)], limits.inside));
    text += &more(report.sources.len(), limits.lines, "more line");

    let mut tests: Vec<_> = report.tests_and_the_rest().filter(|test| !test.work.is_empty).collect();
    tests.sort_by_key(|test| Reverse((test.work.gpu_ns, test.work.operations)));
    text += &draw(test::table(&tests, limits.scopes));
    text += &more(tests.len(), limits.scopes, "more test");

    text += &draw(Table::new(&range::columns(), report.ranges.iter().take(limits.scopes)));
    text += &more(report.ranges.len(), limits.scopes, "more range");
    if report.ranks.len() > 1 {
        text += &draw(Table::new(rank::COLUMNS, report.ranks.iter().take(limits.ranks)));
        text += &more(report.ranks.len(), limits.ranks, "more rank");
    }
    text
}

fn findings(report: &Report, style: Style, limits: Limits) -> String {
    if report.findings.is_empty() {
        return String::new();
    }
    let mut text = String::from("\nFindings, after warm-up:\n");
    for (number, finding) in (1..).zip(report.findings.iter().take(limits.findings)) {
        let place =
            finding.source.as_ref().map(|source| format!(" at {}", source.brief())).unwrap_or_default();
        let gain = match (finding.step_saving_ns, finding.saving_ns) {
            (Some(saving), _) => format!("Save {} a step", time(saving)),
            (None, Some(saving)) => format!("Save {} of the run", time(saving)),
            (None, None) if finding.cost_ns.0 == 0 => "Save memory".into(),
            (None, None) => format!("{} at stake", time(finding.cost_ns)),
        };
        text += &style.paragraph(&format!("{number}. {gain}{place}. {} {}", finding.message, finding.advice));
    }
    text + &more(report.findings.len(), limits.findings, "more finding")
}

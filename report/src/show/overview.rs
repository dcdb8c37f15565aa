//! The summary that ends a run.

use super::cell::{Cell, counted};
use super::names::{command_line, printable, quoted};
use super::sheet::fitted;
use super::{Format, Style, copies, devices, post_mortem, ranks, scopes, tables};
use crate::findings::findings;
use crate::measure::{Durations, Subject, Totals, caveats, wall_time, why_empty};
use crate::read::{Context, RunInfo};
use gputrace_trace::record::{RunEnd, Topic};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use unicode_width::UnicodeWidthStr;

const TOP_KERNELS: usize = 10;
const TOP_DEVICES: usize = 4;
const TOP_RANKS: usize = 8;
/// Of tests, and of ranges.
const TOP_SCOPES: usize = 5;
/// Names are cut to this width where there is no terminal.
const LOG_WIDTH: usize = 120;

pub fn write(context: &Context, totals: &Totals, style: Style, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}", heading(context, totals, style))?;
    post_mortem(context, totals, style, out)?;
    let is_empty = totals.is_empty(context);
    if is_empty {
        paragraph(
            &format!("No GPU work was recorded. {}", why_empty(context, totals).join(" ")),
            style,
            out,
        )?;
        if let [RunInfo { run: Some(run), .. }] = context.runs[..] {
            paragraph(&format!("The file that ran: {}", printable(context.texts.get(run.exe))), style, out)?;
        }
    } else {
        figures(context, totals, style, out)?;
    }
    notes(context, totals, style, out)?;
    let files = context.runs.iter().map(|run| quoted(run.path.as_os_str().as_bytes())).collect::<Vec<_>>();
    let files = if files.len() > 3 { "FILE...".into() } else { files.join(" ") };
    if let Some(command) = post_mortem::rerun(context, totals) {
        return writeln!(out, "Next: gputrace --pinpoint -- {command}");
    }
    if let Some(files) = other_ranks(context, totals) {
        return writeln!(out, "Next, for all ranks: gputrace report {files}");
    }
    match totals.kernels.len() {
        _ if context.processes.is_empty() => writeln!(out, "Trace: {files}"),
        _ if is_empty => writeln!(out, "Next: gputrace report {files} --by api"),
        _ if !totals.tests.is_empty() => writeln!(out, "Next: gputrace report {files} --by test"),
        _ if totals.ranges.rows.len() > TOP_SCOPES => {
            writeln!(out, "Next: gputrace report {files} --by range")
        }
        0..=TOP_KERNELS => writeln!(out, "Next: gputrace report {files} --by op"),
        _ => {
            writeln!(out, "Next: gputrace report {files} --by kernel, or gputrace export {files} -o run.html")
        }
    }
}

pub fn post_mortem(context: &Context, totals: &Totals, style: Style, out: &mut dyn Write) -> io::Result<()> {
    let lines = post_mortem::lines(context, totals, style);
    for line in lines.iter().map(String::as_str).chain(lines.first().map(|_| "")) {
        if line.starts_with(' ') { writeln!(out, "{line}") } else { paragraph(line, style, out) }?;
    }
    Ok(())
}

pub fn notes(context: &Context, totals: &Totals, style: Style, out: &mut dyn Write) -> io::Result<()> {
    caveats(context, totals).into_iter().try_for_each(|(topic, text)| {
        paragraph(
            &format!("{}: {text}", if topic == Topic::Warning { "Warning" } else { "Note" }),
            style,
            out,
        )
    })
}

/// Writes `text`, broken between words to fit.
fn paragraph(text: &str, style: Style, out: &mut dyn Write) -> io::Result<()> {
    let mut used = 0;
    for word in text.split(' ') {
        if used > 0 {
            let fits = style.width.is_none_or(|width| used + 1 + word.width() <= width);
            out.write_all(if fits { b" " } else { b"\n  " })?;
            used = if fits { used + 1 } else { 2 };
        }
        out.write_all(word.as_bytes())?;
        used += word.width();
    }
    writeln!(out)
}

/// The command, and how many traces there are if there are several.
pub fn subject(context: &Context) -> String {
    let commands: BTreeSet<_> = context.runs.iter().map(|it| it.run.map(|run| run.command)).collect();
    let command = commands.first().copied().flatten().filter(|_| commands.len() == 1);
    let traces = counted(context.runs.len() as u64, "trace");
    match command.map(|it| command_line(context.texts.get(it))) {
        Some(command) if context.runs.len() == 1 => command,
        Some(command) => format!("{traces} of {command}"),
        None => traces,
    }
}

/// The pattern of all ranks' traces, if this is one of them.
fn other_ranks(context: &Context, totals: &Totals) -> Option<String> {
    let ([run], 1) = (&context.runs[..], totals.job.ranks.len()) else { return None };
    let (before, after) =
        run.path.to_str()?.rsplit_once(&format!("-rank{}", totals.job.ranks.keys().next()?))?;
    Some(format!(
        "{}*{}",
        quoted(format!("{before}-rank").as_bytes()),
        if after.is_empty() { after.into() } else { quoted(after.as_bytes()) }
    ))
}

fn finding_lines(context: &Context, totals: &Totals, style: Style, out: &mut dyn Write) -> io::Result<()> {
    let findings = findings(context, totals);
    if !findings.is_empty() {
        writeln!(out, "\nFindings, after warm-up:")?;
    }
    findings.iter().zip(1..).try_for_each(|(it, number)| {
        let share = it.share.map(|share| format!(" ({:.0}%)", share * 100.0)).unwrap_or_default();
        paragraph(
            &format!("{number}. {}{share} at stake. {} {}", Cell::Time(it.cost), it.message, it.advice),
            style,
            out,
        )
    })
}

/// The signals and exit codes that ended the runs, with a count of each if there are several runs.
fn endings(context: &Context) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for end in context.runs.iter().filter_map(|run| run.end) {
        let ending = match end {
            RunEnd { signal: signal @ 1.., .. } => format!("killed by {}", post_mortem::signal_name(signal)),
            RunEnd { code: code @ 1.., .. } if context.runs.len() == 1 => format!("exit code {code}"),
            RunEnd { code: code @ 1.., .. } => format!("with exit code {code}"),
            _ => continue,
        };
        *counts.entry(ending).or_default() += 1;
    }
    let clause = |(ending, count)| match context.runs.len() {
        1 => format!(", {ending}"),
        _ => format!(", {count} {ending}"),
    };
    counts.into_iter().map(clause).collect()
}

fn heading(context: &Context, totals: &Totals, style: Style) -> String {
    let ending = endings(context);
    let processes = match context.processes.len() {
        0 | 1 => String::new(),
        count => format!(", {count} GPU processes"),
    };
    let part = totals.part().map(|part| format!("{} of ", Cell::Time(part))).unwrap_or_default();
    let tail = format!(" ({part}{}{processes}{ending})", Cell::from(wall_time(context)));
    let room = style.width.unwrap_or(LOG_WIDTH).saturating_sub(tail.len()).max(24);
    fitted(&format!("gputrace: {}", subject(context)), room) + &tail
}

fn figures(context: &Context, totals: &Totals, style: Style, out: &mut dyn Write) -> io::Result<()> {
    let mut lines =
        totals.devices.iter().take(TOP_DEVICES).flat_map(|device| devices::lines(context, totals, device));
    lines.try_for_each(|line| paragraph(&line, style, out))?;
    if totals.devices.len() > TOP_DEVICES {
        writeln!(out, "and {}", counted((totals.devices.len() - TOP_DEVICES) as u64, "more GPU"))?;
    }
    let mut ranks = ranks::table(context, totals);
    ranks.rows.retain(|_| totals.job.ranks.len() > 1);
    for (mut table, most, noun) in [
        (tables::kernels(context, totals, style), TOP_KERNELS, "more kernel"),
        (tables::transfers_and_migrations(totals), usize::MAX, ""),
        (scopes::costliest_tests(context, totals), TOP_SCOPES, "more test"),
        (scopes::ranges(context, totals), TOP_SCOPES, "more range"),
        (ranks, TOP_RANKS, "more rank"),
    ] {
        let hidden = table.rows.len().saturating_sub(most);
        table.rows.truncate(most);
        if !table.rows.is_empty() {
            writeln!(out)?;
            table.write(Format::Table, Style { width: style.width.or(Some(LOG_WIDTH)), ..style }, out)?;
        }
        if hidden > 0 {
            writeln!(out, "and {}", counted(hidden as u64, noun))?;
        }
    }
    writeln!(out)?;
    let lines = [
        ranks::straggler(totals),
        copies::repeated(context, totals),
        graph_line(totals),
        managed_line(totals),
        waiting_line(totals),
        Some(completeness_line(context, totals)),
    ];
    lines.iter().flatten().try_for_each(|line| paragraph(line, style, out))?;
    finding_lines(context, totals, style, out)
}

fn graph_line(totals: &Totals) -> Option<String> {
    let mut line = format!("Graphs: {}", counted(totals.replays.count, "replay"));
    if let Some((total, median)) = totals
        .estimate(Subject::Replays, &totals.replays.times)
        .map(|it| it.total)
        .zip(totals.replays.times.median())
    {
        line += &format!(", {} in all, median {}", Cell::Time(total), Cell::Time(median));
    }
    if totals.graph_kernels > 0 {
        line += &format!(", with {} of the kernels", Cell::Count(totals.graph_kernels));
    }
    (totals.replays.count > 0).then_some(line)
}

fn managed_line(totals: &Totals) -> Option<String> {
    let it = &totals.managed;
    let parts = [
        (it.allocations, it.allocated_bytes, "allocated"),
        (it.prefetches, it.prefetched_bytes, "prefetched"),
    ];
    let parts = parts.into_iter().filter(|part| part.0 > 0);
    let parts: Vec<_> = parts.map(|(_, bytes, verb)| format!("{} {verb}", Cell::Size(bytes))).collect();
    (!parts.is_empty()).then(|| format!("Managed memory: {}", parts.join(", ")))
}

fn waiting_line(totals: &Totals) -> Option<String> {
    let part = |waits: &Durations, noun| {
        Some(format!("{} in {}", Cell::Time(waits.total()?), counted(waits.count, noun)))
    };
    let parts = [part(&totals.syncs, "synchronization"), part(&totals.blocking_copies, "blocking copy")];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| format!("Waiting: {}", parts.join(", ")))
}

fn completeness_line(context: &Context, totals: &Totals) -> String {
    let it = totals.completeness(context);
    let [seen, timed, dropped] = [it.seen, it.timed, it.dropped].map(Cell::Count);
    // A process that only started the driver has no say.
    let working = context.processes.iter().filter(|process| !process.devices.is_empty());
    let timers: Vec<_> = working.map(tables::timer_of).collect::<BTreeSet<_>>().into_iter().collect();
    let timers = if timers.is_empty() { "off".into() } else { timers.join(" and ") };
    format!("Operations: {seen} seen, {timed} timed, {dropped} dropped (timer: {timers})")
}

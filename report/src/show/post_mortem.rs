//! What the summary opens with when a program died, hangs or still runs, or its GPU faulted.

use super::Style;
use super::cell::{Cell, counted};
use super::names::{KernelName, command_line, printable};
use super::operations::Operations;
use super::sheet::fitted;
use crate::measure::{Aftermath, Tail, Totals};
use crate::read::{Context, ProcessInfo};
use gputrace_trace::record::{RunEnd, ScopeKind, TimerKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::Time;

/// How many processes, streams and unfinished operations are spelled out.
const PROCESSES: usize = 4;
const STREAMS: usize = 8;
const UNFINISHED: usize = 4;

/// Linux's signals from 1, on x86-64 and aarch64.
const SIGNALS: &str = "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT CHLD CONT \
    STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS";

pub fn signal_name(signal: u32) -> String {
    let name = SIGNALS.split(' ').nth((signal as usize).wrapping_sub(1));
    name.map_or(format!("signal {signal}"), |name| format!("SIG{name}"))
}

/// The lines. Those that start with a space must not be wrapped.
pub fn lines(context: &Context, totals: &Totals, style: Style) -> Vec<String> {
    let processes = context.processes.iter().zip(&totals.processes).map(|(info, own)| (info, &own.aftermath));
    let mut accounts: Vec<_> =
        processes.filter_map(|(info, it)| Some((cause(context, info, it)?, info, it))).collect();
    accounts.sort_by_key(|(_, info, aftermath)| (aftermath.fault.is_none(), info.stall.is_none()));
    let mut lines = Vec::new();
    for (cause, info, aftermath) in accounts.iter().take(PROCESSES) {
        lines.push(cause.clone());
        let details = details(context, info, aftermath, style).into_iter();
        lines.extend(details.map(|line| fitted(&line, style.cut_at())));
        lines.extend(blind_window(info, aftermath));
    }
    if accounts.len() > PROCESSES {
        lines.push(format!(
            "{} more did not end well, or not yet: see --by process.",
            accounts.len() - PROCESSES
        ));
    }
    lines
}

/// The command whose fault `--pinpoint` would explain.
pub fn rerun(context: &Context, totals: &Totals) -> Option<String> {
    let mut processes = context.processes.iter().zip(&totals.processes);
    let (info, _) =
        processes.find(|(info, own)| own.aftermath.fault.is_some() && info.progress.is_empty())?;
    Some(command_line(context.texts.get(context.runs[info.run].run?.command)))
}

fn cause(context: &Context, info: &ProcessInfo, aftermath: &Aftermath) -> Option<String> {
    let pid = Some(info.process.pid).filter(|_| !info.is_meant_to_die())?;
    if let Some((call, error)) = aftermath.fault {
        let culprit = match aftermath.streams.values().filter(|tail| tail.is_pinpointed).count() {
            0 => "work that was submitted before that call and is not known to have finished",
            1 => "the suspect below",
            _ => "one of the suspects below",
        };
        return Some(format!(
            "GPU fault in process {pid}: {error} (error {}), first returned by {} in thread {}. \
             The cause is {culprit}.",
            call.result,
            printable(context.texts.get(call.api)),
            call.thread.0
        ));
    }
    if info.end.is_none() {
        let is_busy =
            !info.unreturned.is_empty() || aftermath.streams.values().any(|it| it.unfinished_count > 0);
        return match info.stall {
            Some(stall) => Some(format!(
                "Process {pid} has made no progress for at least {}.",
                Cell::Time(stall.noticed.since(stall.since))
            )),
            None => (is_busy && !info.is_paused())
                .then(|| format!("Process {pid} was at work where the trace ends.")),
        };
    }
    let ended = info.end.filter(|end| !end.orderly)?;
    // Only the launched program's signal is known. The driver can take seconds to let go of that
    // process. Any other that ended so much earlier did so for a reason of its own.
    let is_its_end = |run: &RunEnd| {
        run.ended.since(ended.ended).0 < if run.pid == pid { 5_000_000_000 } else { 50_000_000 }
    };
    let is_replaced = |other: &ProcessInfo| {
        other.run == info.run && other.process.pid == pid && other.process.started > info.process.started
    };
    let run_end = context.runs[info.run]
        .end
        .filter(|run| run.signal != 0 && is_its_end(run) && !context.processes.iter().any(is_replaced));
    let how = match run_end.map(|run| signal_name(run.signal)) {
        Some(name) if ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT"].contains(&name.as_str()) => {
            format!("ended as the program crashed on the host with {name}. No GPU call had reported a fault")
        }
        Some(name) => format!("ended as the program was killed by {name}"),
        // Workers often leave by _exit, with nothing amiss.
        None if info.unreturned.is_empty() && ended.ended.0 != 0 => return None,
        None => "ended abruptly (a signal, _exit or exec)".into(),
    };
    Some(format!("Process {pid} {how}."))
}

fn details(context: &Context, info: &ProcessInfo, aftermath: &Aftermath, style: Style) -> Vec<String> {
    let moment = |time| Cell::Moment(context.moment(info, time));
    let when = aftermath.fault.map_or(Time(u64::MAX), |(call, _)| call.start);
    let test = info.scope_at(when).filter(|scope| scope.kind == ScopeKind::Test);
    let mut lines =
        Vec::from_iter(test.map(|test| format!("  In the test {}", printable(context.texts.get(test.name)))));
    for call in info.unreturned.iter().take(STREAMS) {
        let kernel = (call.name != TextId::NONE)
            .then(|| format!(" of {}", KernelName::new(context.texts.get(call.name)).short));
        let api = printable(context.texts.get(call.api));
        let (verb, since) = (if info.end.is_some() { "was" } else { "waits" }, moment(call.start));
        lines.push(format!(
            "  Thread {} {verb} in {api}{}, called at {since}",
            call.thread.0,
            kernel.unwrap_or_default()
        ));
    }
    if info.unreturned.len() > STREAMS {
        lines.push(format!("  and {}", counted((info.unreturned.len() - STREAMS) as u64, "more thread")));
    }
    let mut streams: Vec<_> = aftermath.streams.iter().collect();
    streams.sort_by_key(|(_, tail)| tail.unfinished.is_empty());
    let mut operations = Operations::new(style);
    let current = match (aftermath.fault, info.stall) {
        (Some(_), _) => "suspect",
        (None, Some(_)) => "stuck on",
        (None, None) => "running",
    };
    for (stream, tail) in streams.iter().take(STREAMS) {
        let Tail { finished, unfinished, unfinished_count, latest, is_pinpointed } = tail;
        let called = unfinished.front().and_then(|op| op.call).filter(|_| *is_pinpointed);
        let called = called.map(|call| format!(" (it got to the call at {})", moment(call.start)));
        lines.push(format!("  Stream {}, last operations{}:", stream.0, called.unwrap_or_default()));
        let mut line = |state: &str, op| format!("    {state:<12}{}", operations.describe(context, op));
        lines.extend(finished.iter().map(|op| line("finished", op)));
        let (first, rest) = if *is_pinpointed { (current, "queued") } else { ("unconfirmed", "unconfirmed") };
        let shown = unfinished.iter().take(UNFINISHED).enumerate();
        lines.extend(shown.map(|(index, op)| line(if index == 0 { first } else { rest }, op)));
        let last = latest.as_ref().or(unfinished.iter().skip(UNFINISHED).next_back());
        let skipped = unfinished_count - unfinished.len().min(UNFINISHED) as u64 - u64::from(last.is_some());
        lines.extend((skipped > 0).then(|| format!("    {rest:<12}{}", counted(skipped, "more operation"))));
        lines.extend(last.map(|op| line(rest, op)));
    }
    if streams.len() > STREAMS {
        lines.push(format!("  and {}", counted((streams.len() - STREAMS) as u64, "more stream")));
    }
    lines
}

fn blind_window(info: &ProcessInfo, aftermath: &Aftermath) -> Option<String> {
    info.timing.filter(|timing| timing.timer != TimerKind::Off)?;
    let died = info.end.map(|end| end.ended).filter(|ended| ended.0 != 0);
    let end = aftermath.fault.map(|(call, _)| call.start + call.duration).or(died);
    let end = end.unwrap_or_default().max(aftermath.last_submitted);
    let timed =
        aftermath.last_timed.filter(|&last| last < end && (info.end.is_some() || aftermath.fault.is_some()));
    let timed =
        timed.map(|last| format!("There are no GPU times for the last {}.", Cell::Time(end.since(last))));
    let tails = aftermath.streams.values().filter(|tail| !tail.is_pinpointed);
    let first = tails.filter_map(|tail| tail.unfinished.front()?.call).map(|call| call.start).min();
    let unconfirmed = first.map(|first| {
        let window = Cell::Time(end.since(first));
        format!("Unconfirmed work may or may not have run. It was submitted in the last {window}.")
    });
    timed.into_iter().chain(unconfirmed).reduce(|a, b| format!("{a} {b}"))
}

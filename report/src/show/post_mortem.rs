//! What the summary opens with when a program died or its GPU faulted.

use super::Style;
use super::cell::{Cell, counted};
use super::names::{KernelName, printable};
use super::operations::Operations;
use super::sheet::fitted;
use crate::measure::{Aftermath, Tail, Totals};
use crate::read::{Context, ProcessInfo};
use gputrace_trace::record::TimerKind;
use gputrace_trace::text::TextId;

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
    accounts.sort_by_key(|(_, _, aftermath)| aftermath.fault.is_none());
    let mut lines = Vec::new();
    for (cause, info, aftermath) in accounts.iter().take(PROCESSES) {
        lines.push(cause.clone());
        let details = details(context, info, aftermath, style).into_iter();
        lines.extend(details.map(|line| fitted(&line, style.cut_at())));
        lines.extend(blind_window(info, aftermath));
    }
    if accounts.len() > PROCESSES {
        lines.push(format!("{} more ended badly: see --by process.", accounts.len() - PROCESSES));
    }
    lines
}

fn cause(context: &Context, info: &ProcessInfo, aftermath: &Aftermath) -> Option<String> {
    let pid = info.process.pid;
    if let Some((call, error)) = aftermath.fault {
        return Some(format!(
            "GPU fault in process {pid}: {error} (error {}), first returned by {} in thread {}. The cause is \
             work that was submitted before that call and is not known to have finished.",
            call.result,
            printable(context.texts.get(call.api)),
            call.thread.0
        ));
    }
    let ended = info.end.filter(|end| !end.orderly)?;
    // Only the launched program's signal is known. A process that ended earlier is some other.
    let run_end = context.runs[info.run]
        .end
        .filter(|run| run.signal != 0 && run.ended.since(ended.ended).0 < 50_000_000);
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
    let mut lines = Vec::new();
    for call in info.unreturned.iter().take(STREAMS) {
        let kernel = (call.name != TextId::NONE)
            .then(|| format!(" of {}", KernelName::new(context.texts.get(call.name)).short));
        let api = printable(context.texts.get(call.api));
        lines.push(format!("  Thread {} was in {api}{}", call.thread.0, kernel.unwrap_or_default()));
    }
    let mut streams: Vec<_> = aftermath.streams.iter().collect();
    streams.sort_by_key(|(_, tail)| tail.unfinished.is_empty());
    let mut operations = Operations::new(style);
    for (stream, Tail { finished, unfinished, unfinished_count, latest }) in streams.iter().take(STREAMS) {
        lines.push(format!("  Stream {}, last operations:", stream.0));
        let mut line = |state: &str, op| format!("    {state:<12}{}", operations.describe(context, op));
        lines.extend(finished.iter().map(|op| line("finished", op)));
        let (first, rest) = unfinished.split_at(unfinished.len().min(UNFINISHED));
        lines.extend(first.iter().map(|op| line("unconfirmed", op)));
        let last = latest.as_ref().or(rest.last());
        let skipped = unfinished_count - first.len() as u64 - u64::from(last.is_some());
        lines.extend(
            (skipped > 0).then(|| format!("    {:<12}{}", "unconfirmed", counted(skipped, "more operation"))),
        );
        lines.extend(last.map(|op| line("unconfirmed", op)));
    }
    if streams.len() > STREAMS {
        lines.push(format!("  and {}", counted((streams.len() - STREAMS) as u64, "more stream")));
    }
    lines
}

fn blind_window(info: &ProcessInfo, aftermath: &Aftermath) -> Option<String> {
    info.timing.filter(|timing| timing.timer != TimerKind::Off)?;
    let tails = aftermath.streams.values();
    let first = tails.filter_map(|tail| tail.unfinished.first()?.call).map(|call| call.start).min()?;
    let end = aftermath.fault.map(|(call, _)| call.start + call.duration).or(info.end.map(|end| end.ended));
    let end = end.unwrap_or_default().max(aftermath.last_submitted);
    Some(format!(
        "Unconfirmed work has no GPU time, and may or may not have run. It was submitted in the last {}.",
        Cell::Time(end.since(first))
    ))
}

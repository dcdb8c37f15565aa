//! Explains the processes that died, hang or still run, or whose GPU faulted.

use super::{Names, Operations};
use crate::metadata::{Metadata, ProcessInfo};
use crate::model::{BlockedCall, Incident, Memory, PostMortem, StreamHistory, UnmatchedCollective};
use crate::op::Op;
use crate::passes::crash::{CrashState, Fault, StreamTail};
use crate::snapshot::Snapshot;
use crate::text::{KernelName, command_line, counted, signal_name, time};
use foldhash::HashMap;
use gputrace_trace::record::{ProcessEnd, ScopeKind, TimerKind};
use gputrace_trace::secrets;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, Time};

/// How many processes, threads, streams and unfinished operations are spelled out.
const PROCESSES: usize = 4;
const THREADS: usize = 8;
const STREAMS: usize = 8;
const UNFINISHED: usize = 4;

/// Only the launched program's signal is known. The driver can take seconds to let go of that process.
/// Any other that ended so much earlier did so for a reason of its own.
const PROGRAM_TEARDOWN: Nanos = Nanos(5_000_000_000);
const CHILD_TEARDOWN: Nanos = Nanos(50_000_000);

pub fn post_mortem(
    snapshot: &Snapshot,
    names: Names,
    memory: &Memory,
    unmatched: &[UnmatchedCollective],
) -> PostMortem {
    let Snapshot { metadata, passes, .. } = snapshot;
    let mut latest_starts = HashMap::<_, Time>::default();
    for process in &metadata.processes {
        let latest = latest_starts.entry((process.run, process.pid())).or_default();
        *latest = process.process.started.max(*latest);
    }
    let mut troubled = Vec::new();
    for process in &metadata.processes {
        let crash = &passes.crashes[process.index];
        let called_exec = latest_starts[&(process.run, process.pid())] > process.process.started;
        if let Some(cause) = cause(metadata, process, crash, called_exec) {
            troubled.push((process, crash, cause));
        }
    }
    troubled.sort_by_key(|(process, crash, _)| (crash.fault.is_none(), process.stall.is_none()));
    let fatal = || memory.out_of_memory.iter().filter(|failure| !failure.recovered);
    let more_incidents = troubled.len().saturating_sub(PROCESSES) + fatal().skip(PROCESSES).count();
    let incidents = troubled.into_iter().take(PROCESSES);
    PostMortem {
        out_of_memory: fatal().take(PROCESSES).cloned().collect(),
        unmatched_collectives: unmatched.iter().take(PROCESSES).map(|each| each.message.clone()).collect(),
        incidents: incidents
            .map(|(process, crash, cause)| incident(metadata, process, crash, cause, names))
            .collect(),
        more_incidents,
        command_to_pinpoint: command_to_pinpoint(snapshot),
    }
}

fn command_to_pinpoint(Snapshot { metadata, passes, .. }: &Snapshot) -> Option<String> {
    let mut processes = metadata.processes.iter();
    let unmarked = processes
        .find(|process| passes.crashes[process.index].fault.is_some() && process.progress.is_empty())?;
    Some(command_line(&secrets::masked(metadata.texts.get(metadata.run(unmarked.run).run?.command))))
}

/// `None` if nothing is amiss.
fn cause(
    metadata: &Metadata,
    process: &ProcessInfo,
    crash: &CrashState,
    called_exec: bool,
) -> Option<String> {
    if process.is_meant_to_die() {
        return None;
    }
    if let Some(fault) = crash.fault {
        return Some(describe_fault(metadata, process, crash, fault));
    }
    match process.end {
        None => describe_running(process, crash),
        Some(end) if end.orderly => None,
        Some(end) => describe_death(metadata, process, end, called_exec),
    }
}

fn describe_fault(metadata: &Metadata, process: &ProcessInfo, crash: &CrashState, fault: Fault) -> String {
    let culprit = match crash.streams.values().filter(|tail| tail.is_pinpointed).count() {
        0 => "work that was submitted before that call and is not known to have finished",
        1 => "the suspect below",
        _ => "one of the suspects below",
    };
    format!(
        "GPU fault in process {}: {} (error {}), first returned by {} in thread {}. The cause is {culprit}.",
        process.pid(),
        fault.error,
        fault.call.result,
        metadata.text(fault.call.api),
        fault.call.thread.0
    )
}

fn describe_running(process: &ProcessInfo, crash: &CrashState) -> Option<String> {
    let pid = process.pid();
    if let Some(stall) = process.stall {
        return Some(format!(
            "Process {pid} has made no progress for at least {}.",
            time(stall.noticed.since(stall.since))
        ));
    }
    let is_busy =
        !process.in_flight.is_empty() || crash.streams.values().any(|tail| tail.unfinished_count > 0);
    if !is_busy || process.is_paused() {
        return None;
    }
    Some(format!("Process {pid} was at work where the trace ends."))
}

fn describe_death(
    metadata: &Metadata,
    process: &ProcessInfo,
    end: ProcessEnd,
    called_exec: bool,
) -> Option<String> {
    let signal = if called_exec { None } else { fatal_signal(metadata, process, end) };
    let how = match signal.map(signal_name) {
        Some(name) if ["SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT"].contains(&name.as_str()) => {
            format!("ended as the program crashed on the host with {name}. No GPU call had reported a fault")
        }
        Some(name) => format!("ended as the program was killed by {name}"),
        // Workers often leave by _exit, with nothing amiss.
        None if process.in_flight.is_empty() && end.ended.0 != 0 => return None,
        None => "ended abruptly (a signal, _exit or exec)".into(),
    };
    Some(format!("Process {} {how}.", process.pid()))
}

/// The signal that ended the launched program, if this process ended with it.
fn fatal_signal(metadata: &Metadata, process: &ProcessInfo, end: ProcessEnd) -> Option<u32> {
    let run_end = metadata.run(process.run).end?;
    let teardown = if run_end.pid == process.pid() { PROGRAM_TEARDOWN } else { CHILD_TEARDOWN };
    if run_end.signal == 0 || run_end.ended.since(end.ended) >= teardown {
        return None;
    }
    Some(run_end.signal)
}

fn incident(
    metadata: &Metadata,
    process: &ProcessInfo,
    crash: &CrashState,
    cause: String,
    names: Names,
) -> Incident {
    let when = crash.fault.map_or(Time(u64::MAX), |fault| fault.call.start);
    let test = process.scope_at(when).filter(|scope| scope.kind == ScopeKind::Test);
    let mut operations = Operations::new(names);
    let calls = process.in_flight.iter().take(THREADS).map(|call| BlockedCall {
        thread: call.thread.0,
        api: metadata.text(call.api),
        kernel: if call.name == TextId::NONE {
            None
        } else {
            Some(KernelName::new(metadata.texts.get(call.name)).short)
        },
        called_at: metadata.since_start(process, call.start),
        source: operations.source(metadata, process.index, call.stack),
    });
    let calls = calls.collect();

    let pinpointed_state = match (crash.fault, process.stall) {
        (Some(_), _) => "suspect",
        (None, Some(_)) => "stuck on",
        (None, None) => "running",
    };
    let mut tails: Vec<_> = crash.streams.iter().collect();
    tails.sort_by_key(|(_, tail)| tail.unfinished.is_empty());
    let streams = tails.into_iter().take(STREAMS).map(|(stream, tail)| {
        let reached = if tail.is_pinpointed { tail.unfinished.front().and_then(|op| op.call) } else { None };
        let suspect = tail.unfinished.front().filter(|_| tail.is_pinpointed || tail.unfinished_count == 1);
        let stack = suspect.and_then(|op| operations.stack(metadata, process.index, op.stack));
        StreamHistory {
            suspects_stack: stack.map(|stack| stack.lines().into_iter().rev().collect()).unwrap_or_default(),
            stream: stream.0,
            reached_call_at: reached.map(|call| metadata.since_start(process, call.start)),
            operations: last_operations(metadata, process, tail, pinpointed_state, &mut operations),
        }
    });

    Incident {
        cause,
        test: test.map(|test| metadata.text(test.name)),
        has_ended: process.end.is_some(),
        calls,
        more_calls: process.in_flight.len().saturating_sub(THREADS),
        streams: streams.collect(),
        more_streams: crash.stream_count().saturating_sub(STREAMS),
        uncertainty: uncertainty(process, crash),
    }
}

fn last_operations(
    metadata: &Metadata,
    process: &ProcessInfo,
    tail: &StreamTail,
    pinpointed_state: &'static str,
    operations: &mut Operations,
) -> Vec<(&'static str, String)> {
    let first_state = if tail.is_pinpointed { pinpointed_state } else { "unconfirmed" };
    let later_state = if tail.is_pinpointed { "queued" } else { "unconfirmed" };
    let mut describe = |op: &Op| match operations.source(metadata, process.index, op.stack) {
        Some(source) => format!("{} from {}", operations.describe(metadata, op), source.brief()),
        None => operations.describe(metadata, op),
    };
    let mut rows = Vec::new();
    for op in &tail.finished {
        rows.push(("finished", describe(op)));
    }
    for (index, op) in tail.unfinished.iter().take(UNFINISHED).enumerate() {
        rows.push((if index == 0 { first_state } else { later_state }, describe(op)));
    }
    let last = tail.latest.as_ref().or(tail.unfinished.iter().skip(UNFINISHED).next_back());
    let skipped =
        tail.unfinished_count - tail.unfinished.len().min(UNFINISHED) as u64 - u64::from(last.is_some());
    if skipped > 0 {
        rows.push((later_state, counted(skipped, "more operation")));
    }
    if let Some(op) = last {
        rows.push((later_state, describe(op)));
    }
    rows
}

/// What is not known of the last stretch.
fn uncertainty(process: &ProcessInfo, crash: &CrashState) -> Option<String> {
    if process.timer() == TimerKind::Off {
        return None;
    }
    let end = match crash.fault {
        Some(Fault { call, .. }) => call.start + call.duration,
        None => process.end.map_or(Time(0), |end| end.ended),
    };
    let end = end.max(crash.last_submitted);

    let mut sentences = Vec::new();
    let is_over = process.end.is_some() || crash.fault.is_some();
    if let Some(last_timed) = crash.last_timed
        && last_timed < end
        && is_over
    {
        sentences.push(format!("There are no GPU times for the last {}.", time(end.since(last_timed))));
    }
    let unmarked = crash.streams.values().filter(|tail| !tail.is_pinpointed);
    if let Some(first) =
        unmarked.filter_map(|tail| tail.unfinished.front()?.call).map(|call| call.start).min()
    {
        let stretch = time(end.since(first));
        sentences.push(format!(
            "Unconfirmed work may or may not have run. It was submitted in the last {stretch}."
        ));
    }
    if sentences.is_empty() { None } else { Some(sentences.join(" ")) }
}

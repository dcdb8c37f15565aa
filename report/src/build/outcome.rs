//! How the runs ended: failures, faults, and work that never finished.

use super::{Names, Operations};
use crate::metadata::{ProcessInfo, RunInfo};
use crate::model::{Fault, Unfinished};
use crate::op::Work;
use crate::snapshot::{Snapshot, Status};
use crate::text::{KernelName, signal_name};
use gputrace_trace::record::{Outcome, ScopeKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::StreamId;

/// Sentences about whatever kept the runs from being whole and successful.
pub fn failures(snapshot: &Snapshot) -> Vec<String> {
    let Snapshot { metadata, passes, suites, .. } = snapshot;
    let mut failures = Vec::new();
    for test in &suites.tests {
        if let Some(status @ (Status::Ended(Outcome::Failed) | Status::Crashed)) = test.status {
            failures.push(format!("{} {}.", test.name, status.label()));
        }
    }

    // How a test's child ends is for the test to judge.
    let is_child = |process: &ProcessInfo| suites.is_child_of_a_test(process.index);
    let mut by_run = vec![Vec::new(); metadata.runs.len()];
    for process in &metadata.processes {
        by_run[process.run.0].push(process);
        if is_child(process) {
            continue;
        }
        let last_scope = process.scopes.values().next_back().map(|scope| scope.kind);
        if let Some(fault) = passes.crashes[process.index].fault {
            failures.push(format!("The GPU faulted in process {}, with {}.", process.pid(), fault.error));
        } else if process.end.is_some() && matches!(last_scope, Some(ScopeKind::Test | ScopeKind::SetUp)) {
            failures.push(format!("Process {} ended before its tests did.", process.pid()));
        }
    }
    for (run, processes) in metadata.runs.iter().zip(&by_run) {
        if processes.is_empty() || !processes.iter().copied().all(is_child) {
            failures.extend(run_failure(run, processes));
        }
    }
    failures.dedup();
    failures
}

fn run_failure(run: &RunInfo, processes: &[&ProcessInfo]) -> Option<String> {
    match run.end {
        Some(end) if end.signal != 0 => {
            Some(format!("The program was killed by {}.", signal_name(end.signal)))
        }
        Some(end) if end.code != 0 => Some(format!("The program exited with code {}.", end.code)),
        None if processes.iter().any(|process| !process.is_paused()) => {
            Some("The program died, or still runs.".into())
        }
        _ => None,
    }
}

pub fn faults(Snapshot { metadata, passes, .. }: &Snapshot) -> Vec<Fault> {
    let rows = metadata.processes.iter().filter_map(|process| {
        let fault = passes.crashes[process.index].fault?;
        Some(Fault {
            pid: process.pid(),
            thread: fault.call.thread.0,
            api: metadata.known_text(fault.call.api),
            code: fault.call.result,
            error: fault.error,
        })
    });
    rows.collect()
}

/// Work that has no end time, and calls that never returned.
pub fn unfinished(Snapshot { metadata, passes, .. }: &Snapshot) -> Vec<Unfinished> {
    let kernel = |name| KernelName::new(metadata.texts.get(name)).short;
    let known = |stream: StreamId| if stream.0 == 0 { None } else { Some(stream.0) };
    let mut operations = Operations::new(Names::Short);
    let mut rows = Vec::new();
    for process in &metadata.processes {
        let pid = process.pid();
        let crash = &passes.crashes[process.index];
        for (&stream, tail) in &crash.streams {
            let is_followed = process.progress.contains_key(&stream) || crash.fault.is_some();
            for (index, op) in tail.unfinished.iter().enumerate() {
                if !is_followed && !op.awaits_time() {
                    continue;
                }
                let name = match op.work {
                    Work::Kernel { name, .. } => kernel(name),
                    Work::Transfer(transfer) => transfer.direction.label().into(),
                    _ => "graph".into(),
                };
                let suspect = index == 0 && tail.is_pinpointed;
                rows.push(Unfinished {
                    name: Some(name),
                    pid,
                    stream: known(stream),
                    returned: true,
                    suspect,
                    source: operations.source(metadata, process.index, op.stack),
                });
            }
        }
        for call in &process.in_flight {
            let name = if call.name == TextId::NONE {
                metadata.known_text(call.api)
            } else {
                Some(kernel(call.name))
            };
            let source = operations.source(metadata, process.index, call.stack);
            rows.push(Unfinished {
                name,
                pid,
                stream: known(call.stream),
                returned: false,
                suspect: false,
                source,
            });
        }
    }
    rows
}

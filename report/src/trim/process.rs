//! The records that restate one process: its totals, peaks and failures, and what its later records depend on.

use super::kernels::KeptKernels;
use crate::digest::{Digest, Tally};
use crate::metadata::ProcessInfo;
use crate::op::Subject;
use crate::snapshot::Snapshot;
use gputrace_trace::record::{
    Annotation, AnnotationKind, Call, Memory, MemoryAction, Other, Record, Scope, ScopeKind, Space, Verdict,
};
use gputrace_trace::units::{Correlation, Time};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

/// So many kernels of a process keep a tally of their own.
const TALLIES: usize = 256;

/// `tests` are the times of the scopes that are to stay.
pub fn records(
    snapshot: &Snapshot,
    process: &ProcessInfo,
    tests: &[Time],
    kernels: &KeptKernels,
) -> Vec<Record> {
    let work = Digest::Process(snapshot.process_work(process));
    let mut records = vec![process.process.into(), process.losses.into(), Record::Digest(work.into())];
    records.extend(process.devices.values().copied().map(Record::Device));
    records.extend(process.communicator_records());
    records.extend(process.timing.map(Record::Timing));
    records.extend(process.managed.map(Record::Managed));
    records.extend(process.windows.last().copied().map(Record::Window));
    add_tallies(snapshot, process, kernels, &mut records);
    add_scopes(process, tests, &mut records);
    if let Some(fault) = snapshot.passes.crashes[process.index].fault
        && !snapshot.suites.is_child_of_a_test(process.index)
    {
        // As a further part of a call, it is not counted again.
        let call = Call { continued: true, correlation: Correlation(0), ..fault.call };
        records.push(Other { call, ..Other::default() }.into());
    }
    let memory = &snapshot.holdings[process.index];
    // The stacks of a process that has ended are worth their room only for a post-mortem.
    let keeps_stacks = process.end.is_none() || memory.failures.last_word().is_some();
    if keeps_stacks {
        add_stacks(process, &mut records);
    }
    records.extend(memory.as_records(process.end.is_none(), keeps_stacks));
    if process.end.is_some() {
        add_peaks(snapshot, process, &mut records);
    } else {
        add_present_state(snapshot, process, kernels, &mut records);
    }
    // These count only in the last segment of a process.
    records.extend(process.in_flight.iter().copied().map(Record::InFlightCall));
    records.extend(process.stall.map(Record::Stall));
    records.extend(process.end.map(Record::ProcessEnd));
    records
}

/// A live view takes them from a process while it runs, and once more when it has ended.
fn add_tallies(snapshot: &Snapshot, process: &ProcessInfo, kernels: &KeptKernels, records: &mut Vec<Record>) {
    let Some(usage) = &snapshot.usage else { return };
    if process.end.is_some() && usage.last_call(process).is_none() {
        return;
    }
    let mut tallies = Vec::from_iter(usage.tallies(process));
    tallies.sort_by_key(|&(key, tally)| (Reverse((tally.time, tally.count)), key));
    let mut kept = BTreeMap::<_, Tally>::new();
    for (rank, ((device, subject), tally)) in tallies.into_iter().enumerate() {
        let subject = match subject {
            Subject::Kernel(name) => {
                Subject::Kernel(if rank < TALLIES { kernels.name_for(name) } else { kernels.other })
            }
            other => other,
        };
        kept.entry((device, subject)).or_default().merge(&tally);
    }
    let digests = kept.into_iter().map(|((device, subject), tally)| Digest::Tally(device, subject, tally));
    records.extend(digests.map(|digest| Record::Digest(digest.into())));
}

/// Those of `tests`, the last one, and the first if that says whose child the process is.
fn add_scopes(process: &ProcessInfo, tests: &[Time], records: &mut Vec<Record>) {
    let first = process.scopes.values().next();
    let inherited = first.filter(|scope| matches!(scope.kind, ScopeKind::Child | ScopeKind::Death));
    let mut times = BTreeSet::from_iter(tests.iter().copied());
    times.extend(inherited.map(|scope| scope.time));
    times.extend(process.scopes.keys().next_back());
    for &time in &times {
        records.push(process.scopes[&time].into());
        if let Some(&outcome) = process.verdicts.get(&time) {
            records.push(Verdict { test: time, outcome }.into());
        }
        // A scope lasts until the next.
        if let Some((&next, _)) = process.scopes.range((Bound::Excluded(time), Bound::Unbounded)).next()
            && !times.contains(&next)
        {
            records.push(Scope { time: next, kind: ScopeKind::Outside, ..Scope::default() }.into());
        }
    }
}

/// An allocation and a free that bring about each device's peak, and count as nothing else.
fn add_peaks(snapshot: &Snapshot, process: &ProcessInfo, records: &mut Vec<Record>) {
    for &device in process.devices.keys() {
        let bytes = snapshot.passes.memory[process.index].peak(device);
        if bytes.0 == 0 {
            continue;
        }
        let call = Call { device, continued: true, ..Call::default() };
        for action in [MemoryAction::Allocate, MemoryAction::Free] {
            let space = Space::Device;
            records.push(Memory { call, action, space, bytes, paused: true, ..Memory::default() }.into());
        }
    }
}

fn add_stacks(process: &ProcessInfo, records: &mut Vec<Record>) {
    let mut frames = Vec::from_iter(process.frames.values().copied());
    frames.sort_unstable_by_key(|frame| frame.id);
    records.extend(frames.into_iter().map(Record::Frame));
    let mut stacks = Vec::from_iter(process.stacks.values().copied());
    stacks.sort_unstable_by_key(|stack| stack.id);
    records.extend(stacks.into_iter().map(Record::Stack));
}

fn add_present_state(
    snapshot: &Snapshot,
    process: &ProcessInfo,
    kernels: &KeptKernels,
    records: &mut Vec<Record>,
) {
    let naming = |kind, id, name| Record::from(Annotation { kind, id, name, ..Annotation::default() });
    for (thread, &name) in &process.thread_names {
        records.push(naming(AnnotationKind::ThreadName, thread.0.into(), name));
    }
    for (stream, &name) in &process.stream_names {
        records.push(naming(AnnotationKind::StreamName, stream.0, name));
    }
    let mut resources = Vec::from_iter(process.resources.values().flatten().copied());
    resources.retain(|resources| kernels.name_for(resources.name) == resources.name);
    resources.sort_by_key(|resources| resources.name);
    records.extend(resources.into_iter().map(Record::KernelResources));
    records.extend(snapshot.graph_origins.as_records(process.index).into_iter().map(Record::GraphNode));
    records.extend(snapshot.unended_ranges[process.index.0].oldest.iter().copied().map(Record::Annotation));
    records.extend(snapshot.passes.memory[process.index].as_records().into_iter().map(Record::Memory));
}

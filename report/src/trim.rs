//! The records that replace the older part of a trace when `--max-size` trims it.

use crate::analysis::Analysis;
use crate::attribute::Selection;
use crate::digest::{Digest, Extrapolation};
use crate::error::Error;
use crate::metadata::ProcessInfo;
use crate::passes::Passes;
use crate::passes::estimates::Subject;
use crate::read::Input;
use crate::snapshot::Snapshot;
use crate::stats::sum_counts;
use gputrace_trace::file::Origin;
use gputrace_trace::record::{Annotation, AnnotationKind, Record};
use gputrace_trace::text::Texts;
use gputrace_trace::units::Key;
use std::path::Path;

pub struct Digests {
    pub strings: Texts,
    /// Those of the run, and then those of each process that still lives.
    pub records: Vec<(Key, Vec<Record>)>,
}

impl Digests {
    /// For the calls in the first `length` bytes of the trace at `path`.
    pub fn of(path: &Path, length: u64) -> Result<Self, Error> {
        let input = Input::open(path)?.detailed_until(length);
        let snapshot = Analysis::new(vec![input], Selection::default()).finish()?;
        let mut records = vec![(Origin::RUN, run_records(&snapshot))];
        for process in &snapshot.metadata.processes {
            if process.end.is_none() {
                records.push((process.key, process_records(process, &snapshot.passes)));
            }
        }
        Ok(Self { strings: snapshot.metadata.texts, records })
    }
}

fn run_records(snapshot: &Snapshot) -> Vec<Record> {
    let mut records = Vec::from_iter(snapshot.metadata.runs[0].run.map(Record::Run));
    records.extend(snapshot.metadata.notes.iter().copied().map(Record::Note));
    records.extend(digests(snapshot).into_iter().map(|digest| Record::Digest(digest.into())));
    records
}

fn digests(Snapshot { metadata, passes, .. }: &Snapshot) -> Vec<Digest> {
    let mut digests = Vec::new();
    for (&name, kernel) in &passes.kernels.by_name {
        let estimate = passes.estimates.of(Subject::Kernel(name), &kernel.times).unwrap_or_default();
        let extrapolation = Extrapolation {
            time: estimate.total.saturating_sub(kernel.times.total().unwrap_or_default()),
            error: estimate.error,
            inferred: estimate.inferred,
        };
        digests.push(Digest::Kernel {
            name,
            count: kernel.count,
            times: kernel.times.digest(),
            extrapolation,
        });
    }
    for (&api, calls) in &passes.calls.by_function {
        digests.push(Digest::Calls { api, failed: calls.failed, times: calls.times.digest() });
    }
    for (&direction, totals) in &passes.transfers.by_direction {
        digests.push(Digest::Transfers { direction, traffic: totals.traffic, times: totals.times.digest() });
    }
    for (&direction, totals) in &passes.transfers.migrations {
        digests.push(Digest::Migrations { direction, traffic: totals.traffic, times: totals.times.digest() });
    }
    let ended = metadata.processes.iter().filter(|process| process.end.is_some());
    let dropped = ended.map(|process| process.losses.operations).chain([passes.timing.dropped_earlier]);
    let (_, detail_from) = metadata.runs[0].extent.unwrap_or_default();
    digests.extend([
        Digest::Replays {
            count: passes.graphs.replays.count,
            opaque: passes.graphs.opaque_replays,
            kernels: passes.graphs.kernels,
            times: passes.graphs.replays.times.digest(),
        },
        Digest::Syncs(passes.waits.syncs.digest()),
        Digest::BlockingCopies(passes.waits.blocking_copies.digest()),
        Digest::Run {
            allocations: passes.allocations.count,
            detail_from,
            dropped: sum_counts(dropped),
            corrected: passes.timing.corrected,
        },
    ]);
    digests
}

/// What the later records of a process depend on.
fn process_records(process: &ProcessInfo, passes: &Passes) -> Vec<Record> {
    let naming = |kind, id, name| Record::from(Annotation { kind, id, name, ..Annotation::default() });
    let mut records: Vec<Record> = vec![process.process.into(), process.losses.into()];
    records.extend(process.devices.values().copied().map(Record::Device));
    records.extend(process.timing.map(Record::Timing));
    records.extend(process.scopes.values().next_back().copied().map(Record::Scope));
    records.extend(process.windows.last().copied().map(Record::Window));
    for (thread, &name) in &process.thread_names {
        records.push(naming(AnnotationKind::ThreadName, thread.0.into(), name));
    }
    for (stream, &name) in &process.stream_names {
        records.push(naming(AnnotationKind::StreamName, stream.0, name));
    }
    records.extend(passes.memory[process.index].as_records().into_iter().map(Record::Memory));
    records
}

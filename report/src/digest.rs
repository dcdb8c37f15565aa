//! The totals that stand for the older part of a trace when it is trimmed.

use crate::measure::{Totals, Transfers};
use crate::read::{Context, Error, Input};
use crate::{Selection, Study};
use gputrace_trace::file::Origin;
use gputrace_trace::record::{Annotation, AnnotationKind, Digest, DigestKind, Record};
use gputrace_trace::text::StringTable;
use gputrace_trace::units::{Key, Time};
use std::path::Path;

/// The records that replace the first part of a trace.
pub struct Digests {
    pub strings: StringTable,
    /// Those of the run, and then those of each process that still lives.
    pub records: Vec<(Key, Vec<Record>)>,
}

impl Digests {
    /// For the calls in the first `length` bytes of the trace at `path`.
    pub fn of(path: &Path, length: u64) -> Result<Self, Error> {
        let input = Input::open(path)?.detailed_until(length);
        let Study { context, totals, .. } = Study::new(vec![input], Selection::default())?;
        let mut records = vec![(Origin::RUN, of_run(&context, &totals))];
        records.extend(of_processes(&context, &totals));
        Ok(Self { strings: context.texts, records })
    }
}

fn of_run(context: &Context, totals: &Totals) -> Vec<Record> {
    let run = &context.runs[0];
    let of_transfers = |kind, (&direction, it): (_, &Transfers)| Digest {
        direction,
        count: it.count,
        timed_count: it.timed,
        amounts: [it.bytes, it.pageable_bytes, it.timed_bytes].into(),
        ..it.times.digest(kind)
    };
    let kernels = totals.kernels.iter().map(|(&name, it)| {
        let estimate = totals.estimate(crate::measure::Subject::Kernel(name), &it.times).unwrap_or_default();
        let unmeasured = estimate.total.0.saturating_sub(it.times.total().unwrap_or_default().0);
        Digest {
            name,
            count: it.count,
            amounts: [unmeasured, estimate.error.0, estimate.inferred].into(),
            ..it.times.digest(DigestKind::Kernel)
        }
    });
    let calls = totals.calls.iter().map(|(&name, it)| Digest {
        name,
        count: it.failed,
        ..it.times.digest(DigestKind::Call)
    });
    let gone = context.processes.iter().filter(|it| it.end.is_some()).map(|it| it.losses.operations);
    let whole = [
        Digest {
            count: totals.replays.count,
            amounts: [totals.opaque_replays, totals.graph_kernels, 0].into(),
            ..totals.replays.times.digest(DigestKind::Replays)
        },
        totals.syncs.digest(DigestKind::Syncs),
        totals.blocking_copies.digest(DigestKind::BlockingCopies),
        Digest {
            kind: DigestKind::Run,
            count: totals.allocations,
            amounts: [
                run.extent.unwrap_or_default().1.0,
                crate::measure::sum(gone.chain([totals.dropped_earlier])),
                totals.corrected,
            ]
            .into(),
            ..Digest::default()
        },
    ];
    let transfers = totals.transfers.iter().map(|it| of_transfers(DigestKind::Transfer, it));
    let migrations = totals.migrations.iter().map(|it| of_transfers(DigestKind::Migration, it));
    let digests = kernels.chain(calls).chain(transfers).chain(migrations).chain(whole).map(Record::from);
    run.run
        .map(Record::from)
        .into_iter()
        .chain(context.notes.iter().map(|&it| it.into()))
        .chain(digests)
        .collect()
}

/// What the later records of each process that still lives depend on.
fn of_processes<'a>(
    context: &'a Context,
    totals: &'a Totals,
) -> impl Iterator<Item = (Key, Vec<Record>)> + 'a {
    context.processes.iter().zip(&totals.processes).filter(|(info, _)| info.end.is_none()).map(
        |(info, own)| {
            let name = |kind, id, name| Record::from(Annotation { kind, id, name, ..Annotation::default() });
            let mut records: Vec<Record> = vec![info.process.into(), info.losses.into()];
            records.extend(
                info.devices.values().map(|&it| Record::from(it)).chain(info.timing.map(Record::from)),
            );
            records.extend(
                info.scope_at(Time(u64::MAX))
                    .map(|&it| Record::from(it))
                    .into_iter()
                    .chain(info.windows.last().map(|&it| it.into())),
            );
            records.extend(
                info.thread_names
                    .iter()
                    .map(|(id, &text)| name(AnnotationKind::ThreadName, id.0.into(), text)),
            );
            records.extend(
                info.stream_names.iter().map(|(id, &text)| name(AnnotationKind::StreamName, id.0, text)),
            );
            records.extend(own.memory.replay().map(Record::from));
            (info.key, records)
        },
    )
}

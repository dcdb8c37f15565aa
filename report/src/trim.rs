//! Keeps a growing trace within a size, by folding its older part into totals.
//!
//! The new file is made beside the old one, on a thread of its own, and then takes its name.

use crate::measure::{Totals, Transfers};
use crate::read::{Context, Input};
use crate::{Selection, Study};
use gputrace_trace::file::{self, Origin, Reader, SegmentBuilder};
use gputrace_trace::output::Output;
use gputrace_trace::record::{Annotation, Digest, DigestKind, Record, Sign};
use gputrace_trace::units::{Bytes, Key, Time};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use tempfile::NamedTempFile;

struct Shorter {
    file: NamedTempFile,
    /// Its size, without what the trace grew by while it was made.
    trimmed: u64,
    /// How much of the old file it stands for.
    covered: u64,
}

pub struct Trimmer {
    limit: Bytes,
    working: Option<JoinHandle<io::Result<Shorter>>>,
    /// The size at which to trim next.
    due: u64,
}

impl Trimmer {
    /// Two thirds of the limit are for the trace, and the rest for its successor.
    pub fn new(limit: Bytes) -> Self {
        Self { limit, working: None, due: limit.0 / 3 * 2 }
    }

    /// True if `output` has become another file. The caller must be its only writer of segments of processes.
    pub fn poll(&mut self, output: &Output) -> io::Result<bool> {
        let size = output.size()?;
        if self.working.is_none() && size >= self.due {
            let (path, kept) = (output.path.clone(), self.limit.0 / 4);
            // After a failure, or if the totals alone are too large, the next try is not at once.
            self.due = size + self.limit.0 / 8;
            self.working = Some(std::thread::Builder::new().spawn(move || shorten(path, size, kept))?);
        }
        // Near the limit, the rings have to hold what comes.
        let is_urgent = size >= self.limit.0 / 10 * 9;
        let Some(working) = self.working.take_if(|it| is_urgent || it.is_finished()) else {
            return Ok(false);
        };
        let Shorter { file: shorter, trimmed, covered } =
            working.join().map_err(|_| io::Error::other("an internal error"))??;
        copy(&output.path, covered, u64::MAX, shorter.as_file())?;
        output.switch_to(shorter.path())?;
        self.due = (self.limit.0 / 3 * 2).max(trimmed + self.limit.0 / 8);
        Ok(true)
    }

    /// Trims until none is due, so that the trace ends within its limit and no draft is left behind.
    pub fn finish(&mut self, output: &Output) -> io::Result<()> {
        while self.poll(output)? || self.working.is_some() {
            std::thread::sleep(gputrace_trace::drain::POLL);
        }
        Ok(())
    }
}

fn copy(path: &Path, from: u64, to: u64, mut out: &File) -> io::Result<u64> {
    let mut source = File::open(path)?;
    source.seek(SeekFrom::Start(from))?;
    io::copy(&mut source.take(to - from), &mut out)
}

/// Folds all but the last `kept` of the first `size` bytes.
fn shorten(path: PathBuf, size: u64, kept: u64) -> io::Result<Shorter> {
    let mut reader = Reader::new(File::open(&path)?).map_err(io::Error::other)?;
    while reader.position() < size - kept && reader.next_segment()?.is_some() {}
    let cut = reader.position();
    let input = Input::open(&path).map_err(io::Error::other)?.detailed_until(cut);
    let Study { context, totals, .. } =
        Study::new(vec![input], Selection::default()).map_err(io::Error::other)?;
    let folder = path.canonicalize()?.parent().map(Path::to_owned).unwrap_or_default();
    let mut shorter = tempfile::Builder::new().prefix(".gputrace-").tempfile_in(folder)?;
    shorter.write_all(&file::header(reader.run))?;
    let source = |id| context.texts.get(id).to_vec();
    for (process, records) in
        std::iter::once((Origin::RUN, of_run(&context, &totals))).chain(of_processes(&context, &totals))
    {
        // A drain numbers its batches from 1.
        for (part, records) in (0..).zip(records.chunks(1 << 12)) {
            let mut segment = SegmentBuilder::new(&source);
            records.iter().for_each(|record| segment.push(record));
            shorter.write_all(&segment.finish(Origin { process, batch: 0, part }))?;
        }
    }
    let trimmed = shorter.stream_position()? + size.saturating_sub(cut);
    let covered = cut + copy(&path, cut, u64::MAX, shorter.as_file())?;
    Ok(Shorter { file: shorter, trimmed, covered })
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
            let name = |sign, id, name| Record::from(Annotation { sign, id, name, ..Annotation::default() });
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
                info.thread_names.iter().map(|(id, &text)| name(Sign::ThreadName, id.0.into(), text)),
            );
            records.extend(info.stream_names.iter().map(|(id, &text)| name(Sign::StreamName, id.0, text)));
            records.extend(own.memory.replay().map(Record::from));
            (info.key, records)
        },
    )
}

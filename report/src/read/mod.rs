//! Reads traces as a stream of operations.

mod clocks;
mod context;
mod entry;
mod index;
mod input;
mod join;
mod op;
mod queue;
mod scan;
mod telemetry;

pub use context::{Context, ProcessInfo, RunInfo};
pub use input::Input;
pub use op::{Interval, MemoryChange, Op, Transfer, Work};
pub use telemetry::{GAUGES, Telemetry, gauges};

use gputrace_trace::file::ReadError;
use gputrace_trace::record::{Record, Sample};
use scan::{Facts, Found, scan};
use std::io;
use std::path::PathBuf;
use std::sync::mpsc::sync_channel;

/// How many findings of a scan may wait to be taken in.
const AHEAD: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {}", crate::show::printable_path(.0), .1)]
    Read(PathBuf, ReadError),
    #[error("cannot write the report: {0}")]
    Write(#[from] io::Error),
    #[error("cannot write {}: {}", crate::show::printable_path(.0), .1)]
    Export(PathBuf, io::Error),
}

pub enum Item<'a> {
    /// With the index of its process.
    Op(usize, &'a Op),
    /// Of the last run so far.
    Sample(&'a Sample),
    /// The part of all files that has been read.
    Progress(f64),
    EndOfFile,
}

/// Passes every operation to `visit`, each process's in the order of their calls. An error ends the reading.
pub fn read(
    mut inputs: Vec<Input>,
    visit: &mut impl FnMut(&Context, Item<'_>) -> io::Result<()>,
) -> Result<Context, Error> {
    let mut context = Context::default();
    let mut take = |found| take(&mut context, found, visit);
    let threaded = std::thread::scope(|scope| {
        let ((sender, receiver), inputs) = (sync_channel(AHEAD), &mut inputs);
        let scan = move || scan(std::mem::take(inputs), &mut |found| sender.send(found).is_ok());
        let scanning = std::thread::Builder::new().spawn_scoped(scope, scan).ok()?;
        let taken = receiver.into_iter().try_for_each(&mut take);
        Some((taken, scanning.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
    });
    // The process may be at its limit of threads.
    let (taken, scanned) = threaded.unwrap_or_else(|| {
        let mut failure = None;
        let scanned = scan(inputs, &mut |found| {
            failure = failure.take().or_else(|| take(found).err());
            failure.is_none()
        });
        (failure.map_or(Ok(()), Err), scanned)
    });
    taken?;
    scanned.map(|()| context)
}

/// The second half of a reading.
fn take(
    context: &mut Context,
    found: Found,
    visit: &mut impl FnMut(&Context, Item<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let run = context.runs.len().saturating_sub(1);
    match found {
        Found::File(path) => context.runs.push(RunInfo { path, ..RunInfo::default() }),
        Found::Skipped(path, why) => context.skipped.push((path, why)),
        Found::Segment(Facts { process, texts, records, extent, progress }) => {
            visit(context, Item::Progress(progress))?;
            for text in texts {
                context.texts.intern(&text);
            }
            extent.into_iter().for_each(|time| context.runs[run].witness(time));
            let process = process.map(|(number, key)| context.begin_segment(number, key));
            for record in records {
                context.absorb(process, record);
                if let (Record::Sample(sample), None) = (&record, process) {
                    visit(context, Item::Sample(sample))?;
                }
            }
        }
        Found::Ops(number, ops) => ops.iter().try_for_each(|op| visit(context, Item::Op(number, op)))?,
        Found::Unjoined(number, count) => context.processes[number].unjoined = count,
        Found::End(damaged) => {
            context.runs[run].damaged = damaged;
            visit(context, Item::EndOfFile)?;
        }
    }
    Ok(())
}

//! Reads traces as a stream of operations.

mod context;
mod input;
mod join;
mod op;
mod queue;
mod telemetry;

pub use context::{Context, ProcessInfo, RunInfo};
pub use input::Input;
pub use op::{Interval, Op, Work};
pub use telemetry::{GAUGES, Telemetry, gauges};

use gputrace_trace::file::{Origin, ReadError, Reader};
use gputrace_trace::record::{Record, Sample, Sign};
use gputrace_trace::units::Key;
use join::Joiner;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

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

/// An error ends the reading.
pub type Visit<'a> = dyn FnMut(&Context, Item<'_>) -> io::Result<()> + 'a;

/// Passes every operation to `visit`, each process's in the order of their calls.
pub fn read(inputs: Vec<Input>, visit: &mut Visit<'_>) -> Result<Context, Error> {
    let mut context = Context::default();
    let (mut before, all) = (0, inputs.iter().map(Input::length).sum::<u64>().max(1));
    for input in inputs {
        let (path, length, detail) = (input.path.clone(), input.length(), input.detail);
        match input.into_reader()? {
            Ok(reader) => {
                read_one(&path, reader, detail, &mut context, visit, &|at| (before + at) as f64 / all as f64)?
            }
            Err(why) => context.skipped.push((path, why)),
        }
        before += length;
        visit(&context, Item::EndOfFile)?;
    }
    Ok(context)
}

fn read_one(
    path: &Path,
    mut reader: Reader<io::Take<File>>,
    detail: u64,
    context: &mut Context,
    visit: &mut Visit<'_>,
    progress: &dyn Fn(u64) -> f64,
) -> Result<(), Error> {
    let run = context.runs.len();
    context.runs.push(RunInfo { path: path.into(), ..RunInfo::default() });
    let mut processes = BTreeMap::<Key, (usize, Joiner)>::new();
    let mut records = Vec::new();
    while let Some(segment) = reader.next_segment().map_err(|error| Error::Read(path.into(), error.into()))? {
        visit(context, Item::Progress(progress(reader.position())))?;
        segment.records(&mut context.texts, |record| records.push(record));
        let is_beyond = reader.position() > detail;
        if is_beyond {
            if !processes.contains_key(&segment.origin.process) {
                records.clear();
                continue;
            }
            records.retain(|record| {
                matches!(record, Record::Span(it) if it.correlation.0 != 0)
                    || matches!(record, Record::Clock(_))
            });
        }
        if segment.origin.process == Origin::RUN {
            for record in records.drain(..) {
                context.absorb(None, record);
                if let Record::Sample(sample) = &record {
                    visit(context, Item::Sample(sample))?;
                }
            }
            continue;
        }
        let (index, joiner) = processes.entry(segment.origin.process).or_insert_with(|| {
            let mut process = ProcessInfo::default();
            (process.run, process.key) = (run, segment.origin.process);
            context.processes.push(process);
            (context.processes.len() - 1, Joiner::default())
        });
        context.processes[*index].begin_segment();
        records.drain(..).for_each(|record| take(context, *index, joiner, record));
        joiner.calls_missing |= context.processes[*index].losses.operations > 0;
        let info = &context.processes[*index];
        joiner.has_pauses = !info.windows.is_empty()
            || info.is_sampled()
            || is_beyond
            || context.runs[run].detail_from.is_some();
        joiner.is_whole = is_beyond || context.processes[*index].end.is_some_and(|end| end.orderly);
        let has_ended = context.processes[*index].end.is_some();
        emit(context, *index, joiner, if has_ended { Joiner::finish } else { Joiner::advance }, visit)?;
    }
    context.runs[run].damaged = reader.damaged;
    let mut rest: Vec<_> = processes.into_values().collect();
    rest.sort_unstable_by_key(|(index, _)| *index);
    rest.iter().for_each(|(index, _)| context.processes[*index].forget_clocks());
    rest.iter_mut().try_for_each(|(index, joiner)| emit(context, *index, joiner, Joiner::finish, visit))
}

fn take(context: &mut Context, index: usize, joiner: &mut Joiner, record: Record) {
    let process = &context.processes[index];
    if let Record::Span(span) = record {
        joiner.span(span.correlation, Op::observed(&span, process.place(&span)));
    } else if let Some(op @ Op { call: Some(call), .. }) = Op::called(record) {
        let run = &mut context.runs[process.run];
        run.witness(call.start);
        run.witness(call.start + call.duration);
        joiner.call(op);
    } else if let Record::Annotation(it) = record
        && !matches!(it.sign, Sign::ThreadName | Sign::StreamName)
    {
        joiner.lone(Op::annotating(it));
    } else {
        context.absorb(Some(index), record);
    }
}

fn emit(
    context: &mut Context,
    index: usize,
    joiner: &mut Joiner,
    step: impl FnOnce(&mut Joiner, &mut dyn FnMut(&Op)),
    visit: &mut Visit<'_>,
) -> Result<(), Error> {
    let mut outcome = Ok(());
    step(joiner, &mut |op| {
        if outcome.is_ok() {
            outcome = visit(context, Item::Op(index, op));
        }
    });
    context.processes[index].unjoined = joiner.unjoined;
    Ok(outcome?)
}

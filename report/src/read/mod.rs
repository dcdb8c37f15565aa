//! Reads traces as a stream of operations.

mod context;
mod join;
mod op;
mod queue;
mod telemetry;

pub use context::{Context, ProcessInfo, RunInfo};
pub use op::{Op, Work};
pub use telemetry::{GAUGES, Telemetry};

use gputrace_trace::file::{Origin, ReadError, Reader};
use gputrace_trace::output::Output;
use gputrace_trace::record::{Record, Sign};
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
}

/// A trace file to report on.
pub struct Input {
    path: PathBuf,
    /// An ordinary file is opened only when its turn comes, as there may be thousands.
    reader: Option<Reader<File>>,
}

impl Input {
    /// Checks that `path` is a trace.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let reader = open(path)?;
        Ok(Self { path: path.into(), reader: (!path.is_file()).then_some(reader) })
    }

    /// The paths of the traces in a folder and below it. There is at least one.
    pub fn traces_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let failed = |error: io::Error| Error::Read(folder.into(), error.into());
        let (mut traces, mut folders) = (Vec::new(), vec![folder.to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir().map_err(failed)? {
                let entry = entry.map_err(failed)?;
                if entry.file_type().is_ok_and(|it| it.is_dir()) {
                    folders.push(entry.path());
                } else if entry.path().extension().is_some_and(|it| it == "gtrace") {
                    traces.push(entry.path());
                }
            }
        }
        traces.sort();
        if traces.is_empty() {
            Err(failed(io::Error::other("the folder has no .gtrace file")))
        } else {
            Ok(traces)
        }
    }

    /// The trace that has just been written, even if the program moved or removed it.
    pub fn from_output(output: Output) -> Result<Self, Error> {
        let path = output.path.clone();
        let reader = output.into_contents().map_err(ReadError::from).and_then(Reader::new);
        Ok(Self { reader: Some(reader.map_err(|error| Error::Read(path.clone(), error))?), path })
    }
}

fn open(path: &Path) -> Result<Reader<File>, Error> {
    let file = File::open(path).map_err(ReadError::from);
    file.and_then(Reader::new).map_err(|error| Error::Read(path.into(), error))
}

/// Takes an operation and the index of its process. An error ends the reading.
pub type Visit<'a> = dyn FnMut(&Context, usize, &Op) -> io::Result<()> + 'a;

/// Passes every operation to `visit`, each process's in the order of their calls.
pub fn read(inputs: Vec<Input>, visit: &mut Visit<'_>) -> Result<Context, Error> {
    let mut context = Context::default();
    for Input { path, reader } in inputs {
        let reader = reader.map_or_else(|| open(&path), Ok)?;
        read_one(&path, reader, &mut context, visit)?;
    }
    Ok(context)
}

fn read_one(
    path: &Path,
    mut reader: Reader<File>,
    context: &mut Context,
    visit: &mut Visit<'_>,
) -> Result<(), Error> {
    let run = context.runs.len();
    context.runs.push(RunInfo { path: path.into(), ..RunInfo::default() });
    let mut processes = BTreeMap::<Key, (usize, Joiner)>::new();
    let mut records = Vec::new();
    while let Some(segment) = reader.next_segment().map_err(|error| Error::Read(path.into(), error.into()))? {
        segment.records(&mut context.texts, |record| records.push(record));
        if segment.origin.process == Origin::RUN {
            records.drain(..).for_each(|record| context.absorb(None, record));
            continue;
        }
        let (index, joiner) = processes.entry(segment.origin.process).or_insert_with(|| {
            let mut process = ProcessInfo::default();
            process.run = run;
            context.processes.push(process);
            (context.processes.len() - 1, Joiner::default())
        });
        context.processes[*index].begin_segment();
        records.drain(..).for_each(|record| take(context, *index, joiner, record));
        joiner.calls_missing |= context.processes[*index].losses.operations > 0;
        joiner.has_pauses = !context.processes[*index].windows.is_empty();
        joiner.is_whole = context.processes[*index].end.is_some_and(|end| end.orderly);
        let has_ended = context.processes[*index].end.is_some();
        emit(context, *index, joiner, if has_ended { Joiner::finish } else { Joiner::advance }, visit)?;
    }
    context.runs[run].damaged = reader.damaged;
    let mut rest: Vec<_> = processes.into_values().collect();
    rest.sort_unstable_by_key(|(index, _)| *index);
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
            outcome = visit(context, index, op);
        }
    });
    context.processes[index].unjoined = joiner.unjoined;
    Ok(outcome?)
}

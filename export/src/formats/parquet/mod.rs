//! A folder of Parquet tables, partitioned by rank. docs/clusters.md has the layout.
//!
//! Each file belongs to one process, and takes its name when it is complete. So the hosts of a job can all export into
//! one folder at once.

mod dictionary;
mod operations;
mod side_tables;
mod table;
mod trace;

use super::{Format, Writer};
use crate::Exported;
use crate::draft::Draft;
use gputrace_report::attribute::Selection;
use gputrace_report::metadata::{Metadata, ProcessIndex};
use gputrace_report::text::counted;
use gputrace_report::{Analysis, Error, Input, Progress, printable_path};
use std::collections::BTreeMap;
use std::io;
use std::panic::resume_unwind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::thread::{Builder, ScopedJoinHandle};
use trace::{TABLES, TraceTables};

pub const FORMAT: Format = Format {
    name: "parquet",
    extensions: &["parquet"],
    about: "A folder of tables by rank, for DuckDB and Spark",
    next_step: "query it with DuckDB or Spark, as docs/clusters.md shows",
    writer: Writer::Traces(write),
};

/// The files that an export replaces together: those of a rank, or of a host's processes that have none.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Owner {
    Rank(u32),
    Host(String),
}

impl Owner {
    fn of(metadata: &Metadata, process: ProcessIndex) -> Self {
        let host = metadata.texts.get(metadata.run_of(process).host()).iter().take(100);
        let safe = |&byte: &u8| if byte.is_ascii_alphanumeric() || byte == b'-' { byte.into() } else { '_' };
        metadata.process(process).rank().map_or_else(|| Self::Host(host.map(safe).collect()), Self::Rank)
    }

    fn file(&self, folder: &Path, table: &str, part: u32) -> PathBuf {
        folder.join(match self {
            Self::Rank(rank) => format!("{table}/rank={rank}/part-{part}.parquet"),
            Self::Host(host) => format!("{table}/rank=-1/host-{host}.{part}.parquet"),
        })
    }
}

/// How many traces are read at once. Memory grows with this, and not with their number.
const READERS: usize = 2;

/// One trace's files, which have no names yet.
struct Converted {
    processes: Vec<(Owner, [Draft; TABLES.len()])>,
    warnings: Vec<String>,
}

fn convert(
    input: Input,
    selection: &Selection,
    folder: &Path,
    progress: Progress<'_>,
) -> Result<Converted, Error> {
    let mut analysis = Analysis::new(vec![input], selection.clone());
    analysis.keep_each_step();
    if analysis.can_read_twice() {
        analysis.read_symbols_first()?;
    }
    let mut tables = TraceTables::new(folder).map_err(io::Error::from)?;
    let snapshot = analysis.finish_with(&mut tables, progress)?;
    let processes = tables.finish(&snapshot).map_err(io::Error::from)?.into_iter();
    let processes = processes.map(|(process, files)| (Owner::of(&snapshot.metadata, process), files));
    Ok(Converted { processes: processes.collect(), warnings: snapshot.warnings() })
}

struct Export<'a> {
    folder: &'a Path,
    /// The traces that no reader has taken yet.
    waiting: std::vec::IntoIter<Input>,
    done: usize,
    /// How many processes each has had in this export.
    parts: BTreeMap<Owner, u32>,
    /// Each with the first trace that it is about, and their number.
    warnings: BTreeMap<String, (PathBuf, u64)>,
    unread: Vec<Error>,
}

impl Export<'_> {
    /// It fails only if the folder cannot be written.
    fn publish(&mut self, trace: PathBuf, converted: Result<Converted, Error>) -> io::Result<()> {
        self.done += 1;
        let Converted { processes, warnings } = match converted {
            Ok(converted) => converted,
            Err(Error::Write(error)) => return Err(error),
            Err(error) => {
                self.unread.push(error);
                return Ok(());
            }
        };
        for (owner, files) in processes {
            let parts = self.parts.entry(owner.clone()).or_default();
            for (table, file) in TABLES.into_iter().zip(files) {
                file.publish_as(&owner.file(self.folder, table, *parts))?;
            }
            *parts += 1;
        }
        for warning in warnings {
            let (first, traces) = self.warnings.entry(warning).or_insert((trace.clone(), 0));
            *first = trace.clone().min(std::mem::take(first));
            *traces += 1;
        }
        Ok(())
    }

    /// An earlier export may have had more processes of a rank.
    fn remove_stale_parts(&self) -> io::Result<()> {
        for ((owner, &parts), table) in self.parts.iter().flat_map(|owner| TABLES.map(|table| (owner, table)))
        {
            let stale =
                (parts..).map(|part| owner.file(self.folder, table, part)).take_while(|file| file.exists());
            Vec::from_iter(stale).into_iter().rev().try_for_each(std::fs::remove_file)?;
        }
        Ok(())
    }
}

/// Exports traces until none is waiting. `progress` is told how many are done.
fn read_traces(export: &Mutex<Export<'_>>, selection: &Selection, progress: Progress<'_>) -> io::Result<()> {
    let lock = || export.lock().unwrap_or_else(PoisonError::into_inner);
    loop {
        let mut shared = lock();
        let Some(input) = shared.waiting.next() else { return Ok(()) };
        let (folder, done, trace) = (shared.folder, shared.done as f64, input.path().to_owned());
        drop(shared);
        let converted = convert(input, selection, folder, &|part| progress(done + part));
        let mut shared = lock();
        shared.publish(trace, converted).inspect_err(|_| shared.waiting = Default::default())?;
    }
}

fn write(
    inputs: Vec<Input>,
    selection: &Selection,
    folder: &Path,
    progress: Progress<'_>,
) -> Result<Exported, Error> {
    let failed = |error| Error::Export(folder.into(), error);
    if folder.exists() && !folder.is_dir() {
        return Err(failed(io::Error::other("it is not a folder")));
    }
    std::fs::create_dir_all(folder).map_err(failed)?;
    let count = inputs.len();
    let export = Mutex::new(Export {
        folder,
        waiting: inputs.into_iter(),
        done: 0,
        parts: BTreeMap::new(),
        warnings: BTreeMap::new(),
        unread: Vec::new(),
    });
    let outcome = std::thread::scope(|scope| {
        let start = |_| Builder::new().spawn_scoped(scope, || read_traces(&export, selection, &|_| {})).ok();
        let others = Vec::from_iter((1..READERS.min(count)).filter_map(start));
        let own = read_traces(&export, selection, &|done| progress(done / count as f64));
        let join = |other: ScopedJoinHandle<'_, _>| other.join().unwrap_or_else(|panic| resume_unwind(panic));
        others.into_iter().map(join).fold(own, Result::and)
    });
    outcome.map_err(failed)?;
    let mut export = export.into_inner().unwrap_or_else(PoisonError::into_inner);
    export.unread.sort_by_cached_key(Error::to_string);
    if export.unread.len() == count
        && let Some(error) = export.unread.pop()
    {
        return Err(error);
    }
    export.remove_stale_parts().map_err(failed)?;
    let told = export.warnings.into_iter().map(|(warning, (trace, traces))| match printable_path(&trace) {
        trace if count == 1 || warning.contains(&trace) => warning,
        trace if traces == 1 => format!("{trace}: {warning}"),
        trace => format!("{trace} and {}: {warning}", counted(traces - 1, "more trace")),
    });
    let warnings = export.unread.iter().map(|error| format!("skipped: {error}")).chain(told).collect();
    Ok(Exported { files: vec![folder.into()], warnings })
}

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
use crate::{Exported, warnings};
use gputrace_report::attribute::Selection;
use gputrace_report::metadata::{Metadata, ProcessIndex};
use gputrace_report::text::counted;
use gputrace_report::{Analysis, Error, Input, Names, Progress, printable_path};
use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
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

struct Export<'a> {
    folder: &'a Path,
    /// How many processes each has had in this export.
    parts: BTreeMap<Owner, u32>,
    /// Each with the first trace that it is about, and their number.
    warnings: BTreeMap<String, (PathBuf, u64)>,
}

impl Export<'_> {
    fn add(&mut self, input: Input, selection: &Selection, progress: Progress<'_>) -> Result<(), Error> {
        let path = input.path().to_owned();
        let mut analysis = Analysis::new(vec![input], selection.clone());
        analysis.keep_each_step();
        if analysis.can_read_twice() {
            analysis.read_symbols_first()?;
        }
        let mut tables = TraceTables::new(self.folder).map_err(io::Error::from)?;
        let snapshot = analysis.finish_with(&mut tables, progress)?;
        let report = snapshot.report(Names::Short);
        for (process, files) in tables.finish(&snapshot, &report).map_err(io::Error::from)? {
            let owner = Owner::of(&snapshot.metadata, process);
            let parts = self.parts.entry(owner.clone()).or_default();
            for (table, file) in TABLES.into_iter().zip(files) {
                file.publish_as(&owner.file(self.folder, table, *parts))?;
            }
            *parts += 1;
        }
        warnings(&FORMAT, &report).into_iter().for_each(|warning| self.warn(&path, warning));
        Ok(())
    }

    fn warn(&mut self, trace: &Path, warning: String) {
        self.warnings.entry(warning).or_insert((trace.into(), 0)).1 += 1;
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

/// The traces are read one by one, so memory does not grow with their number.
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
    let mut export = Export { folder, parts: BTreeMap::new(), warnings: BTreeMap::new() };
    let (count, mut unread) = (inputs.len(), Vec::new());
    for (done, input) in inputs.into_iter().enumerate() {
        match export.add(input, selection, &|part| progress((done as f64 + part) / count as f64)) {
            Ok(()) => {}
            Err(Error::Write(error)) => return Err(failed(error)),
            Err(error) => unread.push(error),
        }
    }
    if unread.len() == count
        && let Some(error) = unread.pop()
    {
        return Err(error);
    }
    export.remove_stale_parts().map_err(failed)?;
    let told = export.warnings.into_iter().map(|(warning, (trace, traces))| match printable_path(&trace) {
        trace if count == 1 || warning.contains(&trace) => warning,
        trace if traces == 1 => format!("{trace}: {warning}"),
        trace => format!("{trace} and {}: {warning}", counted(traces - 1, "more trace")),
    });
    let warnings = unread.iter().map(|error| format!("skipped: {error}")).chain(told).collect();
    Ok(Exported { files: vec![folder.into()], warnings })
}

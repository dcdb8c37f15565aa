//! To add a format, write a file here with a `FORMAT`, and add its name to the list at the end.

use crate::Exported;
use crate::timeline::Sink;
use gputrace_report::attribute::Selection;
use gputrace_report::{Error, Input, Progress, Report, Snapshot};
use std::io;
use std::path::{Path, PathBuf};

pub struct Format {
    pub name: &'static str,
    /// The usual one first.
    pub extensions: &'static [&'static str],
    pub about: &'static str,
    /// What to do with the file.
    pub next_step: &'static str,
    pub(crate) writer: Writer,
}

pub(crate) enum Writer {
    /// From the totals of one reading.
    Totals(fn(&Snapshot, &Report, &Path) -> io::Result<PathBuf>),
    /// From the events of a second reading.
    Timeline(Start),
    /// It reads the traces itself.
    Traces(fn(Vec<Input>, &Selection, &Path, Progress<'_>) -> Result<Exported, Error>),
}

/// Makes a format's sink, which keeps only what it needs of the report during the second reading.
type Start = for<'a> fn(&'a Snapshot, Report, &Path) -> io::Result<Box<dyn Sink + 'a>>;

/// Declares the modules and `FORMATS`.
macro_rules! formats {
    ($($file:ident,)*) => {
        $(mod $file;)*

        pub static FORMATS: &[Format] = &[$($file::FORMAT),*];
    };
}

formats! {
    html,
    perfetto,
    chrome,
    sqlite,
    folded,
    pprof,
    parquet,
}

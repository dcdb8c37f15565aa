//! A trace in the formats of other tools.
//!
//! The traces are read twice. The first reading gives the figures, names and clocks. In the second,
//! `timeline` turns each operation into events, which the format's sink writes as they come.
//!
//! ```
//! use gputrace_report::{Input, Selection};
//!
//! # let trace = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/format-1/basic.gtrace").as_ref();
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("run.pftrace");
//! let format = gputrace_export::FORMATS.iter().find(|format| format.name == "perfetto").unwrap();
//! let exported = gputrace_export::export(vec![Input::open(trace)?], Selection::default(), format, &path, &|_| {})?;
//! assert_eq!(exported.files, [path]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! The crate is internal to gputrace: see docs/architecture.md for what stays as it is.
#![forbid(unsafe_code)]

mod draft;
mod formats;
mod names;
mod runtime_names;
mod timeline;

pub use formats::{FORMATS, Format};

use gputrace_report::attribute::Selection;
use gputrace_report::model::Level;
use gputrace_report::text::counted;
use gputrace_report::{Analysis, Error, Input, Names, Progress, Report, Snapshot};
use std::path::{Path, PathBuf};
use timeline::Timeline;

/// The part of the work that the first reading is.
const FIRST_READING: f64 = 0.3;

pub struct Exported {
    pub files: Vec<PathBuf>,
    /// What is missing from them.
    pub warnings: Vec<String>,
}

/// [`export_selection`] with the filters of 0.1.0.
pub fn export(
    inputs: Vec<Input>,
    selection: gputrace_report::Selection,
    format: &Format,
    path: &Path,
    progress: Progress<'_>,
) -> Result<Exported, Error> {
    export_selection(inputs, selection.into(), format, path, progress)
}

/// What was at `path` stays unless all goes well.
pub fn export_selection(
    inputs: Vec<Input>,
    selection: Selection,
    format: &Format,
    path: &Path,
    progress: Progress<'_>,
) -> Result<Exported, Error> {
    let again = inputs.iter().map(Input::again).collect::<Result<Vec<_>, _>>()?;
    let failed = |error| Error::Export(path.into(), error);
    draft::check(path).map_err(failed)?;
    let snapshot =
        Analysis::new(inputs, selection).finish_with(&mut (), &|done| progress(done * FIRST_READING))?;

    let report = snapshot.report(Names::Short);
    let mut warnings = warnings(&snapshot, &report);
    if format.name == "folded" && report.sources.is_empty() {
        warnings.push(gputrace_report::sources::NO_STACKS.into());
    }
    let mut sink = (format.start)(&snapshot, report, path).map_err(failed)?;
    let mut timeline = Timeline::new(&snapshot, &mut *sink);
    let progress = |done| progress(FIRST_READING + done * (1.0 - FIRST_READING));
    match Analysis::again(again, &snapshot).finish_with(&mut timeline, &progress) {
        Ok(_) => {}
        Err(Error::Write(error)) => return Err(failed(error)),
        Err(error) => return Err(error),
    }
    timeline.finish().map_err(failed)?;
    Ok(Exported { files: sink.finish().map_err(failed)?, warnings })
}

fn warnings(snapshot: &Snapshot, report: &Report) -> Vec<String> {
    let notes = report.notes.iter().filter(|note| note.level == Level::Warning);
    let mut warnings: Vec<_> = notes.map(|note| note.message.clone()).collect();
    let work = snapshot.passes.scopes.all;
    if work.timed < work.operations {
        let untimed = counted(work.operations - work.timed, "operation");
        warnings.push(format!("The timeline has only the calls of {untimed} with no GPU time."));
    }
    warnings.extend(report.clock_alignment.clone());
    warnings
}

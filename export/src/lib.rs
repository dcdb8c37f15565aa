//! A trace in the formats of other tools.
//!
//! For a timeline the traces are read twice. The first reading gives the figures, names and clocks. In the second,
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
mod protobuf;
mod runtime_names;
mod timeline;

pub use formats::{FORMATS, Format};

use formats::Writer;
use gputrace_report::attribute::Selection;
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
    let failed = |error| Error::Export(path.into(), error);
    let (start, again) = match format.writer {
        Writer::Traces(write) => return write(inputs, &selection, path, progress),
        Writer::Totals(write) => {
            draft::check(path).map_err(failed)?;
            let snapshot = Analysis::new(inputs, selection).finish_with(&mut (), progress)?;
            let report = snapshot.report(Names::Short);
            let file = write(&snapshot, &report, path).map_err(failed)?;
            return Ok(Exported { files: vec![file], warnings: warnings(format, &snapshot, &report) });
        }
        Writer::Timeline(start) => (start, inputs.iter().map(Input::again).collect::<Result<Vec<_>, _>>()?),
    };
    draft::check(path).map_err(failed)?;
    let mut first = Analysis::new(inputs, selection);
    first.keep_step_series();
    let snapshot = first.finish_with(&mut (), &|done| progress(done * FIRST_READING))?;

    let report = snapshot.report(Names::Short);
    let mut warnings = warnings(format, &snapshot, &report);
    warnings.extend(untimed_work(&snapshot).into_iter().chain(report.clock_alignment.clone()));
    let mut sink = start(&snapshot, report, path).map_err(failed)?;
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

fn warnings(format: &Format, snapshot: &Snapshot, report: &Report) -> Vec<String> {
    let mut warnings = snapshot.warnings();
    if matches!(format.name, "folded" | "pprof") && report.sources.is_empty() {
        warnings.push(gputrace_report::sources::NO_STACKS.into());
    }
    warnings
}

fn untimed_work(snapshot: &Snapshot) -> Option<String> {
    let work = snapshot.passes.scopes.all;
    let untimed = work.operations.checked_sub(work.timed).filter(|&untimed| untimed > 0)?;
    Some(format!("The timeline has only the calls of {} with no GPU time.", counted(untimed, "operation")))
}

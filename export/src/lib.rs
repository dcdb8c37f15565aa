//! A trace in the formats of other tools.
//!
//! The traces are read twice. The first reading gives the figures, names and clocks. In the second,
//! `timeline` turns each operation into events, which a [`Sink`] writes as they come.
#![forbid(unsafe_code)]

mod chrome;
mod draft;
mod html;
mod names;
mod perfetto;
mod runtime_names;
mod sqlite;
mod timeline;

use gputrace_report::show::counted;
use gputrace_report::{Error, Input, Selection, Study};
use gputrace_trace::record::Topic;
use std::io;
use std::path::{Path, PathBuf};
use timeline::{Event, Timeline};

/// To add a format, write a file with a [`Format`] and a `Sink`, and list it here.
pub static FORMATS: &[Format] = &[html::FORMAT, perfetto::FORMAT, chrome::FORMAT, sqlite::FORMAT];

pub struct Format {
    pub name: &'static str,
    /// The usual one first.
    pub extensions: &'static [&'static str],
    pub about: &'static str,
    /// What to do with the file.
    pub next_step: &'static str,
    start: for<'a> fn(&'a Study, &Path) -> io::Result<Box<dyn Sink + 'a>>,
}

/// The writer of one format.
trait Sink {
    fn take(&mut self, event: &Event<'_>) -> io::Result<()>;
    /// Puts the files in their places, and gives those.
    fn finish(self: Box<Self>) -> io::Result<Vec<PathBuf>>;
}

pub struct Exported {
    pub files: Vec<PathBuf>,
    /// What is missing from them.
    pub warnings: Vec<String>,
}

/// `progress` is told what part of the work is done. What was at `path` stays unless all goes well.
pub fn export(
    inputs: Vec<Input>,
    selection: Selection,
    format: &Format,
    path: &Path,
    progress: &dyn Fn(f64),
) -> Result<Exported, Error> {
    let again = inputs.iter().map(Input::again).collect::<Result<Vec<_>, _>>()?;
    let failed = |error| Error::Export(path.into(), error);
    draft::check(path).map_err(failed)?;
    let study = Study::watching(inputs, selection.clone(), &mut |_| Ok(()), &|done| progress(done * 0.3))?;
    let mut sink = (format.start)(&study, path).map_err(failed)?;
    let mut timeline = Timeline::new(&study, &mut *sink);
    let second = Study::watching(again, selection, &mut |seen| timeline.follow(seen), &|done| {
        progress(0.3 + done * 0.7)
    });
    second.map_err(|error| if let Error::Write(error) = error { failed(error) } else { error })?;
    timeline.finish().map_err(failed)?;

    let mut warnings: Vec<_> =
        study.notes().into_iter().filter(|it| it.0 == Topic::Warning).map(|it| it.1).collect();
    let untimed = study.totals.all.operations - study.totals.all.timed;
    warnings.extend((untimed > 0).then(|| {
        format!("The timeline has only the calls of {} with no GPU time.", counted(untimed, "operation"))
    }));
    warnings.extend(study.clocks());
    Ok(Exported { files: sink.finish().map_err(failed)?, warnings })
}

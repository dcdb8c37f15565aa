//! `gputrace report`.

use crate::cli;
use crate::console::say;
use crate::failure::Failure;
use crate::progress::{self, Progress};
use gputrace_report::{Analysis, Error, Format, Input, Printer, Style, View, printable_path};
use rustix::fs::FileType;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

pub fn report(options: &cli::Report) -> Result<ExitCode, Failure> {
    match print(options) {
        Err(Error::Write(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
        Err(error) => Err(Failure::error(error)),
        Ok(()) => Ok(ExitCode::SUCCESS),
    }
}

/// Opens traces, and those in folders, after adding what their dead processes left behind.
pub fn inputs(paths: &[PathBuf]) -> Result<Vec<Input>, Error> {
    let mut files = Vec::new();
    for path in paths {
        files.extend(if path.is_dir() { Input::traces_in(path)? } else { vec![path.clone()] });
    }
    for path in &files {
        if let Err(error) = gputrace_collect::recovery::recover(path) {
            say(format!("cannot add its last records to {}: {error}", printable_path(path)));
        }
    }
    Input::open_all(&files)
}

fn print(options: &cli::Report) -> Result<(), Error> {
    let analysis = Analysis::new(inputs(&options.files)?, options.filter.selection());
    let (view, format) = match options.nsys {
        Some(report) => (Some(View::Nsys(report)), Format::Csv),
        None => (options.by, options.format),
    };
    let style = Style { full_names: options.full_names, ..Style::for_stream(io::stdout()) };
    // Operations are printed while the trace is read, and a bar would be drawn among them or over a pager.
    let shows_bar = view != Some(View::Op) || is_a_file(io::stdout());
    let bar = Progress::new("Reading", if shows_bar { progress::LONG } else { Duration::MAX });
    let mut out = BufWriter::new(io::stdout().lock());
    Printer { view, format, style, progress: &|done| bar.set(done) }.print(
        analysis,
        &mut out,
        &mut io::stderr(),
    )?;
    Ok(out.flush()?)
}

fn is_a_file(stream: impl AsFd) -> bool {
    rustix::fs::fstat(stream).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_file())
}

//! `gputrace report`.

use crate::{Failure, cli, say};
use gputrace_report::{Error, Format, Input, Style, View, printable_path};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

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
    let inputs = inputs(&options.files)?;
    let (view, format) =
        options.nsys.map_or((options.by, options.format), |it| (Some(View::Nsys(it)), Format::Csv));
    let style = Style { full_names: options.full_names, ..Style::for_stream(io::stdout()) };
    let mut out = BufWriter::new(io::stdout().lock());
    gputrace_report::report(
        inputs,
        options.filter.selection(),
        view,
        format,
        style,
        &mut out,
        &mut io::stderr(),
    )?;
    Ok(out.flush()?)
}

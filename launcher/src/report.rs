//! `gputrace report`.

use crate::{Failure, cli, say};
use gputrace_report::{Error, Format, Input, Style, View, printable_path};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;

pub fn report(options: &cli::Report) -> Result<ExitCode, Failure> {
    match print(options) {
        Err(Error::Write(error)) if error.kind() == ErrorKind::BrokenPipe => Ok(ExitCode::SUCCESS),
        Err(error) => Err(Failure::new(Failure::ERROR, error)),
        Ok(()) => Ok(ExitCode::SUCCESS),
    }
}

fn print(options: &cli::Report) -> Result<(), Error> {
    for path in &options.files {
        if let Err(error) = gputrace_trace::drain::recover(path) {
            say(format!("cannot add its last records to {}: {error}", printable_path(path)));
        }
    }
    let inputs = options.files.iter().map(|path| Input::open(path)).collect::<Result<_, _>>()?;
    let format = match options.format {
        cli::Format::Table => Format::Table,
        cli::Format::Json => Format::Json,
        cli::Format::Csv => Format::Csv,
    };
    let view = options.by.map(|view| match view {
        cli::View::Kernel => View::Kernel,
        cli::View::Transfer => View::Transfer,
        cli::View::Api => View::Api,
        cli::View::Op => View::Op,
        cli::View::Process => View::Process,
    });
    let style = Style { full_names: options.full_names, ..Style::for_stream(io::stdout()) };
    let mut out = BufWriter::new(io::stdout().lock());
    gputrace_report::report(inputs, view, format, style, &mut out, &mut io::stderr())?;
    Ok(out.flush()?)
}

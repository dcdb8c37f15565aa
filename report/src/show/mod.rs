//! Prints what was measured. The output is the same in every locale.

mod cell;
mod copies;
mod devices;
mod json;
mod names;
mod nsys;
mod operations;
mod overview;
mod post_mortem;
mod ranks;
mod scopes;
mod sheet;
mod tables;

pub use cell::size;
pub use cell::{Cell, counted};
pub use devices::name as device_name;
pub(crate) use json::document;
pub use names::{KernelName, quoted};
pub use names::{printable, printable_path};
pub use nsys::{NsysReport, copy_kind};
pub use operations::dimensions;
pub(crate) use overview::subject;
pub(crate) use post_mortem::lines as post_mortem_lines;
pub use post_mortem::signal_name;
pub(crate) use ranks::{clocks, gaps as rank_gaps};
pub use sheet::{Column, Row, Table, fitted, if_any};

use crate::measure::Selection;
use crate::read::{Error, Input};
use crate::{Seen, Study};
use operations::Operations;
use sheet::Sheet;
use std::io::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Format {
    Table,
    Json,
    Csv,
}

/// What a row of the report stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum View {
    /// A kernel, the costliest first
    Kernel,
    /// A direction of copies
    Transfer,
    /// Copies of one size that follow the same kernel
    Copy,
    /// A driver function, with the host's time in it
    Api,
    /// A single call or graph node, in order
    Op,
    /// A GoogleTest or pytest test
    Test,
    /// An NVTX or ROCTx range
    Range,
    /// A process that called the driver
    Process,
    /// A rank of a parallel job
    Rank,
    /// Only as CSV.
    #[cfg_attr(feature = "clap", value(skip))]
    Nsys(NsysReport),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Style {
    /// The terminal's width. Without one, nothing is cut or wrapped.
    pub width: Option<usize>,
    pub full_names: bool,
}

impl Style {
    /// The style for text that goes to `stream`. `COLUMNS` overrides its width.
    pub fn for_stream(stream: impl std::os::fd::AsFd) -> Self {
        let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.trim().parse().ok());
        let width = asked.or_else(|| Some(rustix::termios::tcgetwinsize(stream).ok()?.ws_col.into()));
        Self { width: width.filter(|&width| width > 0), full_names: false }
    }

    /// The width that lines with kernel names are cut to.
    fn cut_at(self) -> usize {
        self.width.filter(|_| !self.full_names).unwrap_or(usize::MAX)
    }
}

/// The summary of one trace.
pub fn summary(input: Input, style: Style) -> Result<String, Error> {
    let mut text = Vec::new();
    report(vec![input], Selection::default(), None, Format::Table, style, &mut text, &mut std::io::sink())?;
    Ok(String::from_utf8_lossy(&text).into())
}

/// The summary of a growing trace.
pub fn summary_so_far(trace: &std::path::Path, style: Style) -> Result<String, Error> {
    summary(Input::open(trace)?, style)
}

/// What the stalled processes of a growing trace are stuck on.
pub fn state(trace: &std::path::Path, style: Style) -> Result<String, Error> {
    let Study { context, totals, .. } = Study::new(vec![Input::open(trace)?], Selection::default())?;
    let mut text = b"gputrace: the program seems to hang. It is left running.\n".to_vec();
    overview::post_mortem(&context, &totals, style, &mut text)?;
    Ok(String::from_utf8_lossy(&text).into())
}

/// Writes a report to `out`. Notes go to `aside` where the report has no place for them.
pub fn report(
    inputs: Vec<Input>,
    selection: Selection,
    view: Option<View>,
    format: Format,
    style: Style,
    out: &mut dyn Write,
    aside: &mut dyn Write,
) -> Result<(), Error> {
    if format == Format::Json {
        out.write_all(b"{")?;
    }
    let Study { context, totals, .. } = if view == Some(View::Op) {
        list_operations(inputs, selection, format, style, out)?
    } else {
        Study::new(inputs, selection)?
    };
    let table = match (format, view) {
        (Format::Json, _) => {
            let document = format!("{:#}\n", json::document(&context, &totals, style));
            return Ok(out.write_all(&document.as_bytes()["{".len()..])?);
        }
        (Format::Table, None) => return Ok(overview::write(&context, &totals, style, out)?),
        (_, None | Some(View::Kernel)) => Some(tables::kernels(&context, &totals, style)),
        (_, Some(View::Transfer)) => Some(tables::transfers_and_migrations(&totals)),
        (_, Some(View::Copy)) => Some(copies::table(&context, &totals, style)),
        (_, Some(View::Api)) => Some(tables::apis(&context, &totals)),
        (_, Some(View::Process)) => Some(tables::processes(&context, &totals)),
        (_, Some(View::Test)) => Some(scopes::tests(&context, &totals.tests)),
        (_, Some(View::Range)) => Some(scopes::ranges(&context, &totals)),
        (_, Some(View::Rank)) => Some(ranks::table(&context, &totals)),
        (_, Some(View::Nsys(report))) => Some(nsys::table(&context, &totals, report)),
        (_, Some(View::Op)) => None,
    };
    let absence = match view.filter(|_| !totals.sieve.is_active) {
        Some(View::Test) if totals.tests.is_empty() => {
            "Note: No process that used the GPU ran GoogleTest or pytest.\n"
        }
        Some(View::Range) if totals.ranges.rows.is_empty() => "Note: No NVTX or ROCTx range was recorded.\n",
        _ => "",
    };
    table.map_or(Ok(()), |table| table.write(format, style, out))?;
    out.flush()?;
    aside.write_all(absence.as_bytes())?;
    Ok(overview::notes(&context, &totals, style, aside)?)
}

/// Writes the operations while the trace is being read.
fn list_operations(
    inputs: Vec<Input>,
    selection: Selection,
    format: Format,
    style: Style,
    out: &mut dyn Write,
) -> Result<Study, Error> {
    let (before, after) = if format == Format::Json { ("\n  \"operations\": ", ",") } else { ("", "") };
    out.write_all(before.as_bytes())?;
    let mut sheet = Sheet::start(operations::COLUMNS, format, style, out)?;
    let mut operations = Operations::new(style);
    let mut list = |seen: Seen<'_>| match seen {
        Seen::Op { context, process, op, is_selected: true, .. } => {
            sheet.push(operations.row(context, process, op))
        }
        _ => Ok(()),
    };
    let measured = Study::watching(inputs, selection, &mut list, &|_| {})?;
    sheet.finish()?;
    out.write_all(after.as_bytes())?;
    Ok(measured)
}

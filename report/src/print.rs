//! The whole flow in one call, from files to printed output.

use crate::analysis::{Analysis, Observer, Progress};
use crate::attribute::Event;
use crate::build::Operations;
use crate::error::Error;
use crate::model::{Operation, Report};
use crate::passes::Passes;
use crate::read::Input;
use crate::render::table::{self, AlignedWriter, Column, CsvWriter, Heading, RowWriter, Table};
use crate::render::views::{Rows, View};
use crate::render::{Style, post_mortem, summary};
use crate::selection_0_1::Selection;
use crate::snapshot::Snapshot;
use crate::sources::NO_STACKS;
use std::io::{self, Write};
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Format {
    Table,
    Json,
    Csv,
}

impl Snapshot {
    /// The summary that ends a run.
    pub fn summary(&self, style: Style) -> String {
        summary::text(&self.report(style.names()), None, style)
    }
}

impl Analysis {
    /// Finishes it, and gives the summary. Where warm-up may weigh much, its tables come from a second reading
    /// that leaves that out.
    pub fn summary(mut self, style: Style, progress: Progress<'_>) -> Result<String, Error> {
        let files = self.files_again.take();
        let whole = self.finish_with(&mut (), progress)?;
        let report = whole.report(style.names());
        let steady = match files.filter(|_| summary::wants_steady_tables(&report)) {
            Some(files) => Some(Analysis::after_warm_up(files, &whole).finish()?.report(style.names())),
            None => None,
        };
        Ok(summary::text(&report, steady.as_ref(), style))
    }
}

fn analyse(input: Input) -> Result<Snapshot, Error> {
    Analysis::new(vec![input], Selection::default()).finish()
}

/// The summary of one trace.
pub fn summary(input: Input, style: Style) -> Result<String, Error> {
    Analysis::new(vec![input], Selection::default()).summary(style, &|_| {})
}

/// The summary of a growing trace.
pub fn summary_so_far(trace: &Path, style: Style) -> Result<String, Error> {
    summary(Input::open(trace)?, style)
}

/// What the stalled processes of a growing trace are stuck on.
pub fn state(trace: &Path, style: Style) -> Result<String, Error> {
    let report = analyse(Input::open(trace)?)?.report(style.names());
    let details = post_mortem::text(&report.post_mortem, style);
    Ok(format!("gputrace: the program seems to hang. It is left running.\n{details}"))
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
    Printer { view, format, style, progress: &|_| {} }.print(Analysis::new(inputs, selection), out, aside)
}

/// What to print, and how.
pub struct Printer<'a> {
    /// Without one, a table is the summary, and CSV has the kernels.
    pub view: Option<View>,
    pub format: Format,
    pub style: Style,
    pub progress: Progress<'a>,
}

impl Printer<'_> {
    /// Finishes `analysis`, and does as [`report`].
    pub fn print(
        &self,
        mut analysis: Analysis,
        out: &mut dyn Write,
        aside: &mut dyn Write,
    ) -> Result<(), Error> {
        match self.view {
            Some(View::Step) => analysis.keep_each_step(),
            Some(View::Stream) => analysis.measure_streams(),
            Some(View::Shape) => analysis.measure_shapes(),
            _ => {}
        }
        if self.format == Format::Table && self.view.is_none() {
            return Ok(out.write_all(analysis.summary(self.style, self.progress)?.as_bytes())?);
        }
        if !(self.format == Format::Json || self.view == Some(View::Step)) {
            analysis.skip_steps();
        }
        let table = match self.view.unwrap_or(View::Kernel).rows() {
            Rows::Report(table) => table,
            Rows::Operations(_) if self.format == Format::Json => {
                return self.json_with_operations(analysis, out);
            }
            Rows::Operations(columns) => return self.list_operations(analysis, columns, out, aside),
        };
        let report = self.finish(analysis, &mut ())?;
        match (self.format, self.view) {
            (Format::Json, _) => {
                serde_json::to_writer_pretty(&mut *out, &report).map_err(io::Error::from)?;
                writeln!(out)?;
                if matches!(self.view, Some(View::Source | View::Operator)) && !report.has_stacks {
                    writeln!(aside, "Note: {NO_STACKS}")?;
                }
            }
            _ => self.write_table(table(&report), &report, out, aside)?,
        }
        Ok(())
    }

    fn write_table(
        &self,
        table: Table,
        report: &Report,
        out: &mut dyn Write,
        aside: &mut dyn Write,
    ) -> io::Result<()> {
        let table = if self.format == Format::Csv { table.without_repeats() } else { table };
        let note = table.note.clone();
        let headings = table.headings.clone();
        table.write(&mut *self.row_writer(headings, out)?)?;
        out.flush()?;
        if let Some(note) = note {
            writeln!(aside, "Note: {note}")?;
        }
        aside.write_all(summary::notes(&report.notes, self.style).as_bytes())
    }

    fn finish(&self, analysis: Analysis, observer: &mut dyn Observer) -> Result<Report, Error> {
        Ok(analysis.finish_with(observer, self.progress)?.report(self.style.names()))
    }

    fn row_writer<'a>(
        &self,
        headings: Vec<Heading>,
        out: &'a mut dyn Write,
    ) -> io::Result<Box<dyn RowWriter + 'a>> {
        Ok(if self.format == Format::Csv {
            Box::new(CsvWriter::new(headings, out)?)
        } else {
            Box::new(AlignedWriter::new(headings, self.style, out))
        })
    }

    /// Passes each selected operation to `write`, while the traces are being read.
    fn each_operation(
        &self,
        mut analysis: Analysis,
        write: &mut dyn FnMut(&Operation) -> io::Result<()>,
    ) -> Result<Report, Error> {
        // A pipe cannot be read twice. Its native frames go without their symbols, unless a filter needs those.
        if analysis.can_read_twice() {
            analysis.read_symbols_first()?;
        }
        self.finish(analysis, &mut OperationObserver { rows: Operations::new(self.style.names()), write })
    }

    fn list_operations(
        &self,
        analysis: Analysis,
        columns: &[Column<Operation>],
        out: &mut dyn Write,
        aside: &mut dyn Write,
    ) -> Result<(), Error> {
        let mut writer = self.row_writer(table::headings(columns), out)?;
        let report = self.each_operation(analysis, &mut |row| writer.push(table::cells(columns, row)))?;
        writer.finish()?;
        drop(writer);
        out.flush()?;
        Ok(aside.write_all(summary::notes(&report.notes, self.style).as_bytes())?)
    }

    /// The operations are the object's first field, one on each line, and the report's fields follow.
    fn json_with_operations(&self, analysis: Analysis, out: &mut dyn Write) -> Result<(), Error> {
        out.write_all(b"{\n  \"operations\": [")?;
        let mut separator = "";
        let report = self.each_operation(analysis, &mut |row| {
            write!(out, "{separator}\n    ")?;
            separator = ",";
            Ok(serde_json::to_writer(&mut *out, row)?)
        })?;
        let object = serde_json::to_string_pretty(&report).map_err(io::Error::from)?;
        Ok(writeln!(out, "\n  ],{}", &object["{".len()..])?)
    }
}

struct OperationObserver<'a> {
    rows: Operations,
    write: &'a mut dyn FnMut(&Operation) -> io::Result<()>,
}

impl Observer for OperationObserver<'_> {
    fn operation(&mut self, event: &Event<'_>, _: &Passes) -> io::Result<()> {
        if event.is_selected { (self.write)(&self.rows.row(event)) } else { Ok(()) }
    }
}

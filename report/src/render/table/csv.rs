//! A table for programs and spreadsheets.

use super::{Cell, Heading, RowWriter};
use gputrace_trace::units::{Bytes, Nanos};
use std::io::{self, Write};

pub struct CsvWriter<'a> {
    headings: Vec<Heading>,
    writer: csv::Writer<&'a mut dyn Write>,
}

impl<'a> CsvWriter<'a> {
    pub fn new(headings: Vec<Heading>, out: &'a mut dyn Write) -> io::Result<Self> {
        let mut writer = csv::Writer::from_writer(out);
        writer.write_record(headings.iter().filter_map(|heading| heading.key)).map_err(io_error)?;
        Ok(Self { headings, writer })
    }
}

impl RowWriter for CsvWriter<'_> {
    fn push(&mut self, row: Vec<Cell>) -> io::Result<()> {
        for (heading, cell) in self.headings.iter().zip(row) {
            if heading.key.is_some() {
                self.writer.write_field(field(cell)?).map_err(io_error)?;
            }
        }
        self.writer.write_record(None::<&[u8]>).map_err(io_error)
    }

    fn finish(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// Numbers are written as JSON has them.
fn field(cell: Cell) -> serde_json::Result<String> {
    Ok(match cell {
        Cell::Missing => String::new(),
        // A spreadsheet would run these as formulas.
        Cell::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{text}"),
        Cell::Text(text) => text,
        Cell::Flag(flag) => flag.to_string(),
        Cell::Id(number) | Cell::Count(number) | Cell::Size(Bytes(number)) => number.to_string(),
        Cell::Time(Nanos(time)) | Cell::Moment(Nanos(time)) => time.to_string(),
        Cell::Share(share) => serde_json::to_string(&share)?,
        Cell::Rate(rate) => serde_json::to_string(&rate)?,
    })
}

/// Keeps the kind of a failed write, which tells a closed pipe from a full disk.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

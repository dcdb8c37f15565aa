//! Rows and columns, as aligned text or as CSV.

mod aligned;
mod cell;
mod csv;

pub use aligned::AlignedWriter;
pub use cell::Cell;
pub use csv::CsvWriter;

use super::Style;
use std::io;

/// When a column is in a table for people.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shown {
    Always,
    IfItFits,
    IfNotEmpty,
    IfNotEmptyAndItFits,
    /// Always, and never cut so that two rows read alike.
    Distinct,
    /// Always, and never cut before the end of its `file:line`.
    Place,
}

#[derive(Clone, Copy)]
pub struct Heading {
    /// Its name in CSV, which is that of the JSON field.
    key: Option<&'static str>,
    /// Its name for people.
    title: Option<&'static str>,
    shown: Shown,
}

impl Heading {
    pub fn key(&self) -> Option<&'static str> {
        self.key
    }

    pub fn title(&self) -> &'static str {
        self.title.unwrap_or_default()
    }
}

/// A heading, and how to get its cell from a row.
pub struct Column<R> {
    heading: Heading,
    cell: fn(&R) -> Cell,
}

impl<R> Column<R> {
    pub const fn new(key: &'static str, title: &'static str, cell: fn(&R) -> Cell) -> Self {
        Self { heading: Heading { key: Some(key), title: Some(title), shown: Shown::Always }, cell }
    }

    pub const fn csv_only(key: &'static str, cell: fn(&R) -> Cell) -> Self {
        Self { heading: Heading { key: Some(key), title: None, shown: Shown::Always }, cell }
    }

    pub const fn text_only(title: &'static str, cell: fn(&R) -> Cell) -> Self {
        Self { heading: Heading { key: None, title: Some(title), shown: Shown::Always }, cell }
    }

    /// It is left out of a table that would be wider than the terminal.
    pub const fn if_it_fits(mut self) -> Self {
        self.heading.shown = Shown::IfItFits;
        self
    }

    /// Both that and [`Column::if_not_empty`].
    pub const fn optional(mut self) -> Self {
        self.heading.shown = Shown::IfNotEmptyAndItFits;
        self
    }

    /// For the last column, if it is all that tells rows apart.
    pub const fn kept_distinct(mut self) -> Self {
        self.heading.shown = Shown::Distinct;
        self
    }

    /// For the last column, if it starts with a `file:line`.
    pub const fn place(mut self) -> Self {
        self.heading.shown = Shown::Place;
        self
    }

    /// It is left out of a table in which it has no value.
    pub const fn if_not_empty(mut self) -> Self {
        self.heading.shown = Shown::IfNotEmpty;
        self
    }
}

pub fn headings<R>(columns: &[Column<R>]) -> Vec<Heading> {
    columns.iter().map(|column| column.heading).collect()
}

pub fn cells<R>(columns: &[Column<R>], row: &R) -> Vec<Cell> {
    columns.iter().map(|column| (column.cell)(row)).collect()
}

/// Takes rows one at a time, so that there can be any number.
pub trait RowWriter {
    fn push(&mut self, row: Vec<Cell>) -> io::Result<()>;
    fn finish(&mut self) -> io::Result<()>;
}

pub struct Table {
    pub headings: Vec<Heading>,
    pub rows: Vec<Vec<Cell>>,
    /// Which rows repeat a part of another, and so are not in CSV. It may be empty.
    pub only_for_people: Vec<bool>,
    /// What to tell the user besides.
    pub note: Option<String>,
}

impl Table {
    pub fn new<'a, R: 'a>(columns: &[Column<R>], rows: impl IntoIterator<Item = &'a R>) -> Self {
        let rows = rows.into_iter().map(|row| cells(columns, row)).collect();
        Self { headings: headings(columns), rows, only_for_people: Vec::new(), note: None }
    }

    pub fn without_repeats(mut self) -> Self {
        let mut repeats = std::mem::take(&mut self.only_for_people).into_iter();
        self.rows.retain(|_| repeats.next() != Some(true));
        self
    }

    pub fn write(self, writer: &mut dyn RowWriter) -> io::Result<()> {
        for row in self.rows {
            writer.push(row)?;
        }
        writer.finish()
    }

    pub fn into_text(self, style: Style) -> String {
        let mut text = Vec::new();
        let mut writer = AlignedWriter::new(self.headings.clone(), style, &mut text);
        // Writing to memory does not fail.
        let _ = self.write(&mut writer);
        String::from_utf8_lossy(&text).into()
    }
}

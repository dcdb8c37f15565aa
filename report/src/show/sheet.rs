//! Writes rows as an aligned table, as CSV or as a JSON array, one at a time.

use super::cell::Cell;
use super::{Format, Style};
use serde_json::Value;
use std::io::{self, Write};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// A table's column widths come from this many rows, so that the rest can stream.
const MEASURED: usize = 1000;
/// The last column is cut to fit the terminal, but not below this.
const NARROWEST: usize = 16;

pub struct Column {
    /// Its name in JSON and CSV. Without one, it is only in tables.
    pub key: &'static str,
    /// Its heading. Without one, it is not in tables.
    pub title: &'static str,
    /// It is left out of a table that would not fit.
    pub is_optional: bool,
    /// It is left out of a table in which it would be empty.
    pub needs_values: bool,
}

pub const fn column(key: &'static str, title: &'static str) -> Column {
    Column { key, title, is_optional: false, needs_values: false }
}

pub const fn optional(key: &'static str, title: &'static str) -> Column {
    Column { is_optional: true, ..column(key, title) }
}

pub const fn if_any(key: &'static str, title: &'static str) -> Column {
    Column { needs_values: true, ..column(key, title) }
}

pub type Row = Vec<Cell>;

pub struct Table {
    pub columns: &'static [Column],
    pub rows: Vec<Row>,
}

impl Table {
    pub fn write(self, format: Format, style: Style, out: &mut dyn Write) -> io::Result<()> {
        let mut sheet = Sheet::start(self.columns, format, style, out)?;
        self.rows.into_iter().try_for_each(|row| sheet.push(row))?;
        sheet.finish()
    }

    pub fn to_json(&self) -> Value {
        self.rows.iter().map(|row| object(self.columns, row)).collect()
    }
}

fn keyed<'a>(columns: &'a [Column], row: &'a Row) -> impl Iterator<Item = (&'static str, &'a Cell)> {
    columns.iter().map(|column| column.key).zip(row).filter(|(key, _)| !key.is_empty())
}

fn object(columns: &[Column], row: &Row) -> Value {
    keyed(columns, row).map(|(key, cell)| (key, cell.exact())).collect()
}

fn csv_field(cell: &Cell) -> String {
    match cell {
        Cell::Missing => String::new(),
        // A spreadsheet would run these as formulas.
        Cell::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{text}"),
        Cell::Text(text) => text.clone(),
        _ => cell.exact().to_string(),
    }
}

/// `text`, cut to `width` columns of a terminal.
pub fn fitted(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = 3;
    let fits = |character: &char| {
        used += character.width().unwrap_or(0);
        used <= width
    };
    text.chars().take_while(fits).chain("...".chars()).collect()
}

/// How one column is drawn.
struct Place {
    index: usize,
    width: usize,
    is_text: bool,
}

enum Sink<'a> {
    Table { out: &'a mut dyn Write, held: Vec<Row>, layout: Option<Vec<Place>> },
    Csv(Box<csv::Writer<&'a mut dyn Write>>),
    Json { out: &'a mut dyn Write, separator: &'static str },
}

pub struct Sheet<'a> {
    columns: &'static [Column],
    style: Style,
    sink: Sink<'a>,
}

/// Keeps the kind of a failed write, which tells a closed pipe from a full disk.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    }
}

impl<'a> Sheet<'a> {
    pub fn start(
        columns: &'static [Column],
        format: Format,
        style: Style,
        out: &'a mut dyn Write,
    ) -> io::Result<Self> {
        let sink = match format {
            Format::Table => Sink::Table { out, held: Vec::new(), layout: None },
            Format::Csv => {
                let mut writer = Box::new(csv::Writer::from_writer(out));
                let keys = columns.iter().map(|column| column.key).filter(|key| !key.is_empty());
                writer.write_record(keys).map_err(io_error)?;
                Sink::Csv(writer)
            }
            Format::Json => {
                out.write_all(b"[")?;
                Sink::Json { out, separator: "" }
            }
        };
        Ok(Self { columns, style, sink })
    }

    pub fn push(&mut self, row: Row) -> io::Result<()> {
        match &mut self.sink {
            Sink::Table { held, .. } => {
                held.push(row);
                if held.len() >= MEASURED { self.draw() } else { Ok(()) }
            }
            Sink::Csv(writer) => {
                writer.write_record(keyed(self.columns, &row).map(|it| csv_field(it.1))).map_err(io_error)
            }
            Sink::Json { out, separator } => {
                write!(out, "{}\n    {}", std::mem::replace(separator, ","), object(self.columns, &row))
            }
        }
    }

    pub fn finish(mut self) -> io::Result<()> {
        match &mut self.sink {
            Sink::Table { .. } => self.draw(),
            Sink::Csv(writer) => writer.flush(),
            Sink::Json { out, .. } => out.write_all(b"\n  ]"),
        }
    }

    fn draw(&mut self) -> io::Result<()> {
        let Sink::Table { out, held, layout } = &mut self.sink else { return Ok(()) };
        let layout = layout.get_or_insert_with(|| {
            held.insert(0, self.columns.iter().map(|column| Cell::text(column.title)).collect());
            lay_out(self.columns, held, self.style)
        });
        held.drain(..).try_for_each(|row| writeln!(out, "{}", line(layout, &row)))
    }
}

/// `rows` starts with the headings.
fn lay_out(columns: &[Column], rows: &[Row], style: Style) -> Vec<Place> {
    let shown = (0..columns.len()).filter(|&index| !columns[index].title.is_empty());
    let is_empty = |index: usize| rows[1..].iter().all(|row| matches!(row[index], Cell::Missing));
    let shown = shown.filter(|&index| !(columns[index].needs_values && is_empty(index)));
    let place = |index: usize| Place {
        index,
        width: rows.iter().map(|row| row[index].to_string().width()).max().unwrap_or(0),
        is_text: rows[1..].iter().any(|row| matches!(row[index], Cell::Text(_))),
    };
    let mut places: Vec<_> = shown.map(place).collect();
    let Some(mut last) = places.pop() else { return places };
    let width = style.cut_at();
    let room = |places: &[Place]| width.saturating_sub(places.iter().map(|place| place.width + 2).sum());
    while room(&places) < last.width.min(NARROWEST + 8)
        && let Some(spare) = places.iter().rposition(|place| columns[place.index].is_optional)
    {
        places.remove(spare);
    }
    if last.is_text {
        last.width = room(&places).max(NARROWEST);
    }
    places.push(last);
    places
}

fn line(layout: &[Place], row: &Row) -> String {
    let cells = layout.iter().enumerate().map(|(position, place)| {
        let text = row[place.index].to_string();
        let padding = || " ".repeat(place.width.saturating_sub(text.width()));
        match place.is_text {
            true if position + 1 == layout.len() => fitted(&text, place.width),
            true => format!("{text}{}", padding()),
            false => format!("{}{text}", padding()),
        }
    });
    cells.collect::<Vec<_>>().join("  ")
}

//! A table for people, which fits the terminal.

use super::{Cell, Heading, RowWriter, Shown};
use crate::render::Style;
use crate::text::fitted;
use foldhash::HashMap;
use std::io::{self, Write};
use unicode_width::UnicodeWidthStr;

/// The widths of the columns come from this many rows, so that the rest can stream.
const MEASURED: usize = 1000;
/// The last column is cut to fit the terminal, but not below this.
const NARROWEST: usize = 16;
/// Minor columns make way until the last one has this much room.
const COMFORTABLE: usize = 24;
const COMFORTABLE_FOR_PLACES: usize = 44;
const GAP: &str = "  ";

/// How one column is drawn.
struct ColumnLayout {
    /// Its position in a row.
    index: usize,
    width: usize,
    is_text: bool,
    is_place: bool,
    /// What is printed for the texts that would read alike if their ends were cut.
    exceptions: HashMap<String, String>,
}

pub struct AlignedWriter<'a> {
    headings: Vec<Heading>,
    style: Style,
    out: &'a mut dyn Write,
    held: Vec<Vec<Cell>>,
    layout: Option<Vec<ColumnLayout>>,
}

impl<'a> AlignedWriter<'a> {
    pub fn new(headings: Vec<Heading>, style: Style, out: &'a mut dyn Write) -> Self {
        Self { headings, style, out, held: Vec::new(), layout: None }
    }

    fn write_held(&mut self) -> io::Result<()> {
        let layout = self.layout.get_or_insert_with(|| {
            let layout = lay_out(&self.headings, &self.held, self.style.cut_at());
            self.held.insert(0, self.headings.iter().map(|heading| Cell::text(heading.title())).collect());
            layout
        });
        for row in self.held.drain(..) {
            writeln!(self.out, "{}", line(layout, &row))?;
        }
        Ok(())
    }
}

impl RowWriter for AlignedWriter<'_> {
    fn push(&mut self, row: Vec<Cell>) -> io::Result<()> {
        self.held.push(row);
        if self.held.len() >= MEASURED { self.write_held() } else { Ok(()) }
    }

    fn finish(&mut self) -> io::Result<()> {
        self.write_held()
    }
}

fn lay_out(headings: &[Heading], rows: &[Vec<Cell>], width: usize) -> Vec<ColumnLayout> {
    let mut columns = Vec::new();
    for (index, heading) in headings.iter().enumerate() {
        let Some(title) = heading.title else { continue };
        let cells = || rows.iter().map(|row| &row[index]);
        if matches!(heading.shown, Shown::IfNotEmpty | Shown::IfNotEmptyAndItFits)
            && cells().all(|cell| matches!(cell, Cell::Missing))
        {
            continue;
        }
        columns.push(ColumnLayout {
            index,
            width: cells().map(|cell| cell.to_string().width()).fold(title.width(), usize::max),
            is_text: cells().any(|cell| matches!(cell, Cell::Text(_))),
            is_place: heading.shown == Shown::Place,
            exceptions: HashMap::default(),
        });
    }
    let Some(mut last) = columns.pop() else { return columns };
    let room = |columns: &[ColumnLayout]| {
        width.saturating_sub(columns.iter().map(|column| column.width + GAP.len()).sum())
    };
    let comfortable = if last.is_place { COMFORTABLE_FOR_PLACES } else { COMFORTABLE };
    while room(&columns) < last.width.min(comfortable)
        && let Some(minor) = columns.iter().rposition(|column| {
            matches!(headings[column.index].shown, Shown::IfItFits | Shown::IfNotEmptyAndItFits)
        })
    {
        columns.remove(minor);
    }
    if last.is_text {
        last.width = room(&columns).max(NARROWEST);
    }
    if headings[last.index].shown == Shown::Distinct {
        last.exceptions = cut_distinctly(rows.iter().map(|row| row[last.index].to_string()), last.width);
    }
    columns.push(last);
    columns
}

/// The groups of `texts` that `cut` makes alike.
fn alike(texts: impl Iterator<Item = String>, cut: impl Fn(&str) -> String) -> impl Iterator<Item = String> {
    let mut groups = HashMap::<_, Vec<_>>::default();
    for text in texts {
        groups.entry(cut(&text)).or_default().push(text);
    }
    groups.into_values().filter(|group| group.len() > 1).flatten()
}

/// Such texts lose their middle instead, or stay whole if even that does not tell them apart.
fn cut_distinctly(texts: impl Iterator<Item = String>, width: usize) -> HashMap<String, String> {
    let without_middle = |text: &str| {
        let mut ends =
            text.char_indices().map(|(at, _)| &text[at..]).skip(text.chars().count().saturating_sub(width));
        let end = ends.find(|end| end.width() <= width * 2 / 3).unwrap_or_default();
        fitted(text, width - end.width()) + end
    };
    let clashing: Vec<_> = alike(texts, |text| fitted(text, width)).collect();
    let mut exceptions: HashMap<_, _> =
        clashing.iter().map(|text| (text.clone(), without_middle(text))).collect();
    exceptions.extend(alike(clashing.into_iter(), without_middle).map(|text| (text.clone(), text)));
    exceptions
}

/// A line number that is cut would read as another.
fn fitted_place(text: &str, width: usize) -> String {
    let has_line = |place: &&str| place.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok());
    let place = text.match_indices(' ').map(|(end, _)| &text[..end]).find(has_line);
    let cut = fitted(text, width);
    match place {
        Some(place) if !cut.starts_with(&format!("{place} ")) => place.into(),
        _ => cut,
    }
}

fn line(layout: &[ColumnLayout], row: &[Cell]) -> String {
    let mut cells = Vec::new();
    for column in layout {
        let text = row[column.index].to_string();
        let padding = || " ".repeat(column.width.saturating_sub(text.width()));
        let is_last = cells.len() + 1 == layout.len();
        cells.push(if !column.is_text {
            format!("{}{text}", padding())
        } else if column.is_place {
            fitted_place(&text, column.width)
        } else if is_last {
            column.exceptions.get(&text).cloned().unwrap_or_else(|| fitted(&text, column.width))
        } else {
            format!("{text}{}", padding())
        });
    }
    cells.join(GAP)
}

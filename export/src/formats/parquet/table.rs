//! One Parquet file, which is written a row group at a time.
//!
//! Most columns are the same in many rows, such as in all the launches of one kernel from one line. Those rows
//! are a *group*, which is described once. Only numbers such as times are given for each row.

use super::dictionary::{Dictionary, MAX_GROUPS};
use crate::draft::Draft;
use foldhash::HashMap;
use gputrace_report::render::table::Cell;
use parquet::basic::{Compression, Encoding, LogicalType, Repetition, Type as Physical};
use parquet::data_type::{BoolType, DataType, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{ColumnPath, Type};
use std::io::Write;
use std::path::Path;

const MAX_ROWS: usize = 1 << 17;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Integer,
    Real,
    Flag,
    /// An integer that each row has for itself.
    Own,
}

pub type Columns = [(&'static str, Kind)];

/// Rows with equal keys are a group.
pub type Key = [u64; 8];

enum Column {
    Shared(Kind, Dictionary),
    /// For each group.
    Flags(Vec<bool>),
    Own {
        values: Vec<i64>,
        present: Vec<i16>,
    },
}

pub struct Table {
    /// It writes to memory, which is moved to the draft after each row group. So no file stays open.
    writer: SerializedFileWriter<Vec<u8>>,
    draft: Draft,
    columns: Vec<Column>,
    /// The positions of the columns of each row's own numbers.
    own: Vec<usize>,
    groups: HashMap<Key, u16>,
    /// The group of each row that has not been written.
    rows: Vec<u16>,
}

fn integer(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

/// In Parquet's plain encoding.
fn plain(kind: Kind, cell: Cell) -> Option<Vec<u8>> {
    let number = match (kind, cell) {
        (Kind::Text, Cell::Text(text)) => {
            return Some([&(text.len() as u32).to_le_bytes(), text.as_bytes()].concat());
        }
        (Kind::Real, Cell::Share(share)) => return Some(share.0.to_le_bytes().into()),
        (Kind::Integer, Cell::Id(number) | Cell::Count(number)) => number,
        (Kind::Integer, Cell::Time(time) | Cell::Moment(time)) => time.0,
        (Kind::Integer, Cell::Size(size)) => size.0,
        _ => return None,
    };
    Some(integer(number).to_le_bytes().into())
}

impl Column {
    fn new(kind: Kind) -> Self {
        match kind {
            Kind::Flag => Self::Flags(Vec::new()),
            Kind::Own => Self::Own { values: Vec::new(), present: Vec::new() },
            _ => Self::Shared(kind, Dictionary::default()),
        }
    }
}

fn field(&(name, kind): &(&str, Kind)) -> Result<std::sync::Arc<Type>> {
    let (physical, logical) = match kind {
        Kind::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
        Kind::Integer | Kind::Own => (Physical::INT64, None),
        Kind::Real => (Physical::DOUBLE, None),
        Kind::Flag => (Physical::BOOLEAN, None),
    };
    let repetition = if kind == Kind::Flag { Repetition::REQUIRED } else { Repetition::OPTIONAL };
    Ok(Type::primitive_type_builder(name, physical)
        .with_logical_type(logical)
        .with_repetition(repetition)
        .build()?
        .into())
}

fn write_column<T: DataType>(
    row_group: &mut SerializedRowGroupWriter<'_, Vec<u8>>,
    values: &[T::T],
    present: Option<&[i16]>,
) -> Result<()> {
    let mut column = row_group.next_column()?.ok_or(ParquetError::General("too many columns".into()))?;
    column.typed::<T>().write_batch(values, present, None)?;
    column.close()
}

impl Table {
    /// Its draft lies in `folder`.
    pub fn new(folder: &Path, columns: &Columns) -> Result<Self> {
        let schema = Type::group_type_builder("schema")
            .with_fields(columns.iter().map(field).collect::<Result<_>>()?)
            .build()?;
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_dictionary_enabled(false)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let own = Vec::from_iter((0..columns.len()).filter(|&position| columns[position].1 == Kind::Own));
        for &position in &own {
            properties = properties
                .set_column_encoding(ColumnPath::from(columns[position].0), Encoding::DELTA_BINARY_PACKED);
        }
        Ok(Self {
            writer: SerializedFileWriter::new(Vec::new(), schema.into(), properties.build().into())?,
            draft: Draft::in_folder(folder)?,
            columns: columns.iter().map(|&(_, kind)| Column::new(kind)).collect(),
            own,
            groups: HashMap::default(),
            rows: Vec::new(),
        })
    }

    /// `describe` gives a cell for each column but those of the row's `own` numbers.
    #[inline]
    pub fn add(&mut self, key: Key, describe: impl FnOnce() -> Vec<Cell>, own: &[Option<u64>]) -> Result<()> {
        let next = self.groups.len() as u16;
        let group = *self.groups.entry(key).or_insert(next);
        if group == next {
            self.add_group(describe());
        }
        self.rows.push(group);
        for (&position, value) in self.own.iter().zip(own) {
            if let Column::Own { values, present } = &mut self.columns[position] {
                present.push(value.is_some().into());
                values.extend(value.map(integer));
            }
        }
        if self.rows.len() == MAX_ROWS || self.groups.len() == MAX_GROUPS { self.flush() } else { Ok(()) }
    }

    fn add_group(&mut self, cells: Vec<Cell>) {
        let shared = self.columns.iter_mut().filter(|column| !matches!(column, Column::Own { .. }));
        for (column, cell) in shared.zip(cells) {
            match column {
                Column::Shared(kind, dictionary) => dictionary.push(plain(*kind, cell)),
                Column::Flags(flags) => flags.push(matches!(cell, Cell::Flag(true))),
                Column::Own { .. } => {}
            }
        }
    }

    /// About how much memory a flush would free.
    pub fn held_bytes(&self) -> usize {
        let shared = self
            .columns
            .iter()
            .map(|column| if let Column::Shared(_, own) = column { own.bytes() } else { 0 });
        shared.sum::<usize>()
            + self.rows.len() * (2 + 10 * self.own.len())
            + self.groups.len() * size_of::<Key>()
    }

    pub fn flush(&mut self) -> Result<()> {
        let rows = std::mem::take(&mut self.rows);
        if rows.is_empty() {
            return Ok(());
        }
        self.groups = HashMap::default();
        let descriptors = self.writer.schema_descr().columns().to_vec();
        let mut row_group = self.writer.next_row_group()?;
        for (column, descriptor) in self.columns.iter_mut().zip(descriptors) {
            match column {
                Column::Shared(_, dictionary) => {
                    let (chunk, closed) = std::mem::take(dictionary).encode(&rows, descriptor)?;
                    row_group.append_column(&chunk, closed)?;
                }
                Column::Flags(flags) => {
                    let flags = std::mem::take(flags);
                    let values = Vec::from_iter(rows.iter().map(|&group| flags[usize::from(group)]));
                    write_column::<BoolType>(&mut row_group, &values, None)?;
                }
                Column::Own { values, present } => {
                    write_column::<Int64Type>(
                        &mut row_group,
                        &std::mem::take(values),
                        Some(&std::mem::take(present)),
                    )?;
                }
            }
        }
        row_group.close()?;
        self.writer.flush()?;
        append(&self.draft, &std::mem::take(self.writer.inner_mut()))
    }

    pub fn finish(mut self) -> Result<Draft> {
        self.flush()?;
        append(&self.draft, &self.writer.into_inner()?)?;
        Ok(self.draft)
    }
}

fn append(draft: &Draft, bytes: &[u8]) -> Result<()> {
    let mut file = draft.append()?;
    file.write_all(bytes)?;
    Ok(file.flush()?)
}

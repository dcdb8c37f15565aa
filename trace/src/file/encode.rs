//! From records to the bytes of one segment.

use super::{Origin, SEGMENT_MAGIC};
use crate::columns::Put;
use crate::record::Record;
use crate::text::{StringTable, TextId};
use foldhash::HashMap;

/// These keep a segment far below the limits of the format.
const MAX_ROWS: usize = 1 << 16;
const MAX_TEXT_BYTES: usize = 8 << 20;

#[inline]
pub(super) fn varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn counted(out: &mut Vec<u8>, bytes: &[u8]) {
    varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Most values repeat the one before, so the zeros that say so are written only at the next change.
#[derive(Default)]
struct Column {
    last: u64,
    /// The source's id of the text that `last` stands for.
    last_text: TextId,
    /// How many rows `deltas` covers.
    rows: usize,
    deltas: Vec<u8>,
}

impl Column {
    fn pad_to(&mut self, rows: usize) {
        if rows > self.rows {
            self.deltas.resize(self.deltas.len() + rows - self.rows, 0);
        }
    }

    #[inline(never)]
    fn change(&mut self, row: usize, value: u64) {
        self.pad_to(row);
        self.rows = row + 1;
        let delta = value.wrapping_sub(std::mem::replace(&mut self.last, value)) as i64;
        varint(&mut self.deltas, (delta << 1 ^ delta >> 63) as u64);
    }
}

/// Makes a column for each value that it is given.
impl Put for Vec<Column> {
    fn narrow(&mut self, _: u32) {
        self.push(Column::default());
    }
    fn wide(&mut self, _: u64) {
        self.narrow(0);
    }
    fn text(&mut self, _: TextId) {
        self.narrow(0);
    }
}

#[derive(Default)]
struct Table {
    rows: usize,
    columns: Vec<Column>,
}

/// The strings that the segment's records use, under ids of its own.
#[derive(Default)]
struct UsedStrings {
    ids: HashMap<TextId, TextId>,
    strings: StringTable,
    bytes: usize,
}

impl UsedStrings {
    #[inline(never)]
    fn own_id(&mut self, id: TextId, source: &dyn Fn(TextId) -> Vec<u8>) -> TextId {
        *self.ids.entry(id).or_insert_with(|| {
            let text = source(id);
            self.bytes += text.len();
            self.strings.intern(&text)
        })
    }
}

struct RowWriter<'a> {
    columns: std::slice::IterMut<'a, Column>,
    row: usize,
    used: &'a mut UsedStrings,
    source: &'a dyn Fn(TextId) -> Vec<u8>,
}

impl Put for RowWriter<'_> {
    #[inline(always)]
    fn narrow(&mut self, value: u32) {
        self.wide(value.into());
    }

    #[inline(always)]
    fn wide(&mut self, value: u64) {
        if let Some(column) = self.columns.next().filter(|column| column.last != value) {
            column.change(self.row, value);
        }
    }

    #[inline(always)]
    fn text(&mut self, id: TextId) {
        if let Some(column) = self.columns.next().filter(|column| column.last_text != id) {
            column.last_text = id;
            column.change(self.row, self.used.own_id(id, self.source).0.into());
        }
    }
}

/// Collects records into one segment.
pub struct SegmentBuilder<'a> {
    source: &'a dyn Fn(TextId) -> Vec<u8>,
    used: UsedStrings,
    /// Indexed by kind.
    tables: Vec<Table>,
    rows: usize,
}

impl<'a> SegmentBuilder<'a> {
    /// `source` gives the strings that the records refer to.
    pub fn new(source: &'a dyn Fn(TextId) -> Vec<u8>) -> Self {
        Self { source, used: UsedStrings::default(), tables: Vec::new(), rows: 0 }
    }

    pub fn push(&mut self, record: &Record) {
        let kind = record.kind() as usize;
        if kind >= self.tables.len() {
            self.tables.resize_with(kind + 1, Table::default);
        }
        let Table { rows, columns } = &mut self.tables[kind];
        if *rows == 0 {
            record.put(columns);
        }
        let columns = columns.iter_mut();
        record.put(&mut RowWriter { columns, row: *rows, used: &mut self.used, source: self.source });
        *rows += 1;
        self.rows += 1;
    }

    /// Whether further records belong in another segment. Whoever pushes an unbounded number has to ask.
    pub fn is_full(&self) -> bool {
        self.rows >= MAX_ROWS || self.used.bytes >= MAX_TEXT_BYTES
    }

    /// The segment as it goes into the file.
    pub fn finish(mut self, origin: Origin) -> Vec<u8> {
        let mut body = Vec::new();
        for value in [origin.process.0, origin.batch, origin.part, self.used.strings.iter().len() as u64] {
            varint(&mut body, value);
        }
        for text in self.used.strings.iter() {
            counted(&mut body, text);
        }
        for (kind, table) in self.tables.iter_mut().enumerate().filter(|(_, table)| table.rows > 0) {
            for value in [kind as u64, table.rows as u64, table.columns.len() as u64] {
                varint(&mut body, value);
            }
            for column in &mut table.columns {
                column.pad_to(table.rows);
                counted(&mut body, &column.deltas);
            }
        }
        framed(&body)
    }
}

/// The segment that has this body: compressed, behind its header.
pub fn framed(body: &[u8]) -> Vec<u8> {
    let packed = lz4_flex::block::compress(body);
    let sizes = [(packed.len() as u32).to_le_bytes(), (body.len() as u32).to_le_bytes()];
    let checked = [sizes.as_flattened(), &packed].concat();
    [&SEGMENT_MAGIC[..], &crc32fast::hash(&checked).to_le_bytes(), &checked].concat()
}

/// Any number of records, in as many segments as they need. The parts are numbered from that of `origin`.
pub fn segments(mut origin: Origin, records: &[Record], source: &dyn Fn(TextId) -> Vec<u8>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut segment = SegmentBuilder::new(source);
    for record in records {
        if segment.is_full() {
            bytes.extend(std::mem::replace(&mut segment, SegmentBuilder::new(source)).finish(origin));
            origin.part += 1;
        }
        segment.push(record);
    }
    bytes.extend(segment.finish(origin));
    bytes
}

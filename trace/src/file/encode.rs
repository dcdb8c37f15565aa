//! From records to the bytes of one segment.

use super::{Origin, SEGMENT_MAGIC};
use crate::columns::Put;
use crate::record::Record;
use crate::text::{TextId, Texts};
use foldhash::HashMap;

/// These keep a segment far below `MAX_SEGMENT`.
const MAX_ROWS: usize = 1 << 16;
const MAX_TEXT_BYTES: usize = 8 << 20;

#[inline]
fn varint(out: &mut Vec<u8>, mut value: u64) {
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

#[derive(Default)]
struct Column {
    last: u64,
    deltas: Vec<u8>,
}

#[derive(Default)]
struct Table {
    rows: u64,
    columns: Vec<Column>,
}

/// The texts that the segment's records use, under ids of its own.
#[derive(Default)]
struct UsedTexts {
    ids: HashMap<TextId, TextId>,
    texts: Texts,
    bytes: usize,
}

struct RowWriter<'a> {
    columns: &'a mut Vec<Column>,
    next: usize,
    used: &'a mut UsedTexts,
    source: &'a dyn Fn(TextId) -> Vec<u8>,
}

impl Put for RowWriter<'_> {
    #[inline]
    fn narrow(&mut self, value: u32) {
        self.wide(value.into());
    }

    #[inline]
    fn wide(&mut self, value: u64) {
        if self.next == self.columns.len() {
            self.columns.push(Column::default());
        }
        let column = &mut self.columns[self.next];
        self.next += 1;
        let delta = value.wrapping_sub(std::mem::replace(&mut column.last, value)) as i64;
        varint(&mut column.deltas, (delta << 1 ^ delta >> 63) as u64);
    }

    #[inline]
    fn text(&mut self, id: TextId) {
        let UsedTexts { ids, texts, bytes } = self.used;
        let own = *ids.entry(id).or_insert_with(|| {
            let text = (self.source)(id);
            *bytes += text.len();
            texts.intern(&text)
        });
        self.narrow(own.0);
    }
}

/// Collects records into one segment.
pub struct SegmentBuilder<'a> {
    source: &'a dyn Fn(TextId) -> Vec<u8>,
    used: UsedTexts,
    /// Indexed by kind.
    tables: Vec<Table>,
    rows: usize,
}

impl<'a> SegmentBuilder<'a> {
    /// `source` gives the texts that the records refer to.
    pub fn new(source: &'a dyn Fn(TextId) -> Vec<u8>) -> Self {
        Self { source, used: UsedTexts::default(), tables: Vec::new(), rows: 0 }
    }

    pub fn push(&mut self, record: &Record) {
        let kind = record.kind() as usize;
        if kind >= self.tables.len() {
            self.tables.resize_with(kind + 1, Table::default);
        }
        let Table { rows, columns } = &mut self.tables[kind];
        record.put(&mut RowWriter { columns, next: 0, used: &mut self.used, source: self.source });
        *rows += 1;
        self.rows += 1;
    }

    /// Whether further records belong in another segment.
    pub fn is_full(&self) -> bool {
        self.rows >= MAX_ROWS || self.used.bytes >= MAX_TEXT_BYTES
    }

    /// The segment as it goes into the file.
    pub fn finish(self, origin: Origin) -> Vec<u8> {
        let mut body = Vec::new();
        for value in [origin.process.0, origin.batch, origin.part, self.used.texts.iter().len() as u64] {
            varint(&mut body, value);
        }
        self.used.texts.iter().for_each(|text| counted(&mut body, text));
        for (kind, table) in self.tables.iter().enumerate().filter(|(_, table)| table.rows > 0) {
            for value in [kind as u64, table.rows, table.columns.len() as u64] {
                varint(&mut body, value);
            }
            table.columns.iter().for_each(|column| counted(&mut body, &column.deltas));
        }
        let packed = lz4_flex::block::compress(&body);
        let sizes = [(packed.len() as u32).to_le_bytes(), (body.len() as u32).to_le_bytes()];
        let checked = [sizes.as_flattened(), &packed].concat();
        [&SEGMENT_MAGIC[..], &crc32fast::hash(&checked).to_le_bytes(), &checked].concat()
    }
}

//! From the body of one segment to records.

use super::Origin;
use crate::columns::Take;
use crate::record::Record;
use crate::text::{TextId, Texts};
use crate::units::Key;
use std::ops::Range;

const MAX_COLUMNS: u64 = 1024;

struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    #[inline]
    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.bytes.get(self.at)?;
            self.at += 1;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn counted(&mut self) -> Option<Range<usize>> {
        let length = self.varint()? as usize;
        let start = self.at;
        self.at = start.checked_add(length).filter(|&end| end <= self.bytes.len())?;
        Some(start..self.at)
    }
}

struct Table {
    kind: u32,
    rows: u64,
    columns: Vec<Range<usize>>,
}

/// One intact segment.
pub struct Segment {
    pub origin: Origin,
    body: Vec<u8>,
    texts: Vec<Range<usize>>,
    tables: Vec<Table>,
}

impl Segment {
    pub(super) fn parse(body: Vec<u8>) -> Option<Self> {
        let mut cursor = Cursor { bytes: &body, at: 0 };
        let origin =
            Origin { process: Key(cursor.varint()?), batch: cursor.varint()?, part: cursor.varint()? };
        let texts = (0..cursor.varint()?).map(|_| cursor.counted()).collect::<Option<_>>()?;
        let mut tables = Vec::new();
        while cursor.at < body.len() {
            let (kind, rows) = (cursor.varint()?.try_into().ok()?, cursor.varint()?);
            let count = cursor.varint().filter(|count| (1..=MAX_COLUMNS).contains(count))?;
            let columns: Vec<_> = (0..count).map(|_| cursor.counted()).collect::<Option<_>>()?;
            // Each value takes a byte at least, which bounds the work that a segment can ask for.
            if columns.iter().any(|column| (column.len() as u64) < rows) {
                return None;
            }
            tables.push(Table { kind, rows, columns });
        }
        Some(Self { origin, body, texts, tables })
    }

    /// Passes each record of a known kind to `visit`, kind by kind. Their ids refer to `texts`.
    pub fn records(&self, texts: &mut Texts, mut visit: impl FnMut(Record)) {
        let ids: Vec<_> = self.texts.iter().map(|text| texts.intern(&self.body[text.clone()])).collect();
        for table in &self.tables {
            let cursors = table.columns.iter().map(|at| (Cursor { bytes: &self.body[at.clone()], at: 0 }, 0));
            let mut row = RowReader { columns: cursors.collect(), next: 0, ids: &ids };
            for _ in 0..table.rows {
                row.next = 0;
                let Some(record) = Record::take(table.kind, &mut row) else { break };
                visit(record);
            }
        }
    }
}

struct RowReader<'a> {
    /// Each column's unread deltas and last value.
    columns: Vec<(Cursor<'a>, u64)>,
    next: usize,
    ids: &'a [TextId],
}

impl Take for RowReader<'_> {
    #[inline]
    fn narrow(&mut self) -> u32 {
        self.wide() as u32
    }

    #[inline]
    fn wide(&mut self) -> u64 {
        let Some((deltas, last)) = self.columns.get_mut(self.next) else { return 0 };
        self.next += 1;
        let zigzag = deltas.varint().unwrap_or(0);
        *last = last.wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg());
        *last
    }

    #[inline]
    fn text(&mut self) -> TextId {
        let index = (self.wide() as usize).wrapping_sub(1);
        self.ids.get(index).copied().unwrap_or_default()
    }
}

//! From the body of one segment to records.

use super::Origin;
use super::limits::{Limit, MAX_COLUMNS, MAX_RECORDS, MAX_TABLES, MAX_TEXTS};
use crate::columns::{Row, Take};
use crate::record::{ProcessEnd, Record};
use crate::text::{StringTable, TextId};
use crate::units::Key;
use std::ops::Range;

/// No record of this release has more.
const KNOWN_COLUMNS: usize = Record::MAX_WORDS;
/// How many rows are decoded at a time.
const BLOCK: usize = 64;

#[derive(Clone, Copy)]
struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    #[inline(always)]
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

    /// A value of up to four bytes, with no branch on its length, which is as good as random.
    #[inline(always)]
    fn short_varint(&mut self) -> Option<u64> {
        let word = u32::from_le_bytes(*self.bytes.get(self.at..)?.first_chunk()?);
        let ends = std::num::NonZeroU32::new(!word & 0x8080_8080)?;
        self.at += ends.trailing_zeros() as usize / 8 + 1;
        let own = word & (ends.get() ^ (ends.get() - 1));
        Some((own & 0x7f | own >> 1 & 0x3f80 | own >> 2 & 0x1f_c000 | own >> 3 & 0xfe0_0000).into())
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

/// Why a body is not read.
pub(super) enum Unreadable {
    Malformed,
    Beyond(Limit),
}

fn at_most(count: u64, most: u64, limit: Limit) -> Result<u64, Unreadable> {
    if count <= most { Ok(count) } else { Err(Unreadable::Beyond(limit)) }
}

impl Cursor<'_> {
    fn number(&mut self) -> Result<u64, Unreadable> {
        self.varint().ok_or(Unreadable::Malformed)
    }

    /// A count, and that many stretches of bytes.
    fn list(&mut self, most: u64, limit: Limit) -> Result<Vec<Range<usize>>, Unreadable> {
        let count = at_most(self.number()?, most, limit)?;
        (0..count).map(|_| self.counted().ok_or(Unreadable::Malformed)).collect()
    }

    fn table(&mut self) -> Result<Table, Unreadable> {
        let kind = self.number()?.try_into().map_err(|_| Unreadable::Malformed)?;
        let rows = at_most(self.number()?, MAX_RECORDS, Limit::Records)?;
        let columns = self.list(MAX_COLUMNS, Limit::Columns)?;
        // Each value takes a byte at least.
        if columns.is_empty() || columns.iter().any(|column| (column.len() as u64) < rows) {
            return Err(Unreadable::Malformed);
        }
        Ok(Table { kind, rows, columns })
    }
}

impl Segment {
    pub(super) fn parse(body: Vec<u8>) -> Result<Self, Unreadable> {
        let mut cursor = Cursor { bytes: &body, at: 0 };
        let origin =
            Origin { process: Key(cursor.number()?), batch: cursor.number()?, part: cursor.number()? };
        let texts = cursor.list(MAX_TEXTS, Limit::Texts)?;
        let mut tables = Vec::new();
        while cursor.at < body.len() {
            tables.push(cursor.table()?);
            at_most(tables.len() as u64, MAX_TABLES, Limit::Tables)?;
        }
        let segment = Self { origin, body, texts, tables };
        at_most(segment.record_count(), MAX_RECORDS, Limit::Records)?;
        Ok(segment)
    }

    /// As it is once decompressed.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    pub(super) fn record_count(&self) -> u64 {
        self.tables.iter().map(|table| table.rows).sum()
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &[u8]> {
        self.texts.iter().map(|text| &self.body[text.clone()])
    }

    pub(super) fn ends_its_process(&self) -> bool {
        self.tables.iter().any(|table| table.kind == ProcessEnd::KIND && table.rows > 0)
    }

    /// Passes each record of a known kind to `visit`, kind by kind. Their ids refer to `texts`.
    pub fn records(&self, texts: &mut StringTable, visit: impl FnMut(Record)) {
        self.records_with(&self.intern(texts), visit);
    }

    /// Adds its texts to `texts`, and gives their ids there.
    pub fn intern(&self, texts: &mut StringTable) -> Vec<TextId> {
        self.texts().map(|text| texts.intern(text)).collect()
    }

    /// [`Segment::records`], with the `ids` that [`Segment::intern`] gave.
    #[inline]
    pub fn records_with(&self, ids: &[TextId], mut visit: impl FnMut(Record)) {
        for table in self.tables.iter().filter(|table| table.rows > 0) {
            let mut block = [[0; BLOCK]; KNOWN_COLUMNS];
            let mut columns: Vec<_> =
                table.columns.iter().map(|at| Column::new(&self.body[at.clone()])).collect();
            for first in (0..table.rows).step_by(BLOCK) {
                let rows = (table.rows - first).min(BLOCK as u64) as usize;
                for (column, values) in columns.iter_mut().zip(&mut block) {
                    column.read(&mut values[..rows]);
                }
                let rows = (0..rows).map(|row| RowReader { block: &block, row, next: 0, ids });
                Record::take_each(table.kind, rows, &mut visit);
            }
        }
    }
}

/// The unread part of one column.
struct Column<'a> {
    deltas: Cursor<'a>,
    last: u64,
    /// The block holds nothing but `last`.
    is_flat: bool,
}

impl<'a> Column<'a> {
    fn new(bytes: &'a [u8]) -> Self {
        Self { deltas: Cursor { bytes, at: 0 }, last: 0, is_flat: true }
    }

    /// Replaces the values that it gave last with the next ones. Most columns seldom change.
    fn read(&mut self, values: &mut [u64]) {
        let Self { deltas, last, is_flat } = self;
        let one_byte_each =
            if values.len() == BLOCK { small_deltas(&deltas.bytes[deltas.at..]) } else { None };
        let was_flat = std::mem::replace(is_flat, matches!(one_byte_each, Some((_, 0))));
        let mut value = *last;
        let mut step = |zigzag: u64| {
            value = value.wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg());
            value
        };
        if let Some((bytes, _)) = one_byte_each {
            if !(was_flat && *is_flat) {
                for (value, &byte) in values.iter_mut().zip(bytes) {
                    *value = step(byte.into());
                }
            }
            deltas.at += BLOCK;
        } else {
            // As a copy, it stays in registers.
            let mut cursor = *deltas;
            for value in values {
                *value = step(cursor.short_varint().or_else(|| cursor.varint()).unwrap_or(0));
            }
            *deltas = cursor;
        }
        *last = value;
    }
}

/// A whole block of deltas if each takes one byte, with all of their bits together.
#[inline(always)]
fn small_deltas(bytes: &[u8]) -> Option<(&[u8; BLOCK], u8)> {
    let block = bytes.first_chunk::<BLOCK>()?;
    let bits = block.iter().fold(0, |bits, byte| bits | byte);
    if bits < 0x80 { Some((block, bits)) } else { None }
}

struct RowReader<'a> {
    block: &'a [[u64; BLOCK]; KNOWN_COLUMNS],
    row: usize,
    next: usize,
    ids: &'a [TextId],
}

impl Take for RowReader<'_> {
    #[inline(always)]
    fn narrow(&mut self) -> u32 {
        self.wide() as u32
    }

    #[inline(always)]
    fn wide(&mut self) -> u64 {
        self.next += 1;
        self.block[self.next - 1][self.row]
    }

    #[inline(always)]
    fn text(&mut self) -> TextId {
        let index = (self.wide() as usize).wrapping_sub(1);
        self.ids.get(index).copied().unwrap_or_default()
    }
}

//! The three formats of CPython's line tables.

use super::layout::Position;

/// The line of the instruction at `offset` bytes. `None` if it has none, or the table is garbage.
pub fn line_at(format: Position, table: &[u8], first_line: i32, offset: usize) -> Option<u32> {
    let from_first = match format {
        Position::Bytes => Some(in_lnotab(table, offset)),
        Position::Instructions => in_ranges(table, offset),
        Position::Pointer => in_locations(table, offset),
    };
    u32::try_from(i64::from(first_line) + from_first?).ok()
}

/// Each pair says how far on the next line starts, and by how much it differs.
fn in_lnotab(table: &[u8], offset: usize) -> i64 {
    let mut start = 0;
    let mut line = 0;
    for &[bytes, lines] in table.as_chunks().0 {
        start += usize::from(bytes);
        if start > offset {
            break;
        }
        line += i64::from(lines.cast_signed());
    }
    line
}

/// Each pair is the length of a stretch, and the change of line at its start.
fn in_ranges(table: &[u8], offset: usize) -> Option<i64> {
    let mut end = 0;
    let mut line = 0;
    for &[bytes, lines] in table.as_chunks().0 {
        let change = Some(lines.cast_signed()).filter(|&change| change != i8::MIN);
        line += i64::from(change.unwrap_or(0));
        end += usize::from(bytes);
        if offset < end {
            return change.and(Some(line));
        }
    }
    None
}

/// An entry starts with the only byte whose top bit is set, which has its form and its length.
fn in_locations(table: &[u8], offset: usize) -> Option<i64> {
    let mut end = 0;
    let mut line = 0;
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let change = match entry[0] >> 3 & 15 {
            15 => None,
            13 | 14 => Some(signed_varint(&entry[1..])?),
            form @ 10..=12 => Some(i64::from(form) - 10),
            _ => Some(0),
        };
        line += change.unwrap_or(0);
        end += 2 * (usize::from(entry[0] & 7) + 1);
        if offset < end {
            return change.and(Some(line));
        }
    }
    None
}

/// It has six bits in a byte, and the sign in the lowest.
fn signed_varint(bytes: &[u8]) -> Option<i64> {
    let last = bytes.iter().take(6).position(|byte| byte & 64 == 0)?;
    let value = bytes[..=last].iter().rev().fold(0, |value, byte| value << 6 | i64::from(byte & 63));
    Some(if value & 1 == 0 { value >> 1 } else { -(value >> 1) })
}

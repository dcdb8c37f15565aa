//! Changes a trace behind its checksums and its compression, which chance alone would never get past.

use crate::seeds;
use fastrand::Rng;
use gputrace_trace::columns::{Put, Take};
use gputrace_trace::file::{self, Origin, Reader, Segment};
use gputrace_trace::record::Record;
use gputrace_trace::text::{StringTable, TextId};
use gputrace_trace::units::Key;

/// It is above every kind of record.
const KINDS: u32 = 48;

/// `None` leaves the change to libFuzzer, which damages the file as it is stored.
pub fn trace(bytes: &[u8], random: &mut Rng) -> Option<Vec<u8>> {
    let (mut run, segments) = contents(bytes).unwrap_or_default();
    let Some(chosen) = random.choice(0..segments.len()) else { return Some(seeds::any(random).to_vec()) };
    let mut stored: Vec<_> = segments.iter().map(|segment| file::framed(segment.body())).collect();
    match random.u8(..32) {
        0 => return None,
        1 => return Some(seeds::any(random).to_vec()),
        2 => drop(stored.remove(chosen)),
        3 => stored.swap(chosen, random.usize(..segments.len())),
        4 => {
            let (_, others) = contents(seeds::any(random))?;
            let other = random.choice(&others)?;
            let origin = if random.bool() { segments[chosen].origin } else { other.origin };
            stored.insert(chosen, changed_records(other, origin, random));
        }
        5 => {
            let origin = Origin { process: Key(random.u64(..4)), ..segments[chosen].origin };
            stored.insert(chosen, changed_records(&segments[chosen], origin, random));
        }
        6..10 => run = Key(random.u64(..)),
        10..13 => stored[chosen] = file::framed(&changed_bytes(segments[chosen].body())),
        _ => stored[chosen] = changed_records(&segments[chosen], segments[chosen].origin, random),
    }
    Some([file::header(run), stored.concat()].concat())
}

/// The key of the run, and the intact segments.
fn contents(bytes: &[u8]) -> Option<(Key, Vec<Segment>)> {
    let mut reader = Reader::new(bytes).ok()?;
    Some((reader.run, std::iter::from_fn(|| reader.next_segment().ok()?).collect()))
}

fn changed_bytes(bytes: &[u8]) -> Vec<u8> {
    let room = bytes.len() + 64;
    let mut changed = bytes.to_vec();
    changed.resize(room, 0);
    let length = libfuzzer_sys::fuzzer_mutate(&mut changed, bytes.len(), room);
    changed.truncate(length);
    changed
}

fn changed_records(segment: &Segment, origin: Origin, random: &mut Rng) -> Vec<u8> {
    let mut texts = StringTable::default();
    let mut rows = Vec::new();
    segment.records(&mut texts, |record| rows.push(Row::from(record)));
    for _ in 0..random.u8(1..4) {
        change_a_row(&mut rows, &mut texts, random);
    }
    let records: Vec<_> = rows.iter().filter_map(Row::record).collect();
    file::segments(origin, &records, &|id| texts.get(id).to_vec())
}

fn change_a_row(rows: &mut Vec<Row>, texts: &mut StringTable, random: &mut Rng) {
    // Each kind has the same chance, or there would be little but launches.
    let mut kinds: Vec<_> = rows.iter().map(|row| row.kind).collect();
    kinds.dedup();
    let Some(kind) = random.choice(kinds) else { return };
    let of_kind: Vec<_> = (0..rows.len()).filter(|&index| rows[index].kind == kind).collect();
    let chosen = of_kind[random.usize(..of_kind.len())];
    let column = random.usize(..rows[chosen].columns.len());
    let old = rows[chosen].columns[column];
    match random.u8(..16) {
        0 => drop(rows.remove(chosen)),
        1 => rows.truncate(chosen),
        2 => rows.extend(vec![rows[chosen].clone(); 1 << random.u8(..8)]),
        3 => rows.push(Row { kind: random.u32(1..KINDS), ..rows[chosen].clone() }),
        4 | 5 => {
            let text = changed_bytes(texts.get(TextId(old as u32)));
            rows[chosen].columns[column] = texts.intern(&text).0.into();
        }
        6 => {
            let other = &rows[random.usize(..rows.len())].columns;
            rows[chosen].columns[column] = other[random.usize(..other.len())];
        }
        7 | 8 => {
            let first = changed_value(old, random);
            let step = random.u64(..2);
            for (index, count) in of_kind.into_iter().zip(0..) {
                if let Some(value) = rows[index].columns.get_mut(column) {
                    *value = first.wrapping_add(count * step);
                }
            }
        }
        _ => rows[chosen].columns[column] = changed_value(old, random),
    }
}

fn changed_value(old: u64, random: &mut Rng) -> u64 {
    let power = 1 << random.u8(..64);
    match random.u8(..8) {
        0 => 0,
        1 => random.u64(..16),
        2 => random.u64(..1000),
        3 => u64::MAX - random.u64(..2),
        4 => power,
        5 => power - 1,
        6 => old.wrapping_add(power),
        _ => old.wrapping_sub(power),
    }
}

/// A record as plain numbers, so that kinds need no code of their own here.
#[derive(Clone)]
struct Row {
    kind: u32,
    columns: Vec<u64>,
}

impl From<Record> for Row {
    fn from(record: Record) -> Self {
        let mut row = Self { kind: record.kind(), columns: Vec::new() };
        record.put(&mut row);
        row
    }
}

impl Row {
    fn record(&self) -> Option<Record> {
        Record::take(self.kind, &mut Columns(self.columns.iter()))
    }
}

impl Put for Row {
    fn narrow(&mut self, value: u32) {
        self.wide(value.into());
    }

    fn wide(&mut self, value: u64) {
        self.columns.push(value);
    }

    fn text(&mut self, id: TextId) {
        self.narrow(id.0);
    }
}

struct Columns<'a>(std::slice::Iter<'a, u64>);

impl Take for Columns<'_> {
    fn narrow(&mut self) -> u32 {
        self.wide() as u32
    }

    fn wide(&mut self) -> u64 {
        self.0.next().copied().unwrap_or(0)
    }

    fn text(&mut self) -> TextId {
        TextId(self.narrow())
    }
}

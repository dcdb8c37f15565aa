//! The limits, from both sides.

use super::limits::{Limit, MAX_COLUMNS, MAX_RECORDS, MAX_TABLES, MAX_TEXTS};
use super::{Origin, Reader, SEGMENT_MAGIC, encode, header, segments};
use crate::columns::Row;
use crate::record::{Annotation, AnnotationKind, Call, Launch, Note, ProcessEnd, Record};
use crate::text::{MAX_TEXT, TextId};
use crate::units::{Key, StreamId, Time};

const UNKNOWN_KIND: u32 = 1000;

fn varints(values: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &value in values {
        encode::varint(&mut bytes, value);
    }
    bytes
}

/// One whose values are all 0.
fn table(kind: u32, rows: u64, columns: u64) -> Vec<u8> {
    let column = [varints(&[rows]), vec![0; rows as usize]].concat();
    [varints(&[kind.into(), rows, columns]), column.repeat(columns as usize)].concat()
}

/// One whose texts are all empty.
fn segment(process: u64, batch: u64, texts: u64, tables: &[u8]) -> Vec<u8> {
    encode::framed(&[&varints(&[process, batch, 0, texts]), &vec![0; texts as usize], tables].concat())
}

fn written(records: impl Iterator<Item = impl Into<Record>>) -> Vec<u8> {
    let records: Vec<_> = records.map(Into::into).collect();
    segments(Origin { process: Key(1), batch: 1, part: 0 }, &records, &|_| Vec::new())
}

/// How many records there are, or the error. Nothing may be damaged.
fn read(segments: &[u8]) -> Result<u64, String> {
    let file = [&header(Key(1)), segments].concat();
    let mut reader = Reader::new(&file[..]).unwrap();
    let mut records = 0;
    while let Some(segment) = reader.next_segment().map_err(|error| error.to_string())? {
        records += segment.record_count();
    }
    assert_eq!(reader.damaged.0, 0);
    Ok(records)
}

#[track_caller]
fn assert_beyond(segments: &[u8], limit: Limit) {
    let error = read(segments).unwrap_err();
    assert!(error.contains(&limit.to_string()), "{error}");
}

#[test]
fn a_segment_is_read_at_each_limit_and_refused_past_it() {
    let check = |most, limit, make: &dyn Fn(u64) -> Vec<u8>| {
        read(&make(most)).unwrap();
        assert_beyond(&make(most + 1), limit);
    };
    check(MAX_RECORDS, Limit::Records, &|rows| segment(1, 1, 0, &table(Launch::KIND, rows, 1)));
    check(MAX_RECORDS, Limit::Records, &|rows| {
        segment(1, 1, 0, &[table(Launch::KIND, 5, 1), table(UNKNOWN_KIND, rows - 5, 1)].concat())
    });
    check(MAX_TEXTS, Limit::Texts, &|texts| segment(1, 1, texts, &[]));
    check(MAX_TABLES, Limit::Tables, &|tables| segment(1, 1, 0, &table(1, 1, 1).repeat(tables as usize)));
    check(MAX_COLUMNS, Limit::Columns, &|columns| segment(1, 1, 0, &table(Launch::KIND, 1, columns)));
}

#[test]
fn too_many_rows_are_refused_when_spread_over_segments() {
    let rows = table(UNKNOWN_KIND, 1 << 16, 1);
    assert_beyond(&Vec::from_iter((1..200).flat_map(|batch| segment(1, batch, 0, &rows))), Limit::AllRecords);
}

#[test]
fn regular_records_are_refused_only_if_each_needs_memory_of_its_own() {
    const COUNT: u64 = 2_500_000;
    let launch = |start, stream| {
        let call = Call { start: Time(start), stream: StreamId(stream), ..Call::default() };
        Launch { call, ..Launch::default() }
    };
    assert_eq!(read(&written((0..COUNT).map(|number| launch(number, number % 8)))), Ok(COUNT));
    assert_beyond(&written((0..COUNT).map(|number| launch(number, number))), Limit::Distinct);

    let range = |kind, id| Annotation { kind, id, ..Annotation::default() };
    let closed = (0..COUNT).flat_map(|id| [range(AnnotationKind::Push, id), range(AnnotationKind::End, id)]);
    assert_eq!(read(&written(closed)), Ok(2 * COUNT));
    for step in [0, 1] {
        assert_beyond(&written((0..COUNT).map(|id| range(AnnotationKind::Push, id * step))), Limit::Distinct);
    }
}

#[test]
fn dense_processes_are_refused_only_if_many_run_at_once() {
    let calls = table(Launch::KIND, 1 << 18, 6);
    let ended = [table(ProcessEnd::KIND, 1, 2), calls.clone()].concat();
    let processes = |tables: &[u8]| Vec::from_iter((1..=48).flat_map(|key| segment(key, 1, 0, tables)));
    assert_eq!(read(&processes(&ended)), Ok(48 * ((1 << 18) + 1)));
    assert_beyond(&processes(&calls), Limit::Pending);
}

#[test]
fn the_search_for_a_segment_is_bounded() {
    let claimed = (1u32 << 20).to_le_bytes();
    let false_start = [&SEGMENT_MAGIC[..], &[0; 4], &claimed, &claimed].concat();
    assert_beyond(&false_start.repeat(1 << 17), Limit::Search);
}

#[test]
fn the_writer_splits_what_one_segment_cannot_hold() {
    let notes: Vec<Record> =
        (1..=1100).map(|id| Note { text: TextId(id), ..Note::default() }.into()).collect();
    let longest = |id: TextId| id.0.to_le_bytes().repeat(MAX_TEXT / 4);
    assert_eq!(read(&segments(Origin { process: Key(1), batch: 0, part: 0 }, &notes, &longest)), Ok(1100));
}

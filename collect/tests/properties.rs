//! Seeded property tests of the ring and the file.

use gputrace_collect::drain::RingDrain;
use gputrace_trace::file::{Origin, Reader, SegmentBuilder, header};
use gputrace_trace::output::Output;
use gputrace_trace::record::{Call, Launch, Record};
use gputrace_trace::ring::{Geometry, Loss, Recorder, SharedRing};
use gputrace_trace::text::{StringTable, TextId};
use gputrace_trace::units::{Key, Nanos, ThreadId, Time};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn launch(thread: u32, start: u64, duration: u64, name: TextId) -> Launch {
    let call =
        Call { thread: ThreadId(thread), start: Time(start), duration: Nanos(duration), ..Call::default() };
    Launch { call, name, ..Launch::default() }
}

type Row = (u32, u64, u64, Vec<u8>);

/// The launches of a trace, and its last count of dropped ones.
fn read(trace: impl std::io::Read) -> (Vec<Row>, u64) {
    let mut reader = Reader::new(trace).unwrap();
    let mut strings = StringTable::default();
    let mut records = Vec::new();
    while let Some(segment) = reader.next_segment().unwrap() {
        segment.records(&mut strings, |record| records.push(record));
    }
    let mut rows = Vec::new();
    let mut dropped = 0;
    for record in records {
        match record {
            Record::Launch(Launch { call, name, .. }) => {
                rows.push((call.thread.0, call.start.0, call.duration.0, strings.get(name).to_vec()));
            }
            Record::Losses(losses) => dropped = losses.operations,
            _ => {}
        }
    }
    (rows, dropped)
}

fn segment(rows: &[Row]) -> Vec<u8> {
    let mut strings = StringTable::default();
    let launches: Vec<_> =
        rows.iter().map(|row| launch(row.0, row.1, row.2, strings.intern(&row.3))).collect();
    let source = |id| strings.get(id).to_vec();
    let mut builder = SegmentBuilder::new(&source);
    for launch in launches {
        builder.push(&launch.into());
    }
    builder.finish(Origin::default())
}

fn segments() -> impl Strategy<Value = Vec<Vec<Row>>> {
    let value = prop_oneof![0..3u64, any::<u64>(), Just(u64::MAX)];
    vec(vec((0..3u32, value.clone(), value, vec(any::<u8>(), 0..3)), 1..40), 1..6)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_cut_keeps_exactly_the_segments_before_it(all in segments(), at: prop::sample::Index) {
        let stored: Vec<_> = all.iter().map(|rows| segment(rows)).collect();
        let cut = at.index(stored.concat().len() + 1);
        let whole = (1..=stored.len()).filter(|&count| stored[..count].concat().len() <= cut).count();
        let trace = [&header(Key(1)), &stored.concat()[..cut]].concat();
        prop_assert_eq!(read(&trace[..]).0, all[..whole].concat());
    }

    #[test]
    fn damage_costs_only_the_segment_that_it_is_in(mut all in segments(), which: prop::sample::Index, at: prop::sample::Index, mask in 1..=u8::MAX) {
        let mut stored: Vec<_> = all.iter().map(|rows| segment(rows)).collect();
        let which = which.index(all.len());
        *at.get_mut(&mut stored[which]) ^= mask;
        all.remove(which);
        prop_assert_eq!(read(&[header(Key(1)), stored.concat()].concat()[..]).0, all.concat());
    }

    /// A step is a writer, how much it writes, and what happens then: a drain, a new drain, or its thread's end.
    #[test]
    fn each_record_is_drained_once_and_in_order_or_counted(steps in vec((0..3usize, 0..400u64, 0..6u8), 0..24)) {
        let folder = tempfile::tempdir().unwrap();
        let (ring, strings) = SharedRing::create(folder.path(), Geometry::for_size(Geometry::MIN)).unwrap();
        let output = Output::create(&folder.path().join("trace"), Key(1)).unwrap();
        let mut drain = RingDrain::open(strings.path()).unwrap();
        let mut writers = [(); 3].map(|()| Recorder::new(ring.ring()));
        let mut written = 0;
        for (writer, count, then) in steps {
            for _ in 0..count {
                written += 1;
                writers[writer].push(&launch(writer as u32, written, 0, TextId::NONE), Loss::Operations(1));
            }
            match then {
                0 | 1 => drain.drain(&output, &mut Default::default()).unwrap(),
                2 => drain = RingDrain::open(strings.path()).unwrap(),
                3 => writers[writer] = Recorder::new(ring.ring()),
                _ => {}
            }
        }
        drain.finish(&output, &mut Default::default(), Time(1)).unwrap();
        let (rows, dropped) = read(output.into_contents().unwrap());
        prop_assert_eq!(rows.len() as u64 + dropped, written);
        for writer in 0..3 {
            prop_assert!(rows.iter().filter(|row| row.0 == writer).is_sorted_by(|a, b| a.1 < b.1));
        }
    }
}

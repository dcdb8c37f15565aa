//! Ring, drain and file together, in one process.

use gputrace_collect::drain::RingDrain;
use gputrace_collect::folder::RunFolders;
use gputrace_collect::naming::expand;
use gputrace_trace::file::{self, ReadError, Reader};
use gputrace_trace::output::Output;
use gputrace_trace::record::{Call, Dim, Launch, Record};
use gputrace_trace::ring::{Loss, Recorder, RingFile, SharedRing, StringStore};
use gputrace_trace::text::{StringTable, TextId};
use gputrace_trace::units::{Bytes, Key, Time};
use std::fs;
use std::sync::atomic::Ordering::Relaxed;

const RUN: Key = Key(7);

struct Rig {
    _dir: tempfile::TempDir,
    shared: SharedRing,
    store: StringStore,
    output: Output,
}

fn rig(size: u64) -> Rig {
    let dir = tempfile::tempdir().unwrap();
    let folders = RunFolders::create_in(&[dir.path().into()], RUN).unwrap();
    let (shared, store) = folders.create_ring(Bytes(size), false).unwrap();
    let output = Output::create(&dir.path().join("t.gtrace"), RUN).unwrap();
    Rig { _dir: dir, shared, store, output }
}

impl Rig {
    fn launch(&mut self, numbers: std::ops::Range<u64>) {
        let mut recorder = Recorder::new(self.shared.ring());
        for number in numbers {
            let launch = Launch {
                call: Call { start: Time(number), ..Call::default() },
                name: self.store.intern(format!("kernel{}", number % 3).as_bytes()).unwrap(),
                grid: Dim { x: u32::MAX, y: number as u32, z: 1 },
                ..Launch::default()
            };
            recorder.push(&launch, Loss::Operations(1));
        }
    }

    /// Each call is a new drain, as after the death of the last one.
    fn drain(&self) -> Vec<u8> {
        RingDrain::open(self.store.path()).unwrap().drain(&self.output, &mut Default::default()).unwrap();
        fs::read(&self.output.path).unwrap()
    }
}

/// The launches' numbers, the dropped count and the damaged bytes.
fn read(bytes: &[u8]) -> (Vec<u64>, u64, u64) {
    let mut reader = Reader::new(bytes).unwrap();
    let mut strings = StringTable::default();
    let mut launches = Vec::new();
    let mut dropped = 0;
    while let Some(segment) = reader.next_segment().unwrap() {
        segment.records(&mut strings, |record| match record {
            Record::Launch(launch) => launches.push(launch),
            Record::Losses(losses) => dropped = losses.operations,
            _ => {}
        });
    }
    for launch in &launches {
        let number = launch.call.start.0;
        assert_eq!(strings.get(launch.name), format!("kernel{}", number % 3).as_bytes());
        assert_eq!(launch.grid, Dim { x: u32::MAX, y: number as u32, z: 1 });
    }
    (launches.iter().map(|launch| launch.call.start.0).collect(), dropped, reader.damaged.0)
}

#[test]
fn a_large_batch_is_split_and_read_back_in_order() {
    let mut rig = rig(32 << 20);
    rig.launch(0..150_000);
    assert_eq!(read(&rig.drain()), ((0..150_000).collect(), 0, 0));
}

#[test]
fn a_full_ring_counts_what_it_drops_and_works_again_once_drained() {
    let mut rig = rig(64 << 10);
    rig.launch(0..5000);
    let (kept, dropped, _) = read(&rig.drain());
    assert!(dropped > 0);
    assert_eq!(kept.len() as u64 + dropped, 5000);
    rig.launch(9000..9010);
    assert_eq!(read(&rig.drain()).0.len(), kept.len() + 10);
}

#[test]
fn a_drain_that_died_before_writing_is_made_good() {
    let mut rig = rig(1 << 20);
    rig.launch(0..10);
    rig.shared.ring().stage();
    rig.launch(10..20);
    assert_eq!(read(&rig.drain()).0, (0..20).collect::<Vec<_>>());
}

#[test]
fn a_segment_written_twice_counts_once() {
    let mut rig = rig(1 << 20);
    rig.launch(0..10);
    let once = rig.drain();
    let twice = [&once[..], &once[file::header(RUN).len()..]].concat();
    assert_eq!(read(&twice), read(&once));
}

#[test]
fn a_cut_or_a_flipped_byte_costs_only_its_segment() {
    let mut rig = rig(1 << 20);
    let mut ends = Vec::new();
    for batch in 0..3 {
        rig.launch(batch * 10..batch * 10 + 10);
        ends.push(rig.drain().len());
    }
    let whole = rig.drain();
    for at in file::header(RUN).len()..whole.len() {
        let hit = ends.iter().filter(|&&end| end <= at).count() as u64;
        assert_eq!(read(&whole[..at]).0, (0..hit * 10).collect::<Vec<_>>(), "cut at {at}");
        let mut flipped = whole.clone();
        flipped[at] ^= 0x55;
        let (kept, _, damaged) = read(&flipped);
        assert_eq!(kept, (0..30).filter(|number| number / 10 != hit).collect::<Vec<_>>(), "flip at {at}");
        assert!(damaged > 0);
    }
}

#[test]
fn files_that_are_no_trace_are_told_apart() {
    let error = |bytes: &[u8]| Reader::new(bytes).err().unwrap();
    let mut newer = file::header(RUN);
    newer[8] = 9;
    assert!(matches!(error(b""), ReadError::Empty));
    assert!(matches!(error(b"{}"), ReadError::Foreign));
    assert!(matches!(error(&newer[..5]), ReadError::Cut));
    assert!(matches!(error(&newer), ReadError::Newer(9)));
}

#[test]
fn a_ring_that_was_written_over_cannot_hurt_the_drain() {
    use std::os::unix::fs::FileExt;
    for seed in 1..50u64 {
        let mut rig = rig(64 << 10);
        rig.launch(0..500);
        let noise = (0..3000u64).map(|index| (seed * (index + 1)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56);
        let noise: Vec<_> = noise.map(|byte| byte as u8).collect();
        let file = fs::File::options().write(true).open(rig.store.path()).unwrap();
        file.write_all_at(&noise, 64 + seed * 16).unwrap();
        let bytes = rig.drain();
        let mut reader = Reader::new(&bytes[..]).unwrap();
        while reader.next_segment().unwrap().is_some() {}
        assert_eq!(reader.damaged, Bytes(0));
    }
}

/// The bytes are laid out by hand, so that a change to today's layout cannot hide.
#[test]
fn a_ring_of_the_first_release_is_drained_with_its_names() {
    let rig = rig(64 << 10);
    let mut recorder = Recorder::new(rig.shared.ring());
    let grid = Dim { x: u32::MAX, y: 0, z: 1 };
    recorder.push(&Launch { name: TextId(1), grid, ..Launch::default() }, Loss::Other);
    let frame = rig.shared.ring().stage().runs[0];
    let frame: Vec<u8> = frame.iter().flat_map(|word| word.load(Relaxed).to_le_bytes()).collect();
    drop(recorder);

    let (claims, slots, chunks, texts) = (64, 12_480, 12_736, 12_736 + (64 << 10));
    let first_claim = 1 << 24 | (frame.len() as u64 / 4);
    let mut old = vec![0; texts + 11];
    for (at, bytes) in [
        (0, &b"GTRCRING\x07\0\0\0\x04\0\0\0\x01"[..]),
        (claims, &[1]),
        (slots, &first_claim.to_le_bytes()),
        (chunks, &frame),
        (texts, b"\x07\0\0\0kernel0"),
    ] {
        old[at..][..bytes.len()].copy_from_slice(bytes);
    }
    fs::remove_file(rig.store.path()).unwrap();
    fs::write(rig.store.path(), old).unwrap();
    assert_eq!(read(&rig.drain()), (vec![0], 0, 0));
}

#[test]
fn a_ring_is_alive_as_long_as_it_is_mapped() {
    let rig = rig(64 << 10);
    let reader = RingFile::open(rig.store.path()).unwrap();
    assert!(!reader.try_adopt());
    let in_memory = RunFolders::create(Key::random()).unwrap();
    let (shared, store) = in_memory.create_ring(Bytes(64 << 10), false).unwrap();
    let reader = RingFile::open(store.path()).unwrap();
    assert!(!reader.try_adopt());
    drop(shared);
    assert!(reader.try_adopt());
    fs::remove_file(store.path()).unwrap();
    in_memory.remove_if_done();
    assert!(RunFolders::find(&in_memory.list()).is_none());
}

#[test]
fn only_a_finished_file_is_replaced() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("a.gtrace");
    let first = Output::replace(&path, Key(1)).unwrap();
    assert_eq!(Output::replace(&path, Key(2)).unwrap().path, dir.path().join("a-2.gtrace"));
    drop(first);
    assert_eq!(Output::create(&path, Key(3)).unwrap().path, dir.path().join("a-3.gtrace"));
    assert_eq!(Output::replace(&path, Key(4)).unwrap().path, path);
    assert_eq!(fs::read(&path).unwrap(), file::header(Key(4)));
    assert!(Output::resume(&path, Key(1)).is_err());
}

#[test]
fn only_a_half_written_segment_at_the_very_end_is_cut_off() {
    let mut rig = rig(1 << 20);
    rig.launch(0..10);
    let first = rig.drain();
    rig.launch(10..5000);
    let long = rig.drain()[first.len()..].to_vec();
    rig.launch(5000..5001);
    let short = rig.drain()[first.len() + long.len()..].to_vec();
    let path = rig.output.path.with_file_name("cut.gtrace");
    let cut = |parts: &[&[u8]]| {
        fs::write(&path, parts.concat()).unwrap();
        Output::cut_unfinished_segment(&path, RUN).unwrap();
        fs::read(&path).unwrap()
    };
    assert_eq!(cut(&[&first, &long[..30]]), first);
    assert_eq!(cut(&[&first, &long[..30], &short]), [&first, &long[..30], &short].concat());
}

#[test]
fn output_names_expand() {
    let expected = format!("{}%.{}", std::process::id(), env!("CARGO_PKG_NAME"));
    assert_eq!(expand("%p%%.%q{CARGO_PKG_NAME}".as_ref()).unwrap().to_str(), Some(&*expected));
    assert_eq!(expand("%q{NOT_SET_ANYWHERE}".as_ref()).unwrap_err(), "NOT_SET_ANYWHERE is not set");
    assert!(expand("100%".as_ref()).is_err() && expand("%q{A".as_ref()).is_err());
}

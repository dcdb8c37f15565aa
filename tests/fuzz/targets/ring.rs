//! Drains a ring that its program has written over. Whatever comes out must be an intact trace.
#![no_main]

use gputrace_collect::drain::RingDrain;
use gputrace_trace::file::Reader;
use gputrace_trace::output::Output;
use gputrace_trace::record::{Annotation, Launch};
use gputrace_trace::ring::{Geometry, Loss, Recorder, SharedRing};
use gputrace_trace::units::{Key, Time};
use std::os::unix::fs::FileExt;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    let (ring, mut texts) = SharedRing::create(folder.path(), Geometry::for_size(Geometry::MIN)).unwrap();
    let launch = Launch { name: texts.intern(b"kernel").unwrap(), ..Launch::default() };
    let mut recorder = Recorder::new(ring.ring());
    for _ in 0..8 {
        recorder.push(&launch, Loss::Other);
        recorder.push_with_texts([b"range"], |[name]| Annotation { name, ..Annotation::default() });
    }
    // The label and the counters; the slots; the first page of texts; the first records.
    let ring_view = ring.ring();
    let starts = [
        ring_view.taken.as_ptr().addr(),
        ring_view.words.as_ptr().addr(),
        ring_view.chunk(ring_view.reserved).as_ptr().addr(),
    ];
    let [slots, page, records] = starts.map(|address| (address - ring.memory().start) as u64);
    let file = std::fs::File::options().write(true).open(texts.path()).unwrap();
    for &[low, high, value] in bytes.as_chunks().0 {
        let at = u64::from(u16::from_le_bytes([low, high]));
        let offset =
            [at % 256, slots + at % 1408, page + at % 16, records + at % 1280][usize::from(high >> 6)];
        file.write_all_at(&[value], offset).unwrap();
    }
    let Ok(mut drain) = RingDrain::open(texts.path()) else { return };
    let output = Output::create(&folder.path().join("trace"), Key(1)).unwrap();
    drain.finish(&output, &mut Default::default(), Time(1)).unwrap();
    let mut reader = Reader::new(output.into_contents().unwrap()).unwrap();
    while reader.next_segment().unwrap().is_some() {}
    assert_eq!(reader.damaged.0, 0);
});

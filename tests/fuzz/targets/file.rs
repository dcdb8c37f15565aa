//! Reports on any bytes. Chance never finds a checksum, so the input is also cut at each `ff fe`
//! and its pieces are framed as intact segments.
#![no_main]

use gputrace_report::{Format, Input, Selection, Style, View};
use gputrace_trace::units::Key;
use std::io::sink;

fn framed(body: &[u8]) -> Vec<u8> {
    let packed = lz4_flex::block::compress(body);
    let checked =
        [&(packed.len() as u32).to_le_bytes()[..], &(body.len() as u32).to_le_bytes(), &packed].concat();
    [&b"\xa7SEG"[..], &crc32fast::hash(&checked).to_le_bytes(), &checked].concat()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let bodies = bytes.chunk_by(|&a, &b| (a, b) != (0xff, 0xfe));
    let bodies = bodies.map(|body| body.strip_prefix(&[0xfe]).unwrap_or(body));
    let segments = bodies.flat_map(|body| framed(body.strip_suffix(&[0xff]).unwrap_or(body)));
    let mut contents = gputrace_trace::file::header(Key(1));
    contents.extend(segments.chain(bytes.iter().copied()));
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    for (view, format) in [(None, Format::Table), (Some(View::Op), Format::Json)] {
        let (inputs, style) =
            (vec![Input::open(file.path()).unwrap()], Style { width: Some(80), full_names: false });
        gputrace_report::report(inputs, Selection::default(), view, format, style, &mut sink(), &mut sink())
            .unwrap();
    }
});

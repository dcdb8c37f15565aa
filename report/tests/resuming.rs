//! An analysis that follows a growing trace agrees with one that reads it at once.

use gputrace_report::{Analysis, Input, Names, Selection, Snapshot};
use gputrace_trace::file::Reader;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const HEADER: usize = 20;

fn traces() -> Vec<PathBuf> {
    let traces =
        Input::traces_in(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/format-1").as_ref()).unwrap();
    assert!(traces.len() > 20);
    traces
}

/// The JSON report and the summary, which has the post-mortem.
fn printed(snapshot: &Snapshot) -> String {
    serde_json::to_string_pretty(&snapshot.report(Names::Short)).unwrap()
        + &snapshot.summary(Default::default())
}

fn analysis(file: &Path) -> Analysis {
    let input = Input::from_file(File::open(file).unwrap(), "run.gtrace".into()).unwrap();
    Analysis::new(vec![input], Selection::default())
}

fn read_at_once(bytes: &[u8]) -> String {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    printed(&analysis(file.path()).finish().unwrap())
}

/// A file that has the header of `bytes`, and its analysis.
fn begin(bytes: &[u8]) -> (NamedTempFile, Analysis) {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(&bytes[..HEADER]).unwrap();
    let analysis = analysis(file.path());
    (file, analysis)
}

fn append(file: &mut NamedTempFile, analysis: &mut Analysis, bytes: &[u8]) {
    file.write_all(bytes).unwrap();
    while analysis.advance().unwrap() {}
}

#[test]
fn the_pieces_that_a_trace_comes_in_make_no_difference() {
    for path in traces() {
        let whole = std::fs::read(&path).unwrap();
        let mut flipped = whole.clone();
        flipped[whole.len() / 2] ^= 1;
        for bytes in [&whole[..], &whole[..whole.len() - 5], &flipped] {
            let expected = read_at_once(bytes);
            for length in [3, 1000] {
                let (mut file, mut analysis) = begin(bytes);
                for piece in bytes[HEADER..].chunks(length) {
                    append(&mut file, &mut analysis, piece);
                }
                assert_eq!(printed(&analysis.finish().unwrap()), expected, "{path:?} by {length}");
            }
        }
    }
}

#[test]
fn a_snapshot_has_the_whole_segments_so_far_and_changes_nothing() {
    let mut snapshots = 0;
    for path in traces() {
        let bytes = std::fs::read(&path).unwrap();
        let mut reader = Reader::new(&bytes[..]).unwrap();
        let (mut file, mut analysis) = begin(&bytes);
        let mut written = HEADER;
        while reader.next_segment().unwrap().is_some() {
            let end = reader.position() as usize;
            // The next segment is half written, which is no damage.
            let beyond = bytes.len().min(end + 18);
            append(&mut file, &mut analysis, &bytes[written..beyond]);
            written = beyond;
            assert_eq!(printed(&analysis.snapshot()), read_at_once(&bytes[..end]), "{path:?} at {end}");
            snapshots += 1;
        }
        file.write_all(&bytes[written..]).unwrap();
        assert_eq!(printed(&analysis.finish().unwrap()), read_at_once(&bytes), "{path:?}");
    }
    assert!(snapshots > 100);
}

#[test]
fn progress_rises_over_all_files_and_ends_at_one() {
    let steps = std::cell::RefCell::new(Vec::new());
    let analysis = Analysis::new(Input::open_all(&traces()).unwrap(), Selection::default());
    analysis.finish_with(&mut (), &|done| steps.borrow_mut().push(done)).unwrap();
    let steps = steps.into_inner();
    assert!(steps.len() > 100 && steps.is_sorted() && steps[0] < 0.1, "{steps:?}");
    assert_eq!(steps.last(), Some(&1.0));
}

//! What the root of this crate exported in 0.1.0 still compiles, with the same signatures.
#![allow(deprecated, clippy::type_complexity)]

use gputrace_export::{Exported, FORMATS, Format};
use gputrace_report::{Error, Input, Selection};
use std::path::{Path, PathBuf};

const _: fn(Vec<Input>, Selection, &Format, &Path, &dyn Fn(f64)) -> Result<Exported, Error> =
    gputrace_export::export;
const _: fn() -> &'static [Format] = || FORMATS;
const _: fn(&Format) -> [&'static str; 3] = |format| [format.name, format.about, format.next_step];
const _: fn(&Format) -> &'static [&'static str] = |format| format.extensions;
const _: fn(Vec<PathBuf>, Vec<String>) -> Exported = |files, warnings| Exported { files, warnings };

#[test]
fn each_format_keeps_its_name_and_usual_extension() {
    let trace = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/format-1/basic.gtrace");
    let folder = tempfile::tempdir().unwrap();
    for (name, extension) in
        [("html", "html"), ("perfetto", "pftrace"), ("chrome", "json"), ("sqlite", "sqlite")]
    {
        let format = FORMATS.iter().find(|format| format.name == name).unwrap();
        assert_eq!(format.extensions[0], extension);

        let inputs = vec![Input::open(trace.as_ref()).unwrap()];
        let path = folder.path().join(name);
        let exported = gputrace_export::export(inputs, Selection::default(), format, &path, &|_| {}).unwrap();
        let contents = std::fs::read(&path).unwrap();
        assert!(String::from_utf8_lossy(&contents).contains("saxpy"), "{name}");
        assert_eq!((exported.files, exported.warnings), (vec![path], vec![]));
    }
}

//! Keeps a mistyped output name from destroying a file of another kind.

use crate::failure::Failure;
use gputrace_report::printable_path;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// How the exports and a JUnit file begin: the page, Chrome's JSON, SQLite and XML.
const STARTS: [&[u8]; 4] = [b"<!doctype html>", b"{\"schemaVersion\"", b"SQLite format 3", b"<?xml"];

/// Fails if `path` is a trace, or has contents and is neither named like the new output nor looks like an earlier one.
pub fn check(path: &Path, extensions: &[&str]) -> Result<(), Failure> {
    let mut start = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(32).read_to_end(&mut start));
    }
    let is_named_so = extensions.iter().any(|&extension| path.extension() == Some(extension.as_ref()));
    let why = if gputrace_trace::file::is_trace(&start) {
        "it is a trace".into()
    } else if start.is_empty() || is_named_so || is_an_output(&start) {
        return Ok(());
    } else {
        format!("it exists and is no .{} file, so it is left alone", extensions[0])
    };
    Err(Failure::error(format!("cannot write {}: {why}", printable_path(path))))
}

fn is_an_output(start: &[u8]) -> bool {
    // Perfetto's format has no signature. It begins with the tag of a packet, which is a newline, and is no text.
    let is_perfetto = start.starts_with(b"\n")
        && start.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace());
    is_perfetto || STARTS.iter().any(|known| start.starts_with(known))
}

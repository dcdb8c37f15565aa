//! The records about a run as a whole: its start, notes on it, and its end.

use crate::folder::RunFolders;
use crate::naming::host_name;
use gputrace_trace::output::Output;
use gputrace_trace::record::{Note, Record, Run, RunEnd, Topic};
use gputrace_trace::secrets;
use gputrace_trace::text::StringTable;
use gputrace_trace::units::Time;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Sentences for the report.
pub type Notes = Vec<(Topic, String)>;

/// What is known of a run when it starts.
pub struct RunStart<'a> {
    pub started: Time,
    pub command: &'a [OsString],
    pub exe: &'a Path,
    /// How far the wall clock may be off, in nanoseconds, if that is known.
    pub clock_error: Option<u64>,
    pub notes: Notes,
}

/// The words of `command` with a NUL between them, and with their secrets masked.
pub fn masked(command: &[OsString]) -> Vec<u8> {
    secrets::masked_here(command.join(OsStr::new("\0")).as_bytes())
}

/// Writes the first record of a trace, through which the rings in `folders` can be found again.
pub fn write_start(output: &Output, folders: &RunFolders, start: RunStart<'_>) -> io::Result<()> {
    let mut strings = StringTable::default();
    let run = Run {
        started: start.started,
        unix: start.started.to_unix(),
        host: strings.intern(&host_name()),
        command: strings.intern(&masked(start.command)),
        exe: strings.intern(start.exe.as_os_str().as_bytes()),
        folders: strings.intern(folders.list().as_bytes()),
        clock_error: start.clock_error,
    };
    write(output, vec![run.into()], start.notes, strings)
}

pub fn write_note(output: &Output, text: &str) -> io::Result<()> {
    write_notes(output, vec![(Topic::Info, text.into())])
}

pub(crate) fn write_notes(output: &Output, notes: Notes) -> io::Result<()> {
    write(output, Vec::new(), notes, StringTable::default())
}

/// Writes the last record.
pub(crate) fn write_end(output: &Output, end: RunEnd, notes: Notes) -> io::Result<()> {
    write(output, vec![end.into()], notes, StringTable::default())
}

fn write(
    output: &Output,
    mut records: Vec<Record>,
    notes: Notes,
    mut strings: StringTable,
) -> io::Result<()> {
    for (topic, text) in notes {
        records.push(Note { topic, text: strings.intern(text.as_bytes()) }.into());
    }
    output.append_run(&records, &strings)
}

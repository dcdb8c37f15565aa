//! Notices the processes of a run that use a GPU and are not in its trace, and says so there.
//!
//! One that has the library, and cannot reach the run's folders, tells the launcher's [`inbox`]. So does
//! a second launcher inside the run. One that lacks the library is found by a [`search`] of `/proc`.

mod inbox;
mod maps;
mod search;

pub use inbox::Address;

use crate::host::Host;
use crate::run_records::Notes;
use gputrace_report::printable_path;
use gputrace_report::text::counted;
use gputrace_trace::record::Topic;
use gputrace_trace::units::Key;
use inbox::Inbox;
use search::Search;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

/// How many get a sentence each. The rest are counted.
const NAMED: u64 = 8;
/// How many other runs are remembered, so that none is named twice.
const MAX_RUNS: usize = 4096;
const WHY_EMPTY: &str = "The GPU was used by processes that are not in this trace.";

/// A process that used a GPU out of the run's sight.
struct Sighting {
    /// The other run that it records into, if there is one.
    run: Option<Key>,
    sentence: String,
}

/// Says that process `pid` is not in the trace, and `why`.
pub(crate) fn sentence(pid: u32, exe: &Path, why: &str) -> String {
    let name = exe.file_name().map(|name| format!(" ({})", printable_path(name.as_ref())));
    format!("Process {pid}{} used the GPU but is not in this trace: {why}.", name.unwrap_or_default())
}

/// The launcher's side.
pub(crate) struct Lookout {
    inbox: Option<Inbox>,
    /// What the search has found, and the sender whose end stops it.
    search: Option<(Receiver<Sighting>, Sender<()>)>,
    /// For each other run, `None` once it is named. What only the search knows of one waits, as that
    /// run's own message says more.
    runs: BTreeMap<Key, Option<String>>,
    count: u64,
}

impl Lookout {
    pub fn new() -> Self {
        Self { inbox: Inbox::open().ok(), search: None, runs: BTreeMap::new(), count: 0 }
    }

    /// What the program's processes need in order to tell us of themselves.
    pub fn address(&self) -> Option<&Address> {
        self.inbox.as_ref().map(Inbox::address)
    }

    /// Watches the process `program` of `run`, and its descendants. That takes a thread, as reading
    /// about a process waits for as long as the process holds its memory locked.
    pub fn watch(&mut self, program: u32, run: Key, host: Host) {
        let Some(mut search) = Search::new(program, run) else { return };
        let (found, sightings) = mpsc::channel();
        let (stop, stopped) = mpsc::channel();
        host.start_thread("gputrace-search", move || {
            let mut pause = Duration::ZERO;
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                pause = search.look(&mut |sighting| drop(found.send(sighting)));
            }
        });
        self.search = Some((sightings, stop));
    }

    /// The notes on what has been noticed since the last call.
    pub fn poll(&mut self) -> Notes {
        let mut sentences = Vec::new();
        for Sighting { run, sentence } in self.inbox.iter().flat_map(Inbox::take) {
            let is_known = run
                .is_some_and(|run| self.runs.len() < MAX_RUNS && self.runs.insert(run, None) == Some(None));
            if !is_known {
                sentences.push(sentence);
            }
        }
        for Sighting { run, sentence } in self.search.iter().flat_map(|(sightings, _)| sightings.try_iter()) {
            match run {
                Some(run) if self.runs.len() < MAX_RUNS => {
                    self.runs.entry(run).or_insert(Some(sentence));
                }
                Some(_) => {}
                None => sentences.push(sentence),
            }
        }
        self.notes(sentences)
    }

    /// The last notes.
    pub fn finish(&mut self) -> Notes {
        let mut notes = self.poll();
        self.search = None;
        let waiting = std::mem::take(&mut self.runs).into_values().flatten().collect();
        notes.extend(self.notes(waiting));
        if self.count > NAMED {
            let more = counted(self.count - NAMED, "more program");
            notes.push((Topic::Gap, format!("The GPU work of at least {more} is not in this trace either.")));
        }
        notes
    }

    /// Whether any process has been noticed.
    pub fn has_noticed(&self) -> bool {
        self.count > 0
    }

    fn notes(&mut self, sentences: Vec<String>) -> Notes {
        let mut notes = Notes::new();
        for sentence in sentences {
            self.count += 1;
            if self.count == 1 {
                notes.push((Topic::WhyEmpty, WHY_EMPTY.into()));
            }
            if self.count <= NAMED {
                notes.push((Topic::Gap, sentence));
            }
        }
        notes
    }
}

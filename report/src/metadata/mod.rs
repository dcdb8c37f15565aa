//! What a trace holds besides its operations: its runs, processes, devices and notes.

mod process;
mod symbols;
mod telemetry;

pub use process::{PerProcess, ProcessIndex, ProcessInfo};
pub use symbols::Symbols;
pub use telemetry::{GAUGES, Gauge, Telemetry, gauges};

use crate::digest::Digest;
use crate::stats::IntervalSet;
use crate::text::printable;
use foldhash::HashSet;
use gputrace_trace::record::{Device, Note, Record, Run, RunEnd, Topic};
use gputrace_trace::text::{TextId, Texts};
use gputrace_trace::units::{Bytes, Key, Nanos, Time};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// A position in [`Metadata::runs`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct RunIndex(pub usize);

#[derive(Clone, Default)]
pub struct Metadata {
    pub texts: Texts,
    pub runs: Vec<RunInfo>,
    pub processes: Vec<ProcessInfo>,
    pub notes: Vec<Note>,
    known_notes: HashSet<(Topic, TextId)>,
    /// Those that are for the passes.
    pub digests: Vec<Digest>,
    pub symbols: Symbols,
    /// Files that are no traces, and why.
    pub skipped: Vec<(PathBuf, String)>,
    /// By host and PCI address.
    pub telemetry: BTreeMap<(TextId, TextId), Telemetry>,
}

/// One trace file.
#[derive(Clone, Default)]
pub struct RunInfo {
    pub path: PathBuf,
    pub run: Option<Run>,
    pub end: Option<RunEnd>,
    pub damaged: Bytes,
    /// Of the work before this, only totals are left.
    pub detail_from: Option<Time>,
    /// The first and the last moment that the file mentions.
    pub extent: Option<(Time, Time)>,
}

impl RunInfo {
    pub fn host(&self) -> TextId {
        self.run.map(|run| run.host).unwrap_or_default()
    }

    /// Whether the file has its first record, and no damage.
    pub fn is_intact(&self) -> bool {
        self.damaged.0 == 0 && self.run.is_some()
    }

    /// Widens the extent to include `time`, unless that is 0.
    pub(crate) fn extend_to(&mut self, time: Time) {
        if time.0 != 0 {
            let (first, last) = self.extent.unwrap_or((time, time));
            self.extent = Some((first.min(time), last.max(time)));
        }
    }

    /// The moment as nanoseconds since 1970, which all runs share.
    #[inline]
    pub fn unix_time(&self, time: Time) -> Time {
        Time(self.run.map_or(time.0, |run| time.0.wrapping_sub(run.started.0).wrapping_add(run.unix.0)))
    }

    /// The extent on that clock.
    pub fn unix_extent(&self) -> Option<(Time, Time)> {
        self.extent.map(|(first, last)| (self.unix_time(first), self.unix_time(last)))
    }
}

impl Metadata {
    /// The text, made printable.
    pub fn text(&self, id: TextId) -> String {
        printable(self.texts.get(id))
    }

    /// The same, or `None` if it is empty.
    pub fn known_text(&self, id: TextId) -> Option<String> {
        Some(self.text(id)).filter(|text| !text.is_empty())
    }

    #[inline]
    pub fn process(&self, process: ProcessIndex) -> &ProcessInfo {
        &self.processes[process.0]
    }

    #[inline]
    pub fn run(&self, run: RunIndex) -> &RunInfo {
        &self.runs[run.0]
    }

    pub fn run_of(&self, process: ProcessIndex) -> &RunInfo {
        self.run(self.process(process).run)
    }

    /// The run that is being read.
    pub fn last_run(&self) -> RunIndex {
        RunIndex(self.runs.len() - 1)
    }

    /// The time from the start of the run of `process` to `time`.
    pub fn since_start(&self, process: &ProcessInfo, time: Time) -> Nanos {
        time.since(self.start_of(process))
    }

    /// When the run of `process` began.
    pub fn start_of(&self, process: &ProcessInfo) -> Time {
        self.run(process.run).run.map_or(process.process.started, |run| run.started)
    }

    /// The time during which any of the runs was going on.
    pub fn wall_time(&self) -> Option<Nanos> {
        let mut wall = IntervalSet::default();
        for (start, end) in self.runs.iter().filter_map(RunInfo::unix_extent) {
            wall.add(start, end);
        }
        wall.total()
    }

    /// Whether the recorded stretches hold all that the GPU ran. Some of it may have matched no call.
    pub fn has_lost_nothing(&self) -> bool {
        self.processes.iter().all(|info| info.losses.operations == 0 && info.losses.activities == 0)
            && self.runs.iter().all(RunInfo::is_intact)
            && !self.notes.iter().any(|note| matches!(note.topic, Topic::Gap | Topic::UnseenWork))
    }

    /// The sentences on `topic` that were written into the traces.
    pub fn notes_on(&self, topic: Topic) -> impl Iterator<Item = String> {
        self.notes.iter().filter(move |note| note.topic == topic).map(|note| self.text(note.text))
    }

    /// Such as 90 for `sm_90`. `None` if the device is not NVIDIA's.
    pub fn compute_capability(&self, device: &Device) -> Option<u32> {
        std::str::from_utf8(self.texts.get(device.arch)).ok()?.strip_prefix("sm_")?.parse().ok()
    }

    /// Whether recording was ever paused.
    pub fn has_pauses(&self) -> bool {
        self.processes.iter().any(|info| !info.windows.is_empty())
    }

    /// Whether every migration of managed memory is in the traces. `None` if no such memory was used.
    pub fn are_migrations_counted(&self) -> Option<bool> {
        self.processes.iter().filter_map(|info| Some(info.managed?.counted)).min()
    }

    /// Adds the process if it is new, and forgets what each of its segments states anew.
    pub(crate) fn begin_segment(&mut self, index: ProcessIndex, key: Key) {
        if index.0 == self.processes.len() {
            self.processes.push(ProcessInfo { index, run: self.last_run(), key, ..ProcessInfo::default() });
        }
        let info = &mut self.processes[index.0];
        info.in_flight.clear();
        info.stall = None;
    }

    /// Takes in a record of the last run that is no operation. `process` is `None` for the run's own.
    pub(crate) fn add(&mut self, process: Option<ProcessIndex>, record: Record) {
        let Some(info) = self.runs.last_mut() else { return };
        match record {
            Record::Run(run) => {
                info.run = Some(run);
                info.extend_to(run.started);
            }
            Record::RunEnd(end) => {
                info.end = Some(end);
                info.extend_to(end.ended);
            }
            Record::Digest(digest) => match (Digest::from(digest), process) {
                (Digest::Process(work), Some(process)) => self.processes[process.0].trimmed_work.merge(&work),
                (Digest::Tally(device, subject, tally), Some(process)) => {
                    self.processes[process.0]
                        .trimmed_tallies
                        .entry((device, subject))
                        .or_default()
                        .merge(&tally);
                }
                (digest @ (Digest::Gauge { pci, .. } | Digest::Samples { pci, .. }), _) => {
                    self.telemetry.entry((info.host(), pci)).or_default().merge_digest(&digest);
                }
                (digest, _) => {
                    if let Digest::Run { detail_from, .. } = digest {
                        info.detail_from = Some(detail_from);
                    }
                    self.digests.push(digest);
                }
            },
            Record::Sample(sample) => {
                self.telemetry.entry((info.host(), sample.pci)).or_default().add(&sample)
            }
            Record::Symbol(symbol) => self.symbols.add(symbol),
            Record::Note(note) => {
                if self.known_notes.insert((note.topic, note.text)) {
                    self.notes.push(note);
                }
            }
            _ => {
                let Some(process) = process else { return };
                self.processes[process.0].add(record);
                match record {
                    Record::ProcessEnd(end) => info.extend_to(end.ended),
                    Record::Window(window) => info.extend_to(window.time),
                    Record::Stall(stall) => info.extend_to(stall.noticed),
                    _ => {}
                }
            }
        }
    }
}

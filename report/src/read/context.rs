//! What a trace says besides its operations: its runs, processes, devices and notes.

use super::telemetry::Telemetry;
use gputrace_trace::record::{
    AnnotationKind, Device, Digest, DigestKind, InFlightCall, Losses, Managed, Note, Outcome, Process,
    ProcessEnd, Progress, Record, Run, RunEnd, Scope, ScopeKind, Stall, Timing, Window,
};
use gputrace_trace::text::{StringTable, TextId};
use gputrace_trace::units::{Bytes, DeviceId, Key, Nanos, StreamId, ThreadId, Time};
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Default)]
pub struct Context {
    pub texts: StringTable,
    pub runs: Vec<RunInfo>,
    pub processes: Vec<ProcessInfo>,
    pub notes: Vec<Note>,
    pub digests: Vec<Digest>,
    /// Files that are no traces, and why.
    pub skipped: Vec<(PathBuf, String)>,
    /// By host and PCI address.
    pub telemetry: BTreeMap<(TextId, TextId), Telemetry>,
}

/// One trace file.
#[derive(Default)]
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

    #[inline]
    pub fn witness(&mut self, time: Time) {
        if time.0 != 0 {
            self.extent = Some(self.extent.map_or((time, time), |(a, b)| (a.min(time), b.max(time))));
        }
    }

    /// The moment on a clock that all runs share.
    pub fn shared_time(&self, time: Time) -> Time {
        Time(self.run.map_or(time.0, |run| time.0.wrapping_sub(run.started.0).wrapping_add(run.unix.0)))
    }
}

#[derive(Default)]
pub struct ProcessInfo {
    /// An index into `Context::runs`.
    pub run: usize,
    pub key: Key,
    pub process: Process,
    pub timing: Option<Timing>,
    pub end: Option<ProcessEnd>,
    pub devices: BTreeMap<DeviceId, Device>,
    pub losses: Losses,
    /// These two are as of the latest segment.
    pub unreturned: Vec<InFlightCall>,
    pub stall: Option<Stall>,
    pub first_stall: Option<Stall>,
    /// The streams whose progress the GPU marked.
    pub progress: BTreeMap<StreamId, Progress>,
    pub unjoined: u64,
    pub managed: Option<Managed>,
    pub scopes: BTreeMap<Time, Scope>,
    pub verdicts: BTreeMap<Time, Outcome>,
    pub thread_names: BTreeMap<ThreadId, TextId>,
    pub stream_names: BTreeMap<StreamId, TextId>,
    /// When recording was resumed or paused.
    pub windows: Vec<Window>,
}

impl ProcessInfo {
    /// Whether only a sample of its work was timed.
    pub fn is_sampled(&self) -> bool {
        self.timing.is_some_and(|timing| timing.leaves_work_out())
    }

    pub fn rank(&self) -> Option<u32> {
        self.process.rank_plus_one.checked_sub(1)
    }

    /// Such as "rank 3" or "process 812".
    pub fn label(&self) -> String {
        self.rank().map_or(format!("process {}", self.process.pid), |rank| format!("rank {rank}"))
    }

    pub fn scope_at(&self, time: Time) -> Option<&Scope> {
        self.scopes.range(..=time).next_back().map(|(_, scope)| scope)
    }

    /// Whether it is the child of a death test.
    pub fn is_meant_to_die(&self) -> bool {
        self.scopes.values().next().is_some_and(|scope| scope.kind == ScopeKind::Death)
    }

    /// Whether it was paused where the trace ends.
    pub fn is_paused(&self) -> bool {
        self.windows.last().is_some_and(|window| !window.is_open)
    }

    /// The stretches that were recorded, if the run began and ended so.
    pub fn recorded(&self, (began, ended): (Time, Time)) -> impl Iterator<Item = (Time, Time)> {
        let is_on = self.windows.first().is_none_or(|it| !it.is_open && it.time > self.process.started);
        let starts = self.windows.iter().map(|window| (window.time, window.is_open));
        let ends = self.windows.iter().map(|window| window.time).chain([ended]);
        std::iter::once((began, is_on))
            .chain(starts)
            .zip(ends)
            .filter(|it| it.0.1)
            .map(|((start, _), end)| (start, end))
    }
}

impl Context {
    /// The time from the start of the run of `process` to `time`.
    pub fn moment(&self, process: &ProcessInfo, time: Time) -> Nanos {
        time.since(self.runs[process.run].run.map_or(process.process.started, |run| run.started))
    }

    /// Adds the process at `index` if it is new, and forgets what each of its segments says anew.
    pub(super) fn begin_segment(&mut self, index: usize, key: Key) -> usize {
        if index == self.processes.len() {
            self.processes.push(ProcessInfo { run: self.runs.len() - 1, key, ..ProcessInfo::default() });
        }
        self.processes[index].unreturned.clear();
        self.processes[index].stall = None;
        index
    }

    /// Takes in a record of the last run that is no operation. `process` is `None` for the run's own.
    pub(super) fn absorb(&mut self, process: Option<usize>, record: Record) {
        let Some(run) = self.runs.last_mut() else { return };
        match (record, process.map(|index| &mut self.processes[index])) {
            (Record::Run(it), _) => {
                run.run = Some(it);
                run.witness(it.started);
            }
            (Record::RunEnd(it), _) => {
                run.end = Some(it);
                run.witness(it.ended);
            }
            (Record::Digest(it), _) => {
                if it.kind == DigestKind::Run {
                    run.detail_from = Some(Time(it.amounts.first));
                }
                self.digests.push(it);
            }
            (Record::Sample(it), _) => self.telemetry.entry((run.host(), it.pci)).or_default().add(&it),
            (Record::Note(it), _) if !self.notes.contains(&it) => self.notes.push(it),
            (Record::Process(it), Some(process)) => process.process = it,
            (Record::ProcessEnd(it), Some(process)) => {
                process.end = Some(it);
                run.witness(it.ended);
            }
            (Record::Device(it), Some(process)) => drop(process.devices.insert(it.id, it)),
            (Record::Timing(it), Some(process)) => process.timing = Some(it),
            (Record::Managed(it), Some(process)) => process.managed = Some(it),
            (Record::Losses(it), Some(process)) => process.losses = it,
            (Record::InFlightCall(it), Some(process)) => process.unreturned.push(it),
            (Record::Scope(it), Some(process)) => drop(process.scopes.insert(it.time, it)),
            (Record::Verdict(it), Some(process)) => drop(process.verdicts.insert(it.test, it.outcome)),
            (Record::Window(it), Some(process)) => {
                process.windows.push(it);
                run.witness(it.time);
            }
            (Record::Annotation(it), Some(process)) => drop(match it.kind {
                AnnotationKind::ThreadName => process.thread_names.insert(ThreadId(it.id as u32), it.name),
                _ => process.stream_names.insert(StreamId(it.id), it.name),
            }),
            (Record::Stall(it), Some(process)) => {
                process.stall = Some(it);
                process.first_stall.get_or_insert(it);
                run.witness(it.noticed);
            }
            (Record::Progress(it), Some(process)) => {
                let known = process.progress.entry(it.stream).or_insert(it);
                *known = Progress {
                    submitted: known.submitted.max(it.submitted),
                    reached: known.reached.max(it.reached),
                    ..it
                };
            }
            _ => {}
        }
    }
}

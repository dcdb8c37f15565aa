//! What a trace holds about one process.

use super::RunIndex;
use crate::digest::{ProcessWork, Tally};
use crate::op::{Subject, Unjoined};
use foldhash::HashMap;
use gputrace_trace::record::{
    AnnotationKind, Communicator, Device, Frame, InFlightCall, KernelResources, Losses, Managed, Outcome,
    Process, ProcessEnd, Progress, Record, Scope, ScopeKind, Stack, Stall, TimerKind, Timing, Window,
};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, FrameId, Key, StackId, StreamId, ThreadId, Time};
use std::collections::BTreeMap;

/// How many different kernels of one name are kept.
const MAX_NAMESAKES: usize = 64;
const MAX_COMMUNICATORS: usize = 1024;

/// A position in `Metadata::processes`. Processes are numbered as they first appear.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProcessIndex(pub usize);

/// A `T` for each process, which is the default until it is first changed.
#[derive(Clone, Default)]
pub struct PerProcess<T> {
    values: Vec<T>,
    unchanged: T,
}

impl<T> std::ops::Index<ProcessIndex> for PerProcess<T> {
    type Output = T;
    fn index(&self, process: ProcessIndex) -> &T {
        self.values.get(process.0).unwrap_or(&self.unchanged)
    }
}

impl<T: Default> std::ops::IndexMut<ProcessIndex> for PerProcess<T> {
    #[inline(always)]
    fn index_mut(&mut self, process: ProcessIndex) -> &mut T {
        if process.0 >= self.values.len() {
            self.extend_to(process);
        }
        &mut self.values[process.0]
    }
}

impl<T: Default> PerProcess<T> {
    #[cold]
    fn extend_to(&mut self, process: ProcessIndex) {
        self.values.resize_with(process.0 + 1, T::default);
    }
}

#[derive(Clone, Default)]
pub struct ProcessInfo {
    pub index: ProcessIndex,
    pub run: RunIndex,
    pub key: Key,
    pub process: Process,
    /// By id and device.
    pub communicators: BTreeMap<(u64, DeviceId), Communicator>,
    /// The first of the largest of those.
    pub(super) largest_communicator: Option<Communicator>,
    /// It has ranks on several GPUs, so none of them is its own.
    pub has_several_ranks: bool,
    pub timing: Option<Timing>,
    /// One of its timers may have left out or misnamed the nodes of a replay.
    pub checks_replays: bool,
    pub end: Option<ProcessEnd>,
    pub devices: BTreeMap<DeviceId, Device>,
    pub losses: Losses,
    /// These two are as of the latest segment.
    pub in_flight: Vec<InFlightCall>,
    pub stall: Option<Stall>,
    pub first_stall: Option<Stall>,
    /// The streams whose progress the GPU marked.
    pub progress: BTreeMap<StreamId, Progress>,
    pub unjoined: Unjoined,
    /// Its timer was flushed in case it ended without its exit handlers.
    pub was_flushed: bool,
    pub managed: Option<Managed>,
    pub scopes: BTreeMap<Time, Scope>,
    pub verdicts: BTreeMap<Time, Outcome>,
    pub thread_names: BTreeMap<ThreadId, TextId>,
    pub stream_names: BTreeMap<StreamId, TextId>,
    pub frames: HashMap<FrameId, Frame>,
    pub stacks: HashMap<StackId, Stack>,
    /// By kernel.
    pub resources: HashMap<TextId, Vec<KernelResources>>,
    /// When recording was resumed or paused.
    pub windows: Vec<Window>,
    /// The totals of what a trim has removed.
    pub trimmed_work: ProcessWork,
    pub trimmed_tallies: HashMap<(DeviceId, Subject), Tally>,
}

impl ProcessInfo {
    pub fn pid(&self) -> u32 {
        self.process.pid
    }

    /// The last one that it used.
    pub fn timer(&self) -> TimerKind {
        self.timing.map_or(TimerKind::Off, |timing| timing.timer)
    }

    /// Whether each of its operations is to get a GPU time.
    #[inline]
    pub fn has_times(&self) -> bool {
        self.timer() != TimerKind::Off && !self.is_sampled()
    }

    /// Whether only a sample of its work was timed.
    #[inline]
    pub fn is_sampled(&self) -> bool {
        self.timing.is_some_and(|timing| timing.leaves_work_out())
    }

    #[inline]
    pub fn rank(&self) -> Option<u32> {
        self.world().map(|world| world.rank).or(self.process.rank_plus_one.checked_sub(1))
    }

    /// How many ranks its job has, or 0.
    pub fn ranks(&self) -> u32 {
        self.world().map_or(self.process.ranks, |world| world.ranks)
    }

    /// The communicator that gives it its rank: it has none from its variables, or only that of its parent.
    #[inline]
    fn world(&self) -> Option<&Communicator> {
        let Process { rank_plus_one, ranks, .. } = self.process;
        let largest = self.largest_communicator.as_ref().filter(|_| !self.has_several_ranks)?;
        Some(largest).filter(|_| rank_plus_one == 0 || (1..largest.ranks).contains(&ranks))
    }

    fn add_communicator(&mut self, new: Communicator) {
        if self.communicators.len() < MAX_COMMUNICATORS {
            self.communicators.insert((new.id, new.device), new);
        }
        self.has_several_ranks |=
            self.largest_communicator.is_some_and(|largest| largest.device != new.device);
        if new.ranks > self.largest_communicator.map_or(1, |largest| largest.ranks) {
            self.largest_communicator = Some(new);
        }
    }

    /// The records from which all that it knows of communicators follows.
    pub fn communicator_records(&self) -> impl Iterator<Item = Record> {
        self.largest_communicator.iter().chain(self.communicators.values()).copied().map(Record::from)
    }

    /// Those of its smallest GPU, or 0 if that is unknown.
    pub fn multiprocessors(&self) -> u32 {
        self.devices.values().map(|device| device.multiprocessors.count).min().unwrap_or(0)
    }

    /// Such as "rank 3" or "process 812".
    pub fn label(&self) -> String {
        self.rank().map_or(format!("process {}", self.pid()), |rank| format!("rank {rank}"))
    }

    #[inline]
    pub fn scope_at(&self, time: Time) -> Option<&Scope> {
        if self.scopes.is_empty() {
            return None;
        }
        self.scopes.range(..=time).next_back().map(|(_, scope)| scope)
    }

    /// Whether it is the child of a death test.
    pub fn is_meant_to_die(&self) -> bool {
        self.scopes.values().next().is_some_and(|scope| scope.kind == ScopeKind::Death)
    }

    /// Whether it has ended, and ran its exit handlers.
    pub fn has_exited(&self) -> bool {
        self.end.is_some_and(|end| end.orderly)
    }

    /// Whether it was paused where the trace ends.
    pub fn is_paused(&self) -> bool {
        self.windows.last().is_some_and(|window| !window.is_open)
    }

    /// The stretches that were recorded, in a run that went from `began` to `ended`.
    pub fn recorded(&self, began: Time, ended: Time) -> Vec<(Time, Time)> {
        let mut is_on =
            self.windows.first().is_none_or(|first| !first.is_open && first.time > self.process.started);
        let mut since = began;
        let mut stretches = Vec::new();
        for window in &self.windows {
            if is_on {
                stretches.push((since, window.time));
            }
            is_on = window.is_open;
            since = window.time;
        }
        if is_on {
            stretches.push((since, ended));
        }
        stretches
    }

    pub(super) fn add(&mut self, record: Record) {
        match record {
            Record::Frame(frame) => _ = self.frames.insert(frame.id, frame),
            Record::Stack(stack) => _ = self.stacks.insert(stack.id, stack),
            Record::KernelResources(resources) => {
                let known = self.resources.entry(resources.name).or_insert_with(|| Vec::with_capacity(1));
                if known.len() < MAX_NAMESAKES && !known.contains(&resources) {
                    known.push(resources);
                }
            }
            Record::Process(process) => self.process = process,
            Record::Communicator(communicator) => self.add_communicator(communicator),
            Record::ProcessEnd(end) => self.end = Some(end),
            Record::Timing(timing) => {
                self.timing = Some(timing);
                self.checks_replays |= timing.checks_replays;
            }
            Record::Collected(_) => self.was_flushed = true,
            Record::Managed(managed) => self.managed = Some(managed),
            Record::Losses(losses) => self.losses = losses,
            Record::InFlightCall(call) => self.in_flight.push(call),
            Record::Window(window) => self.windows.push(window),
            Record::Device(device) => {
                self.devices.insert(device.id, device);
            }
            Record::Scope(scope) => {
                self.scopes.insert(scope.time, scope);
            }
            Record::Verdict(verdict) => {
                self.verdicts.insert(verdict.test, verdict.outcome);
            }
            Record::Annotation(naming) if naming.kind == AnnotationKind::ThreadName => {
                self.thread_names.insert(ThreadId(naming.id as u32), naming.name);
            }
            Record::Annotation(naming) if naming.kind == AnnotationKind::StreamName => {
                self.stream_names.insert(StreamId(naming.id), naming.name);
            }
            Record::Stall(stall) => {
                self.stall = Some(stall);
                self.first_stall.get_or_insert(stall);
            }
            Record::Progress(progress) => {
                let known = self.progress.entry(progress.stream).or_insert(progress);
                known.submitted = known.submitted.max(progress.submitted);
                known.reached = known.reached.max(progress.reached);
            }
            _ => {}
        }
    }
}

//! Adds operations up.

mod aftermath;
mod caveats;
mod copies;
mod counts;
mod coverage;
mod digests;
mod durations;
mod estimates;
mod histogram;
mod memory;
mod ranges;
mod ranks;
mod selection;
mod tally;
mod tests;

pub use aftermath::{Aftermath, Tail};
pub use caveats::{caveats, why_empty};
pub use counts::{Calls, ManagedUse, Runs, Transfers};
pub use durations::Durations;
pub use estimates::{Estimate, Subject};
pub use ranges::{Label, RangeRow};
pub use ranks::{Job, communication};
pub use selection::Selection;
pub use tally::Tally;
pub use tests::{TestRow, failures};

use crate::findings::History;
use crate::read::{Context, Op, ProcessInfo, Telemetry, Transfer, Work};
use crate::sticky::StickyMap;
use coverage::Coverage;
use foldhash::HashMap;
use gputrace_trace::record::{Call, Device, Direction, MemoryAction, Note, Space, Topic};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, DeviceId, Nanos, Time};
use memory::MemoryUse;
use ranges::Ranges;
use selection::Sieve;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct ProcessTotals {
    pub kernels: u64,
    pub bytes: u64,
    pub kernel_time: Option<Nanos>,
    last_kernel: Option<TextId>,
    pub memory: MemoryUse,
    pub aftermath: Aftermath,
    pub history: History,
    pub teamwork: ranks::Teamwork,
    /// By the time of their scope, or 0 before the first.
    scopes: StickyMap<Time, Tally>,
    /// Where its devices are among those of all processes.
    device_places: StickyMap<DeviceId, usize>,
}

/// One GPU, however many processes used it.
pub struct DeviceTotals {
    pub device: Device,
    pub busy: Coverage,
    /// The processes that used it, each with its own number for it.
    users: Vec<(usize, DeviceId)>,
    pub host: TextId,
}

impl DeviceTotals {
    pub fn telemetry<'a>(&self, context: &'a Context) -> Option<&'a Telemetry> {
        context.telemetry.get(&(self.host, self.device.pci))
    }
}

#[derive(Default)]
pub struct Totals {
    pub kernels: HashMap<TextId, Runs>,
    pub transfers: BTreeMap<Direction, Transfers>,
    pub migrations: BTreeMap<Direction, Transfers>,
    pub copy_sites: copies::CopySites,
    pub managed: ManagedUse,
    /// How many times had a timer's bias taken off.
    pub corrected: u64,
    pub calls: HashMap<TextId, Calls>,
    /// How many launches and copies failed, and the first of them.
    pub failed_work: Option<(u64, Call)>,
    pub replays: Runs,
    /// Replays none of whose nodes was observed.
    pub opaque_replays: u64,
    pub graph_kernels: u64,
    pub syncs: Durations,
    pub blocking_copies: Durations,
    pub allocations: u64,
    /// Allocations of unknown size, or made inside a graph.
    pub unsized_allocations: u64,
    pub processes: Vec<ProcessTotals>,
    pub devices: Vec<DeviceTotals>,
    /// It is complete only after [`Totals::finish`].
    pub all: Tally,
    pub job: Job,
    /// Operations that were dropped by processes that are no longer in the trace.
    pub dropped_earlier: u64,
    estimates: estimates::Estimates,
    /// Some process timed only a sample of its work.
    pub is_sampled: bool,
    pub tests: Vec<TestRow>,
    pub ranges: Ranges,
    pub sieve: Sieve,
    /// The time that the figures are about, if that is not the whole run.
    part: Option<Coverage>,
}

/// How much of the work that ran is in the figures.
pub struct Completeness {
    pub seen: u64,
    pub timed: u64,
    pub dropped: u64,
    pub unjoined: u64,
}

pub fn sum(values: impl IntoIterator<Item = u64>) -> u64 {
    values.into_iter().fold(0, u64::saturating_add)
}

fn grow(total: &mut u64, more: u64) {
    *total = total.saturating_add(more);
}

fn extend(total: &mut Option<Nanos>, op: &Op) {
    if let Some(gpu) = op.gpu {
        grow(&mut total.get_or_insert_default().0, gpu.duration.0);
    }
}

impl Totals {
    pub fn new(selection: Selection) -> Self {
        Self { sieve: Sieve::new(selection), ..Self::default() }
    }

    /// True if the operation is one that the report is about.
    pub fn add(&mut self, context: &Context, process: usize, op: &Op) -> bool {
        self.cover(context);
        let (info, own) = (&context.processes[process], &mut self.processes[process]);
        own.aftermath.add(info, op);
        let is_paused = match op.work {
            Work::Kernel { name, .. } if op.ran() => {
                own.last_kernel = Some(name);
                false
            }
            Work::Memory(memory) if op.ran() => {
                own.memory.apply(op.device, &memory);
                memory.paused
            }
            Work::Memory(memory) => memory.paused,
            Work::Annotation(annotation) => {
                self.ranges.follow(process, &annotation);
                false
            }
            Work::Migration(..) => {
                info.windows.iter().rfind(|it| Some(it.time) <= op.time()).is_some_and(|it| !it.is_open)
            }
            _ => false,
        };
        let ranges = self.ranges.locate(process, op, self.sieve.selection.ranges_span_threads);
        if is_paused || !self.sieve.passes(context, process, op, ranges) {
            return false;
        }
        if op.ran() && !matches!(op.work, Work::Annotation(_)) {
            let scope = op.time().and_then(|time| info.scope_at(time)).map_or(Time(0), |scope| scope.time);
            // The time of a sample is not that of a test or a range.
            let whole = if info.is_sampled() { &Op { gpu: None, ..*op } } else { op };
            own.scopes.entry(scope, Tally::default).add(whole);
            self.ranges.add(whole);
            self.is_sampled |= info.is_sampled();
            if info.is_sampled() {
                self.estimates.add(process, op);
            } else if let Some(call) = op.call.filter(|_| self.sieve.selection.keeps_stretches_whole()) {
                own.history.add(info, op, |from, to| self.ranges.around(process, call.thread, from, to));
            }
        }
        // The GPU may finish work well after the stretch that it was submitted in.
        if let Some((start, gpu)) =
            op.time().zip(op.gpu).filter(|_| is_partial(context, info, &self.sieve.selection))
        {
            let run = &context.runs[info.run];
            self.part.get_or_insert_default().add(run.shared_time(start), run.shared_time(gpu.end()));
        }
        if let Some(call) = op.own_call() {
            self.add_call(op, &call);
        }
        if let Work::Memory(memory) = op.work
            && memory.action == MemoryAction::Allocate
            && let Some(call) = op.call.filter(|call| call.result == 0)
        {
            self.allocations += u64::from(op.ran());
            self.unsized_allocations += u64::from(call.captured || memory.bytes.0 == 0);
        }
        if op.ran() {
            self.add_work(context, process, op);
            self.add_to_device(context, process, op);
        }
        true
    }

    /// Takes in what the trace said after its last operation.
    pub fn finish(&mut self, context: &Context) {
        self.cover(context);
        self.processes.iter_mut().zip(&context.processes).for_each(|(own, info)| own.aftermath.finish(info));
        self.processes.iter().flat_map(|own| own.scopes.iter()).for_each(|(_, tally)| self.all.merge(tally));
        self.estimates.finish();
        let is_whole_run = !self.sieve.is_active;
        context.digests.iter().filter(|_| is_whole_run).for_each(|digest| self.absorb(context, digest));
        self.job = Job::new(context, self);
        self.tests = tests::rows(context, self);
        self.tests.retain(|row| row.tally.has_work() || !self.sieve.is_active);
        let selection = &self.sieve.selection;
        for info in context.processes.iter().filter(|info| is_partial(context, info, selection)) {
            let (run, part) = (&context.runs[info.run], self.part.get_or_insert_default());
            let Some(extent) = run.extent else { continue };
            for (start, end) in info.recorded(extent) {
                let start = start
                    .max(run.detail_from.unwrap_or_default())
                    .max(extent.0 + selection.from.unwrap_or_default());
                let end = selection.to.map_or(end, |to| end.min(extent.0 + to)).max(start);
                part.add(run.shared_time(start), run.shared_time(end));
            }
        }
    }

    /// Runs between files. With many GPUs, it adds up their busy times for good.
    pub fn economize(&mut self) {
        if self.devices.iter().map(|device| device.busy.held()).sum::<usize>() > 1 << 22 {
            self.devices.iter_mut().for_each(|device| device.busy.shrink_to(1));
        }
    }

    /// Makes room for every process so far.
    #[inline(always)]
    fn cover(&mut self, context: &Context) {
        if self.processes.len() < context.processes.len() {
            self.processes.resize_with(context.processes.len(), ProcessTotals::default);
        }
    }

    fn add_call(&mut self, op: &Op, call: &Call) {
        let calls = self.calls.entry(call.api).or_default();
        calls.times.add(call.duration);
        calls.failed += u64::from(call.result != 0);
        if call.result != 0 && matches!(op.work, Work::Kernel { .. } | Work::Transfer(_) | Work::Replay(..)) {
            self.failed_work.get_or_insert((0, *call)).0 += 1;
        }
        match op.work {
            Work::Wait => self.syncs.add(call.duration),
            Work::Transfer(it) if it.blocking && it.direction != Direction::Memset && call.ran() => {
                self.blocking_copies.add(call.duration);
            }
            _ => {}
        }
    }

    fn add_work(&mut self, context: &Context, process: usize, op: &Op) {
        self.corrected += u64::from(op.gpu.is_some_and(|gpu| gpu.correction.0 > 0));
        let own = &mut self.processes[process];
        let mut kind = None;
        match op.work {
            Work::Kernel { name, .. } => {
                let new =
                    || Runs { communication: communication(context.texts.get(name)), ..Runs::default() };
                let runs = self.kernels.entry(name).or_insert_with(new);
                runs.add(op);
                kind = runs.communication;
                self.graph_kernels += u64::from(op.in_graph);
                own.kernels += 1;
                if !context.processes[process].is_sampled() {
                    extend(&mut own.kernel_time, op);
                }
            }
            Work::Transfer(Transfer { direction, from, to, bytes: Bytes(bytes), count, .. }) => {
                let transfers = self.transfers.entry(direction).or_default();
                transfers.add(op, count, bytes);
                self.copy_sites.add(op, own.last_kernel);
                if from == Space::Pageable || to == Space::Pageable {
                    grow(&mut transfers.pageable_bytes, bytes);
                }
                grow(&mut own.bytes, if direction == Direction::Memset { 0 } else { bytes });
            }
            Work::Replay(nodes, _) => {
                self.replays.add(op);
                self.opaque_replays += u64::from(nodes == 0);
            }
            Work::Memory(memory) => {
                if (memory.action, memory.space) == (MemoryAction::Allocate, Space::Managed) {
                    self.managed.allocations += 1;
                    grow(&mut self.managed.allocated_bytes, memory.bytes.0);
                }
            }
            Work::Prefetch(bytes) => {
                self.managed.prefetches += 1;
                grow(&mut self.managed.prefetched_bytes, bytes.0);
            }
            Work::Migration(direction, bytes) => {
                self.migrations.entry(direction).or_default().add(op, 1, bytes.0)
            }
            Work::Wait | Work::Other | Work::Opaque | Work::Annotation(_) => {}
        }
        if context.processes[process].rank().is_some() && !context.processes[process].is_sampled() {
            own.teamwork.add(op, kind);
        }
    }

    fn add_to_device(&mut self, context: &Context, process: usize, op: &Op) {
        // The timer numbers the devices of migrations in its own way.
        if op.device.known().is_none() || matches!(op.work, Work::Migration(..)) {
            return;
        }
        let info = &context.processes[process];
        let place = *self.processes[process].device_places.entry(op.device, || {
            let unnamed = Device { id: op.device, ..Device::default() };
            let device = info.devices.get(&op.device).copied().unwrap_or(unnamed);
            let is_same = |it: &DeviceTotals| it.device.uuid == device.uuid && device.uuid != TextId::NONE;
            let place = self.devices.iter().position(is_same).unwrap_or_else(|| {
                self.devices.push(DeviceTotals {
                    device,
                    busy: Coverage::default(),
                    users: Vec::new(),
                    host: context.runs[info.run].host(),
                });
                self.devices.len() - 1
            });
            self.devices[place].users.push((process, op.device));
            place
        });
        // The gaps between a graph's nodes are idle time.
        if let Some(gpu) = op.gpu.filter(|_| !matches!(op.work, Work::Replay(1.., _)) && !info.is_sampled()) {
            let start = context.runs[info.run].shared_time(gpu.start);
            self.devices[place].busy.add(start, start + gpu.duration);
        }
    }

    /// The highest peak among the processes that used `device`, and how many there were.
    pub fn peak_memory(&self, device: &DeviceTotals) -> (Bytes, usize) {
        let peaks = device.users.iter().map(|&(process, id)| self.processes[process].memory.peak(id));
        (peaks.max().unwrap_or_default(), device.users.len())
    }

    /// The time that was recorded and asked for, if that is only a part of the run.
    pub fn part(&self) -> Option<Nanos> {
        self.part.as_ref().map(|part| part.total().unwrap_or_default())
    }

    /// Whether every call that was to be recorded is in the figures.
    pub fn is_whole(context: &Context) -> bool {
        let is_unrecorded = |note: &Note| note.topic == Topic::Gap;
        context.processes.iter().all(|it| it.losses.operations == 0 && it.losses.others == 0)
            && context.runs.iter().all(|run| run.damaged.0 == 0 && run.run.is_some())
            && context.digests.is_empty()
            && context.skipped.is_empty()
            && !context.notes.iter().any(is_unrecorded)
    }

    pub fn launches(&self) -> u64 {
        sum(self.kernels.values().map(|kernel| kernel.count))
    }

    /// The total of some `times`, and of the runs that were left untimed on purpose.
    pub fn estimate(&self, subject: Subject, times: &Durations) -> Option<Estimate> {
        let exact = || Some(Estimate { total: times.total()?, ..Estimate::default() });
        let estimate = self.estimates.results.get(&subject);
        // Processes that timed all their work add what they measured.
        estimate
            .map(|it| Estimate {
                total: Nanos(
                    it.total
                        .0
                        .saturating_add(times.total().unwrap_or_default().0.saturating_sub(it.measured.0)),
                ),
                ..*it
            })
            .or_else(exact)
    }

    pub fn kernel_time(&self) -> u64 {
        sum(self
            .kernels
            .iter()
            .filter_map(|(&name, it)| Some(self.estimate(Subject::Kernel(name), &it.times)?.total.0)))
    }

    pub fn completeness(&self, context: &Context) -> Completeness {
        let dropped = sum(context
            .processes
            .iter()
            .map(|process| process.losses.operations)
            .chain([self.dropped_earlier]));
        let timed_kernels = self.kernels.values().map(|kernel| kernel.times.count);
        Completeness {
            seen: sum(self.transfers.values().map(|it| it.count).chain([self.launches(), dropped])),
            timed: sum(self.transfers.values().map(|it| it.timed).chain(timed_kernels)),
            dropped,
            unjoined: sum(context.processes.iter().map(|process| process.unjoined)),
        }
    }

    pub fn is_empty(&self, context: &Context) -> bool {
        self.completeness(context).seen == 0
            && self.replays.count == 0
            && migrations_counted(context).is_none()
    }
}

fn is_partial(context: &Context, info: &ProcessInfo, selection: &Selection) -> bool {
    context.runs[info.run].detail_from.is_some()
        || !info.windows.is_empty()
        || selection.from.is_some()
        || selection.to.is_some()
}

/// The time during which any of the runs was going on.
pub fn wall_time(context: &Context) -> Option<Nanos> {
    let mut wall = Coverage::default();
    for run in &context.runs {
        if let Some((start, end)) = run.extent {
            wall.add(run.shared_time(start), run.shared_time(end));
        }
    }
    wall.total()
}

/// Whether every migration of managed memory is in the figures. `None` if no such memory was used.
pub fn migrations_counted(context: &Context) -> Option<bool> {
    context.processes.iter().filter_map(|process| Some(process.managed?.counted)).min()
}

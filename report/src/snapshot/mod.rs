//! All that the passes know at one moment, with what follows from several of them.

mod children;
mod job;
mod suites;

pub use job::{Alignment, Job, Straggler};
pub use suites::{Status, Suites, TestTotals};

use crate::attribute::{GraphOrigins, Selection, UnendedRanges};
use crate::digest::ProcessWork;
use crate::memory::{Holdings, Moment, Place};
use crate::metadata::{Metadata, PerProcess, ProcessIndex, ProcessInfo, RunIndex};
use crate::passes::devices::GpuIndex;
use crate::passes::{Pass, Passes};
use crate::peaks::SelectedPeaks;
use crate::shapes::Shapes;
use crate::steps::Steps;
use crate::streams::Streams;
use crate::usage::Usage;
use gputrace_trace::record::Space;
use gputrace_trace::units::{Bytes, DeviceId, Nanos, Time};

pub struct Snapshot {
    pub metadata: Metadata,
    pub selection: Selection,
    /// For each process.
    pub unended_ranges: Vec<UnendedRanges>,
    pub graph_origins: GraphOrigins,
    pub passes: Passes,
    pub holdings: Holdings,
    pub steps: Steps,
    /// These three are `None` unless they were asked for.
    pub streams: Option<Streams>,
    pub shapes: Option<Shapes>,
    pub(crate) usage: Option<Usage>,
    pub job: Job,
    pub suites: Suites,
    /// When the first run began, in nanoseconds since 1970.
    pub origin: Time,
    peaks: Option<SelectedPeaks>,
}

/// The passes that are not in [`Passes`], as they run only at times or build on others.
#[derive(Clone, Default)]
pub(crate) struct OtherPasses {
    /// `None` unless the filters call for them.
    pub peaks: Option<SelectedPeaks>,
    pub holdings: Holdings,
    pub steps: Steps,
    pub streams: Option<Streams>,
    pub shapes: Option<Shapes>,
    pub usage: Option<Usage>,
}

impl Snapshot {
    /// Finishes the passes.
    pub(crate) fn new(
        metadata: Metadata,
        selection: Selection,
        unended_ranges: Vec<UnendedRanges>,
        graph_origins: GraphOrigins,
        mut passes: Passes,
        OtherPasses { peaks, mut holdings, steps, streams, shapes, usage }: OtherPasses,
    ) -> Self {
        passes.finish(&metadata, &selection);
        holdings.finish(&metadata, &unended_ranges, &mut passes.ranges);
        if !selection.has_filters() {
            for digest in &metadata.digests {
                passes.merge_digest(digest);
            }
        }
        let job = Job::new(&metadata, &passes);
        let suites = Suites::new(&metadata, &passes.scopes, &holdings, selection.has_filters());
        let starts = metadata.runs.iter().filter_map(|run| Some(job.aligned_time(run, run.extent?.0)));
        let origin = starts.min().unwrap_or_default();
        Self {
            metadata,
            selection,
            unended_ranges,
            graph_origins,
            passes,
            holdings,
            steps,
            streams,
            shapes,
            usage,
            job,
            suites,
            origin,
            peaks,
        }
    }

    /// The time from the origin to a moment of a run.
    pub fn since_origin(&self, run: RunIndex, time: Time) -> Nanos {
        self.job.aligned_time(self.metadata.run(run), time).since(self.origin)
    }

    /// The time from the origin to the end of the last run, or of its last work.
    pub fn extent(&self) -> Nanos {
        let mut extent = Nanos(0);
        for (index, run) in self.metadata.runs.iter().enumerate() {
            if let Some((_, end)) = run.extent {
                extent = extent.max(self.since_origin(RunIndex(index), end));
            }
        }
        for process in &self.metadata.processes {
            if let Some(end) = self.passes.crashes[process.index].last_timed {
                extent = extent.max(self.since_origin(process.run, end));
            }
        }
        extent
    }

    /// The selected processes that may have steps. The tests of a suite are none.
    pub fn processes_with_steps(&self) -> impl Iterator<Item = &ProcessInfo> {
        self.selected_processes().filter(|_| self.suites.tests.is_empty())
    }

    /// When the process began its first step after warm-up. The tests of a suite are no steps.
    pub fn end_of_warm_up(&self, process: &ProcessInfo) -> Option<Time> {
        self.steps.end_of_warm_up(process).filter(|_| self.suites.tests.is_empty())
    }

    /// That moment for each process, or 0.
    pub(crate) fn ends_of_warm_up(&self) -> PerProcess<Time> {
        let mut ends = PerProcess::<Time>::default();
        for process in &self.metadata.processes {
            ends[process.index] = self.end_of_warm_up(process).unwrap_or_default();
        }
        ends
    }

    /// From the origin: when the busiest process was done warming up, and when its last work ended.
    pub fn steady_state(&self) -> Option<[Nanos; 2]> {
        if !self.suites.tests.is_empty() {
            return None;
        }
        let processes = self.metadata.processes.iter();
        let busiest = processes.max_by_key(|process| self.passes.processes[process.index].kernels)?;
        let start = self.passes.settling[busiest.index].settled()?;
        let end = self.passes.crashes[busiest.index].last_timed.filter(|&end| end > start)?;
        Some([start, end].map(|time| self.since_origin(busiest.run, time)))
    }

    /// A GPU's name, with what tells it apart from the others.
    pub fn gpu_label(&self, index: GpuIndex) -> String {
        let gpu = &self.passes.devices.gpus[index.0];
        let [pci, host] = [gpu.device.pci, gpu.host].map(|id| self.metadata.text(id));
        format!("{} ({pci} on {host})", gpu.name(&self.metadata))
    }

    /// Those that `--process` lets pass.
    pub fn selected_processes(&self) -> impl Iterator<Item = &ProcessInfo> {
        self.metadata
            .processes
            .iter()
            .filter(|process| self.selection.includes_process(&self.metadata, process))
    }

    /// With what a trim has removed.
    pub fn process_work(&self, process: &ProcessInfo) -> ProcessWork {
        let totals = &self.passes.processes[process.index];
        let mut work = ProcessWork {
            kernels: totals.kernels,
            kernel_time: totals.kernel_time,
            communication_time: self.passes.collectives.by_process[process.index].time.unwrap_or_default(),
            copied_bytes: totals.copied_bytes,
        };
        work.merge(&process.trimmed_work);
        work
    }

    /// Whether an allocation found no room, and the process neither went on nor belongs to a run that ended well.
    pub fn ran_out_of_memory(&self, process: &ProcessInfo) -> bool {
        let ended_well =
            self.metadata.run(process.run).end.is_some_and(|end| (end.code, end.signal) == (0, 0));
        self.holdings[process.index].failures.last_word().is_some() && !ended_well
    }

    /// The most that the process had on the device. `None` if the filters leave nothing of that.
    pub fn peak_memory_on(&self, process: ProcessIndex, device: DeviceId) -> Option<Bytes> {
        match &self.peaks {
            Some(peaks) => peaks.get(process, device),
            None if self.selection.includes_device(device) => Some(self.passes.memory[process].peak(device)),
            None => None,
        }
    }

    /// The most that it had in use there. `None` if that is not known.
    pub fn peak_in_use_on(&self, process: ProcessIndex, device: DeviceId) -> Option<Bytes> {
        let (memory, place) = (&self.holdings[process], Place::of(Space::Device, device));
        let Some(ledger) = memory.ledgers.get(&place) else {
            // The trims of 0.1.0 kept nothing but the most that was held.
            return Some(self.passes.memory[process].peak(device)).filter(|held| held.0 == 0);
        };
        memory.knows_use(self.metadata.process(process), place).then(|| ledger.in_use_at(Moment::Peak))
    }

    /// The most that the process had on any one device. `None` if it used none.
    pub fn peak_memory(&self, process: &ProcessInfo) -> Option<Bytes> {
        process.devices.keys().filter_map(|&device| self.peak_memory_on(process.index, device)).max()
    }
}

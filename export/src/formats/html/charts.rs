//! The page's charts of step times, memory and telemetry.

use super::NAME;
use gputrace_report::Snapshot;
use gputrace_report::metadata::{ProcessIndex, ProcessInfo};
use gputrace_report::passes::devices::GpuIndex;
use gputrace_report::text::fitted;
use gputrace_trace::record::{Sample, Throttle};
use gputrace_trace::units::{Bytes, DeviceId};
use serde::Serialize;
use std::collections::BTreeMap;

/// What a chart has at most: lines, and points in a line.
const LINES: usize = 8;
const POINTS: u64 = 2_000;

/// Whose a line is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    Process(ProcessIndex, DeviceId),
    Gpu(GpuIndex),
    /// With how many steps each point stands for.
    Steps(ProcessIndex, usize),
}

/// The values in one stretch of time.
#[derive(Clone, Copy, Default)]
struct Point {
    highest: u64,
    last: u64,
}

struct Chart {
    title: &'static str,
    unit: &'static str,
    /// The points are by the start of their stretch.
    lines: BTreeMap<Source, BTreeMap<u64, Point>>,
    has_more_lines: bool,
}

impl Chart {
    fn new(title: &'static str, unit: &'static str) -> Self {
        Self { title, unit, lines: BTreeMap::new(), has_more_lines: false }
    }

    fn plot(&mut self, source: Source, stretch: u64, value: Option<u64>) {
        let Some(value) = value else { return };
        if self.lines.len() == LINES && !self.lines.contains_key(&source) {
            self.has_more_lines = true;
            return;
        }
        let point = self.lines.entry(source).or_default().entry(stretch).or_default();
        *point = Point { highest: point.highest.max(value), last: value };
    }
}

/// A chart as the page's script takes it.
#[derive(Serialize)]
pub struct ChartData {
    title: &'static str,
    unit: &'static str,
    lines: Vec<LineData>,
}

#[derive(Serialize)]
struct LineData {
    label: String,
    /// The time, the highest value and the last one.
    points: Vec<[u64; 3]>,
}

pub struct Charts<'a> {
    snapshot: &'a Snapshot,
    extent: u64,
    steps: Chart,
    memory: Chart,
    in_use: Chart,
    utilization: Chart,
    power: Chart,
    clock: Chart,
    throttling: Chart,
}

impl<'a> Charts<'a> {
    pub fn new(snapshot: &'a Snapshot, extent: u64) -> Self {
        let mut charts = Self {
            snapshot,
            extent,
            steps: Chart::new("Step time", "time"),
            memory: Chart::new("Allocated", "bytes"),
            in_use: Chart::new("In use", "bytes"),
            utilization: Chart::new("Utilization", "%"),
            power: Chart::new("Power", "mW"),
            clock: Chart::new("Clock", "MHz"),
            throttling: Chart::new("Throttled", "throttle"),
        };
        let mut processes = Vec::from_iter(snapshot.processes_with_steps());
        processes.sort_by_key(|process| process.rank().unwrap_or(u32::MAX));
        processes.into_iter().for_each(|process| charts.add_steps(process));
        charts
    }

    fn add_steps(&mut self, process: &ProcessInfo) {
        let Some(chief) = self.snapshot.steps.loops(process).first().copied() else { return };
        for step in &chief.series.steps {
            let began = self.snapshot.since_origin(process.run, step.began).0;
            self.steps.plot(Source::Steps(process.index, chief.series.stride()), began, Some(step.time.0));
        }
    }

    /// The start of the stretch that `time` is in.
    fn stretch(&self, time: u64) -> u64 {
        let length = self.extent / POINTS + 1;
        time.min(self.extent) / length * length
    }

    pub fn add_memory(&mut self, process: ProcessIndex, device: DeviceId, time: u64, bytes: Bytes) {
        self.memory.plot(Source::Process(process, device), self.stretch(time), Some(bytes.0));
    }

    pub fn add_use(&mut self, process: ProcessIndex, device: DeviceId, time: u64, bytes: Bytes) {
        self.in_use.plot(Source::Process(process, device), self.stretch(time), Some(bytes.0));
    }

    pub fn add_sample(&mut self, gpu: GpuIndex, time: u64, sample: &Sample) {
        let stretch = self.stretch(time);
        self.utilization.plot(Source::Gpu(gpu), stretch, sample.utilization);
        self.power.plot(Source::Gpu(gpu), stretch, sample.milliwatts);
        self.clock.plot(Source::Gpu(gpu), stretch, sample.clock_mhz);
        let limits = [Throttle::Nothing, Throttle::Power, Throttle::Heat, Throttle::Other];
        let limit = limits.iter().position(|&limit| limit == sample.throttle);
        self.throttling.plot(Source::Gpu(gpu), stretch, limit.map(|limit| limit as u64));
    }

    fn all(&self) -> impl Iterator<Item = &Chart> {
        let was_throttled =
            self.throttling.lines.values().flat_map(BTreeMap::values).any(|point| point.highest > 0);
        let others = [&self.steps, &self.memory, &self.in_use, &self.utilization, &self.power, &self.clock];
        others.into_iter().chain(was_throttled.then_some(&self.throttling))
    }

    /// A sentence for each chart that leaves lines out.
    pub fn cuts(&self) -> impl Iterator<Item = String> {
        let cut = self.all().filter(|chart| chart.has_more_lines);
        cut.map(|chart| format!("The chart {} has only its first {LINES} lines.", chart.title))
    }

    pub fn data(&self) -> Vec<ChartData> {
        let mut charts = Vec::new();
        for chart in self.all() {
            if chart.lines.is_empty() {
                continue;
            }
            let mut lines = Vec::from_iter(&chart.lines);
            lines.sort_by_key(|(source, _)| match source {
                Source::Process(process, _) | Source::Steps(process, _) => {
                    self.snapshot.metadata.process(*process).rank()
                }
                Source::Gpu(_) => None,
            });
            let lines = lines.into_iter().map(|(&source, points)| LineData {
                label: fitted(&self.label(source), NAME),
                points: points.iter().map(|(&time, point)| [time, point.highest, point.last]).collect(),
            });
            charts.push(ChartData { title: chart.title, unit: chart.unit, lines: lines.collect() });
        }
        charts
    }

    fn label(&self, source: Source) -> String {
        match source {
            Source::Process(process, device) => {
                format!("{}, GPU {}", self.snapshot.metadata.process(process).label(), device.0)
            }
            Source::Gpu(gpu) => self.snapshot.gpu_label(gpu),
            Source::Steps(process, 1) => self.snapshot.metadata.process(process).label(),
            Source::Steps(process, stride) => {
                format!(
                    "{}, the slowest of each {stride} steps",
                    self.snapshot.metadata.process(process).label()
                )
            }
        }
    }
}

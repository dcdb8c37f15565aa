//! From operations to what a timeline shows, on one clock that starts with the first run.

mod event;
mod lanes;

pub use event::{Event, Sink, Slice, SliceKind, Track};

use foldhash::HashMap;
use gputrace_report::memory::{Place, ProcessMemory};
use gputrace_report::metadata::{Metadata, ProcessIndex, RunIndex};
use gputrace_report::occupancy::occupancy;
use gputrace_report::op::{Op, Work};
use gputrace_report::passes::Passes;
use gputrace_report::passes::devices::GpuIndex;
use gputrace_report::sources::{CallStack, CallStacks};
use gputrace_report::text::KernelName;
use gputrace_report::{Observer, Snapshot, attribute};
use gputrace_trace::record::{Annotation, AnnotationKind, Call, Sample, ScopeKind, Space};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, ThreadId, Time};
use lanes::Lanes;
use std::io;
use std::sync::Arc;

struct OpenRange {
    start: Annotation,
    depth: usize,
    is_selected: bool,
}

/// Several launchers may have sampled one GPU. The first run that did stands for it.
struct SampledGpu {
    index: GpuIndex,
    run: Option<RunIndex>,
}

pub struct Timeline<'a> {
    /// That of the first reading.
    snapshot: &'a Snapshot,
    lanes: Lanes<'a>,
    kernels: HashMap<TextId, KernelName>,
    functions: HashMap<TextId, String>,
    stacks: CallStacks,
    /// By the id of the range.
    open: HashMap<(ProcessIndex, u64), OpenRange>,
    depths: HashMap<(ProcessIndex, ThreadId), usize>,
    /// By host and PCI address.
    gpus: HashMap<(TextId, TextId), SampledGpu>,
    /// Whether it is known how much of its memory is in use.
    knows_use: HashMap<(ProcessIndex, DeviceId), bool>,
    correlation: u64,
    /// The latest call still has its arrow to draw.
    has_arrow: bool,
}

impl Observer for Timeline<'_> {
    fn operation(&mut self, event: &attribute::Event<'_>, passes: &Passes) -> io::Result<()> {
        let process = event.process.index;
        let op = event.op;
        if let Work::Annotation(annotation) = op.work {
            return self.annotation(process, annotation, event.is_selected);
        }
        if !event.is_selected {
            return Ok(());
        }
        let wants_stacks = self.lanes.sink.wants_stacks();
        let stack =
            if wants_stacks { self.stacks.get(&self.snapshot.metadata, process, event.stack) } else { None };
        if let Some(call) = op.own_call() {
            self.call(process, op, call, stack.clone())?;
        }
        if let (Work::Memory(_), Some(call)) = (op.work, op.call)
            && event.ran
            && op.device.known().is_some()
        {
            let [time] = self.times(process, [call.start]);
            let bytes = passes.memory[process].now(op.device);
            self.lanes.sink.take(&Event::Memory { process, device: op.device, time, bytes })?;
        }
        self.gpu_work(process, op, stack)
    }

    fn memory(&mut self, event: &attribute::Event<'_>, memory: &ProcessMemory) -> io::Result<()> {
        let (process, device) = (event.process.index, event.op.device);
        let place = Place::of(Space::Device, device);
        if let (Some(call), Some(ledger)) = (event.op.call, memory.ledgers.get(&place))
            && event.is_selected
            && !memory.is_over
            && ledger.has_cache()
            && *self
                .knows_use
                .entry((process, device))
                .or_insert_with(|| self.snapshot.peak_in_use_on(process, device).is_some())
        {
            let [time] = self.times(process, [call.start]);
            let (in_use, cached) = (ledger.in_use(), ledger.held().saturating_sub(ledger.in_use()));
            self.lanes.sink.take(&Event::Cache { process, device, time, in_use, cached })?;
        }
        Ok(())
    }

    fn sample(&mut self, metadata: &Metadata, sample: &Sample) -> io::Result<()> {
        let run = metadata.last_run();
        let host = self.snapshot.metadata.run(run).host();
        let Some(gpu) = self.gpus.get_mut(&(host, sample.pci)) else { return Ok(()) };
        if *gpu.run.get_or_insert(run) != run {
            return Ok(());
        }
        let time = self.snapshot.since_origin(run, sample.time).0;
        self.lanes.sink.take(&Event::Sample { gpu: gpu.index, time, sample })
    }
}

impl<'a> Timeline<'a> {
    pub fn new(snapshot: &'a Snapshot, sink: &'a mut dyn Sink) -> Self {
        let mut gpus = HashMap::default();
        for (index, gpu) in snapshot.passes.devices.gpus.iter().enumerate() {
            gpus.insert((gpu.host, gpu.device.pci), SampledGpu { index: GpuIndex(index), run: None });
        }
        Self {
            snapshot,
            lanes: Lanes::new(sink),
            kernels: HashMap::default(),
            functions: HashMap::default(),
            stacks: CallStacks::default(),
            open: HashMap::default(),
            depths: HashMap::default(),
            gpus,
            knows_use: HashMap::default(),
            correlation: 0,
            has_arrow: false,
        }
    }

    /// Moments of a process, on the timeline's clock.
    fn times<const N: usize>(&self, process: ProcessIndex, times: [Time; N]) -> [u64; N] {
        times.map(|time| self.snapshot.since_origin(self.snapshot.metadata.process(process).run, time).0)
    }

    fn call(
        &mut self,
        process: ProcessIndex,
        op: &Op,
        call: Call,
        stack: Option<Arc<CallStack>>,
    ) -> io::Result<()> {
        self.correlation += 1;
        self.has_arrow = op.gpu.is_some();
        let times = self.times(process, [call.start, call.start + call.duration]);
        let name = self.functions.entry(call.api).or_insert_with(|| self.snapshot.metadata.text(call.api));
        let slice = Slice::new(process, Track::Thread(call.thread), times, name, SliceKind::Call(call));
        self.lanes.put(Slice { correlation: self.correlation, has_arrow: self.has_arrow, stack, ..slice })
    }

    fn gpu_work(&mut self, process: ProcessIndex, op: &Op, stack: Option<Arc<CallStack>>) -> io::Result<()> {
        let Some(own) = op.gpu else { return Ok(()) };
        let gpu = if self.lanes.sink.leaves_waits_out() { own } else { own.with_wait() };
        let [start] = self.times(process, [gpu.start]);
        let (name, kind) = match op.work {
            Work::Kernel { name, .. } => {
                let demangle = || KernelName::new(self.snapshot.metadata.texts.get(name));
                let name = &*self.kernels.entry(name).or_insert_with(demangle);
                (name.short.as_str(), SliceKind::Kernel(op, name))
            }
            Work::Transfer(transfer) => (transfer.direction.label(), SliceKind::OtherWork(op)),
            Work::Migration(..) => ("managed migration", SliceKind::OtherWork(op)),
            Work::Replay { nodes: 0, .. } => ("graph", SliceKind::OtherWork(op)),
            _ => return Ok(()),
        };
        let track = Track::Stream(op.device, op.call.map(|call| call.stream).unwrap_or_default());
        let mut slice = Slice::new(process, track, [start, start.saturating_add(gpu.duration.0)], name, kind);
        slice.occupancy = occupancy(&self.snapshot.metadata, self.snapshot.metadata.process(process), op);
        if op.call.is_some() {
            slice.correlation = self.correlation;
            slice.has_arrow = std::mem::take(&mut self.has_arrow);
        }
        self.lanes.put(Slice { stack, ..slice })
    }

    /// A range is shown if either of its ends is selected.
    fn annotation(
        &mut self,
        process: ProcessIndex,
        annotation: Annotation,
        is_selected: bool,
    ) -> io::Result<()> {
        let Annotation { kind, time, thread, id, name, .. } = annotation;
        match kind {
            AnnotationKind::Push | AnnotationKind::Start => {
                let depth = self.depths.entry((process, thread)).or_default();
                self.open.insert((process, id), OpenRange { start: annotation, depth: *depth, is_selected });
                *depth += 1;
            }
            AnnotationKind::End => {
                let Some(range) = self.open.remove(&(process, id)) else { return Ok(()) };
                self.depths.entry((process, range.start.thread)).and_modify(|depth| *depth -= 1);
                if range.is_selected || is_selected {
                    self.range(process, &range, time)?;
                }
            }
            _ if is_selected => {
                let name = self.snapshot.metadata.text(name);
                let times = self.times(process, [time; 2]);
                self.lanes.put(Slice::new(
                    process,
                    Track::Thread(thread),
                    times,
                    &name,
                    SliceKind::Mark(annotation),
                ))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn range(
        &mut self,
        process: ProcessIndex,
        &OpenRange { start, depth, .. }: &OpenRange,
        end: Time,
    ) -> io::Result<()> {
        let nests = start.kind == AnnotationKind::Push && start.domain == TextId::NONE;
        let track = if nests { Track::Thread(start.thread) } else { Track::Ranges(start.thread) };
        let name = self.snapshot.metadata.text(start.name);
        let times = self.times(process, [start.time, end]);
        self.lanes.put(Slice::new(process, track, times, &name, SliceKind::Range(start, depth)))
    }

    fn end_of_run(&self, process: ProcessIndex) -> Time {
        let (_, end) = self.snapshot.metadata.run_of(process).extent.unwrap_or_default();
        end
    }

    /// Ends the ranges that never did, and adds the tests.
    pub fn finish(mut self) -> io::Result<()> {
        let mut unended: Vec<_> = self.open.drain().filter(|(_, range)| range.is_selected).collect();
        unended.sort_by_key(|&(key, _)| key);
        for ((process, _), range) in unended {
            self.range(process, &range, self.end_of_run(process))?;
        }
        if self.snapshot.selection.has_filters() {
            return Ok(());
        }
        let metadata = &self.snapshot.metadata;
        for process in &metadata.processes {
            let ends = process.scopes.keys().copied().skip(1).chain([self.end_of_run(process.index)]);
            for (scope, end) in process.scopes.values().zip(ends) {
                if scope.kind == ScopeKind::Test {
                    let name = metadata.text(scope.name);
                    let times = self.times(process.index, [scope.time, end]);
                    self.lanes.put(Slice::new(process.index, Track::Tests, times, &name, SliceKind::Test))?;
                }
            }
        }
        Ok(())
    }
}

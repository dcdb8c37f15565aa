//! From operations to what a timeline shows, on one clock that starts with the first run.

use crate::Sink;
use foldhash::HashMap;
use gputrace_report::measure::communication;
use gputrace_report::read::{Op, Work};
use gputrace_report::show::{KernelName, printable};
use gputrace_report::{Seen, Study};
use gputrace_trace::record::{Annotation, AnnotationKind, Call, Direction, Sample, ScopeKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{DeviceId, StreamId, ThreadId, Time};
use std::io;

/// A row of the timeline, within one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Track {
    Tests,
    /// Its calls, and the ranges that nest around them.
    Thread(ThreadId),
    /// Its other ranges.
    Ranges(ThreadId),
    Stream(DeviceId, StreamId),
}

pub enum What<'a> {
    Call(Call),
    Kernel(&'a Op, &'a KernelName),
    /// A copy, a memset, a migration, or a replay whose nodes were not seen.
    Other(&'a Op),
    /// With how many ranges of its thread it began inside.
    Range(Annotation, usize),
    Mark(Annotation),
    Test,
}

pub struct Slice<'a> {
    pub process: usize,
    pub track: Track,
    /// Slices that would overlap are in different lanes of their track.
    pub lane: usize,
    pub start: u64,
    pub end: u64,
    pub name: &'a str,
    pub what: What<'a>,
    /// Ties GPU work to its call. It is unique in the export, or 0.
    pub correlation: u64,
    /// It is one end of the arrow from a call to its first work.
    pub has_arrow: bool,
}

pub enum Event<'a> {
    Slice(Slice<'a>),
    /// The bytes that a process has on a device from now on.
    Memory {
        process: usize,
        device: DeviceId,
        time: u64,
        bytes: u64,
    },
    /// Of the device at this index of the totals.
    Sample {
        device: usize,
        time: u64,
        sample: &'a Sample,
    },
}

impl Slice<'_> {
    /// `kernel`, `communication`, `memcpy`, `memset`, `graph`, `call`, `range`, `mark` or `test`.
    pub fn category(&self) -> &'static str {
        match self.what {
            What::Kernel(_, name) if communication(name.mangled.as_bytes()).is_some() => "communication",
            What::Kernel(..) => "kernel",
            What::Other(Op { work: Work::Transfer(it), .. }) if it.direction == Direction::Memset => "memset",
            What::Other(Op { work: Work::Replay(..), .. }) => "graph",
            What::Other(_) => "memcpy",
            What::Call(_) => "call",
            What::Range(..) => "range",
            What::Mark(_) => "mark",
            What::Test => "test",
        }
    }
}

struct Open {
    start: Annotation,
    depth: usize,
    is_selected: bool,
}

/// Hands slices to the sink, each in the first lane that is free.
struct Lanes<'a> {
    sink: &'a mut dyn Sink,
    ends: HashMap<(usize, Track), Vec<u64>>,
}

impl Lanes<'_> {
    fn put(&mut self, mut slice: Slice<'_>) -> io::Result<()> {
        if !matches!(slice.track, Track::Thread(_)) {
            let ends = self.ends.entry((slice.process, slice.track)).or_default();
            slice.lane = ends.iter().position(|&end| end <= slice.start).unwrap_or(ends.len());
            ends.resize(ends.len().max(slice.lane + 1), 0);
            ends[slice.lane] = slice.end;
        }
        self.sink.take(&Event::Slice(slice))
    }
}

pub struct Timeline<'a> {
    study: &'a Study,
    lanes: Lanes<'a>,
    kernels: HashMap<TextId, KernelName>,
    functions: HashMap<TextId, String>,
    open: HashMap<(usize, u64), Open>,
    depths: HashMap<(usize, ThreadId), usize>,
    /// Each device by its host and address, with the run whose samples stand for it.
    devices: HashMap<(TextId, TextId), (usize, Option<usize>)>,
    correlation: u64,
    /// The latest call still has its arrow to draw.
    has_arrow: bool,
}

fn slice<'a>(
    process: usize,
    track: Track,
    [start, end]: [u64; 2],
    name: &'a str,
    what: What<'a>,
) -> Slice<'a> {
    Slice {
        process,
        track,
        lane: 0,
        start,
        end: end.max(start),
        name,
        what,
        correlation: 0,
        has_arrow: false,
    }
}

impl<'a> Timeline<'a> {
    pub fn new(study: &'a Study, sink: &'a mut dyn Sink) -> Self {
        let devices = study
            .totals
            .devices
            .iter()
            .enumerate()
            .map(|(index, it)| ((it.host, it.device.pci), (index, None)));
        Self {
            study,
            lanes: Lanes { sink, ends: HashMap::default() },
            kernels: HashMap::default(),
            functions: HashMap::default(),
            open: HashMap::default(),
            depths: HashMap::default(),
            devices: devices.collect(),
            correlation: 0,
            has_arrow: false,
        }
    }

    fn moments<const N: usize>(&self, process: usize, times: [Time; N]) -> [u64; N] {
        times.map(|time| self.study.moment(self.study.context.processes[process].run, time))
    }

    pub fn follow(&mut self, seen: Seen<'_>) -> io::Result<()> {
        match seen {
            Seen::Sample { run, sample } => {
                let device = self.devices.get_mut(&(self.study.context.runs[run].host(), sample.pci));
                match device.map(|(device, source)| (*device, *source.get_or_insert(run))) {
                    Some((device, source)) if source == run => self.lanes.sink.take(&Event::Sample {
                        device,
                        time: self.study.moment(run, sample.time),
                        sample,
                    }),
                    _ => Ok(()),
                }
            }
            Seen::Op { process, op: Op { work: Work::Annotation(it), .. }, is_selected, .. } => {
                self.annotate(process, *it, is_selected)
            }
            Seen::Op { process, op, totals, is_selected: true, .. } => {
                if let Some(call) = op.own_call() {
                    self.call(process, op, call)?;
                }
                if let (Work::Memory(_), Some(call), Some(_)) =
                    (op.work, op.call, op.device.known().filter(|_| op.ran()))
                {
                    let ([time], bytes) = (
                        self.moments(process, [call.start]),
                        totals.processes[process].memory.now(op.device).0,
                    );
                    self.lanes.sink.take(&Event::Memory { process, device: op.device, time, bytes })?;
                }
                self.work(process, op)
            }
            Seen::Op { .. } => Ok(()),
        }
    }

    fn call(&mut self, process: usize, op: &Op, call: Call) -> io::Result<()> {
        (self.correlation, self.has_arrow) = (self.correlation + 1, op.gpu.is_some());
        let moments = self.moments(process, [call.start, call.start + call.duration]);
        let name = self
            .functions
            .entry(call.api)
            .or_insert_with(|| printable(self.study.context.texts.get(call.api)));
        let slice = slice(process, Track::Thread(call.thread), moments, name, What::Call(call));
        self.lanes.put(Slice { correlation: self.correlation, has_arrow: self.has_arrow, ..slice })
    }

    fn work(&mut self, process: usize, op: &Op) -> io::Result<()> {
        let Some(gpu) = op.gpu else { return Ok(()) };
        let [start] = self.moments(process, [gpu.start]);
        let (name, what) = match op.work {
            Work::Kernel { name, .. } => {
                let name = &*self
                    .kernels
                    .entry(name)
                    .or_insert_with(|| KernelName::new(self.study.context.texts.get(name)));
                (name.short.as_str(), What::Kernel(op, name))
            }
            Work::Transfer(it) => (it.direction.label(), What::Other(op)),
            Work::Migration(..) => ("managed migration", What::Other(op)),
            Work::Replay(0, _) => ("graph", What::Other(op)),
            _ => return Ok(()),
        };
        let track = Track::Stream(op.device, op.call.map(|call| call.stream).unwrap_or_default());
        let slice = slice(process, track, [start, start.saturating_add(gpu.duration.0)], name, what);
        let has_arrow = op.call.is_some() && std::mem::take(&mut self.has_arrow);
        self.lanes.put(Slice { correlation: op.call.map_or(0, |_| self.correlation), has_arrow, ..slice })
    }

    fn annotate(&mut self, process: usize, it: Annotation, is_selected: bool) -> io::Result<()> {
        match it.kind {
            AnnotationKind::Push | AnnotationKind::Start => {
                let depth = self.depths.entry((process, it.thread)).or_default();
                self.open.insert((process, it.id), Open { start: it, depth: *depth, is_selected });
                *depth += 1;
            }
            AnnotationKind::End => {
                if let Some(open) = self.open.remove(&(process, it.id)) {
                    self.depths.entry((process, open.start.thread)).and_modify(|depth| *depth -= 1);
                    return self.range(
                        process,
                        Open { is_selected: open.is_selected || is_selected, ..open },
                        it.time,
                    );
                }
            }
            _ if is_selected => {
                let name = printable(self.study.context.texts.get(it.name));
                let moments = self.moments(process, [it.time; 2]);
                return self.lanes.put(slice(
                    process,
                    Track::Thread(it.thread),
                    moments,
                    &name,
                    What::Mark(it),
                ));
            }
            _ => {}
        }
        Ok(())
    }

    fn range(
        &mut self,
        process: usize,
        Open { start, depth, is_selected }: Open,
        end: Time,
    ) -> io::Result<()> {
        let nests = start.kind == AnnotationKind::Push && start.domain == TextId::NONE;
        let track = if nests { Track::Thread(start.thread) } else { Track::Ranges(start.thread) };
        let name = printable(self.study.context.texts.get(start.name));
        let slice =
            slice(process, track, self.moments(process, [start.time, end]), &name, What::Range(start, depth));
        if is_selected { self.lanes.put(slice) } else { Ok(()) }
    }

    /// Ends the ranges that never did, and adds the tests.
    pub fn finish(mut self) -> io::Result<()> {
        let context = &self.study.context;
        let end_of =
            |process: usize| context.runs[context.processes[process].run].extent.unwrap_or_default().1;
        let mut open: Vec<_> = self.open.drain().collect();
        open.sort_by_key(|it| it.0);
        open.into_iter().try_for_each(|((process, _), open)| self.range(process, open, end_of(process)))?;
        for (process, info) in
            context.processes.iter().enumerate().filter(|_| !self.study.totals.sieve.is_active)
        {
            let ends = info.scopes.keys().copied().skip(1).chain([end_of(process)]);
            for (scope, end) in info.scopes.values().zip(ends).filter(|it| it.0.kind == ScopeKind::Test) {
                let name = printable(context.texts.get(scope.name));
                self.lanes.put(slice(
                    process,
                    Track::Tests,
                    self.moments(process, [scope.time, end]),
                    &name,
                    What::Test,
                ))?;
            }
        }
        Ok(())
    }
}

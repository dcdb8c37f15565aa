//! Perfetto's own format: a stream of protobuf packets.

use super::{Format, Writer};
use crate::draft::Draft;
use crate::names::{device_name, process_name, track_name, unique_pids};
use crate::protobuf::messages;
use crate::timeline::{Event, Sink, Slice, SliceKind, Track};
use foldhash::HashMap;
use gputrace_report::metadata::{GAUGES, PerProcess, ProcessIndex, gauges};
use gputrace_report::model::Occupancy;
use gputrace_report::op::Work;
use gputrace_report::passes::devices::GpuIndex;
use gputrace_report::sources::CallStack;
use gputrace_report::text::{dimensions, percent};
use gputrace_report::{Report, Snapshot};
use gputrace_trace::units::DeviceId;
use prost::Message;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub const FORMAT: Format = Format {
    name: "perfetto",
    extensions: &["pftrace", "perfetto-trace"],
    about: "The full timeline, for ui.perfetto.dev",
    next_step: "open it at https://ui.perfetto.dev",
    writer: Writer::Timeline(start),
};

const BEGIN: i32 = 1;
const END: i32 = 2;
const INSTANT: i32 = 3;
const COUNTER: i32 = 4;
const STATE_CLEARED: u32 = 1;
const NEEDS_STATE: u32 = 2;
/// How many names are interned before the table starts afresh.
const NAMES: usize = 1 << 16;

messages! {
    Trace {
        packet: Option<Packet> = (message, tag = "1"),
    }
    Packet {
        timestamp: Option<u64> = (uint64, optional, tag = "8"),
        sequence: u32 = (uint32, tag = "10"),
        event: Option<TrackEvent> = (message, tag = "11"),
        interned: Option<Interned> = (message, tag = "12"),
        flags: u32 = (uint32, tag = "13"),
        track: Option<Descriptor> = (message, tag = "60"),
    }
    TrackEvent {
        details: Vec<Detail> = (message, repeated, tag = "4"),
        kind: i32 = (int32, tag = "9"),
        name: u64 = (uint64, tag = "10"),
        track: u64 = (uint64, tag = "11"),
        category: String = (string, tag = "22"),
        value: Option<i64> = (int64, optional, tag = "30"),
        flow: Option<u64> = (fixed64, optional, tag = "47"),
    }
    Detail {
        number: Option<u64> = (uint64, optional, tag = "3"),
        text: String = (string, tag = "6"),
        name: String = (string, tag = "10"),
        interned_text: Option<u64> = (uint64, optional, tag = "17"),
    }
    Interned {
        name: Option<InternedName> = (message, tag = "2"),
        text: Option<InternedName> = (message, tag = "29"),
    }
    InternedName {
        id: u64 = (uint64, tag = "1"),
        name: String = (string, tag = "2"),
    }
    Descriptor {
        id: u64 = (uint64, tag = "1"),
        name: String = (string, tag = "2"),
        process: Option<Process> = (message, tag = "3"),
        thread: Option<Thread> = (message, tag = "4"),
        parent: u64 = (uint64, tag = "5"),
        counter: Option<()> = (message, tag = "8"),
    }
    Process {
        pid: u32 = (uint32, tag = "1"),
        name: String = (string, tag = "6"),
    }
    Thread {
        pid: u32 = (uint32, tag = "1"),
        tid: u32 = (uint32, tag = "2"),
        name: String = (string, tag = "5"),
    }
}

/// Anything that has a track.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Process(ProcessIndex),
    Device(ProcessIndex, DeviceId),
    /// With the name of its counter.
    Memory(ProcessIndex, DeviceId, &'static str),
    Lane(ProcessIndex, Track, usize),
    WholeGpu(GpuIndex),
    /// With its position in `GAUGES`.
    Gauge(GpuIndex, usize),
}

struct Perfetto<'a> {
    snapshot: &'a Snapshot,
    draft: Draft,
    out: BufWriter<File>,
    pids: PerProcess<u32>,
    tracks: HashMap<Key, u64>,
    names: HashMap<String, u64>,
    /// The details of each stack, by its address. Their texts are interned.
    stacks: HashMap<usize, Vec<(&'static str, u64)>>,
    texts: u64,
    buffer: Vec<u8>,
}

fn start<'a>(snapshot: &'a Snapshot, _: Report, path: &Path) -> io::Result<Box<dyn Sink + 'a>> {
    let draft = Draft::new(path)?;
    let mut sink = Perfetto {
        snapshot,
        out: draft.append()?,
        draft,
        pids: unique_pids(&snapshot.metadata),
        tracks: HashMap::default(),
        names: HashMap::default(),
        stacks: HashMap::default(),
        texts: 0,
        buffer: Vec::new(),
    };
    sink.write(Packet { flags: STATE_CLEARED, ..Packet::default() })?;
    Ok(Box::new(sink))
}

fn details(slice: &Slice<'_>) -> Vec<Detail> {
    let text = |name: &str, text| Detail { name: name.into(), text, ..Detail::default() };
    let number = |name: &str, number| Detail { name: name.into(), number: Some(number), ..Detail::default() };
    match &slice.kind {
        SliceKind::Kernel(op, _) | SliceKind::OtherWork(op) => match op.work {
            Work::Kernel { grid, block, shared, .. } if grid.x > 0 => {
                let Occupancy { registers, static_shared_bytes, occupancy, waves } = slice.occupancy;
                let details = [
                    Some(text("grid", dimensions(grid))),
                    Some(text("block", dimensions(block))),
                    Some(number("shared bytes", shared.into())),
                    registers.map(|registers| number("registers", registers.into())),
                    static_shared_bytes.map(|bytes| number("static shared bytes", bytes.0)),
                    occupancy.map(|share| text("occupancy", percent(share.0))),
                    waves.map(|waves| text("waves", format!("{:.2}", waves.0))),
                ];
                details.into_iter().flatten().collect()
            }
            Work::Transfer(transfer) => vec![
                number("bytes", transfer.bytes.0),
                text("from", transfer.from.label().into()),
                text("to", transfer.to.label().into()),
            ],
            Work::Migration(direction, bytes) => {
                vec![number("bytes", bytes.0), text("direction", direction.label().into())]
            }
            _ => Vec::new(),
        },
        SliceKind::Call(call) if call.result != 0 => vec![number("error", call.result.into())],
        _ => Vec::new(),
    }
}

impl Perfetto<'_> {
    fn write(&mut self, packet: Packet) -> io::Result<()> {
        self.buffer.clear();
        Trace { packet: Some(Packet { sequence: 1, ..packet }) }.encode(&mut self.buffer)?;
        self.out.write_all(&self.buffer)
    }

    /// The id of a track, which is described now if it is new. Siblings of one name are shown as one.
    fn track(&mut self, key: Key) -> io::Result<u64> {
        if let Some(&id) = self.tracks.get(&key) {
            return Ok(id);
        }
        let descriptor = self.describe(key)?;
        let id = self.tracks.len() as u64 + 1;
        self.tracks.insert(key, id);
        self.write(Packet { track: Some(Descriptor { id, ..descriptor }), ..Packet::default() })?;
        Ok(id)
    }

    /// Its parents are written first.
    fn describe(&mut self, key: Key) -> io::Result<Descriptor> {
        let metadata = &self.snapshot.metadata;
        let child = |parent, name| Descriptor { parent, name, ..Descriptor::default() };
        let counter = |parent, name: &str| Descriptor { counter: Some(()), ..child(parent, name.into()) };
        Ok(match key {
            Key::Process(process) => {
                let process = Process { pid: self.pids[process], name: process_name(metadata, process) };
                Descriptor { process: Some(process), ..Descriptor::default() }
            }
            Key::Lane(process, track @ Track::Thread(thread), _) => {
                self.track(Key::Process(process))?;
                // A thread's id must not tie it to another host's process.
                let pid = self.pids[process];
                let tid = if thread.0 == metadata.process(process).pid() { pid } else { thread.0 };
                let thread = Thread { pid, tid, name: track_name(metadata, process, track) };
                Descriptor { thread: Some(thread), ..Descriptor::default() }
            }
            Key::Lane(process, track @ Track::Stream(device, _), _) => {
                child(self.track(Key::Device(process, device))?, track_name(metadata, process, track))
            }
            Key::Lane(process, track, _) => {
                child(self.track(Key::Process(process))?, track_name(metadata, process, track))
            }
            Key::Device(process, device) => {
                child(self.track(Key::Process(process))?, device_name(metadata, process, device))
            }
            Key::Memory(process, device, name) => counter(self.track(Key::Device(process, device))?, name),
            Key::WholeGpu(gpu) => Descriptor { name: self.snapshot.gpu_label(gpu), ..Descriptor::default() },
            Key::Gauge(gpu, gauge) => counter(self.track(Key::WholeGpu(gpu))?, GAUGES[gauge]),
        })
    }

    fn name(&mut self, name: &str) -> io::Result<u64> {
        if let Some(&id) = self.names.get(name) {
            return Ok(id);
        }
        let flags = if self.names.len() == NAMES { STATE_CLEARED } else { NEEDS_STATE };
        if flags == STATE_CLEARED {
            self.names.clear();
            self.stacks.clear();
        }
        let id = self.names.len() as u64 + 1;
        self.names.insert(name.into(), id);
        let interned = Some(Interned { name: Some(InternedName { id, name: name.into() }), text: None });
        self.write(Packet { interned, flags, ..Packet::default() }).map(|()| id)
    }

    fn stack_details(&mut self, stack: &Arc<CallStack>) -> io::Result<Vec<Detail>> {
        let key = Arc::as_ptr(stack).addr();
        if !self.stacks.contains_key(&key) {
            let mut ids = Vec::new();
            for (name, text) in [
                ("source", stack.source.as_ref().map(ToString::to_string)),
                ("operator", stack.operator().map(String::from)),
                ("shapes", stack.shapes.clone()),
                ("stack", Some(stack.lines().join("\n"))),
            ] {
                let Some(text) = text else { continue };
                self.texts += 1;
                let interned =
                    Some(Interned { name: None, text: Some(InternedName { id: self.texts, name: text }) });
                self.write(Packet { interned, flags: NEEDS_STATE, ..Packet::default() })?;
                ids.push((name, self.texts));
            }
            self.stacks.insert(key, ids);
        }
        let detail = |&(name, id): &(&str, u64)| Detail {
            name: name.into(),
            interned_text: Some(id),
            ..Detail::default()
        };
        Ok(self.stacks[&key].iter().map(detail).collect())
    }

    fn event(&mut self, time: u64, event: TrackEvent) -> io::Result<()> {
        self.write(Packet {
            timestamp: Some(time),
            event: Some(event),
            flags: NEEDS_STATE,
            ..Packet::default()
        })
    }

    fn count(&mut self, key: Key, time: u64, value: u64) -> io::Result<()> {
        let track = self.track(key)?;
        self.event(
            time,
            TrackEvent { kind: COUNTER, track, value: Some(value as i64), ..TrackEvent::default() },
        )
    }

    fn slice(&mut self, slice: &Slice<'_>) -> io::Result<()> {
        let track = self.track(Key::Lane(slice.process, slice.track, slice.lane))?;
        let is_instant = matches!(slice.kind, SliceKind::Mark(_));
        let mut begin = TrackEvent {
            kind: if is_instant { INSTANT } else { BEGIN },
            track,
            name: self.name(slice.name)?,
            flow: if slice.has_arrow { Some(slice.correlation) } else { None },
            category: slice.category().into(),
            details: details(slice),
            value: None,
        };
        if let Some(stack) = &slice.stack {
            begin.details.extend(self.stack_details(stack)?);
        }
        self.event(slice.start, begin)?;
        if !is_instant {
            self.event(slice.end, TrackEvent { kind: END, track, ..TrackEvent::default() })?;
        }
        Ok(())
    }
}

impl Sink for Perfetto<'_> {
    fn take(&mut self, event: &Event<'_>) -> io::Result<()> {
        match *event {
            Event::Slice(ref slice) => self.slice(slice),
            Event::Memory { process, device, time, bytes } => {
                self.count(Key::Memory(process, device, "allocated_bytes"), time, bytes.0)
            }
            Event::Cache { process, device, time, in_use, cached } => {
                self.count(Key::Memory(process, device, "in_use_bytes"), time, in_use.0)?;
                self.count(Key::Memory(process, device, "cached_bytes"), time, cached.0)
            }
            Event::Sample { gpu, time, sample } => {
                for (gauge, value) in gauges(sample).into_iter().enumerate() {
                    if let Some(value) = value {
                        self.count(Key::Gauge(gpu, gauge), time, value)?;
                    }
                }
                Ok(())
            }
        }
    }

    fn wants_stacks(&self) -> bool {
        true
    }

    fn finish(mut self: Box<Self>) -> io::Result<Vec<PathBuf>> {
        self.out.flush()?;
        Ok(vec![self.draft.publish()?])
    }
}

//! Chrome's JSON, as PyTorch's Kineto writes it. With `%r` in its name there is a file for each rank.

use super::{Format, Writer};
use crate::draft::Draft;
use crate::names::{device_name, process_name, track_name, unique_pids};
use crate::runtime_names;
use crate::timeline::{Event, Sink, Slice, SliceKind, Track};
use foldhash::HashMap;
use gputrace_report::metadata::{Metadata, PerProcess, ProcessIndex, ProcessInfo};
use gputrace_report::model::Occupancy;
use gputrace_report::op::{Op, Work};
use gputrace_report::{Report, Snapshot};
use gputrace_trace::record::Space;
use gputrace_trace::units::{Bytes, DeviceId};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

pub const FORMAT: Format = Format {
    name: "chrome",
    extensions: &["json"],
    about: "The same as Kineto's JSON, for Holistic Trace Analysis and others",
    next_step: "open it at https://ui.perfetto.dev",
    writer: Writer::Timeline(start),
};

/// Rows that are no real process or thread get numbers from here.
const MADE_UP: u64 = 1 << 23;
/// How many files are kept open.
const OPEN: usize = 64;

struct Chrome<'a> {
    metadata: &'a Metadata,
    pids: PerProcess<u32>,
    /// The rank of the file that each process goes to.
    targets: PerProcess<u32>,
    /// How many processes each file has.
    process_counts: BTreeMap<u32, usize>,
    drafts: BTreeMap<u32, Draft>,
    open: HashMap<u32, BufWriter<File>>,
    devices: HashMap<(ProcessIndex, DeviceId), u64>,
    rows: HashMap<(ProcessIndex, Track, usize), Row>,
}

#[derive(Clone, Copy)]
struct Row {
    pid: u64,
    tid: u64,
}

/// Microseconds, exactly.
struct Micros(u64);

impl std::fmt::Display for Micros {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

fn start<'a>(snapshot: &'a Snapshot, _: Report, path: &Path) -> io::Result<Box<dyn Sink + 'a>> {
    let metadata = &snapshot.metadata;
    let pattern = path.to_str().filter(|name| name.contains("%r"));
    let default_rank = match Vec::from_iter(snapshot.job.ranks.keys())[..] {
        [&only] => only,
        _ => 0,
    };
    let mut targets = PerProcess::default();
    let mut processes = BTreeMap::<u32, Vec<&ProcessInfo>>::new();
    for process in &metadata.processes {
        targets[process.index] = pattern.and(process.rank()).unwrap_or(default_rank);
        processes.entry(targets[process.index]).or_default().push(process);
    }
    if processes.is_empty() {
        processes.insert(0, Vec::new());
    }

    let mut drafts = BTreeMap::new();
    for (&rank, own) in &processes {
        let name =
            pattern.map_or(path.into(), |pattern| PathBuf::from(pattern.replace("%r", &rank.to_string())));
        let draft = Draft::new(&name)?;
        write_header(snapshot, rank, own, draft.append()?)?;
        drafts.insert(rank, draft);
    }
    Ok(Box::new(Chrome {
        metadata,
        pids: unique_pids(metadata),
        targets,
        process_counts: processes.iter().map(|(&rank, own)| (rank, own.len())).collect(),
        drafts,
        open: HashMap::default(),
        devices: HashMap::default(),
        rows: HashMap::default(),
    }))
}

fn write_header(
    snapshot: &Snapshot,
    rank: u32,
    processes: &[&ProcessInfo],
    mut out: impl Write,
) -> io::Result<()> {
    let world = snapshot.job.ranks.len().max(1);
    let devices: BTreeMap<_, _> = processes.iter().flat_map(|process| &process.devices).collect();
    let properties = devices.values().map(|device| {
        json!({"id": device.id, "name": snapshot.metadata.text(device.name), "totalGlobalMem": device.memory})
    });
    // Holistic Trace Analysis finds the rank only with a space before it.
    write!(
        out,
        "{{\"schemaVersion\": 1,\n\"distributedInfo\": {{\"rank\": {rank}, \"world_size\": {world}}},\n\
         \"deviceProperties\": {},\n\"baseTimeNanoseconds\": {},\n\"displayTimeUnit\": \"ms\",\n\"traceEvents\": [\n\
         {{\"ph\":\"M\",\"name\":\"process_labels\",\"ts\":0,\"pid\":0,\"tid\":0,\"args\":{{\"labels\":\"\"}}}}",
        properties.collect::<Value>(),
        snapshot.origin.0
    )?;
    out.flush()
}

/// Kineto's category, name and arguments for work on the GPU.
fn describe(slice: &Slice<'_>, op: &Op) -> (&'static str, String, Value) {
    let space = |space| match space {
        Space::Pageable => "Pageable",
        Space::Pinned => "Pinned",
        Space::Managed => "Managed",
        Space::Array => "Array",
        Space::Unknown => "Unknown",
        _ => "Device",
    };
    let size = |bytes: u64| json!({"bytes": bytes, "memory bandwidth (GB/s)": bytes as f64 / (slice.end - slice.start).max(1) as f64});
    match (op.work, &slice.kind) {
        (Work::Kernel { grid, block, shared, .. }, SliceKind::Kernel(_, name)) => {
            let [grid, block] = [grid, block].map(|dim| [dim.x, dim.y, dim.z]);
            let mut arguments = json!({"grid": grid, "block": block, "shared memory": shared});
            let Occupancy { registers, static_shared_bytes, occupancy, waves } = slice.occupancy;
            for (key, figure) in [
                ("registers per thread", json!(registers)),
                ("static shared memory", json!(static_shared_bytes)),
                ("theoretical occupancy %", json!(occupancy.map(|share| (share.0 * 100.0).round() as u64))),
                ("waves", json!(waves)),
            ] {
                if !figure.is_null() {
                    arguments[key] = figure;
                }
            }
            ("kernel", name.demangled.clone(), arguments)
        }
        (Work::Transfer(memset), _) if memset.is_memset() => {
            ("gpu_memset", format!("Memset ({})", space(memset.to)), size(memset.bytes.0))
        }
        (Work::Transfer(copy), _) => (
            "gpu_memcpy",
            format!("Memcpy {} ({} -> {})", copy.direction.label(), space(copy.from), space(copy.to)),
            size(copy.bytes.0),
        ),
        (Work::Migration(direction, bytes), _) => {
            ("gpu_memcpy", format!("Memcpy {} (Managed)", direction.label()), size(bytes.0))
        }
        _ => ("gpu_graph", slice.name.into(), json!({})),
    }
}

impl Chrome<'_> {
    fn write(&mut self, process: ProcessIndex, event: std::fmt::Arguments<'_>) -> io::Result<()> {
        let rank = self.targets[process];
        if !self.open.contains_key(&rank) {
            if self.open.len() == OPEN {
                self.close()?;
            }
            self.open.insert(rank, self.drafts[&rank].append()?);
        }
        self.open.get_mut(&rank).map_or(Ok(()), |out| write!(out, ",\n{{{event}}}"))
    }

    fn close(&mut self) -> io::Result<()> {
        for (_, mut out) in self.open.drain() {
            out.flush()?;
        }
        Ok(())
    }

    fn label(
        &mut self,
        process: ProcessIndex,
        what: &str,
        Row { pid, tid }: Row,
        name: String,
    ) -> io::Result<()> {
        let args = json!({"name": name});
        self.write(
            process,
            format_args!(r#""ph":"M","name":"{what}_name","ts":0,"pid":{pid},"tid":{tid},"args":{args}"#),
        )
    }

    /// The pid of a GPU, which is its number where a file has one process.
    fn device(&mut self, process: ProcessIndex, device: DeviceId) -> io::Result<u64> {
        if let Some(&pid) = self.devices.get(&(process, device)) {
            return Ok(pid);
        }
        let is_alone = self.process_counts[&self.targets[process]] == 1;
        let pid = match device.known() {
            Some(number) if is_alone && number != self.pids[process] => number.into(),
            _ => MADE_UP + self.devices.len() as u64,
        };
        self.devices.insert((process, device), pid);
        let name = format!(
            "{} of {}",
            device_name(self.metadata, process, device),
            process_name(self.metadata, process)
        );
        self.label(process, "process", Row { pid, tid: 0 }, name)?;
        Ok(pid)
    }

    fn row(&mut self, &Slice { process, track, lane, .. }: &Slice<'_>) -> io::Result<Row> {
        if let Some(&row) = self.rows.get(&(process, track, lane)) {
            return Ok(row);
        }
        let pid = self.pids[process].into();
        let spare = MADE_UP + self.rows.len() as u64;
        let row = match track {
            Track::Stream(device, stream) => Row {
                pid: self.device(process, device)?,
                tid: if lane == 0 && stream.0 > 0 { stream.0 } else { spare },
            },
            Track::Thread(thread) => Row { pid, tid: thread.0.into() },
            _ => Row { pid, tid: spare },
        };
        if row.pid == pid {
            self.label(process, "process", Row { pid, tid: 0 }, process_name(self.metadata, process))?;
        }
        self.rows.insert((process, track, lane), row);
        self.label(process, "thread", row, track_name(self.metadata, process, track))?;
        Ok(row)
    }

    fn slice(&mut self, slice: &Slice<'_>) -> io::Result<()> {
        let Row { pid, tid } = self.row(slice)?;
        let id = slice.correlation;
        let (category, name, args) = match (&slice.kind, slice.track) {
            (SliceKind::Kernel(op, _) | SliceKind::OtherWork(op), Track::Stream(device, stream)) => {
                let (category, name, mut args) = describe(slice, op);
                // Holistic Trace Analysis takes stream 0 for the host.
                let stream = if stream.0 == 0 { tid } else { stream.0 };
                for (key, value) in
                    [("device", device.0.into()), ("context", 1), ("stream", stream), ("correlation", id)]
                {
                    args[key] = value.into();
                }
                (category, name, args)
            }
            (SliceKind::Call(call), _) => (
                "cuda_runtime",
                runtime_names::of(slice.name).into(),
                json!({"correlation": id, "function": slice.name, "result": call.result}),
            ),
            _ => ("user_annotation", slice.name.into(), json!({})),
        };
        let name = Value::from(name);
        let length = Micros(slice.end - slice.start);
        let position = format!(r#""pid":{pid},"tid":{tid},"ts":{}"#, Micros(slice.start));
        self.write(
            slice.process,
            format_args!(
                r#""ph":"X","cat":"{category}","name":{name},{position},"dur":{length},"args":{args}"#
            ),
        )?;
        if slice.has_arrow {
            let end = if matches!(slice.kind, SliceKind::Call(_)) { r#""s""# } else { r#""f","bp":"e""# };
            self.write(
                slice.process,
                format_args!(r#""ph":{end},"cat":"ac2g","name":"ac2g","id":{id},{position}"#),
            )?;
        }
        Ok(())
    }
}

impl Sink for Chrome<'_> {
    fn take(&mut self, event: &Event<'_>) -> io::Result<()> {
        match *event {
            Event::Slice(ref slice) => self.slice(slice),
            Event::Memory { process, device, time, bytes: Bytes(bytes) } => {
                let pid = self.device(process, device)?;
                let time = Micros(time);
                self.write(process, format_args!(r#""ph":"C","name":"allocated","pid":{pid},"tid":0,"ts":{time},"args":{{"bytes":{bytes}}}"#))
            }
            Event::Cache { process, device, time, in_use: Bytes(in_use), cached: Bytes(cached) } => {
                let pid = self.device(process, device)?;
                let time = Micros(time);
                self.write(process, format_args!(r#""ph":"C","name":"memory","pid":{pid},"tid":0,"ts":{time},"args":{{"in_use":{in_use},"cached":{cached}}}"#))
            }
            Event::Sample { .. } => Ok(()),
        }
    }

    fn finish(mut self: Box<Self>) -> io::Result<Vec<PathBuf>> {
        self.close()?;
        for draft in self.drafts.values() {
            let mut out = draft.append()?;
            out.write_all(b"\n]}\n").and_then(|()| out.flush())?;
        }
        self.drafts.into_values().map(Draft::publish).collect()
    }
}

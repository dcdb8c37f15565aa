//! Chrome's JSON, as PyTorch's Kineto writes it. With `%r` in its name there is a file for each rank.

use crate::draft::Draft;
use crate::names::{device_name, process_name, track_name, unique_pids};
use crate::timeline::{Event, Slice, Track, What};
use crate::{Sink, runtime_names};
use foldhash::HashMap;
use gputrace_report::Study;
use gputrace_report::read::{Op, Work};
use gputrace_report::show::printable;
use gputrace_trace::record::{Direction, Space};
use gputrace_trace::units::DeviceId;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

pub const FORMAT: crate::Format = crate::Format {
    name: "chrome",
    extensions: &["json"],
    about: "The same as Kineto's JSON, for Holistic Trace Analysis and others",
    next_step: "open it at https://ui.perfetto.dev",
    start,
};

/// Rows that are no real process or thread get numbers from here.
const MADE_UP: u64 = 1 << 23;
/// How many files are kept open.
const OPEN: usize = 64;

struct Chrome<'a> {
    study: &'a Study,
    pids: Vec<u32>,
    /// The rank of the file that each process goes to.
    targets: Vec<u32>,
    drafts: BTreeMap<u32, Draft>,
    open: HashMap<u32, BufWriter<File>>,
    devices: HashMap<(usize, DeviceId), u64>,
    rows: HashMap<(usize, Track, usize), (u64, u64)>,
}

/// Microseconds, exactly.
struct Micros(u64);

impl std::fmt::Display for Micros {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{:03}", self.0 / 1000, self.0 % 1000)
    }
}

fn start<'a>(study: &'a Study, path: &Path) -> io::Result<Box<dyn Sink + 'a>> {
    let pattern = path.to_str().filter(|name| name.contains("%r"));
    let ranks = &study.totals.job.ranks;
    let only = ranks.keys().next().copied().filter(|_| ranks.len() == 1).unwrap_or(0);
    let targets: Vec<_> =
        study.context.processes.iter().map(|it| pattern.and(it.rank()).unwrap_or(only)).collect();
    let (mut drafts, world) = (BTreeMap::new(), ranks.len().max(1));
    for rank in targets.iter().copied().chain(targets.is_empty().then_some(0)).collect::<BTreeSet<_>>() {
        let draft = Draft::new(
            &pattern.map_or(path.into(), |it| PathBuf::from(it.replace("%r", &rank.to_string()))),
        )?;
        let own = study.context.processes.iter().zip(&targets).filter(|it| *it.1 == rank);
        let devices: BTreeMap<_, _> = own.flat_map(|(info, _)| &info.devices).collect();
        let properties = devices.values().map(|it| {
            json!({"id": it.id.0, "name": printable(study.context.texts.get(it.name)), "totalGlobalMem": it.memory.0})
        });
        let mut out = draft.append()?;
        // Holistic Trace Analysis finds the rank only with a space before it.
        write!(
            out,
            "{{\"schemaVersion\": 1,\n\"distributedInfo\": {{\"rank\": {rank}, \"world_size\": {world}}},\n\
             \"deviceProperties\": {},\n\"baseTimeNanoseconds\": {},\n\"displayTimeUnit\": \"ms\",\n\"traceEvents\": [\n\
             {{\"ph\":\"M\",\"name\":\"process_labels\",\"ts\":0,\"pid\":0,\"tid\":0,\"args\":{{\"labels\":\"\"}}}}",
            properties.collect::<Value>(),
            study.origin.0
        )?;
        out.flush()?;
        drafts.insert(rank, draft);
    }
    let (open, devices, rows) = Default::default();
    Ok(Box::new(Chrome { study, pids: unique_pids(study), targets, drafts, open, devices, rows }))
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
    match (op.work, &slice.what) {
        (Work::Kernel { grid, block, shared, .. }, What::Kernel(_, name)) => {
            let [grid, block] = [grid, block].map(|it| [it.x, it.y, it.z]);
            ("kernel", name.demangled.clone(), json!({"grid": grid, "block": block, "shared memory": shared}))
        }
        (Work::Transfer(it), _) if it.direction == Direction::Memset => {
            ("gpu_memset", format!("Memset ({})", space(it.to)), size(it.bytes.0))
        }
        (Work::Transfer(it), _) => (
            "gpu_memcpy",
            format!("Memcpy {} ({} -> {})", it.direction.label(), space(it.from), space(it.to)),
            size(it.bytes.0),
        ),
        (Work::Migration(direction, bytes), _) => {
            ("gpu_memcpy", format!("Memcpy {} (Managed)", direction.label()), size(bytes.0))
        }
        _ => ("gpu_graph", slice.name.into(), json!({})),
    }
}

impl Chrome<'_> {
    fn write(&mut self, process: usize, event: std::fmt::Arguments<'_>) -> io::Result<()> {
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
        self.open.drain().try_for_each(|(_, mut out)| out.flush())
    }

    fn label(&mut self, process: usize, what: &str, (pid, tid): (u64, u64), name: String) -> io::Result<()> {
        let args = json!({"name": name});
        self.write(
            process,
            format_args!(r#""ph":"M","name":"{what}_name","ts":0,"pid":{pid},"tid":{tid},"args":{args}"#),
        )
    }

    /// The pid of a GPU, which is its number where a file has one process.
    fn device(&mut self, process: usize, device: DeviceId) -> io::Result<u64> {
        if let Some(&pid) = self.devices.get(&(process, device)) {
            return Ok(pid);
        }
        let is_alone = self.targets.iter().filter(|&&rank| rank == self.targets[process]).count() == 1;
        let own = device.known().filter(|&number| is_alone && number != self.pids[process]);
        let pid = own.map_or(MADE_UP + self.devices.len() as u64, u64::from);
        self.devices.insert((process, device), pid);
        let name =
            format!("{} of {}", device_name(self.study, process, device), process_name(self.study, process));
        self.label(process, "process", (pid, 0), name).map(|()| pid)
    }

    fn row(&mut self, &Slice { process, track, lane, .. }: &Slice<'_>) -> io::Result<(u64, u64)> {
        if let Some(&row) = self.rows.get(&(process, track, lane)) {
            return Ok(row);
        }
        let (pid, spare) = (self.pids[process].into(), MADE_UP + self.rows.len() as u64);
        let row = match track {
            Track::Stream(device, stream) => {
                (self.device(process, device)?, if lane == 0 && stream.0 > 0 { stream.0 } else { spare })
            }
            Track::Thread(thread) => (pid, thread.0.into()),
            _ => (pid, spare),
        };
        if row.0 == pid {
            self.label(process, "process", (pid, 0), process_name(self.study, process))?;
        }
        self.rows.insert((process, track, lane), row);
        self.label(process, "thread", row, track_name(self.study, process, track)).map(|()| row)
    }

    fn slice(&mut self, it: &Slice<'_>) -> io::Result<()> {
        let ((pid, tid), id) = (self.row(it)?, it.correlation);
        let (category, name, args) = match (&it.what, it.track) {
            (What::Kernel(op, _) | What::Other(op), Track::Stream(device, stream)) => {
                let (category, name, mut args) = describe(it, op);
                // Holistic Trace Analysis takes stream 0 for the host.
                let stream = if stream.0 == 0 { tid } else { stream.0 };
                for (key, value) in
                    [("device", device.0.into()), ("context", 1), ("stream", stream), ("correlation", id)]
                {
                    args[key] = value.into();
                }
                (category, name, args)
            }
            (What::Call(call), _) => (
                "cuda_runtime",
                runtime_names::of(it.name).into(),
                json!({"correlation": id, "function": it.name, "result": call.result}),
            ),
            _ => ("user_annotation", it.name.into(), json!({})),
        };
        let (name, start, length) = (Value::from(name), Micros(it.start), Micros(it.end - it.start));
        let place = format!(r#""pid":{pid},"tid":{tid},"ts":{start}"#);
        self.write(
            it.process,
            format_args!(r#""ph":"X","cat":"{category}","name":{name},{place},"dur":{length},"args":{args}"#),
        )?;
        let end = if matches!(it.what, What::Call(_)) { r#""s""# } else { r#""f","bp":"e""# };
        if it.has_arrow {
            self.write(it.process, format_args!(r#""ph":{end},"cat":"ac2g","name":"ac2g","id":{id},{place}"#))
        } else {
            Ok(())
        }
    }
}

impl Sink for Chrome<'_> {
    fn take(&mut self, event: &Event<'_>) -> io::Result<()> {
        match *event {
            Event::Slice(ref slice) => self.slice(slice),
            Event::Memory { process, device, time, bytes } => {
                let (pid, time) = (self.device(process, device)?, Micros(time));
                self.write(process, format_args!(r#""ph":"C","name":"allocated","pid":{pid},"tid":0,"ts":{time},"args":{{"bytes":{bytes}}}"#))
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

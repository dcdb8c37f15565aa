//! A database with the tables of nsys, so that scripts for it work.

use super::{Format, Writer};
use crate::draft::Draft;
use crate::names::unique_pids;
use crate::runtime_names;
use crate::timeline::{Event, Sink, Slice, SliceKind, Track};
use foldhash::{HashMap, HashSet};
use gputrace_report::metadata::{PerProcess, ProcessIndex};
use gputrace_report::model::Occupancy;
use gputrace_report::op::{Op, Work};
use gputrace_report::render::views::copy_kind;
use gputrace_report::{Report, Snapshot};
use gputrace_trace::record::{Annotation, AnnotationKind, Space};
use gputrace_trace::text::TextId;
use gputrace_trace::units::ThreadId;
use rusqlite::{Connection, Result, params, params_from_iter};
use std::io;
use std::path::{Path, PathBuf};

pub const FORMAT: Format = Format {
    name: "sqlite",
    extensions: &["sqlite", "db"],
    about: "The tables of nsys",
    next_step: "query it with sqlite3 or nsys stats",
    writer: Writer::Timeline(start),
};

/// nsys's `eventType`.
const MARK: u32 = 34;
const PUSH_POP: u32 = 59;
const START_END: u32 = 60;
const DOMAIN: u32 = 75;

/// The statement that adds a row of GPU work, which has these columns after the common ones.
macro_rules! insert_work {
    ($table:literal $(, $column:literal)*) => {
        concat!(
            "INSERT INTO CUPTI_ACTIVITY_KIND_", $table, " (start, end, deviceId, streamId, correlationId, globalPid",
            $(", ", $column,)* ") VALUES (?, ?, ?, ?, ?, ?", $(", ?/*", $column, "*/",)* ")"
        )
    };
}

struct Sqlite<'a> {
    snapshot: &'a Snapshot,
    database: Connection,
    draft: Draft,
    pids: PerProcess<u32>,
    strings: HashMap<String, u64>,
    domains: HashSet<(ProcessIndex, TextId)>,
}

fn start<'a>(snapshot: &'a Snapshot, _: Report, path: &Path) -> io::Result<Box<dyn Sink + 'a>> {
    let draft = Draft::new(path)?;
    let database = Connection::open(&draft.temporary).map_err(io::Error::other)?;
    let pids = unique_pids(&snapshot.metadata);
    let mut sink =
        Sqlite { snapshot, database, draft, pids, strings: HashMap::default(), domains: HashSet::default() };
    sink.describe().map_err(io::Error::other)?;
    Ok(Box::new(sink))
}

fn memory_kind(space: Space) -> u64 {
    match space {
        Space::Pageable => 0,
        Space::Pinned => 1,
        Space::Array => 3,
        Space::Managed => 4,
        Space::Unknown => 7,
        _ => 2,
    }
}

impl Sqlite<'_> {
    fn global(&self, process: ProcessIndex, thread: ThreadId) -> u64 {
        u64::from(self.pids[process]) << 24 | u64::from(thread.0 & 0xff_ffff)
    }

    fn insert(
        &self,
        statement: &str,
        values: impl IntoIterator<Item = impl Into<Option<u64>>>,
    ) -> Result<()> {
        self.database
            .prepare_cached(statement)?
            .execute(params_from_iter(values.into_iter().map(|value| value.into().map(u64::cast_signed))))
            .map(drop)
    }

    fn string(&mut self, text: &str) -> Result<u64> {
        if let Some(&id) = self.strings.get(text) {
            return Ok(id);
        }
        let id = self.strings.len() as u64;
        self.strings.insert(text.into(), id);
        self.database
            .prepare_cached("INSERT INTO StringIds VALUES (?, ?)")?
            .execute(params![id as i64, text])
            .map(|_| id)
    }

    fn describe(&mut self) -> Result<()> {
        let metadata = &self.snapshot.metadata;
        let text = |id| metadata.text(id);
        self.database.execute_batch(include_str!("schema.sql"))?;
        self.insert("INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (?)", [self.snapshot.origin.0])?;
        let mut described = HashSet::default();
        for process in &metadata.processes {
            let global = self.global(process.index, ThreadId(0)) as i64;
            let host = text(metadata.run(process.run).host());
            let values = params![global, process.pid(), text(process.process.exe), process.rank(), host];
            self.database.execute("INSERT INTO PROCESSES VALUES (?, ?, ?, ?, ?)", values)?;
            for device in process.devices.values() {
                // The reports join on the number alone, so a second row would double their rows.
                if described.insert(device.id) {
                    let values = params![
                        device.id.0,
                        text(device.name),
                        text(device.pci),
                        device.memory.0 as i64,
                        text(device.uuid)
                    ];
                    self.database.execute("INSERT INTO TARGET_INFO_GPU VALUES (?, ?, ?, ?, ?)", values)?;
                }
            }
            for (&thread, &name) in &process.thread_names {
                let name = self.string(&text(name))?;
                self.insert(
                    "INSERT INTO ThreadNames VALUES (?, 0, ?)",
                    [name, self.global(process.index, thread)],
                )?;
            }
        }
        Ok(())
    }

    fn work(&mut self, slice: &Slice<'_>, op: &Op) -> Result<()> {
        let Track::Stream(device, stream) = slice.track else { return Ok(()) };
        let common = [
            slice.start,
            slice.end,
            device.0.into(),
            stream.0,
            slice.correlation,
            self.global(slice.process, ThreadId(0)),
        ];
        const COPY: &str = insert_work!("MEMCPY", "bytes", "copyKind", "srcKind", "dstKind");
        let (statement, rest) = match (op.work, &slice.kind) {
            (Work::Kernel { grid, block, shared, .. }, SliceKind::Kernel(_, name)) => {
                let bare = name.short.split('<').next().unwrap_or_default();
                let names = [self.string(&name.demangled)?, self.string(bare)?, self.string(&name.mangled)?];
                let shape = [grid.x, grid.y, grid.z, block.x, block.y, block.z, shared].map(u64::from);
                let statement = insert_work!(
                    "KERNEL",
                    "demangledName",
                    "shortName",
                    "mangledName",
                    "gridX",
                    "gridY",
                    "gridZ",
                    "blockX",
                    "blockY",
                    "blockZ",
                    "dynamicSharedMemory",
                    "registersPerThread",
                    "staticSharedMemory"
                );
                let Occupancy { registers, static_shared_bytes, .. } = slice.occupancy;
                let resources = [registers.map(u64::from), static_shared_bytes.map(u64::from)];
                let known = common.into_iter().chain(names).chain(shape).map(Some);
                return self.insert(statement, known.chain(resources));
            }
            (Work::Transfer(memset), _) if memset.is_memset() => {
                (insert_work!("MEMSET", "bytes", "memKind"), vec![memset.bytes.0, memory_kind(memset.to)])
            }
            (Work::Transfer(copy), _) => (
                COPY,
                vec![
                    copy.bytes.0,
                    copy_kind(copy.direction).0.into(),
                    memory_kind(copy.from),
                    memory_kind(copy.to),
                ],
            ),
            (Work::Migration(direction, bytes), _) => {
                let kind = 10 + u64::from(copy_kind(direction).0.min(3));
                (COPY, vec![bytes.0, kind, memory_kind(Space::Managed), memory_kind(Space::Managed)])
            }
            _ => (insert_work!("GRAPH_TRACE"), Vec::new()),
        };
        self.insert(statement, common.into_iter().chain(rest))
    }

    fn annotation(
        &mut self,
        slice: &Slice<'_>,
        Annotation { kind, thread, id, domain, .. }: Annotation,
    ) -> Result<()> {
        let global = self.global(slice.process, thread) as i64;
        let mut insert = self.database.prepare_cached(
            "INSERT INTO NVTX_EVENTS (start, end, eventType, rangeId, text, globalTid, domainId) VALUES (?, ?, ?, ?, ?, ?, ?)",
        )?;
        let start = slice.start as i64;
        let none = None::<i64>;
        if domain != TextId::NONE && self.domains.insert((slice.process, domain)) {
            insert.execute(params![
                start,
                none,
                DOMAIN,
                none,
                self.snapshot.metadata.text(domain),
                global,
                domain.0
            ])?;
        }
        let (end, kind, id) = match kind {
            AnnotationKind::Push => (Some(slice.end as i64), PUSH_POP, None),
            AnnotationKind::Start => (Some(slice.end as i64), START_END, Some(id as i64)),
            _ => (None, MARK, None),
        };
        insert.execute(params![start, end, kind, id, slice.name, global, domain.0]).map(drop)
    }

    fn slice(&mut self, slice: &Slice<'_>) -> Result<()> {
        match slice.kind {
            SliceKind::Call(call) => {
                let names = [self.string(runtime_names::of(slice.name))?, self.string(slice.name)?];
                self.insert(
                    "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, returnValue, nameId, \
                     functionNameId) VALUES (?, ?, ?, ?, ?, ?, ?)",
                    [slice.start, slice.end, self.global(slice.process, call.thread), slice.correlation, call.result.into()].into_iter().chain(names),
                )
            }
            SliceKind::Kernel(op, _) | SliceKind::OtherWork(op) => self.work(slice, op),
            SliceKind::Range(annotation, _) | SliceKind::Mark(annotation) => {
                self.annotation(slice, annotation)
            }
            SliceKind::Test => Ok(()),
        }
    }
}

impl Sink for Sqlite<'_> {
    fn take(&mut self, event: &Event<'_>) -> io::Result<()> {
        if let Event::Slice(slice) = event { self.slice(slice).map_err(io::Error::other) } else { Ok(()) }
    }

    fn finish(self: Box<Self>) -> io::Result<Vec<PathBuf>> {
        self.database.execute_batch("COMMIT").map_err(io::Error::other)?;
        Ok(vec![self.draft.publish()?])
    }
}

//! A database with the tables of nsys, so that scripts for it work.

use crate::draft::Draft;
use crate::names::unique_pids;
use crate::timeline::{Event, Slice, Track, What};
use crate::{Sink, runtime_names};
use foldhash::{HashMap, HashSet};
use gputrace_report::Study;
use gputrace_report::read::{Op, Work};
use gputrace_report::show::{copy_kind, printable};
use gputrace_trace::record::{Annotation, AnnotationKind, Direction, Space};
use gputrace_trace::text::TextId;
use gputrace_trace::units::ThreadId;
use rusqlite::{Connection, Result, params, params_from_iter};
use std::io;
use std::path::{Path, PathBuf};

pub const FORMAT: crate::Format = crate::Format {
    name: "sqlite",
    extensions: &["sqlite", "db"],
    about: "The tables of nsys",
    next_step: "query it with sqlite3 or nsys stats",
    start,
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
    study: &'a Study,
    database: Connection,
    draft: Draft,
    pids: Vec<u32>,
    strings: HashMap<String, u64>,
    domains: HashSet<(usize, TextId)>,
}

fn start<'a>(study: &'a Study, path: &Path) -> io::Result<Box<dyn Sink + 'a>> {
    let draft = Draft::new(path)?;
    let database = Connection::open(&draft.temporary).map_err(io::Error::other)?;
    let (strings, domains) = Default::default();
    let mut sink = Sqlite { study, database, draft, pids: unique_pids(study), strings, domains };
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
    fn global(&self, process: usize, thread: ThreadId) -> u64 {
        u64::from(self.pids[process]) << 24 | u64::from(thread.0 & 0xff_ffff)
    }

    fn insert(&self, statement: &str, values: impl IntoIterator<Item = u64>) -> Result<()> {
        self.database
            .prepare_cached(statement)?
            .execute(params_from_iter(values.into_iter().map(|it| it as i64)))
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
        let context = &self.study.context;
        let (text, mut devices) = (|id| printable(context.texts.get(id)), HashSet::default());
        self.database.execute_batch(include_str!("schema.sql"))?;
        self.insert("INSERT INTO TARGET_INFO_SESSION_START_TIME VALUES (?)", [self.study.origin.0])?;
        for (index, info) in context.processes.iter().enumerate() {
            let (global, host) =
                (self.global(index, ThreadId(0)) as i64, text(context.runs[info.run].host()));
            let values = params![global, info.process.pid, text(info.process.exe), info.rank(), host];
            self.database.execute("INSERT INTO PROCESSES VALUES (?, ?, ?, ?, ?)", values)?;
            // The reports join on the number alone, so a second row would double their rows.
            for it in info.devices.values().filter(|it| devices.insert(it.id)) {
                let values = params![it.id.0, text(it.name), text(it.pci), it.memory.0 as i64, text(it.uuid)];
                self.database.execute("INSERT INTO TARGET_INFO_GPU VALUES (?, ?, ?, ?, ?)", values)?;
            }
            for (&thread, &name) in &info.thread_names {
                let name = self.string(&text(name))?;
                self.insert("INSERT INTO ThreadNames VALUES (?, 0, ?)", [name, self.global(index, thread)])?;
            }
        }
        Ok(())
    }

    fn work(&mut self, it: &Slice<'_>, op: &Op) -> Result<()> {
        let Track::Stream(device, stream) = it.track else { return Ok(()) };
        let common = [
            it.start,
            it.end,
            device.0.into(),
            stream.0,
            it.correlation,
            self.global(it.process, ThreadId(0)),
        ];
        const COPY: &str = insert_work!("MEMCPY", "bytes", "copyKind", "srcKind", "dstKind");
        let (statement, rest) = match (op.work, &it.what) {
            (Work::Kernel { grid, block, shared, .. }, What::Kernel(_, name)) => {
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
                    "dynamicSharedMemory"
                );
                (statement, [&names[..], &shape].concat())
            }
            (Work::Transfer(it), _) if it.direction == Direction::Memset => {
                (insert_work!("MEMSET", "bytes", "memKind"), vec![it.bytes.0, memory_kind(it.to)])
            }
            (Work::Transfer(it), _) => (
                COPY,
                vec![it.bytes.0, copy_kind(it.direction).0.into(), memory_kind(it.from), memory_kind(it.to)],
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
        it: &Slice<'_>,
        Annotation { kind, thread, id, domain, .. }: Annotation,
    ) -> Result<()> {
        let global = self.global(it.process, thread) as i64;
        let mut insert = self.database.prepare_cached(
            "INSERT INTO NVTX_EVENTS (start, end, eventType, rangeId, text, globalTid, domainId) VALUES (?, ?, ?, ?, ?, ?, ?)",
        )?;
        let (start, none) = (it.start as i64, None::<i64>);
        if domain != TextId::NONE && self.domains.insert((it.process, domain)) {
            insert.execute(params![
                start,
                none,
                DOMAIN,
                none,
                printable(self.study.context.texts.get(domain)),
                global,
                domain.0
            ])?;
        }
        let (end, kind, id) = match kind {
            AnnotationKind::Push => (Some(it.end as i64), PUSH_POP, None),
            AnnotationKind::Start => (Some(it.end as i64), START_END, Some(id as i64)),
            _ => (None, MARK, None),
        };
        insert.execute(params![start, end, kind, id, it.name, global, domain.0]).map(drop)
    }

    fn slice(&mut self, it: &Slice<'_>) -> Result<()> {
        match it.what {
            What::Call(call) => {
                let names = [self.string(runtime_names::of(it.name))?, self.string(it.name)?];
                self.insert(
                    "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, returnValue, nameId, \
                     functionNameId) VALUES (?, ?, ?, ?, ?, ?, ?)",
                    [it.start, it.end, self.global(it.process, call.thread), it.correlation, call.result.into()].into_iter().chain(names),
                )
            }
            What::Kernel(op, _) | What::Other(op) => self.work(it, op),
            What::Range(annotation, _) | What::Mark(annotation) => self.annotation(it, annotation),
            What::Test => Ok(()),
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

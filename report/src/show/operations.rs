//! The view with one row for each operation.

use super::Style;
use super::cell::Cell;
use super::names::{KernelName, printable};
use super::sheet::{Column, Row, column, optional};
use super::tables::text;
use crate::read::{Context, Op, Work};
use foldhash::HashMap;
use gputrace_trace::record::{Dim, Direction, ScopeKind, Space};
use gputrace_trace::text::TextId;
use gputrace_trace::units::Time;

pub const COLUMNS: &[Column] = &[
    optional("pid", "Pid"),
    optional("thread", "Thread"),
    column("device", ""),
    optional("stream", "Stream"),
    column("api", ""),
    column("result", ""),
    column("captured", ""),
    column("in_graph", ""),
    column("host_start_ns", "Called at"),
    column("host_ns", "Host"),
    optional("gpu_start_ns", "GPU start"),
    column("gpu_ns", "GPU"),
    column("correction_ns", ""),
    column("kind", ""),
    column("name", ""),
    column("grid", ""),
    column("block", ""),
    column("shared_bytes", ""),
    column("bytes", ""),
    column("count", ""),
    column("from", ""),
    column("to", ""),
    column("thread_name", ""),
    column("stream_name", ""),
    column("test", ""),
    column("", "Operation"),
];

/// What only some kinds of operation have.
#[derive(Default)]
struct Details {
    kind: &'static str,
    name: String,
    grid: String,
    block: String,
    shared: Option<Cell>,
    bytes: Option<Cell>,
    count: Option<Cell>,
    from: &'static str,
    to: &'static str,
}

pub struct Operations {
    style: Style,
    names: HashMap<TextId, String>,
}

/// Such as `4x2x1`, or nothing if it is unknown.
pub fn dimensions(Dim { x, y, z }: Dim) -> String {
    if x == 0 { String::new() } else { format!("{x}x{y}x{z}") }
}

fn known(space: Space) -> &'static str {
    if space == Space::Unknown { "" } else { space.label() }
}

impl Operations {
    pub fn new(style: Style) -> Self {
        Self { style, names: HashMap::default() }
    }

    fn details(&mut self, context: &Context, op: &Op) -> Details {
        match op.work {
            Work::Kernel { name, grid, block, shared } => {
                let name = self.names.entry(name).or_insert_with(|| {
                    let name = KernelName::new(context.texts.get(name));
                    if self.style.full_names { name.demangled } else { name.short }
                });
                let (name, grid, block) = (name.clone(), dimensions(grid), dimensions(block));
                let shared = Some(Cell::Size(shared.into()));
                Details { kind: "kernel", name, grid, block, shared, ..Details::default() }
            }
            Work::Transfer(it) => Details {
                kind: if it.direction == Direction::Memset { "memset" } else { "copy" },
                name: it.direction.label().into(),
                bytes: Some(Cell::Size(it.bytes.0)),
                count: Some(Cell::Count(it.count.into())),
                from: known(it.from),
                to: known(it.to),
                ..Details::default()
            },
            Work::Replay(nodes, _) => Details {
                kind: "graph",
                name: "graph".into(),
                count: (nodes > 0).then_some(Cell::Count(nodes)),
                ..Details::default()
            },
            Work::Memory(it) => Details {
                kind: "memory",
                name: it.action.label().into(),
                bytes: (it.bytes.0 > 0).then_some(Cell::Size(it.bytes.0)),
                to: known(it.space),
                ..Details::default()
            },
            Work::Prefetch(bytes) => Details {
                kind: "prefetch",
                name: "prefetch".into(),
                bytes: Some(Cell::Size(bytes.0)),
                ..Details::default()
            },
            Work::Migration(direction, bytes) => Details {
                kind: "migration",
                name: direction.label().into(),
                bytes: Some(Cell::Size(bytes.0)),
                ..Details::default()
            },
            Work::Annotation(it) => Details {
                kind: it.kind.label(),
                name: printable(context.texts.get(it.name)),
                ..Details::default()
            },
            Work::Wait => Details { kind: "sync", ..Details::default() },
            Work::Other | Work::Opaque => Details { kind: "other", ..Details::default() },
        }
    }

    /// The operation in a few words.
    pub fn describe(&mut self, context: &Context, op: &Op) -> String {
        sentence(op, &op.call.map(|call| text(context, call.api)).into(), &self.details(context, op))
    }

    pub fn row(&mut self, context: &Context, process: usize, op: &Op) -> Row {
        let info = &context.processes[process];
        let moment = |time: Time| Cell::Moment(context.moment(info, time));
        let api: Cell = op.call.map(|call| text(context, call.api)).into();
        let it = self.details(context, op);
        let sentence = Cell::text(sentence(op, &api, &it));
        let annotation = if let Work::Annotation(it) = op.work { Some(it) } else { None };
        let thread = op.call.map(|call| call.thread).or(annotation.map(|it| it.thread));
        let test =
            op.time().and_then(|time| info.scope_at(time)).filter(|scope| scope.kind == ScopeKind::Test);
        vec![
            Cell::Id(info.process.pid.into()),
            thread.map(|thread| Cell::Id(thread.0.into())).into(),
            op.device.known().map(|device| Cell::Id(device.into())).into(),
            op.call.filter(|call| call.stream.0 != 0).map(|call| Cell::Id(call.stream.0)).into(),
            api,
            op.call.map(|call| Cell::Id(call.result.into())).into(),
            Cell::Flag(op.call.is_some_and(|call| call.captured)),
            Cell::Flag(op.in_graph),
            op.call.map(|call| call.start).or(annotation.map(|it| it.time)).map(moment).into(),
            op.own_call().map(|call| call.duration).into(),
            op.gpu.map(|gpu| moment(gpu.start)).into(),
            op.gpu.map(|gpu| gpu.duration).into(),
            op.gpu.map(|gpu| gpu.correction).into(),
            Cell::text(it.kind),
            Cell::text(it.name),
            Cell::text(it.grid),
            Cell::text(it.block),
            it.shared.into(),
            it.bytes.into(),
            it.count.into(),
            Cell::text(it.from),
            Cell::text(it.to),
            thread.and_then(|it| info.thread_names.get(&it)).map(|&name| text(context, name)).into(),
            op.call.and_then(|it| info.stream_names.get(&it.stream)).map(|&name| text(context, name)).into(),
            test.map(|scope| text(context, scope.name)).into(),
            sentence,
        ]
    }
}

/// The operation in a few words, for the table.
fn sentence(op: &Op, api: &Cell, it: &Details) -> String {
    let state = match op.call {
        None if matches!(op.work, Work::Annotation(_)) => {
            return format!("({}) {}", it.kind, it.name).trim_end().into();
        }
        None if matches!(op.work, Work::Migration(..)) => "(managed)".into(),
        None => "(no call)".into(),
        Some(call) if call.result != 0 => format!("(error {})", call.result),
        Some(call) if call.captured => "(captured)".into(),
        Some(_) if op.in_graph => "(node)".into(),
        Some(_) => String::new(),
    };
    let name = if it.name.is_empty() { api.to_string() } else { it.name.clone() };
    let measure = match &it.bytes {
        Some(bytes) => bytes.to_string(),
        None if it.grid.is_empty() => String::new(),
        None => format!("<<<{}, {}>>>", it.grid, it.block),
    };
    let words = [state.as_str(), &name, &measure, it.from, if it.from.is_empty() { "" } else { "->" }, it.to];
    words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

//! The row of one operation.

use super::Names;
use crate::attribute::Event;
use crate::metadata::{Metadata, ProcessIndex};
use crate::model::{Operation, Source};
use crate::occupancy::occupancy;
use crate::op::{Op, Work};
use crate::sources::{CallStack, CallStacks};
use crate::text::{KernelName, dimensions, size};
use foldhash::HashMap;
use gputrace_trace::record::{Dim, Space};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, StackId};
use std::sync::Arc;

/// Makes rows, and works out each kernel's name and each stack once.
pub struct Operations {
    names: Names,
    kernels: HashMap<TextId, String>,
    stacks: CallStacks,
    lines: HashMap<(ProcessIndex, StackId), Arc<[String]>>,
}

fn known_space(space: Space) -> Option<&'static str> {
    if space == Space::Unknown { None } else { Some(space.label()) }
}

pub(super) fn known_dimensions(dim: Dim) -> Option<String> {
    Some(dimensions(dim)).filter(|text| !text.is_empty())
}

impl Operations {
    pub fn new(names: Names) -> Self {
        Self { names, kernels: HashMap::default(), stacks: CallStacks::default(), lines: HashMap::default() }
    }

    pub fn row(&mut self, event: &Event<'_>) -> Operation {
        let Event { op, process, metadata, .. } = *event;
        let since_start = |time| metadata.since_start(process, time);
        let text = |id: Option<&TextId>| metadata.known_text(*id?);
        let (thread, start) = match (op.call, op.work) {
            (Some(call), _) => (Some(call.thread), Some(call.start)),
            (None, Work::Annotation(annotation)) => (Some(annotation.thread), Some(annotation.time)),
            (None, _) => (None, None),
        };
        let stack = self.stack(metadata, process.index, event.stack);
        let lines = stack.as_ref().map(|stack| {
            self.lines.entry((process.index, event.stack)).or_insert_with(|| stack.lines().into()).clone()
        });
        let stack = stack.as_deref();
        Operation {
            pid: process.pid(),
            thread: thread.map(|thread| thread.0),
            device: op.device.known(),
            stream: op.call.map(|call| call.stream.0).filter(|&stream| stream != 0),
            result: op.call.map(|call| call.result),
            captured: op.call.is_some_and(|call| call.captured),
            in_graph: op.in_graph,
            host_start_ns: start.map(since_start),
            host_ns: op.own_call().map(|call| call.duration),
            gpu_start_ns: op.gpu.map(|gpu| since_start(gpu.start)),
            gpu_ns: op.gpu_time(),
            correction_ns: op.gpu.map(|gpu| gpu.correction()),
            thread_name: text(thread.and_then(|thread| process.thread_names.get(&thread))),
            stream_name: text(op.call.and_then(|call| process.stream_names.get(&call.stream))),
            test: text(event.test().as_ref()),
            source: stack.and_then(|stack| Some(stack.source.as_ref()?.source())),
            operator: stack.and_then(CallStack::operator).map(String::from),
            shapes: stack.and_then(|stack| stack.shapes.clone()),
            stack: lines,
            occupancy: occupancy(metadata, process, op),
            ..self.what_it_does(metadata, op)
        }
    }

    pub(super) fn stack(
        &mut self,
        metadata: &Metadata,
        process: ProcessIndex,
        id: StackId,
    ) -> Option<Arc<CallStack>> {
        self.stacks.get(metadata, process, id)
    }

    pub(super) fn source(
        &mut self,
        metadata: &Metadata,
        process: ProcessIndex,
        id: StackId,
    ) -> Option<Source> {
        Some(self.stack(metadata, process, id)?.source.as_ref()?.source())
    }

    /// The operation in a few words.
    pub(super) fn describe(&mut self, metadata: &Metadata, op: &Op) -> String {
        self.what_it_does(metadata, op).description
    }

    /// The fields that do not depend on where and when it ran.
    fn what_it_does(&mut self, metadata: &Metadata, op: &Op) -> Operation {
        let named = |kind, name: &str| Operation { kind, name: Some(name.into()), ..Operation::default() };
        let mut row = match op.work {
            Work::Kernel { name, grid, block, shared } => {
                let demangle = || self.names.of(&KernelName::new(metadata.texts.get(name)));
                Operation {
                    grid: known_dimensions(grid),
                    block: known_dimensions(block),
                    shared_bytes: Some(Bytes(shared.into())),
                    ..named("kernel", self.kernels.entry(name).or_insert_with(demangle))
                }
            }
            Work::Transfer(transfer) => Operation {
                count: Some(transfer.count.into()),
                from: known_space(transfer.from),
                to: known_space(transfer.to),
                ..named(if transfer.is_memset() { "memset" } else { "copy" }, transfer.direction.label())
            },
            Work::Replay { nodes, .. } => {
                Operation { count: Some(nodes).filter(|&nodes| nodes > 0), ..named("graph", "graph") }
            }
            Work::Memory(memory) => {
                Operation { to: known_space(memory.space), ..named("memory", memory.action.label()) }
            }
            Work::Prefetch(_) => named("prefetch", "prefetch"),
            Work::Migration(direction, _) => named("migration", direction.label()),
            Work::Annotation(annotation) => Operation {
                kind: annotation.kind.label(),
                name: metadata.known_text(annotation.name),
                ..Operation::default()
            },
            Work::Wait => Operation { kind: "sync", ..Operation::default() },
            Work::Other(_)
            | Work::Opaque
            | Work::GraphNode(_)
            | Work::HostSample(_)
            | Work::Tensor(_)
            | Work::Collective(_) => Operation { kind: "other", ..Operation::default() },
        };
        row.bytes = op.work.bytes();
        row.api = op.call.and_then(|call| metadata.known_text(call.api));
        row.description = description(op, &row);
        row
    }
}

fn description(op: &Op, row: &Operation) -> String {
    let mut words: Vec<String> = Vec::new();
    match op.call {
        None if matches!(op.work, Work::Annotation(_)) => {
            return format!("({}) {}", row.kind, row.name.as_deref().unwrap_or_default()).trim_end().into();
        }
        None if matches!(op.work, Work::Migration(..)) => words.push("(managed)".into()),
        None => words.push("(no call)".into()),
        Some(call) if call.result != 0 => words.push(format!("(error {})", call.result)),
        Some(call) if call.captured => words.push("(captured)".into()),
        Some(_) if op.in_graph => words.push("(node)".into()),
        Some(_) => {}
    }
    words.push(row.name.as_deref().or(row.api.as_deref()).unwrap_or("-").into());
    if let Some(bytes) = row.bytes {
        words.push(size(bytes.0));
    } else if let Some(grid) = &row.grid {
        words.push(format!("<<<{grid}, {}>>>", row.block.as_deref().unwrap_or_default()));
    }
    if let Some(from) = row.from {
        words.push(format!("{from} ->"));
    }
    words.extend(row.to.map(String::from));
    words.join(" ")
}

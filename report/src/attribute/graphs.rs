//! Gives each node of a replay the stack and the ranges in which it was made.

use super::ranges::OpenRange;
use crate::metadata::{PerProcess, ProcessIndex};
use crate::op::{Op, Work};
use foldhash::HashMap;
use gputrace_trace::record::{GraphNode, NodeAction};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Handle, StackId};
use std::sync::Arc;

/// The nodes of graphs that are gone are forgotten only when their handles come again, or beyond this many.
const MAX_NODES: usize = 1 << 20;

#[derive(Clone)]
pub struct Origin {
    name: TextId,
    pub stack: StackId,
    pub ranges: Arc<[OpenRange]>,
}

#[derive(Clone, Default)]
struct Executable {
    /// Its kernels, copies and memsets, in the order of the timer's ids.
    members: Vec<Option<Origin>>,
    /// A member of each name, if all of that name have one origin.
    by_name: HashMap<TextId, Option<usize>>,
}

#[derive(Clone, Default)]
struct ProcessGraphs {
    nodes: HashMap<Handle, Origin>,
    executables: HashMap<Handle, Executable>,
    last_ranges: Arc<[OpenRange]>,
    /// The graph of the replay in hand, and how many of its nodes have a place.
    replay: (Handle, u32),
}

#[derive(Clone, Default)]
pub struct GraphOrigins(PerProcess<ProcessGraphs>);

impl GraphOrigins {
    /// `ranges` are those that a new node is made in.
    pub(super) fn follow(&mut self, process: ProcessIndex, record: &GraphNode, ranges: &[OpenRange]) {
        let graphs = &mut self.0[process];
        let GraphNode { node, other, name, stack, .. } = *record;
        if graphs.nodes.len() >= MAX_NODES {
            graphs.nodes.clear();
        }
        match record.action {
            NodeAction::Create => {
                if *graphs.last_ranges != *ranges {
                    graphs.last_ranges = ranges.into();
                }
                graphs.nodes.insert(node, Origin { name, stack, ranges: graphs.last_ranges.clone() });
            }
            NodeAction::Copy => {
                match graphs.nodes.get(&other).cloned() {
                    Some(origin) => graphs.nodes.insert(node, origin),
                    None => graphs.nodes.remove(&node),
                };
            }
            NodeAction::Instantiate => _ = graphs.executables.insert(other, Executable::default()),
            NodeAction::Member => {
                let origin = graphs.nodes.get(&node).filter(|origin| origin.name == name).cloned();
                graphs.executables.entry(other).or_default().add(name, origin);
            }
            NodeAction::Unknown => {}
        }
    }

    /// Takes each operation. A replay comes just before its nodes.
    #[inline(always)]
    pub(super) fn of(&mut self, process: ProcessIndex, op: &Op) -> Option<&Origin> {
        if let Work::Replay { graph, .. } = op.work {
            self.0[process].replay = (graph, op.node);
        }
        if op.in_graph && op.node != 0 { self.0[process].origin_of_node(op) } else { None }
    }

    /// Records that restate the stacks of the executable graphs.
    pub(crate) fn as_records(&self, process: ProcessIndex) -> Vec<GraphNode> {
        let mut records = Vec::new();
        for (&other, executable) in &self.0[process].executables {
            // One with a member of unknown origin has to do without.
            let Some(members) = executable.members.iter().map(Option::as_ref).collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            let record = GraphNode { other, ..GraphNode::default() };
            records.push(GraphNode { action: NodeAction::Instantiate, ..record });
            for &Origin { name, stack, .. } in members {
                records.extend([NodeAction::Create, NodeAction::Member].map(|action| GraphNode {
                    action,
                    name,
                    stack,
                    ..record
                }));
            }
        }
        records
    }
}

impl ProcessGraphs {
    /// By its place if every member ran, and else by its name.
    fn origin_of_node(&self, op: &Op) -> Option<&Origin> {
        let (graph, places) = self.replay;
        let Executable { members, by_name } = self.executables.get(&graph)?;
        let name = if let Work::Kernel { name, .. } = op.work { name } else { TextId::NONE };
        if members.len() == places as usize
            && let Some(Some(origin)) = members.get(op.node as usize - 1)
            && origin.name == name
        {
            return Some(origin);
        }
        members[(*by_name.get(&name)?)?].as_ref()
    }
}

impl Executable {
    fn add(&mut self, name: TextId, origin: Option<Origin>) {
        let only = self.by_name.entry(name).or_insert(Some(self.members.len()));
        self.members.push(origin);
        let first = only.and_then(|first| self.members[first].as_ref());
        let last = self.members.last().and_then(Option::as_ref);
        if !first
            .zip(last)
            .is_some_and(|(first, last)| first.stack == last.stack && first.ranges == last.ranges)
        {
            *only = None;
        }
    }
}

//! Gives each node of a replay the stack and the ranges in which it was made, and knows what each graph holds.

use super::likeness::hash;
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

/// A kernel, a copy or a memset of an executable graph.
#[derive(Clone)]
struct Member {
    node: Handle,
    /// `NONE` unless it is a kernel.
    name: TextId,
    origin: Option<Origin>,
    is_enabled: bool,
}

#[derive(Clone, Default)]
pub struct Executable {
    /// In the order of the timer's ids.
    members: Vec<Member>,
    /// What an update leaves as it was: the handle of each member, and whether it is enabled.
    before_update: Vec<(Handle, bool)>,
    positions: HashMap<Handle, usize>,
    /// A member of each name, if all of that name have one origin.
    by_name: HashMap<TextId, Option<usize>>,
    /// It runs work that is no member.
    is_unlisted: bool,
    /// A hash of what its members run.
    contents: u64,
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
                graphs.executables.entry(other).or_default().add(node, name, origin);
            }
            NodeAction::Update => {
                let executable = graphs.executables.entry(other).or_default();
                let handles =
                    executable.members.iter().map(|member| (member.node, member.is_enabled)).collect();
                *executable = Executable { before_update: handles, ..Executable::default() };
            }
            NodeAction::Change | NodeAction::Disable | NodeAction::Enable | NodeAction::Unlisted => {
                if let Some(executable) = graphs.executables.get_mut(&other) {
                    executable.change(record);
                }
            }
            NodeAction::Unknown => {}
        }
    }

    /// The graph, if its members are all that it runs.
    pub(super) fn listed(&self, process: ProcessIndex, graph: Handle) -> Option<&Executable> {
        self.0[process]
            .executables
            .get(&graph)
            .filter(|graph| !graph.is_unlisted && !graph.members.is_empty())
    }

    /// Takes each operation. A replay comes just before its nodes.
    #[inline(always)]
    pub(super) fn of(&mut self, process: ProcessIndex, op: &Op) -> Option<&Origin> {
        if let Work::Replay { graph, .. } = op.work {
            self.0[process].replay = (graph, op.node);
        }
        if op.in_graph { self.0[process].origin_of_node(op) } else { None }
    }

    /// Records that restate the executable graphs, with their stacks.
    pub(crate) fn as_records(&self, process: ProcessIndex) -> Vec<GraphNode> {
        let mut records = Vec::new();
        for (&other, executable) in &self.0[process].executables {
            let mut push = |action, node, name, stack| {
                records.push(GraphNode { action, node, other, name, stack, ..GraphNode::default() });
            };
            push(NodeAction::Instantiate, Handle(0), TextId::NONE, StackId(0));
            if executable.is_unlisted {
                push(NodeAction::Unlisted, Handle(0), TextId::NONE, StackId(0));
            }
            for &Member { node, name, ref origin, is_enabled } in &executable.members {
                push(
                    NodeAction::Create,
                    node,
                    name,
                    origin.as_ref().map_or(StackId(0), |origin| origin.stack),
                );
                push(NodeAction::Member, node, name, StackId(0));
                if !is_enabled {
                    push(NodeAction::Disable, node, TextId::NONE, StackId(0));
                }
            }
        }
        records
    }
}

impl ProcessGraphs {
    /// By its place if every member ran, and else by its name. HIP gives no places.
    fn origin_of_node(&self, op: &Op) -> Option<&Origin> {
        let (graph, places) = self.replay;
        let Executable { members, by_name, .. } = self.executables.get(&graph)?;
        let name = if let Work::Kernel { name, .. } = op.work { name } else { TextId::NONE };
        if members.len() == places as usize
            && let Some(position) = op.node.checked_sub(1)
            && let Some(Member { origin: Some(origin), .. }) = members.get(position as usize)
            && origin.name == name
        {
            return Some(origin);
        }
        members[(*by_name.get(&name)?)?].origin.as_ref()
    }
}

impl Member {
    /// Its part of the hash of its graph.
    fn hash(&self, position: usize) -> u64 {
        hash((position, self.name, self.is_enabled))
    }
}

impl Executable {
    /// It changes with the kernels that the graph runs.
    pub fn contents(&self) -> u64 {
        self.contents
    }

    pub fn places(&self) -> u32 {
        self.members.len() as u32
    }

    pub fn enabled_members(&self) -> usize {
        self.members.iter().filter(|member| member.is_enabled).count()
    }

    /// Each kernel that it runs, with its place from 1.
    pub fn kernels(&self) -> impl Iterator<Item = (u32, TextId)> {
        let members = (1..).zip(&self.members);
        members
            .filter(|(_, member)| member.is_enabled && member.name != TextId::NONE)
            .map(|(place, member)| (place, member.name))
    }

    fn add(&mut self, node: Handle, name: TextId, origin: Option<Origin>) {
        let position = self.members.len();
        let only = self.by_name.entry(name).or_insert(Some(position));
        let (node, is_enabled) = self.before_update.get(position).copied().unwrap_or((node, true));
        let member = Member { node, name, origin, is_enabled };
        self.contents ^= member.hash(position);
        self.members.push(member);
        let first = only.and_then(|first| self.members[first].origin.as_ref());
        if !first
            .zip(self.members[position].origin.as_ref())
            .is_some_and(|(first, last)| first.stack == last.stack && first.ranges == last.ranges)
        {
            *only = None;
        }
    }

    fn change(&mut self, record: &GraphNode) {
        // Few programs change single nodes, so the others are spared this table.
        if self.positions.is_empty() {
            self.positions
                .extend(self.members.iter().enumerate().map(|(position, member)| (member.node, position)));
        }
        let Some(&position) =
            self.positions.get(&record.node).filter(|_| record.action != NodeAction::Unlisted)
        else {
            self.is_unlisted = true;
            return;
        };
        let member = &mut self.members[position];
        self.contents ^= member.hash(position);
        match record.action {
            NodeAction::Change => member.name = record.name,
            action => member.is_enabled = action == NodeAction::Enable,
        }
        self.contents ^= member.hash(position);
    }
}

//! Fills in the nodes of the replays that `--light` did not time node by node.
//!
//! They are those of the latest timed replay of the same contents, or else the kernels that the graph lists.

use super::graphs::{Executable, GraphOrigins};
use super::likeness::{GraphKey, hash};
use crate::metadata::ProcessIndex;
use crate::op::{Op, Work};
use foldhash::HashMap;
use gputrace_trace::record::Dim;
use gputrace_trace::units::Handle;

/// Beyond this many nodes in all, the timed replays are forgotten.
const MAX_NODES: usize = 1 << 19;

#[derive(Clone, Default)]
struct TimedReplay {
    places: u32,
    /// Each with its place.
    nodes: Vec<(u32, Work)>,
}

#[derive(Clone, Default)]
pub struct Replays {
    timed: HashMap<GraphKey, TimedReplay>,
    nodes: usize,
    /// The timed replay whose nodes are coming.
    open: Option<GraphKey>,
}

pub(super) fn key(graphs: &GraphOrigins, process: ProcessIndex, graph: Handle) -> GraphKey {
    GraphKey(hash((process, graph, graphs.listed(process, graph).map(Executable::contents))))
}

impl Replays {
    /// Takes each operation of a sampled process. A replay that lacks its nodes gets them, and they are given.
    pub(super) fn complete(&mut self, graphs: &GraphOrigins, process: ProcessIndex, op: &mut Op) -> Vec<Op> {
        if op.in_graph {
            if let Some(timed) = self.open.and_then(|key| self.timed.get_mut(&key)) {
                timed.nodes.push((op.node, op.work));
                self.nodes += 1;
            }
            return Vec::new();
        }
        self.open = None;
        let Work::Replay { nodes, graph } = op.work else { return Vec::new() };
        let Some(listed) = graphs.listed(process, graph).filter(|_| op.ran()) else { return Vec::new() };
        let key = key(graphs, process, graph);
        if nodes > 0 {
            // One that has no time may lack some of its nodes.
            if op.gpu.is_some() {
                self.begin(key, op.node);
            }
            return Vec::new();
        }
        let node = Op { in_graph: true, gpu: None, ..*op };
        let node = |(place, work)| Op { node: place, work, ..node };
        if let Some(timed) = self.timed.get(&key) {
            (op.work, op.node) = (Work::Replay { nodes: timed.nodes.len() as u64, graph }, timed.places);
            return timed.nodes.iter().copied().map(node).collect();
        }
        op.node = listed.places();
        let kernel = |name| Work::Kernel { name, grid: Dim::default(), block: Dim::default(), shared: 0 };
        listed.kernels().map(|(place, name)| node((place, kernel(name)))).collect()
    }

    fn begin(&mut self, key: GraphKey, places: u32) {
        if self.nodes >= MAX_NODES {
            *self = Self::default();
        }
        let older = self.timed.insert(key, TimedReplay { places, nodes: Vec::new() });
        self.nodes -= older.map_or(0, |older| older.nodes.len());
        self.open = Some(key);
    }
}

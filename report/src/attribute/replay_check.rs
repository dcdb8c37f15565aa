//! Rejects a replay whose nodes are not those of its graph.
//!
//! HIP 7 pairs the times of a replay with a list of names only once the replay has ended. The list may have changed
//! by then, or hold only the graph's last run of kernels, and then the times go to the wrong names.

use super::graphs::{Executable, GraphOrigins};
use crate::metadata::{PerProcess, ProcessIndex};
use crate::op::{Op, Work};
use foldhash::HashMap;
use gputrace_trace::text::TextId;

/// Of each process, the replay whose nodes are coming, and those that have come.
#[derive(Clone, Default)]
pub struct ReplayCheck(PerProcess<Vec<Op>>);

impl ReplayCheck {
    /// Takes each operation, and adds those to `ready` that may go on. A rejected replay has no nodes and no time.
    pub(super) fn take(&mut self, graphs: &GraphOrigins, process: ProcessIndex, op: Op, ready: &mut Vec<Op>) {
        let held = &mut self.0[process];
        held.push(op);
        if let Work::Replay { nodes: count @ 1.., graph } = held[0].work {
            let nodes = &held[1..];
            if (nodes.len() as u64) < count {
                return;
            }
            if !graphs.listed(process, graph).is_some_and(|graph| are_members(nodes, graph)) {
                held.truncate(1);
                held[0] = Op { work: Work::Replay { nodes: 0, graph }, gpu: None, node: 0, ..held[0] };
            }
        }
        ready.append(held);
    }
}

/// A copy or a memset may come as several nodes, and as kernels of the runtime's own.
fn are_members(nodes: &[Op], graph: &Executable) -> bool {
    let mut missing = HashMap::<TextId, i64>::default();
    for (_, name) in graph.kernels() {
        *missing.entry(name).or_default() += 1;
    }
    for node in nodes {
        if let Work::Kernel { name, .. } = node.work {
            missing.entry(name).and_modify(|count| *count -= 1);
        }
    }
    nodes.len() >= graph.enabled_members() && missing.values().all(|&count| count == 0)
}

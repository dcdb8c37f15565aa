//! Records which stack made each node of a graph, so that a replay's kernels can keep it, and what each
//! executable graph holds, so that `--light` can count the kernels of a replay that it does not time, and the
//! report can check the nodes that HIP gives.

use super::arguments::{Accepted, In};
use super::call::CallState;
use super::launch::Kernel;
use super::thread::ThreadState;
use super::vendor::Vendor;
use gputrace_ffi::cuda::graphs::{KernelNode, node_type};
use gputrace_ffi::gpu::{Node, NodeKind};
use gputrace_ffi::hip;
use gputrace_ffi::types::{Function, Graph, GraphExec, Stream};
use gputrace_trace::record::{GraphNode, NodeAction};
use gputrace_trace::ring::Loss;
use gputrace_trace::text::TextId;
use gputrace_trace::units::Handle;

/// The start of `CUgraphNodeParams` and of `hipGraphNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct NodeParameters {
    _kind: [u32; 4],
    /// If the node is a child graph.
    child: Graph,
}

/// What a call that adds a node says about it.
#[derive(Clone, Copy)]
pub enum NewNode {
    Work,
    Child(Graph),
    Any(In<NodeParameters>),
}

/// The same, for a kernel. The struct is as long for any kind of node.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KernelParameters {
    kind: [u32; 4],
    kernel: KernelNode,
}

/// What a call does to one node of an executable graph.
#[derive(Clone, Copy)]
pub enum NodeChange {
    Function(In<Function>),
    Kernel(In<KernelNode>),
    HipKernel(In<hip::KernelNode>),
    Any(In<KernelParameters>),
    Enable(bool),
    /// What the node runs from now on is not known, as when a child graph takes the parameters of another.
    Unknown,
}

/// Whether the trace has any use for the nodes of executable graphs.
pub fn are_listed(driver: &impl Vendor, thread: &ThreadState) -> bool {
    thread.sources.is_some() || thread.sampler.is_some() || driver.misreports_graphs()
}

fn push(driver: &impl Vendor, thread: &mut ThreadState, state: &CallState, node: GraphNode) {
    if are_listed(driver, thread) {
        thread.recorder.push(&GraphNode { time: state.call.start, thread: thread.id, ..node }, Loss::Other);
    }
}

fn name(driver: &impl Vendor, thread: &mut ThreadState, node: Node) -> TextId {
    let NodeKind::Kernel(function) = node.kind else { return TextId::NONE };
    Kernel { function, is_stub: driver.is_stub(function), ..Kernel::default() }
        .name(driver, thread, &mut false)
}

/// Whether work in a pause goes into a graph whose nodes are to be recorded.
#[inline]
pub fn is_captured(driver: &impl Vendor, thread: &ThreadState, stream: Stream) -> bool {
    thread.session.timers.prior_work.has_captures()
        && thread.sources.is_some()
        && stream != Stream::LEGACY
        && driver.is_capturing(stream) == Some(true)
}

/// Runs after a launch, a copy or a memset has been captured.
#[cold]
pub fn captured(driver: &impl Vendor, thread: &mut ThreadState, state: &CallState, stream: Stream) {
    if state.call.result == 0
        && thread.sources.is_some()
        && let Some(node) = driver.captured_node(stream.explicit(state.per_thread))
    {
        created(driver, thread, state, node, state.name);
    }
}

fn created(driver: &impl Vendor, thread: &mut ThreadState, state: &CallState, node: u64, name: TextId) {
    let (action, node) = (NodeAction::Create, Handle(node));
    push(driver, thread, state, GraphNode { action, node, name, stack: state.stack, ..GraphNode::default() });
}

pub fn added(
    driver: &impl Vendor,
    thread: &mut ThreadState,
    state: &CallState,
    handle: u64,
    new: NewNode,
    accepted: Accepted,
) {
    let Some(node) = driver.node(handle) else { return };
    match (node.kind, new) {
        (NodeKind::Child(copy), NewNode::Child(original)) => copied(driver, thread, state, copy, original),
        (NodeKind::Child(copy), NewNode::Any(parameters)) => {
            if let Some(NodeParameters { child, .. }) = parameters.read(accepted) {
                copied(driver, thread, state, copy, child);
            }
        }
        _ if node.is_work() => {
            let name = name(driver, thread, node);
            created(driver, thread, state, handle, name);
        }
        _ => {}
    }
}

pub fn copied(
    driver: &impl Vendor,
    thread: &mut ThreadState,
    state: &CallState,
    copy: Graph,
    original: Graph,
) {
    // A child graph may be moved in, and not copied.
    if copy == original {
        return;
    }
    for (node, other) in driver.nodes(copy).into_iter().zip(driver.nodes(original)) {
        if node.is_work() {
            let (action, node, other) = (NodeAction::Copy, Handle(node.handle), Handle(other.handle));
            push(driver, thread, state, GraphNode { action, node, other, ..GraphNode::default() });
        }
    }
}

/// `executable` has been instantiated or updated from a graph with these nodes.
pub fn list(
    driver: &impl Vendor,
    thread: &mut ThreadState,
    state: &CallState,
    action: NodeAction,
    executable: GraphExec,
    nodes: &[Node],
) {
    let other = Handle(executable.address());
    push(driver, thread, state, GraphNode { action, other, ..GraphNode::default() });
    if nodes.iter().any(|node| matches!(node.kind, NodeKind::Conditional)) {
        push(
            driver,
            thread,
            state,
            GraphNode { action: NodeAction::Unlisted, other, ..GraphNode::default() },
        );
    }
    for &node in nodes.iter().filter(|node| node.is_work()) {
        let (action, name) = (NodeAction::Member, name(driver, thread, node));
        push(
            driver,
            thread,
            state,
            GraphNode { action, node: Handle(node.handle), other, name, ..GraphNode::default() },
        );
    }
}

pub fn changed(
    driver: &impl Vendor,
    thread: &mut ThreadState,
    state: &CallState,
    executable: GraphExec,
    node: u64,
    change: NodeChange,
    accepted: Accepted,
) -> Option<()> {
    let (action, function) = match change {
        NodeChange::Function(function) => (NodeAction::Change, Some(function.read(accepted)?)),
        NodeChange::Kernel(kernel) => (NodeAction::Change, Some(kernel.read(accepted)?.handle())),
        NodeChange::HipKernel(kernel) => (NodeAction::Change, Some(kernel.read(accepted)?.function)),
        NodeChange::Any(parameters) => match parameters.read(accepted)? {
            KernelParameters { kind: [node_type::KERNEL, ..], kernel } => {
                (NodeAction::Change, Some(kernel.handle()))
            }
            KernelParameters { kind: [node_type::GRAPH, ..], .. } => (NodeAction::Unlisted, None),
            _ => return None,
        },
        NodeChange::Enable(true) => (NodeAction::Enable, None),
        NodeChange::Enable(false) => (NodeAction::Disable, None),
        NodeChange::Unknown => (NodeAction::Unlisted, None),
    };
    let kind = function.map_or(NodeKind::Other, NodeKind::Kernel);
    let name = name(driver, thread, Node { handle: node, kind });
    let (node, other) = (Handle(node), Handle(executable.address()));
    push(driver, thread, state, GraphNode { action, node, other, name, ..GraphNode::default() });
    Some(())
}

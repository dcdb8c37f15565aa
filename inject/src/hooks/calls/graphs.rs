//! Follows the work that the GPU starts by itself: child kernels, device graphs and conditional nodes.
//!
//! CUPTI sees only the last kind. It gives the work in a conditional node's body no correlation id, just
//! the id of its graph, so the report has to find its replay by time. A replay's record carries what
//! that takes.

use crate::runtime::AtomicRef;
use crate::session::Session;
use foldhash::HashMap;
use gputrace_ffi::gpu::{Gpu, GraphShape, Node};
use gputrace_ffi::types::{Function, Graph, GraphExec};
use gputrace_trace::record::{Call, Replay, Topic};
use gputrace_trace::units::Handle;
use parking_lot::{Mutex, MutexGuard};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

const CHILD_KERNELS: &str = "The program has kernels that can launch others from the device (dynamic \
                             parallelism). Those are not in the figures.";
const DEVICE_GRAPHS: &str = "The program has a graph that can be launched from the device. The runs that \
                             the GPU starts are not in the figures.";
const OVERLAP: &str = "A graph that has nothing but conditional nodes was replayed with no wait in between. \
                       Those replays have no GPU time, and their kernels count toward the latest one.";
const QUEUED: &str = "Recording began while replays of a graph that starts with a conditional node may have been \
                      queued. Their kernels count toward the first replay that was recorded.";
/// The lock is held for a moment only, unless by the code that a signal handler has interrupted.
const LOCK_WAIT: Duration = Duration::from_secs(1);

/// An executable graph with conditional nodes.
struct Conditional {
    /// The timer's id of it.
    id: u32,
    shape: GraphShape,
    /// If its latest replay was recorded, how many waits the process had made by then.
    recorded_after: Option<u64>,
    /// The same, if it was not.
    skipped_after: Option<u64>,
}

#[derive(Default)]
struct Conditionals {
    /// By handle. The driver uses a handle again once its graph has been destroyed.
    graphs: Mutex<HashMap<u64, Conditional>>,
    waits: AtomicU64,
}

/// It stays empty in a process that has no such graph.
static CONDITIONALS: AtomicRef<Conditionals> = AtomicRef::none();

static MOST_NODES: AtomicU64 = AtomicU64::new(0);

/// Those of the largest graph that has been instantiated.
pub fn most_nodes() -> u64 {
    MOST_NODES.load(Relaxed)
}

fn graphs() -> Option<MutexGuard<'static, HashMap<u64, Conditional>>> {
    CONDITIONALS.get()?.graphs.try_lock_for(LOCK_WAIT)
}

pub fn forget() {
    CONDITIONALS.set(None);
}

/// Runs after a thread's first launch of `kernel`.
pub fn inspect_kernel(driver: &impl Gpu, session: &Session, kernel: Function) {
    if driver.uses_device_runtime(kernel) {
        session.writer.note(Topic::UnseenWork, CHILD_KERNELS);
    }
}

/// Runs after `executable` has been instantiated from `graph`, which has these `nodes`.
pub fn inspect_graph(
    driver: &impl Gpu,
    session: &Session,
    graph: Graph,
    nodes: &[Node],
    executable: GraphExec,
) {
    MOST_NODES.fetch_max(nodes.len() as u64, Relaxed);
    let shape = driver.graph_shape(graph, nodes, executable);
    if shape.uses_device_runtime {
        session.writer.note(Topic::UnseenWork, CHILD_KERNELS);
    }
    if shape.is_for_device_launch {
        session.writer.note(Topic::UnseenWork, DEVICE_GRAPHS);
    }
    let id = session.timers.current().and_then(|timer| timer.graph_instantiated(executable));
    let id = id.filter(|_| shape.has_conditional_nodes);
    if id.is_some() {
        CONDITIONALS.get_or(Conditionals::default);
    }
    let Some(mut graphs) = graphs() else { return };
    match id {
        Some(id) => graphs.insert(
            executable.address(),
            Conditional { id, shape, recorded_after: None, skipped_after: None },
        ),
        None => graphs.remove(&executable.address()),
    };
}

/// Runs when a call that waits for the GPU has returned.
pub fn count_wait() {
    if let Some(conditionals) = CONDITIONALS.get() {
        conditionals.waits.fetch_add(1, Relaxed);
    }
}

/// Whether a replay of `graph` has to be timed, whatever the sample.
///
/// In a pause that goes for the first replay after a recorded one. It shows where the recorded one's bodies
/// end. And CUPTI lets a replay that it does not time overwrite the times of the one before.
pub fn must_be_timed(graph: u64, is_paused: bool) -> bool {
    let Some(conditionals) = CONDITIONALS.get() else { return false };
    let Some(mut graphs) = graphs() else { return false };
    let Some(conditional) = graphs.get_mut(&graph) else { return false };
    let is_needed = !is_paused || conditional.recorded_after.is_some();
    if !is_needed {
        conditional.skipped_after = Some(conditionals.waits.load(Relaxed));
    }
    is_needed
}

pub fn describe_replay(session: &Session, graph: u64, call: Call, paused: bool) -> Replay {
    let mut replay = Replay { call, graph: Handle(graph), paused, ..Replay::default() };
    if let Some(conditionals) = CONDITIONALS.get()
        && call.ran()
        && let Some(mut graphs) = graphs()
        && let Some(conditional) = graphs.get_mut(&graph)
    {
        let waits = conditionals.waits.load(Relaxed);
        replay.bodies = conditional.id;
        replay.starts_with_work = conditional.shape.starts_with_work;
        replay.overlaps = !conditional.shape.has_work && conditional.recorded_after == Some(waits);
        conditional.recorded_after = if paused { None } else { Some(waits) };
        if conditional.skipped_after.take() == Some(waits) && !replay.starts_with_work {
            session.writer.note(Topic::Warning, QUEUED);
        }
    }
    if replay.overlaps {
        session.writer.note(Topic::Warning, OVERLAP);
    }
    replay
}

//! What is known of processes that died, hang or still run, or whose GPU faulted.

use super::{OutOfMemory, Source};
use gputrace_trace::units::Nanos;
use serde::Serialize;

/// The first fatal GPU error of a process.
#[derive(Clone, Debug, Serialize)]
pub struct Fault {
    pub pid: u32,
    pub thread: u32,
    pub api: Option<String>,
    pub code: u32,
    pub error: &'static str,
}

/// Work that has no end time, or a call that never returned.
#[derive(Clone, Debug, Serialize)]
pub struct Unfinished {
    pub name: Option<String>,
    pub pid: u32,
    pub stream: Option<u64>,
    pub returned: bool,
    pub suspect: bool,
    pub source: Option<Source>,
}

/// It spells out only the first few of everything, and counts the rest.
#[derive(Clone, Debug, Default)]
pub struct PostMortem {
    /// The failed allocations that their processes did not recover from.
    pub out_of_memory: Vec<OutOfMemory>,
    /// Sentences on the ranks that others wait for in a collective.
    pub unmatched_collectives: Vec<String>,
    /// Faults first, then stalls.
    pub incidents: Vec<Incident>,
    pub more_incidents: usize,
    /// The command whose fault `--pinpoint` would explain.
    pub command_to_pinpoint: Option<String>,
}

/// What became of one process.
#[derive(Clone, Debug)]
pub struct Incident {
    /// A sentence or two.
    pub cause: String,
    pub test: Option<String>,
    pub has_ended: bool,
    pub calls: Vec<BlockedCall>,
    pub more_calls: usize,
    pub streams: Vec<StreamHistory>,
    pub more_streams: usize,
    /// Sentences on the last stretch, of which less is known.
    pub uncertainty: Option<String>,
}

/// A call that a thread was in.
#[derive(Clone, Debug)]
pub struct BlockedCall {
    pub thread: u32,
    pub api: String,
    pub kernel: Option<String>,
    /// From the start of the run.
    pub called_at: Nanos,
    pub source: Option<Source>,
}

#[derive(Clone, Debug)]
pub struct StreamHistory {
    pub stream: u64,
    /// When the call was made that the GPU's marks show it had got to.
    pub reached_call_at: Option<Nanos>,
    /// The last operations, each as its state and a description.
    pub operations: Vec<(&'static str, String)>,
    /// The stack of the one that the marks point at, or of the only unfinished one. The innermost frame is first.
    pub suspects_stack: Vec<String>,
}

//! Tests, ranges and marks.

use super::Balance;
use gputrace_trace::units::{Bytes, Nanos};
use serde::{Deserialize, Serialize};

/// The GPU work of a test or a range.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Work {
    /// `None` if there was work, and none of it was timed.
    pub gpu_ns: Option<Nanos>,
    pub kernel_ns: Option<Nanos>,
    pub kernels: u64,
    #[serde(default)]
    pub graph_replays: u64,
    /// Copied.
    pub bytes: Bytes,
    pub syncs: u64,
    pub allocations: u64,
    /// Kernels, copies, memsets, and replays whose nodes were not seen.
    #[serde(default)]
    pub operations: u64,
    #[serde(default)]
    pub timed: u64,
    /// Nothing at all was submitted, waited for or allocated.
    #[serde(skip)]
    pub is_empty: bool,
}

/// All the runs of one test, or one kind of work outside tests.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Test {
    pub name: Option<String>,
    pub exe: Option<String>,
    /// `None` outside tests, like the status.
    pub runs: Option<u64>,
    #[serde(flatten)]
    pub work: Work,
    /// The least of one run.
    pub best_kernel_ns: Option<Nanos>,
    /// The worst of any run.
    pub status: Option<String>,
    /// The highest peak of any run, and the leaks of all.
    #[serde(flatten)]
    pub memory: Balance,
}

/// All the ranges of one name, or of one pattern of names.
#[derive(Clone, Debug, Serialize)]
pub struct Range {
    pub name: Option<String>,
    pub domain: Option<String>,
    /// The range that each was directly inside, if that was always the same.
    pub parent: Option<String>,
    pub count: u64,
    pub host_ns: Option<Nanos>,
    #[serde(flatten)]
    pub work: Work,
    #[serde(flatten)]
    pub memory: Balance,
    /// How many parents are above it.
    #[serde(skip)]
    pub depth: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Mark {
    pub name: Option<String>,
    pub domain: Option<String>,
    pub count: u64,
}

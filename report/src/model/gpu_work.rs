//! Kernels, transfers and driver calls.

use super::{Rate, Share};
use crate::stats::Statistics;
use gputrace_trace::record::Direction;
use gputrace_trace::units::{Bytes, Nanos};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Kernel {
    /// The short name, or the demangled one where that is asked for or clearer.
    pub name: String,
    /// Of all kernel time.
    #[serde(skip_deserializing)]
    pub share: Option<Share>,
    pub total_ns: Option<Nanos>,
    /// Of the total, if only a sample was timed.
    pub error_ns: Option<Nanos>,
    pub count: u64,
    /// How many of the count are an estimate, being inside replays whose nodes are not known.
    #[serde(default)]
    pub inferred: u64,
    #[serde(default)]
    pub timed: u64,
    pub median_ns: Option<Nanos>,
    pub min_ns: Option<Nanos>,
    pub max_ns: Option<Nanos>,
    #[serde(default)]
    pub median_exact: bool,
    /// It moves data between ranks.
    #[serde(default)]
    pub communication: bool,
    #[serde(default)]
    pub demangled: String,
    /// It is empty only where the page has taken it out.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub mangled: String,
    /// The one for which it spent most time.
    #[serde(skip_deserializing)]
    pub operator: Option<String>,
    /// For a table. No other kernel has the same.
    #[serde(skip)]
    pub label: String,
    #[serde(skip)]
    pub times: Statistics<Nanos>,
}

/// How much of its GPU a launch can fill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Occupancy {
    /// For each thread.
    pub registers: Option<u32>,
    pub static_shared_bytes: Option<Bytes>,
    /// The part of an SM's warps that can be resident.
    pub occupancy: Option<Share>,
    /// Its blocks, over those that all SMs can hold at once.
    pub waves: Option<Share>,
}

/// The launches of a kernel with one grid, block and dynamic shared memory.
#[derive(Clone, Debug, Serialize)]
pub struct LaunchShape {
    pub name: String,
    /// `None` unless all were timed.
    pub total_ns: Option<Nanos>,
    pub count: u64,
    pub timed: u64,
    pub median_ns: Option<Nanos>,
    pub grid: Option<String>,
    pub block: Option<String>,
    pub shared_bytes: Bytes,
    #[serde(flatten)]
    pub occupancy: Occupancy,
}

/// The copies, the memsets or the migrations of one direction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Transfer {
    pub kind: String,
    pub count: u64,
    #[serde(default)]
    pub timed: u64,
    pub bytes: Bytes,
    #[serde(default)]
    pub pageable_bytes: Bytes,
    pub total_ns: Option<Nanos>,
    pub error_ns: Option<Nanos>,
    #[serde(skip_deserializing)]
    pub bytes_per_second: Option<Rate>,
    #[serde(skip)]
    pub direction: Direction,
    /// Of the bytes, for copies that involve host memory.
    #[serde(skip)]
    pub pageable_share: Option<Share>,
    #[serde(skip)]
    pub times: Statistics<Nanos>,
    #[serde(skip)]
    pub sizes: Statistics<Bytes>,
}

/// The copies of one size that follow the same kernel.
#[derive(Clone, Debug, Serialize)]
pub struct CopyGroup {
    pub kind: &'static str,
    pub count: u64,
    pub timed: u64,
    /// `None` for the copies that found no group.
    pub size_bytes: Option<Bytes>,
    pub bytes: Bytes,
    /// `None` unless all were timed.
    pub total_ns: Option<Nanos>,
    pub after: Option<String>,
    #[serde(skip)]
    pub direction: Direction,
    /// That kernel's name for a sentence.
    #[serde(skip)]
    pub after_brief: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct ManagedUse {
    pub allocations: u64,
    pub allocated_bytes: Bytes,
    pub prefetches: u64,
    pub prefetched_bytes: Bytes,
}

#[derive(Clone, Debug, Serialize)]
pub struct Managed {
    #[serde(flatten)]
    pub usage: ManagedUse,
    /// `None` unless all were counted.
    pub migrations: Option<Vec<Transfer>>,
}

/// The host's time in one driver function.
#[derive(Clone, Debug, Serialize)]
pub struct Api {
    pub name: Option<String>,
    pub total_ns: Option<Nanos>,
    pub count: u64,
    pub failed: u64,
    pub median_ns: Option<Nanos>,
    pub min_ns: Option<Nanos>,
    pub max_ns: Option<Nanos>,
    pub median_exact: bool,
    #[serde(skip)]
    pub times: Statistics<Nanos>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Stream {
    pub pid: u32,
    pub device: Option<u32>,
    pub stream: u64,
    pub name: Option<String>,
    /// Launches, replays, copies and memsets.
    pub calls: u64,
    pub timed: u64,
    pub busy_ns: Option<Nanos>,
    /// The part of that in which another stream of its process kept the same device busy.
    pub overlap_ns: Option<Nanos>,
    /// From a call to the start of its work.
    pub median_delay_ns: Option<Nanos>,
    pub max_delay_ns: Option<Nanos>,
}

//! A parallel job: its ranks, its communication, and who keeps whom waiting.

use super::{Cause, Rate, Source};
use gputrace_trace::units::{Bytes, Nanos};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rank {
    pub rank: u32,
    pub kernels: u64,
    pub compute_ns: Option<Nanos>,
    pub communication_ns: Option<Nanos>,
    /// Copied.
    pub bytes: Bytes,
    pub peak_memory_bytes: Option<Bytes>,
    pub host: Option<String>,
    /// The part of its communication that no compute kernel hid.
    pub exposed_ns: Option<Nanos>,
}

/// The rank that the others wait for.
#[derive(Clone, Debug, Serialize)]
pub struct Straggler {
    pub rank: u32,
    pub waited_ns: Nanos,
    pub message: String,
    pub reason: Option<StragglerReason>,
}

impl Straggler {
    pub fn sentences(&self) -> String {
        self.reason
            .as_ref()
            .map_or(self.message.clone(), |reason| format!("{} {}", self.message, reason.message))
    }
}

/// Where it spends more time than a usual rank. That is in a `kernel`, or on the host for a `cause`.
#[derive(Clone, Debug, Serialize)]
pub struct StragglerReason {
    pub source: Option<Source>,
    pub kernel: Option<String>,
    pub cause: Option<Cause>,
    pub excess_ns: Nanos,
    pub message: String,
}

/// The calls of one function with one size, on all ranks together. Or a kernel for which no call is known.
#[derive(Clone, Debug, Serialize)]
pub struct Collective {
    pub name: String,
    /// Those of its communicator.
    pub ranks: Option<u32>,
    /// Of each call, if they are alike.
    pub size_bytes: Option<Bytes>,
    pub count: u64,
    pub bytes: Option<Bytes>,
    pub total_ns: Option<Nanos>,
    pub exposed_ns: Option<Nanos>,
    pub bus_bytes_per_second: Option<Rate>,
    /// Where its longest kernel was launched.
    pub source: Option<Source>,
}

/// Some ranks have called a collective that others have not.
#[derive(Clone, Debug, Serialize)]
pub struct UnmatchedCollective {
    /// Its place among those of its communicator, from 1.
    pub number: u32,
    pub name: &'static str,
    pub size_bytes: Bytes,
    pub source: Option<Source>,
    pub waiting_ranks: Vec<u32>,
    /// They have not reached it, or have called something else in its place.
    pub missing_ranks: Vec<u32>,
    pub message: String,
}

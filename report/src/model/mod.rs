//! The [`Report`]: every figure of some traces, typed. Text, CSV, `diff` and the page all come from it.
//!
//! Serialized, it is the JSON report of docs/report.md, so the names and the order of its fields are
//! fixed. A skipped field serves the other formats.
//!
//! A saved report is read back only to be compared. What `diff` has no use for is skipped or has a
//! default then, and so must every field that is added, for older baselines to go on opening.

mod gpu_work;
mod host;
mod job;
mod memory;
mod operation;
mod post_mortem;
mod scopes;
mod sources;
mod steps;

pub use gpu_work::{Api, CopyGroup, Kernel, LaunchShape, Managed, ManagedUse, Occupancy, Stream, Transfer};
pub use host::{Device, Gauge, Process, Run, Telemetry};
pub use job::{Collective, Rank, Straggler, StragglerReason, UnmatchedCollective};
pub use memory::{
    AllocatorUsage, Balance, GrownHolder, Growth, Holder, HolderKind, HolderName, Leak, Location, Memory,
    OutOfMemory, Shortage, ShortageCause, Usage, memory_noun,
};
pub use operation::Operation;
pub use post_mortem::{BlockedCall, Fault, Incident, PostMortem, StreamHistory, Unfinished};
pub use scopes::{Mark, Range, Test, Work};
pub use sources::{Operator, Source, SourceLine};
pub use steps::{Budget, Cause, Idle, Loop, Phase, Step, StepWork, Steps, WholeBudget};

use crate::text::{counted, quoted};
use gputrace_trace::units::{Bytes, Nanos};
use serde::{Deserialize, Serialize};

/// The version of the JSON report.
pub const SCHEMA: u64 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub schema: u64,
    pub completeness: Completeness,
    /// The filters as options.
    pub filter: Option<String>,
    /// Sentences about whatever kept the runs from being whole and successful.
    pub failures: Vec<String>,
    #[serde(skip_deserializing)]
    pub runs: Vec<Run>,
    pub processes: Vec<Process>,
    pub devices: Vec<Device>,
    pub totals: Totals,
    /// The costliest first.
    pub kernels: Vec<Kernel>,
    pub transfers: Vec<Transfer>,
    /// The most bytes first.
    #[serde(skip_deserializing)]
    pub copies: Vec<CopyGroup>,
    /// `None` if no process used managed memory.
    #[serde(skip_deserializing)]
    pub managed: Option<Managed>,
    /// What saves most comes first.
    #[serde(skip_deserializing)]
    pub findings: Vec<Finding>,
    pub ranks: Vec<Rank>,
    #[serde(skip_deserializing)]
    pub straggler: Option<Straggler>,
    /// How well the hosts' clocks agree, if that is known.
    #[serde(skip_deserializing)]
    pub clock_error_ns: Option<Nanos>,
    /// In the order of their first runs.
    pub tests: Vec<Test>,
    pub outside_tests: Vec<Test>,
    /// Each is followed by those that were always inside it, the costliest first.
    #[serde(skip_deserializing)]
    pub ranges: Vec<Range>,
    #[serde(skip_deserializing)]
    pub marks: Vec<Mark>,
    /// The costliest first.
    #[serde(skip_deserializing)]
    pub apis: Vec<Api>,
    #[serde(skip_deserializing)]
    pub unfinished: Vec<Unfinished>,
    #[serde(skip_deserializing)]
    pub faults: Vec<Fault>,
    /// The warnings first.
    #[serde(skip_deserializing)]
    pub notes: Vec<Note>,
    /// It has a reason exactly if the traces hold no GPU work.
    #[serde(skip_deserializing)]
    pub why_empty: Vec<String>,
    /// Both have the costliest first.
    #[serde(default)]
    pub sources: Vec<SourceLine>,
    #[serde(skip_deserializing)]
    pub operators: Vec<Operator>,
    #[serde(default)]
    pub steps: Option<Steps>,
    /// Only where there are no steps.
    #[serde(skip_deserializing)]
    pub budget: Option<WholeBudget>,
    #[serde(default)]
    pub memory: Memory,
    /// `None` if no process used a GPU.
    #[serde(skip_deserializing)]
    pub tracing_cost: Option<TracingCost>,
    /// The costliest first.
    #[serde(skip_deserializing)]
    pub collectives: Vec<Collective>,
    #[serde(skip_deserializing)]
    pub unmatched_collectives: Vec<UnmatchedCollective>,
    /// The busiest first. Only `--by stream` has them.
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub streams: Option<Vec<Stream>>,
    /// The costliest first. Only `--by shape` has them.
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    pub shapes: Option<Vec<LaunchShape>>,

    #[serde(skip)]
    pub has_stacks: bool,
    #[serde(skip)]
    pub post_mortem: PostMortem,
    /// The migrations of managed memory that were recorded, even if those are not all.
    #[serde(skip)]
    pub migrations: Vec<Transfer>,
    /// A sentence on how the clocks of several hosts were aligned.
    #[serde(skip)]
    pub clock_alignment: Option<String>,
}

/// How much of the work that ran is in the figures.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Completeness {
    pub seen: u64,
    pub timed: u64,
    /// Times that had a timer's bias taken off.
    pub corrected: u64,
    #[serde(default)]
    pub dropped: u64,
    /// GPU activities that match no call.
    #[serde(default)]
    pub unjoined: u64,
    /// Replays whose nodes were not seen.
    pub opaque_replays: u64,
    #[serde(default)]
    pub is_sampled: bool,
    /// Nothing is `missing`.
    pub is_whole: bool,
    /// Sentences about whatever may be absent.
    #[serde(default)]
    pub missing: Vec<String>,
    /// The quantities that may be too low for that.
    #[serde(default)]
    pub uncertain: Vec<Quantity>,
}

/// What a rule of `diff` limits.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Quantity {
    Launches,
    Bytes,
    Syncs,
    Allocations,
    /// That of kernels. The time of a copy depends too much on the host.
    Time,
    /// What is leaked, and the peak.
    Memory,
}

impl Quantity {
    pub const ALL: &[Self] =
        &[Self::Launches, Self::Bytes, Self::Syncs, Self::Allocations, Self::Time, Self::Memory];
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Totals {
    pub launches: u64,
    pub kernel_ns: Option<Nanos>,
    #[serde(default)]
    pub graph_kernels: u64,
    #[serde(default)]
    pub graph_replays: u64,
    pub graph_ns: Option<Nanos>,
    /// Copied.
    pub bytes: Bytes,
    #[serde(default)]
    pub memset_bytes: Bytes,
    pub syncs: u64,
    pub allocations: u64,
    #[serde(default)]
    pub failed_calls: u64,
    #[serde(default)]
    pub waiting_ns: Nanos,
    pub wall_ns: Option<Nanos>,
    pub recorded_ns: Option<Nanos>,

    /// `recorded_ns` is only a part of the run.
    #[serde(skip)]
    pub is_partial: bool,
    #[serde(skip)]
    pub graph_median_ns: Option<Nanos>,
    #[serde(skip)]
    pub sync_ns: Option<Nanos>,
    #[serde(skip)]
    pub blocking_copies: u64,
    #[serde(skip)]
    pub blocking_copy_ns: Option<Nanos>,
    #[serde(skip)]
    pub managed: ManagedUse,
}

/// By how much tracing is estimated to have made a process slower.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct TracingCost {
    pub cost_ns: Nanos,
    /// Of the recorded time.
    pub share: Option<Share>,
    /// It is the host's time, and how much of that the GPU's work hid is not known.
    pub is_upper_bound: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub message: String,
    pub advice: &'static str,
    /// The time that it took in the traced run.
    pub cost_ns: Nanos,
    /// That time's part of its loop's, in the process that it costs most.
    pub share: Option<Share>,
    pub count: u64,
    pub source: Option<Source>,
    /// When its worst case began, from the start of the run.
    pub at_ns: Option<Nanos>,
    /// By how much an untraced run would be shorter if it were mended, after the findings before it.
    pub saving_ns: Option<Nanos>,
    /// The same for one step, where each step has it.
    pub step_saving_ns: Option<Nanos>,
    /// `at_ns` on the clock that all the traces share.
    #[serde(skip)]
    pub moment: Option<Nanos>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// Figures are missing or uncertain.
    Warning,
    Info,
}

#[derive(Clone, Debug, Serialize)]
pub struct Note {
    pub level: Level,
    pub message: String,
    #[serde(skip)]
    pub is_on_throttling: bool,
}

/// A fraction of 1. JSON and CSV have it to six places.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Share(pub f64);

impl Share {
    /// `None` if the whole is 0.
    pub fn of(part: impl Into<u64>, whole: impl Into<u64>) -> Option<Self> {
        match whole.into() {
            0 => None,
            whole => Some(Self(part.into() as f64 / whole as f64)),
        }
    }
}

impl Serialize for Share {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64((self.0 * 1e6).round() / 1e6)
    }
}

/// Bytes a second. JSON and CSV have the whole number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate(pub f64);

impl Serialize for Rate {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.0 as u64)
    }
}

impl Report {
    pub fn has_gpu_work(&self) -> bool {
        self.why_empty.is_empty()
    }

    /// The tests, and then the work outside them.
    pub fn tests_and_the_rest(&self) -> impl Iterator<Item = &Test> {
        self.tests.iter().chain(&self.outside_tests)
    }

    /// The command, and how many traces there are if there are several.
    pub fn title(&self) -> String {
        let traces = counted(self.runs.len() as u64, "trace");
        let Some(Run { command: Some(words), .. }) = self.runs.first() else { return traces };
        if self.runs.iter().any(|run| run.command.as_ref() != Some(words)) {
            return traces;
        }
        let command = words.iter().map(|word| quoted(word.as_bytes())).collect::<Vec<_>>().join(" ");
        if self.runs.len() == 1 { command } else { format!("{traces} of {command}") }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn there_is_no_share_of_nothing() {
        assert_eq!([Share::of(Nanos(1), Nanos(4)), Share::of(Nanos(1), Nanos(0))], [Some(Share(0.25)), None]);
    }
}

//! Steps, and where their time goes.

use super::Source;
use gputrace_trace::units::{Bytes, Nanos};
use serde::{Deserialize, Serialize};

/// Why the GPU had nothing to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Cause {
    /// The host was outside the recorded calls for long, and not seen doing any of the next four.
    HostCode,
    DataLoading,
    Compilation,
    GarbageCollection,
    /// The thread was asleep, as when it waits for input.
    Waiting,
    /// The host waited here until the GPU ran dry, and then had to submit more.
    Synchronization,
    /// A short gap before a launch or a copy.
    Launching,
    /// The host was in a call that gives the GPU no work, or for long in a launch or a copy.
    DriverCall,
    /// The work had been submitted, and waited for a function that its stream ran on the host.
    HostCallback,
    /// Or for another stream, which may be another GPU's.
    OtherStream,
    /// Or for something else, such as another process.
    Queued,
    /// The gaps between the nodes of a graph.
    InsideGraph,
    /// What tracing is estimated to have added.
    Tracing,
    /// Only a sample was timed, which does not show the causes.
    Unknown,
}

impl Cause {
    /// Whether the host's own work is to blame.
    pub fn is_on_host(self) -> bool {
        use Cause::*;
        matches!(
            self,
            HostCode | DataLoading | Compilation | GarbageCollection | Waiting | Launching | DriverCall
        )
    }

    pub fn wording(self) -> &'static str {
        match self {
            Self::HostCode => "host code",
            Self::DataLoading => "loading data",
            Self::Compilation => "compiling",
            Self::GarbageCollection => "collecting garbage",
            Self::Waiting => "waiting for input or asleep",
            Self::Synchronization => "after waiting for the GPU",
            Self::Launching => "between launches",
            Self::DriverCall => "in a driver call",
            Self::HostCallback => "behind a host function",
            Self::OtherStream => "behind another stream",
            Self::Queued => "work held in its queue",
            Self::InsideGraph => "between a graph's nodes",
            Self::Tracing => "tracing itself, estimated",
            Self::Unknown => "for causes that are not known",
        }
    }
}

/// What a step holds besides the usual work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr, strum::FromRepr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Phase {
    WarmUp,
    Steady,
    /// It is slow, and compiles or runs a kernel for the first time.
    NewKernels,
    /// It is slow and copies much to the host.
    Checkpoint,
    /// It makes many more calls, as when an evaluation follows it.
    OtherWork,
    /// The program slept in it for far longer than a step takes.
    Pause,
    /// The GPU times of some of its work are missing.
    Untimed,
}

#[derive(Clone, Debug, Serialize)]
pub struct Idle {
    pub cause: Cause,
    pub ns: Nanos,
    pub source: Option<Source>,
    /// The time passed before that line, in code that was not seen.
    pub is_before: bool,
}

/// The busy and the idle times add up to the time that they are about.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Budget {
    /// `None`, with no idle times, if some work or some of its times may be missing.
    pub busy_ns: Option<Nanos>,
    /// The longest first.
    pub idle: Vec<Idle>,
}

/// From the first work of a process that has no steps to its last.
#[derive(Clone, Debug, Serialize)]
pub struct WholeBudget {
    pub pid: u32,
    pub duration_ns: Nanos,
    #[serde(flatten)]
    pub budget: Budget,
}

/// The totals of a loop's steady steps.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct StepWork {
    pub steps: u64,
    pub kernels: u64,
    pub kernel_ns: Option<Nanos>,
    /// Copied.
    pub bytes: Bytes,
    pub syncs: u64,
    pub allocations: u64,
}

/// One loop. Its times cover the steady steps.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Loop {
    /// After warm-up, the interrupted ones included.
    pub count: u64,
    pub mean_ns: Nanos,
    pub median_ns: Nanos,
    pub p99_ns: Nanos,
    /// Of the mean step.
    #[serde(flatten, skip_deserializing)]
    pub budget: Budget,
    pub slowest_ns: Nanos,
    pub slowest_step: u64,
    /// From the start of the run, as are all moments.
    pub slowest_at_ns: Nanos,
    pub start_ns: Nanos,
    pub warm_up_steps: u64,
    pub interrupted: u64,
    pub interrupted_ns: Nanos,
    pub steady: StepWork,
}

/// The chief loop of the process that spends most time in one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Steps {
    #[serde(flatten)]
    pub chief: Loop,
    pub pid: u32,
    /// When the first of its loops was done warming up. `None` if the trace lacks the start of the run.
    pub warm_up_ns: Option<Nanos>,
    pub other_loops: Vec<Loop>,
    /// In order of time. Only `--by step` has them.
    #[serde(skip_serializing_if = "Vec::is_empty", skip_deserializing)]
    pub each: Vec<Step>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// 1 for the chief loop, and then as in `other_loops`.
    #[serde(rename = "loop")]
    pub loop_number: u64,
    pub step: u64,
    pub phase: Phase,
    pub start_ns: Nanos,
    /// `None` for an untimed one.
    pub duration_ns: Option<Nanos>,
    pub busy_ns: Option<Nanos>,
    pub calls: u64,
}

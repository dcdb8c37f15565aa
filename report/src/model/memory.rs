//! Who held the memory, what leaked, and why it ran out.

use super::Source;
use crate::text::{counted, size, time};
use gputrace_trace::record::Space;
use gputrace_trace::units::{Bytes, Nanos};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    /// For the whole run, but for the children of tests.
    #[serde(flatten)]
    pub balance: Balance,
    /// Sentences on why the figures are partial.
    #[serde(default)]
    pub missing: Vec<String>,
    #[serde(skip_deserializing)]
    pub usage: Vec<Usage>,
    /// In the order of `usage`, and within each the largest first.
    #[serde(skip_deserializing)]
    pub holders: Vec<Holder>,
    #[serde(skip_deserializing)]
    pub growth: Vec<Growth>,
    /// How often an allocation found no room. The list has the latest few of each process.
    #[serde(skip_deserializing)]
    pub out_of_memory_count: u64,
    #[serde(skip_deserializing)]
    pub out_of_memory: Vec<OutOfMemory>,
}

/// The memory of a test, a range or a run. A figure is `None` where it is not known.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Balance {
    /// The most that was in use on the GPUs, above what was in use when it began.
    pub peak_bytes: Option<Bytes>,
    /// What it allocated and nothing ever freed.
    pub leaked_bytes: Option<Bytes>,
    /// The largest few of those, by line. A range has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub leaks: Vec<Leak>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leak {
    pub source: Option<Source>,
    pub bytes: Bytes,
}

/// One process's memory on one GPU, or its pinned or managed memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Location {
    pub pid: u32,
    #[serde(serialize_with = "label")]
    pub space: Space,
    /// Its ordinal in the process.
    pub device: Option<u32>,
}

/// As in "ran out of GPU memory".
pub fn memory_noun(space: Space) -> &'static str {
    match space {
        Space::Pinned => "pinned host memory",
        Space::Managed => "managed memory",
        _ => "GPU memory",
    }
}

fn label<S: serde::Serializer>(space: &Space, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(space.label())
}

/// What is held is in use or cached. What is in use is `None` where only an allocator's blocks are seen.
#[derive(Clone, Debug, Serialize)]
pub struct Usage {
    #[serde(flatten)]
    pub location: Location,
    pub peak_in_use_bytes: Option<Bytes>,
    pub peak_held_bytes: Bytes,
    /// When the most was in use, and how much was cached then.
    pub peak_at_ns: Option<Nanos>,
    pub cached_at_peak_bytes: Option<Bytes>,
    pub end_in_use_bytes: Option<Bytes>,
    pub cached_at_end_bytes: Option<Bytes>,
    /// The part of PyTorch's caching allocator, and that of the stream-ordered pools.
    pub pytorch: Option<AllocatorUsage>,
    pub pools: Option<AllocatorUsage>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct AllocatorUsage {
    pub peak_in_use_bytes: Bytes,
    pub peak_held_bytes: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum HolderKind {
    /// Straight from the driver.
    Allocations,
    /// From a stream-ordered pool.
    Pool,
    Tensors,
    /// Those that are followed only as a total.
    SmallTensors,
    /// Those of an allocator whose own allocations are not seen.
    Blocks,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct HolderName {
    pub source: Option<Source>,
    pub kind: HolderKind,
    pub allocator: Option<&'static str>,
}

impl HolderName {
    /// Its line, or else what it is.
    pub fn brief(&self) -> String {
        match (&self.source, self.kind) {
            (Some(source), _) => source.brief(),
            (None, HolderKind::SmallTensors) => "(tensors under 1 MiB)".into(),
            (None, HolderKind::Blocks) => {
                format!("(blocks of {}'s pool)", self.allocator.unwrap_or("an allocator"))
            }
            (None, _) => "(unknown)".into(),
        }
    }
}

/// The memory that one line has allocated.
#[derive(Clone, Debug, Serialize)]
pub struct Holder {
    #[serde(flatten)]
    pub name: HolderName,
    pub peak_bytes: Bytes,
    /// `None` if frees may have been lost.
    pub end_bytes: Option<Bytes>,
    /// How many allocations or tensors those are, where they are counted.
    pub peak_count: Option<u64>,
    pub end_count: Option<u64>,
    #[serde(flatten)]
    pub location: Location,
    /// Its memory by the innermost line of an installed package, such as a model's.
    pub inside: Vec<Holder>,
}

/// Memory that stays in use from step to step, and keeps growing.
#[derive(Clone, Debug, Serialize)]
pub struct Growth {
    #[serde(flatten)]
    pub location: Location,
    /// If not, the figures are of all that the process held, as only an allocator's blocks were seen.
    pub is_in_use: bool,
    pub from_bytes: Bytes,
    pub to_bytes: Bytes,
    /// When it began to grow, and for how long it did.
    pub start_ns: Nanos,
    pub duration_ns: Nanos,
    /// These are `None` where the steps are not known.
    pub steps: Option<u64>,
    pub bytes_per_step: Option<Bytes>,
    /// From the end of the run until its peak would be all that the GPU has.
    pub full_in_steps: Option<u64>,
    pub full_in_ns: Option<Nanos>,
    /// The largest few.
    pub holders: Vec<GrownHolder>,
}

impl Growth {
    /// Without its full stop.
    pub fn sentence(&self) -> String {
        let pace = match (self.bytes_per_step, self.steps) {
            (Some(each), Some(steps)) => format!("by {} a step for {}", size(each.0), counted(steps, "step")),
            _ => format!("for {}", time(self.duration_ns)),
        };
        let [from, to] = [self.from_bytes.0, self.to_bytes.0].map(size);
        let which = if self.is_in_use { "stays in use" } else { "the process holds" };
        format!("The {} that {which} grew {pace}, from {from} to {to}", memory_noun(self.location.space))
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct GrownHolder {
    #[serde(flatten)]
    pub name: HolderName,
    pub bytes: Bytes,
    pub bytes_per_step: Option<Bytes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ShortageCause {
    Growth,
    LargeRequest,
    Fragmentation,
    OtherProcess,
    /// The GPU had room, but the allocator may not use it.
    Limit,
    /// The program needs more at once than there is.
    WorkingSet,
    /// The trace does not show what was in use.
    Unknown,
}

/// An allocation that found no room.
#[derive(Clone, Debug, Serialize)]
pub struct OutOfMemory {
    #[serde(flatten)]
    pub location: Location,
    pub bytes: Bytes,
    pub source: Option<Source>,
    pub at_ns: Nanos,
    pub test: Option<String>,
    /// What the GPU had free.
    pub free_bytes: Option<Bytes>,
    /// The program went on, or ended well.
    pub recovered: bool,
    /// Only a process's last failure has it.
    #[serde(flatten)]
    pub shortage: Option<Shortage>,
}

/// The state in which memory ran out.
#[derive(Clone, Debug, Serialize)]
pub struct Shortage {
    pub cause: ShortageCause,
    pub held_bytes: Bytes,
    pub in_use_bytes: Option<Bytes>,
    /// What other processes and the driver had.
    pub outside_bytes: Option<Bytes>,
    /// The largest few, with what they had then as `peak_bytes`.
    pub holders: Vec<Holder>,
    pub growth: Option<Growth>,
    /// What it was, why, and what to do.
    pub message: String,
}

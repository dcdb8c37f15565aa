//! Chooses the kernels that keep their names in a trim. A program may never stop making new ones.

use crate::op::Subject;
use crate::snapshot::Snapshot;
use foldhash::HashSet;
use gputrace_trace::text::TextId;
use std::cmp::Reverse;

const KERNELS: usize = 4096;
/// What the rest are called.
pub const OTHER_KERNELS: &str = "(other kernels)";

pub struct KeptKernels {
    names: HashSet<TextId>,
    pub other: TextId,
}

impl KeptKernels {
    /// `other` is the id of [`OTHER_KERNELS`].
    pub fn new(Snapshot { passes, .. }: &Snapshot, other: TextId) -> Self {
        let mut kernels = Vec::from_iter(&passes.kernels.by_name);
        kernels.sort_by_cached_key(|&(&name, runs)| {
            let time = passes.estimates.of(Subject::Kernel(name), &runs.times).map(|estimate| estimate.total);
            (name != other, Reverse((time, runs.count)), name)
        });
        Self { names: kernels.into_iter().take(KERNELS).map(|(&name, _)| name).collect(), other }
    }

    pub fn name_for(&self, name: TextId) -> TextId {
        if self.names.contains(&name) { name } else { self.other }
    }
}

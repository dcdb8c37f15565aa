//! The peak and the leaks of each test.

use super::ledger::{Holder, Place};
use super::process::ProcessMemory;
use crate::metadata::{ProcessIndex, ProcessInfo};
use foldhash::HashMap;
use gputrace_trace::units::{Bytes, Time};

/// That of a test's own process. A child gives its memory back when it ends.
#[derive(Default)]
pub struct TestMemory {
    /// The most that memory in use rose by in one run.
    pub peak: Bytes,
    pub leaked: Vec<(ProcessIndex, Place, Holder, Bytes)>,
    pub is_peak_unknown: bool,
    pub are_leaks_unknown: bool,
}

/// What the scopes of one process did with its memory.
pub struct ScopesMemory<'a> {
    memory: &'a ProcessMemory,
    /// By the time of the scope.
    leaked: HashMap<Time, Vec<(ProcessIndex, Place, Holder, Bytes)>>,
    knows_use: bool,
    knows_leaks: bool,
}

impl<'a> ScopesMemory<'a> {
    pub fn new(process: &ProcessInfo, memory: &'a ProcessMemory) -> Self {
        let mut leaked = HashMap::<_, Vec<_>>::default();
        for live in memory.live() {
            if let Some((scope, _)) = live.origin {
                leaked.entry(scope).or_default().push((process.index, live.place, live.holder, live.bytes));
            }
        }
        Self {
            memory,
            leaked,
            knows_use: memory.knows_gpu_use(process),
            knows_leaks: memory.knows_leaks(process),
        }
    }

    pub fn add_to(&mut self, totals: &mut TestMemory, scope: Time) {
        totals.peak = totals.peak.max(self.memory.spans.rise_in_scope(scope));
        totals.leaked.extend(self.leaked.remove(&scope).unwrap_or_default());
        totals.is_peak_unknown |= !self.knows_use;
        totals.are_leaks_unknown |= !self.knows_leaks;
    }
}

//! When each process settled down, whether or not it has steps.
//!
//! That is the start of the longest stretch of calls in which nothing happens for the first time: no new kernel,
//! function or kind of copy.

use super::Pass;
use crate::attribute::Event;
use crate::metadata::PerProcess;
use foldhash::HashSet;
use gputrace_trace::record::Call;
use gputrace_trace::units::Time;

const SLICES: usize = 128;

/// Some calls in a row.
#[derive(Clone, Copy, Default)]
struct Slice {
    start: Time,
    calls: u64,
    has_something_new: bool,
}

/// The calls of one process.
#[derive(Clone, Default)]
pub struct History {
    /// The kind of each call so far.
    kinds: HashSet<u64>,
    slices: Vec<Slice>,
    /// A slice is full at two to this power of calls.
    scale: u32,
}

pub type Settling = PerProcess<History>;

impl Pass for Settling {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        if event.ran
            && !event.process.is_sampled()
            && event.selection.keeps_stretches_whole()
            && let Some(call) = event.op.own_call()
        {
            self[event.process.index].add(event.op.work.kind(&call), &call);
        }
    }
}

impl History {
    #[inline(always)]
    fn add(&mut self, kind: u64, call: &Call) {
        if self.slices.last().is_none_or(|slice| slice.calls >= 1 << self.scale) {
            self.begin_slice(call.start);
        }
        let Some(slice) = self.slices.last_mut() else { return };
        slice.calls += 1;
        if !self.kinds.contains(&kind) {
            self.kinds.insert(kind);
            slice.has_something_new = true;
        }
    }

    #[cold]
    fn begin_slice(&mut self, start: Time) {
        if self.slices.len() == SLICES {
            let merged = |pair: &[Slice]| Slice {
                start: pair[0].start,
                calls: pair[0].calls + pair[1].calls,
                has_something_new: pair[0].has_something_new || pair[1].has_something_new,
            };
            self.slices = self.slices.chunks(2).map(merged).collect();
            self.scale += 1;
        }
        self.slices.push(Slice { start, ..Slice::default() });
    }

    pub fn settled(&self) -> Option<Time> {
        let stretches =
            self.slices.split(|slice| slice.has_something_new).filter(|stretch| !stretch.is_empty());
        Some(stretches.rev().max_by_key(|stretch| stretch.len())?[0].start)
    }
}

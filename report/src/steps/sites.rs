//! Numbers the sites of a process's calls.

use crate::op::{Op, Work};
use foldhash::{HashMap, HashSet};
use gputrace_trace::record::Call;
use gputrace_trace::units::{Nanos, StackId};

/// A kernel was interrupted if it takes this many times as long as it has before, and this much longer.
const SLOWER: u64 = 8;
const TIME_SLICE: Nanos = Nanos(1_000_000);

/// Calls have the same site if they do the same thing from the same stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site(u32);

impl Site {
    /// The beginning of a range that `--step-range` names.
    pub const STEP_RANGE: Self = Self(0);
}

#[derive(Clone, Copy)]
struct Known {
    site: Site,
    /// The width of its latest grid, and the least time that it has taken with that.
    grid: u32,
    least: Nanos,
}

pub struct Sighting {
    pub site: Site,
    pub is_new_kernel: bool,
    /// By how much a kernel that seems to have been interrupted took too long.
    pub lost: Option<Nanos>,
}

#[derive(Clone, Default)]
pub struct Sites {
    known: HashMap<(u64, StackId), Known>,
    kernels: HashSet<u64>,
}

impl Sites {
    #[inline(always)]
    pub fn see(&mut self, op: &Op, call: &Call, stack: StackId) -> Sighting {
        let kind = op.work.kind(call);
        let (grid, time) = match (op.work, op.gpu_time()) {
            (Work::Kernel { grid, .. }, Some(time)) => (grid.x, time),
            _ => (0, Nanos(0)),
        };
        let Some(known) = self.known.get_mut(&(kind, stack)) else {
            let site = Site(self.known.len() as u32 + 1);
            self.known.insert((kind, stack), Known { site, grid, least: time });
            let is_new_kernel = matches!(op.work, Work::Kernel { .. }) && self.kernels.insert(kind);
            return Sighting { site, is_new_kernel, lost: None };
        };
        if known.grid != grid || time < known.least {
            (known.grid, known.least) = (grid, time);
        }
        let lost = time.saturating_sub(known.least);
        let is_interrupted = lost >= TIME_SLICE && time.0 / SLOWER >= known.least.0;
        Sighting {
            site: known.site,
            is_new_kernel: false,
            lost: if is_interrupted { Some(lost) } else { None },
        }
    }
}

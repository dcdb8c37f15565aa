//! Groups copies by their size and the kernel before them, which tells where in a program they are made.

use super::Pass;
use crate::attribute::Event;
use crate::op::Work;
use foldhash::HashMap;
use gputrace_trace::record::Direction;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, Nanos};

/// Beyond this many groups, further copies are grouped by their direction alone.
const GROUPS: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CopySite {
    pub direction: Direction,
    /// `None` for the copies that found no group.
    pub size: Option<Bytes>,
    /// The last kernel that the process had launched.
    pub after: Option<TextId>,
}

#[derive(Clone, Default)]
pub struct SiteTotals {
    pub count: u64,
    pub bytes: Bytes,
    pub timed: u64,
    pub time: Nanos,
}

#[derive(Clone, Default)]
pub struct Copies {
    pub by_site: HashMap<CopySite, SiteTotals>,
}

impl Pass for Copies {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        let Work::Transfer(transfer) = event.op.work else { return };
        if transfer.is_memset() || !event.ran {
            return;
        }
        let mut site =
            CopySite { direction: transfer.direction, size: Some(transfer.bytes), after: event.last_kernel };
        if self.by_site.len() >= GROUPS && !self.by_site.contains_key(&site) {
            site = CopySite { size: None, after: None, ..site };
        }
        let totals = self.by_site.entry(site).or_default();
        totals.count += 1;
        totals.bytes += transfer.bytes;
        if let Some(time) = event.op.gpu_time() {
            totals.timed += 1;
            totals.time += time;
        }
    }
}

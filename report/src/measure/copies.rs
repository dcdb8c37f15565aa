//! Groups copies by their size and the kernel before them, which tells where in a program they are made.

use super::grow;
use crate::read::{Op, Work};
use foldhash::HashMap;
use gputrace_trace::record::Direction;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, Nanos};

/// Beyond this many groups, further copies are grouped by their direction alone.
const GROUPS: usize = 1 << 14;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    pub direction: Direction,
    /// `None` for the copies that found no group.
    pub size: Option<Bytes>,
    /// The last kernel that the process had launched.
    pub after: Option<TextId>,
}

#[derive(Default)]
pub struct Group {
    pub count: u64,
    pub bytes: u64,
    pub timed: u64,
    pub time: Nanos,
}

#[derive(Default)]
pub struct CopySites(pub HashMap<Site, Group>);

impl CopySites {
    pub fn add(&mut self, op: &Op, after: Option<TextId>) {
        let Work::Transfer(it) = op.work else { return };
        if it.direction == Direction::Memset {
            return;
        }
        let own = Site { direction: it.direction, size: Some(it.bytes), after };
        let has_room = self.0.len() < GROUPS || self.0.contains_key(&own);
        let group =
            self.0.entry(if has_room { own } else { Site { size: None, after: None, ..own } }).or_default();
        group.count += 1;
        grow(&mut group.bytes, it.bytes.0);
        if let Some(gpu) = op.gpu {
            group.timed += 1;
            grow(&mut group.time.0, gpu.duration.0);
        }
    }
}

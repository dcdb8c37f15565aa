//! By how much the memory in use rose during each test and range.

use foldhash::HashMap;
use gputrace_trace::units::{Bytes, Time};

#[derive(Clone, Default)]
pub struct Spans {
    /// The GPU memory and the managed memory that the process has in use.
    level: Bytes,
    /// The rises that no later one has reached, so their levels fall.
    rises: Vec<(Time, Bytes)>,
    /// The level at which each open range began, by its id, unless that was 0.
    open: HashMap<u64, Bytes>,
    /// The level at which each scope began and its highest, by the scope's time.
    scopes: HashMap<Time, (Bytes, Bytes)>,
}

impl Spans {
    /// `scope` is that of the operation, if it is selected.
    pub(super) fn set_level(&mut self, level: Bytes, time: Time, scope: Option<Time>) {
        let before = std::mem::replace(&mut self.level, level);
        if let Some(scope) = scope {
            let (_, highest) = self.scopes.entry(scope).or_insert((before, before));
            *highest = level.max(*highest);
        }
        if level > before {
            while self.rises.pop_if(|(_, earlier)| *earlier <= level).is_some() {}
            self.rises.push((time, level));
        }
    }

    /// Takes back what was counted above `level`, which has turned out to be a cache.
    pub(super) fn restart(&mut self, level: Bytes) {
        let excess = self.level.saturating_sub(level);
        let before = std::mem::replace(&mut self.level, level);
        self.rises.retain(|&(_, rise)| rise > before);
        for start in self.open.values_mut() {
            *start = level.min(*start);
        }
        for (start, highest) in self.scopes.values_mut().filter(|(_, highest)| *highest == before) {
            *highest = highest.saturating_sub(excess);
            *start = level.min(*start);
        }
    }

    #[inline]
    pub(super) fn begin_range(&mut self, id: u64) {
        if self.level.0 > 0 {
            self.open.insert(id, self.level);
        }
    }

    /// Forgets the range, and gives the level at which it began.
    #[inline]
    pub(super) fn end_range(&mut self, id: u64) -> Bytes {
        if self.open.is_empty() { Bytes(0) } else { self.open.remove(&id).unwrap_or_default() }
    }

    pub(super) fn highest_since(&self, start: Time) -> Bytes {
        let later = self.rises.partition_point(|&(time, _)| time < start);
        self.rises.get(later).map_or(Bytes(0), |&(_, level)| level)
    }

    pub fn rise_in_scope(&self, scope: Time) -> Bytes {
        self.scopes.get(&scope).map_or(Bytes(0), |&(start, highest)| highest.saturating_sub(start))
    }
}

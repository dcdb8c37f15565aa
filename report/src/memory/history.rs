//! The least that each holder had in each stretch of a process's run.
//!
//! What a step allocates and frees again is in no such floor, so a floor that rises is memory that is kept.
//! Stretches have equal numbers of operations, as a loop may take far less time than its set-up.

use super::ledger::{Amount, Holder, Place};
use gputrace_trace::units::Time;

const STRETCHES: usize = 256;

pub type Floors = Vec<((Place, Holder), Amount)>;

#[derive(Clone, Default)]
pub struct Stretch {
    pub began: Time,
    /// In the order of their keys, and without those that are 0.
    pub floors: Floors,
}

impl Stretch {
    pub fn floor(&self, key: (Place, Holder)) -> Amount {
        let position = self.floors.binary_search_by_key(&key, |&(key, _)| key);
        position.map(|position| self.floors[position].1).unwrap_or_default()
    }

    /// One stretch for several in a row.
    pub fn joined(stretches: &[Self]) -> Self {
        let mut joined = stretches.first().cloned().unwrap_or_default();
        joined.floors.retain_mut(|(key, floor)| {
            *floor = stretches[1..].iter().fold(*floor, |floor, later| floor.min(later.floor(*key)));
            floor.bytes.0 > 0
        });
        joined
    }
}

#[derive(Clone)]
pub struct History {
    pub stretches: Vec<Stretch>,
    /// How many operations each has.
    pub width: u64,
    /// These two are about the stretch that is under way.
    operations: u64,
    pub began: Time,
}

impl Default for History {
    fn default() -> Self {
        Self { stretches: Vec::new(), width: 2, operations: 0, began: Time(0) }
    }
}

impl History {
    /// Counts an operation. True if it is time to end the stretch.
    #[inline(always)]
    pub(super) fn count(&mut self) -> bool {
        self.operations += 1;
        self.operations >= self.width
    }

    pub(super) fn end_stretch(&mut self, time: Time, mut floors: Floors) {
        floors.sort_unstable_by_key(|&(key, _)| key);
        let began = std::mem::replace(&mut self.began, time);
        self.operations = 0;
        // What came before the first stretch is set-up, or the state that a trim restates.
        if began.0 != 0 {
            self.push(Stretch { began, floors });
        }
    }

    fn push(&mut self, stretch: Stretch) {
        self.stretches.push(stretch);
        if self.stretches.len() == STRETCHES {
            self.stretches = self.stretches.chunks(2).map(Stretch::joined).collect();
            self.width = self.width.saturating_mul(2);
        }
    }

    /// Adds a floor of a stretch that a trim has removed. They come in order.
    pub(super) fn restore(&mut self, began: Time, width: u64, key: (Place, Holder), floor: Amount) {
        if self.stretches.last().is_none_or(|last| last.began != began) {
            self.width = width.max(self.width);
            self.push(Stretch { began, floors: Vec::new() });
        }
        if let Some(last) = self.stretches.last_mut()
            && floor.bytes.0 > 0
            && last.floors.last().is_none_or(|&(before, _)| before < key)
        {
            last.floors.push((key, floor));
        }
    }

    /// Those that lie wholly between the two moments.
    pub fn between(&self, from: Time, to: Time) -> &[Stretch] {
        let first = self.stretches.partition_point(|stretch| stretch.began < from);
        let begun = self.stretches.partition_point(|stretch| stretch.began <= to);
        let ended = if self.began <= to && self.began.0 != 0 { begun } else { begun.saturating_sub(1) };
        self.stretches.get(first..ended).unwrap_or_default()
    }
}

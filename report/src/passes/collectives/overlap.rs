//! Finds the part of each communication kernel during which its process ran no other kernel on that GPU.

use super::totals::RowIndex;
use crate::correlate::CLOCK_ERROR;
use crate::stats::merge_intervals;
use gputrace_trace::units::{Nanos, Time};

/// How many kernels are held before those that are past are settled.
const HELD: usize = 1 << 12;

#[derive(Clone, Default)]
pub struct Overlap {
    compute: Vec<(Time, Time)>,
    communication: Vec<(Time, Time, RowIndex)>,
    /// How many of both the last settling left.
    left: usize,
}

impl Overlap {
    /// `row` is `None` for a compute kernel. True if it is time to settle.
    #[inline]
    pub fn add(&mut self, start: Time, end: Time, row: Option<RowIndex>) -> bool {
        match row {
            Some(row) => self.communication.push((start, end, row)),
            None => self.compute.push((start, end)),
        }
        self.compute.len() + self.communication.len() >= HELD.max(2 * self.left)
    }

    /// Gives `exposed` that time of each kernel that no call from `now` on can overlap.
    pub fn settle(&mut self, now: Time, mut exposed: impl FnMut(RowIndex, Nanos)) {
        let past = Time(now.0.saturating_sub(CLOCK_ERROR.0));
        merge_intervals(&mut self.compute);
        // Each interval with the time that those before it cover.
        let sums = self
            .compute
            .iter()
            .scan(Nanos(0), |sum, &(start, end)| Some(std::mem::replace(sum, *sum + end.since(start))));
        let sums = Vec::from_iter(sums);
        let covered_by = |time: Time| {
            let last = self.compute.partition_point(|&(start, _)| start < time).checked_sub(1);
            last.map_or(Nanos(0), |last| {
                sums[last] + self.compute[last].1.min(time).since(self.compute[last].0)
            })
        };
        for (start, end, row) in self.communication.extract_if(.., |&mut (_, end, _)| end <= past) {
            exposed(row, end.since(start).saturating_sub(covered_by(end).saturating_sub(covered_by(start))));
        }
        let needed = self.communication.iter().map(|&(start, ..)| start).fold(past, Time::min);
        self.compute.retain(|&(_, end)| end > needed);
        self.left = self.compute.len() + self.communication.len();
    }
}

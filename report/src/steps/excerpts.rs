//! Keeps a few early and a few late steps of a loop, call by call.

use super::budget::Budget;
use super::submissions::Submission;
use super::timeline::Timeline;
use std::ops::Range;

/// An excerpt is full once it has any of these numbers of steps, with so many calls.
const ENOUGH: [(u64, usize); 4] = [(64, 0), (16, 1 << 11), (6, 1 << 13), (1, 1 << 16)];
/// A new one is begun each time that the loop has grown by this part.
const GROWTH: u64 = 8;

/// Steady steps in a row.
#[derive(Clone, Default)]
pub struct Excerpt {
    pub steps: u64,
    pub calls: Vec<Submission>,
    pub budget: Budget,
}

#[derive(Clone, Default)]
pub struct Excerpts {
    first: Option<Excerpt>,
    last: Option<Excerpt>,
    growing: Excerpt,
    steps: u64,
    /// The step with which the next one begins.
    next: u64,
}

impl Excerpts {
    /// Takes each steady step.
    pub fn add(&mut self, timeline: &Timeline, calls: &Range<usize>) {
        self.steps += 1;
        if self.steps < self.next {
            return;
        }
        let growing = &mut self.growing;
        growing.steps += 1;
        growing.calls.extend_from_slice(timeline.submissions(calls));
        growing.budget.add(timeline, calls);
        if ENOUGH.iter().any(|&(steps, calls)| growing.steps >= steps && growing.calls.len() >= calls) {
            let slot = if self.first.is_none() { &mut self.first } else { &mut self.last };
            *slot = Some(std::mem::take(growing));
            self.next = self.steps + self.steps / GROWTH;
        }
    }

    /// No more steps will come.
    pub fn shrink(&mut self) {
        if self.last.is_some() {
            self.growing = Excerpt::default();
        }
        for excerpt in self.first.iter_mut().chain(&mut self.last).chain([&mut self.growing]) {
            excerpt.calls.shrink_to_fit();
        }
    }

    /// The first, and the last if there is another.
    pub fn ends(&self) -> impl Iterator<Item = &Excerpt> {
        let growing = Some(&self.growing).filter(|growing| growing.steps > 0);
        self.first.iter().chain(self.last.as_ref().or(growing))
    }
}

//! How the steps of a loop change over a run.

use gputrace_trace::units::{Nanos, Time};

const STRETCHES: usize = 64;

/// Some steady steps in a row.
#[derive(Clone, Copy, Default)]
pub struct Stretch {
    pub began: Time,
    pub steps: u64,
    pub time: Nanos,
    pub busy: Nanos,
}

impl Stretch {
    fn merge(&mut self, later: &Self) {
        self.steps += later.steps;
        self.time += later.time;
        self.busy += later.busy;
    }
}

/// All but the last of its stretches have the same number of steps.
#[derive(Clone, Default)]
pub struct Trend {
    pub stretches: Vec<Stretch>,
    /// That number is two to this power.
    scale: u32,
}

impl Trend {
    pub fn whole(&self) -> Stretch {
        let mut whole = Stretch::default();
        self.stretches.iter().for_each(|stretch| whole.merge(stretch));
        whole
    }

    pub fn add(&mut self, step: Stretch) {
        if let Some(last) = self.stretches.last_mut().filter(|last| last.steps < 1 << self.scale) {
            return last.merge(&step);
        }
        if self.stretches.len() == STRETCHES {
            let merged = |pair: &[Stretch]| {
                let mut first = pair[0];
                first.merge(&pair[1]);
                first
            };
            self.stretches = self.stretches.chunks(2).map(merged).collect();
            self.scale += 1;
        }
        self.stretches.push(step);
    }
}

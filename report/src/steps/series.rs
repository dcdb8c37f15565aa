//! The times of a loop's steps over the run, in bounded room.

use super::totals::Step;
use crate::model::Phase;

const POINTS: usize = 1 << 10;

/// The steps after warm-up. Once there are too many, it has the slowest of each two, of each four, and so on.
#[derive(Clone, Default)]
pub struct StepSeries {
    pub steps: Vec<Step>,
    seen: usize,
    halvings: u32,
}

fn slower(one: Step, other: Step) -> Step {
    if other.time > one.time { other } else { one }
}

impl StepSeries {
    /// How many steps each stands for.
    pub fn stride(&self) -> usize {
        1 << self.halvings
    }

    pub fn add(&mut self, step: Step) {
        if matches!(step.phase, Phase::WarmUp | Phase::Untimed) {
            return;
        }
        if self.seen == POINTS * self.stride() {
            self.steps = self.steps.chunks_exact(2).map(|pair| slower(pair[0], pair[1])).collect();
            self.halvings += 1;
        }
        match self.steps.get_mut(self.seen >> self.halvings) {
            Some(kept) => *kept = slower(*kept, step),
            None => self.steps.push(step),
        }
        self.seen += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gputrace_trace::units::{Nanos, Time};

    #[test]
    fn a_slow_step_survives_any_number_of_others() {
        let mut series = StepSeries::default();
        for number in 0..100_000 {
            let time = Nanos(if number == 777 { 9 } else { 1 });
            series.add(Step {
                phase: Phase::Steady,
                began: Time(number),
                time,
                idle: time,
                expected: None,
                calls: 1,
            });
        }
        let slow =
            Vec::from_iter(series.steps.iter().filter(|step| step.time.0 == 9).map(|step| step.began.0));
        assert_eq!((series.steps.len(), series.stride(), slow), (782, 128, vec![777]));
    }
}

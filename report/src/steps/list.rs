//! Every step of a loop, in about ten bytes each. A loop of tiny steps can have many millions.

use super::totals::Step;
use crate::model::Phase;
use gputrace_trace::units::{Nanos, Time};

#[derive(Clone, Default)]
pub struct StepList {
    /// Six numbers for each step, in LEB128.
    bytes: Vec<u8>,
    last_began: Time,
}

impl StepList {
    pub fn push(&mut self, step: Step) {
        let since_last = step.began.0.wrapping_sub(std::mem::replace(&mut self.last_began, step.began).0);
        let expected = step.expected.map_or(0, |time| time.0.saturating_add(1));
        for number in [step.phase as u64, since_last, step.time.0, step.idle.0, expected, step.calls] {
            // Writing to a vector cannot fail.
            let _ = leb128::write::unsigned(&mut self.bytes, number);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Step> {
        let (mut rest, mut began) = (&self.bytes[..], Time(0));
        std::iter::from_fn(move || {
            let mut next = || leb128::read::unsigned(&mut rest).ok();
            let phase = Phase::from_repr(next()? as usize)?;
            began.0 = began.0.wrapping_add(next()?);
            let (time, idle) = (Nanos(next()?), Nanos(next()?));
            Some(Step {
                phase,
                began,
                time,
                idle,
                expected: next()?.checked_sub(1).map(Nanos),
                calls: next()?,
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_come_back_as_they_were_even_out_of_order() {
        let fields = |step: Step| (step.phase, step.began, step.time, step.idle, step.expected, step.calls);
        let steps =
            [(Phase::WarmUp, u64::MAX, None), (Phase::Untimed, 7, Some(0)), (Phase::Steady, 300, Some(129))]
                .map(|(phase, began, expected)| Step {
                    phase,
                    began: Time(began),
                    time: Nanos(began / 2),
                    idle: Nanos(began / 3),
                    expected: expected.map(Nanos),
                    calls: began % 1000,
                });
        let mut list = StepList::default();
        steps.into_iter().for_each(|step| list.push(step));
        assert_eq!(Vec::from_iter(list.iter().map(fields)), steps.map(fields));
    }
}

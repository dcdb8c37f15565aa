//! Starts and stops a run's recording as `--delay` and `--duration` say.

use crate::control::{Control, SETTLING, SwitchState};
use crate::options::{Options, Period};
use gputrace_trace::units::Time;

pub struct Scheduler {
    delay: Option<Period>,
    /// It counts from each start.
    duration: Option<Period>,
    started: Time,
    /// The latest stop whose summary was due.
    summarized: Option<SwitchState>,
}

impl Scheduler {
    pub fn new(options: &Options, started: Time) -> Self {
        Self { delay: options.delay, duration: options.duration, started, summarized: None }
    }

    /// Switches recording if that is due. True, once for each stop, when its summary is due.
    pub fn poll(&mut self, control: &Control, now: Time) -> bool {
        let state = control.state();
        if self.next_switch(state).is_some_and(|due| due <= now) {
            control.switch(!state.is_on(), now);
        }
        let has_stopped = !state.is_on() && !self.is_initial(state) && now.since(state.since()) >= SETTLING;
        if !has_stopped || self.summarized == Some(state) {
            return false;
        }
        self.summarized = Some(state);
        true
    }

    /// Whether nothing has been recorded since the latest summary.
    pub fn is_summarized(&self, control: &Control) -> bool {
        self.summarized == Some(control.state())
    }

    fn is_initial(&self, state: SwitchState) -> bool {
        state.since() <= self.started
    }

    fn next_switch(&self, state: SwitchState) -> Option<Time> {
        if state.is_on() {
            Some(state.since().max(self.started) + self.duration?.0)
        } else if self.is_initial(state) {
            Some(self.started + self.delay?.0)
        } else {
            None
        }
    }
}

//! What the launcher does besides draining while the program runs.

use super::bulletins::Bulletins;
use super::telemetry::Sampler;
use crate::cli::Tracing;
use gputrace_report::trim::Trimmer;
use gputrace_trace::control::{Conductor, Control};
use gputrace_trace::drain::RunDrain;
use gputrace_trace::folder::RunFolders;
use gputrace_trace::output::Output;
use gputrace_trace::settings::{self, Period, Schedule};
use gputrace_trace::units::{Key, Time};

pub struct Attendant<'a> {
    output: &'a Output,
    run: Key,
    is_quiet: bool,
    hang_after: Option<Period>,
    control: Option<Control>,
    conductor: Conductor,
    sampler: Option<Sampler>,
    trimmer: Option<Trimmer>,
    bulletins: Bulletins,
}

impl<'a> Attendant<'a> {
    pub fn new(
        tracing: &Tracing,
        folders: &RunFolders,
        output: &'a Output,
        started: Time,
    ) -> Result<Self, String> {
        // The processes complain of bad variables themselves.
        let variables = Schedule::from_variables(&mut Vec::new());
        let schedule = Schedule {
            is_paused: tracing.paused || variables.is_paused,
            delay: tracing.delay.or(variables.delay),
            duration: tracing.duration.or(variables.duration),
        };
        let control = Control::create(folders, &schedule, started);
        if control.is_none() && (schedule.starts_paused() || schedule.duration.is_some()) {
            return Err(
                "cannot pause or stop recording: /dev/shm and the temporary folder take no mapped file"
                    .into(),
            );
        }
        Ok(Self {
            output,
            run: folders.run,
            is_quiet: super::is_quiet(tracing) || super::is_silent_rank(tracing),
            hang_after: tracing
                .hang_after
                .or_else(|| settings::parsed(settings::HANG_AFTER, &mut Vec::new())),
            control,
            conductor: Conductor::new(schedule, started),
            sampler: None,
            trimmer: tracing
                .max_size
                .or_else(|| settings::parsed(settings::MAX_SIZE, &mut Vec::new()))
                .map(|it| Trimmer::new(it.0)),
            bulletins: Bulletins::default(),
        })
    }

    pub fn poll(&mut self, drain: &mut RunDrain<'_>) {
        let Self { output, control, conductor, bulletins, .. } = self;
        if self.hang_after.is_some_and(|limit| drain.reports_stall(limit.0)) {
            bulletins.issue(&output.path, gputrace_report::state);
        }
        if control.as_ref().is_some_and(|it| conductor.poll(it, Time::now(), || drain.flush()))
            && !self.is_quiet
        {
            bulletins.issue(&output.path, gputrace_report::summary_so_far);
        }
        match self.trimmer.as_mut().map(|trimmer| trimmer.poll(output)) {
            // It was writing to the old file.
            Some(Ok(true)) => self.sampler = None,
            Some(Err(error)) => crate::say(format!("cannot keep the trace to --max-size: {error}")),
            _ => {}
        }
        // Samples from a pause would say nothing about the work in the trace.
        if drain.has_seen_a_ring && control.as_ref().is_none_or(|it| it.position().is_on()) {
            self.sampler.get_or_insert_with(|| Sampler::start(output, self.run)).check(output);
        } else {
            self.sampler = None;
        }
    }

    /// Whether the summary of all that was recorded has been printed.
    pub fn finish(mut self, drain: &mut RunDrain<'_>) -> bool {
        self.sampler = None;
        if let Some(trimmer) = &mut self.trimmer
            && let Err(error) = drain.flush().and_then(|_| trimmer.finish(self.output))
        {
            crate::say(format!("cannot keep the trace to --max-size: {error}"));
        }
        self.control.as_ref().is_some_and(|control| self.conductor.is_summarized(control))
    }
}

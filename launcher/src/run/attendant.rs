//! What the launcher does besides draining while the program runs.

use super::bulletins::Bulletins;
use super::telemetry::Sampler;
use crate::cli::Tracing;
use gputrace_collect::duties::{Duties, Notice};
use gputrace_trace::control::Control;
use gputrace_trace::drain::RunDrain;
use gputrace_trace::folder::RunFolders;
use gputrace_trace::output::Output;
use gputrace_trace::settings::{self, Schedule};
use gputrace_trace::units::{Key, Time};

pub struct Attendant<'a> {
    output: &'a Output,
    run: Key,
    control: Option<Control>,
    duties: Duties,
    sampler: Option<Sampler>,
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
        let hang_after =
            tracing.hang_after.or_else(|| settings::parsed(settings::HANG_AFTER, &mut Vec::new()));
        let max_size = tracing.max_size.or_else(|| settings::parsed(settings::MAX_SIZE, &mut Vec::new()));
        let is_quiet = super::is_quiet(tracing) || super::is_silent_rank(tracing);
        let duties = Duties::new(schedule, started, hang_after, max_size, is_quiet);
        Ok(Self { output, run: folders.run, control, duties, sampler: None, bulletins: Bulletins::default() })
    }

    pub fn poll(&mut self, drain: &mut RunDrain<'_>) {
        let Self { output, control, .. } = self;
        self.duties.poll(drain, output, control.as_ref(), |notice| match notice {
            Notice::Print(bulletin) => self.bulletins.issue(&output.path, bulletin),
            Notice::Warn(warning) => crate::say(warning),
            // It was writing to the old file.
            Notice::Trimmed => self.sampler = None,
        });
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
        self.duties.finish(drain, self.output).unwrap_or_else(crate::say);
        self.duties.is_summarized(self.control.as_ref())
    }
}

//! The time that the figures are about, where pauses, a trim or a filter leave only a part of the run.

use super::Pass;
use crate::attribute::{Event, Selection};
use crate::metadata::{Metadata, ProcessInfo, RunInfo};
use crate::stats::IntervalSet;
use gputrace_trace::units::Nanos;

#[derive(Clone, Default)]
pub struct RecordedTime {
    stretches: Option<IntervalSet>,
}

#[inline(always)]
fn is_partial(run: &RunInfo, process: &ProcessInfo, selection: &Selection) -> bool {
    run.detail_from.is_some() || !process.windows.is_empty() || selection.limits_time()
}

impl RecordedTime {
    /// `None` if the figures are about the whole run.
    pub fn part(&self) -> Option<Nanos> {
        self.stretches.as_ref().map(|stretches| stretches.total().unwrap_or_default())
    }
}

impl Pass for RecordedTime {
    /// The GPU may finish work well after the stretch that it was submitted in.
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        let run = event.run();
        if is_partial(run, event.process, event.selection)
            && let (Some(start), Some(gpu)) = (event.op.time(), event.op.gpu)
        {
            self.stretches.get_or_insert_default().add(run.unix_time(start), run.unix_time(gpu.end()));
        }
    }

    fn finish(&mut self, metadata: &Metadata, selection: &Selection) {
        for process in &metadata.processes {
            let run = metadata.run(process.run);
            if !is_partial(run, process, selection) {
                continue;
            }
            let stretches = self.stretches.get_or_insert_default();
            let Some((began, ended)) = run.extent else { continue };
            let earliest =
                run.detail_from.unwrap_or_default().max(began + selection.from.unwrap_or_default());
            for (start, end) in process.recorded(began, ended) {
                let start = start.max(earliest);
                let end = selection.to.map_or(end, |to| end.min(began + to)).max(start);
                stretches.add(run.unix_time(start), run.unix_time(end));
            }
        }
    }
}

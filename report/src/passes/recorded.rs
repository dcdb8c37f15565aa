//! The time that the figures are about, where pauses, a trim or a filter leave only a part of the run.

use super::Pass;
use crate::attribute::{Event, Selection};
use crate::metadata::{Metadata, ProcessIndex, ProcessInfo, RunInfo};
use crate::stats::{IntervalSet, LastKeyCache};
use gputrace_trace::units::{Nanos, Time};

#[derive(Clone, Default)]
pub struct RecordedTime {
    /// From the first call to the end of the last work, by how often the process had paused or resumed.
    work: LastKeyCache<(ProcessIndex, usize), (Time, Time)>,
    part: Option<Nanos>,
}

#[inline(always)]
fn is_partial(run: &RunInfo, process: &ProcessInfo, selection: &Selection) -> bool {
    run.detail_from.is_some() || !process.windows.is_empty() || selection.limits_time()
}

/// The stretches in which the calls of `process` were recorded and pass `--from` and `--to`.
fn stretches(run: &RunInfo, process: &ProcessInfo, selection: &Selection) -> Vec<(Time, Time)> {
    let Some((began, ended)) = run.extent else { return Vec::new() };
    let is_trimmed_away =
        process.end.is_some_and(|end| end.ended.0 != 0 && Some(end.ended) <= run.detail_from);
    if is_trimmed_away {
        return Vec::new();
    }
    let earliest = run.detail_from.unwrap_or_default().max(began + selection.from.unwrap_or_default());
    let earliest = earliest.max(selection.warm_up_ends[process.index]);
    let clipped = process.recorded(began, ended).into_iter().map(|(start, end)| {
        let start = start.max(earliest);
        let end = selection.to.map_or(end, |to| end.min(began + to)).max(start);
        (run.unix_time(start), run.unix_time(end))
    });
    clipped.collect()
}

impl RecordedTime {
    /// `None` if the figures are about the whole run.
    pub fn part(&self) -> Option<Nanos> {
        self.part
    }
}

impl Pass for RecordedTime {
    /// The GPU may finish work well after the stretch that it was submitted in.
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        let (run, process) = (event.run(), event.process);
        if is_partial(run, process, event.selection)
            && let (Some(call), Some(gpu)) = (event.op.time(), event.op.gpu)
        {
            let switches = process.windows.partition_point(|window| window.time <= call);
            let (start, end) = (run.unix_time(call), run.unix_time(gpu.end()));
            let work = self.work.entry((process.index, switches), || (start, end));
            *work = (work.0.min(start), work.1.max(end));
        }
    }

    fn finish(&mut self, metadata: &Metadata, selection: &Selection) {
        let mut all: Vec<_> = self.work.iter().map(|&(_, work)| work).collect();
        let mut is_any_partial = false;
        for process in &metadata.processes {
            let run = metadata.run(process.run);
            if is_partial(run, process, selection) && selection.includes_process(metadata, process) {
                is_any_partial = true;
                all.extend(stretches(run, process, selection));
            }
        }
        if is_any_partial {
            self.part = Some(IntervalSet::from(all).total().unwrap_or_default());
        }
    }
}

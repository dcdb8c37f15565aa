//! All that is known of some traces after one reading of them.

use crate::measure::{Selection, Totals, caveats};
use crate::read::{self, Context, Error, Input, Item, Op};
use crate::show::{self, Style, printable};
use gputrace_trace::record::{Sample, Topic};
use gputrace_trace::units::Time;
use std::io;

/// What a reading comes across.
pub enum Seen<'a> {
    /// The totals include the operation, if it is selected.
    Op {
        context: &'a Context,
        totals: &'a Totals,
        process: usize,
        op: &'a Op,
        is_selected: bool,
    },
    Sample {
        run: usize,
        sample: &'a Sample,
    },
}

pub struct Study {
    pub context: Context,
    pub totals: Totals,
    /// When the first run began, in nanoseconds since 1970.
    pub origin: Time,
}

impl Study {
    pub fn new(inputs: Vec<Input>, selection: Selection) -> Result<Self, Error> {
        Self::watching(inputs, selection, &mut |_| Ok(()), &|_| {})
    }

    /// An error of `watch` ends the reading. `progress` is told what part has been read.
    pub fn watching(
        inputs: Vec<Input>,
        selection: Selection,
        watch: &mut dyn FnMut(Seen<'_>) -> io::Result<()>,
        progress: &dyn Fn(f64),
    ) -> Result<Self, Error> {
        let mut totals = Totals::new(selection);
        let context = read::read(inputs, &mut |context: &Context, item: Item<'_>| match item {
            Item::Op(process, op) => {
                let is_selected = totals.add(context, process, op);
                watch(Seen::Op { context, totals: &totals, process, op, is_selected })
            }
            Item::Sample(sample) => watch(Seen::Sample { run: context.runs.len() - 1, sample }),
            Item::Progress(done) => {
                progress(done);
                Ok(())
            }
            Item::EndOfFile => {
                totals.economize();
                Ok(())
            }
        })?;
        totals.finish(&context);
        let starts = context
            .runs
            .iter()
            .enumerate()
            .filter_map(|(run, it)| Some(totals.job.time(&context, run, it.extent?.0)));
        Ok(Self { origin: starts.min().unwrap_or_default(), context, totals })
    }

    /// The nanoseconds from the origin to a moment of a run.
    pub fn moment(&self, run: usize, time: Time) -> u64 {
        self.totals.job.time(&self.context, run, time).since(self.origin).0
    }

    /// When the last run, or its last work, ended.
    pub fn extent(&self) -> u64 {
        let runs = self.context.runs.iter().enumerate().filter_map(|(run, it)| Some((run, it.extent?.1)));
        let processes = self.context.processes.iter().zip(&self.totals.processes);
        let work = processes.filter_map(|(info, own)| Some((info.run, own.aftermath.last_timed?)));
        runs.chain(work).map(|(run, time)| self.moment(run, time)).max().unwrap_or(0)
    }

    /// When the busiest process was done warming up, and when its last work ended.
    pub fn steady_state(&self) -> Option<[u64; 2]> {
        let (info, own) =
            self.context.processes.iter().zip(&self.totals.processes).max_by_key(|it| it.1.kernels)?;
        let start = own.history.steady().filter(|_| self.totals.tests.is_empty())?.start;
        Some(
            [start, own.aftermath.last_timed.filter(|&end| end > start)?]
                .map(|time| self.moment(info.run, time)),
        )
    }

    /// The JSON report.
    pub fn document(&self) -> serde_json::Value {
        show::document(&self.context, &self.totals, Style::default())
    }

    pub fn notes(&self) -> Vec<(Topic, String)> {
        caveats(&self.context, &self.totals)
    }

    /// A sentence on how well the clocks of several hosts agree.
    pub fn clocks(&self) -> Option<String> {
        show::clocks(&self.context, &self.totals).map(|it| it.0)
    }

    /// The command, or the number of traces.
    pub fn title(&self) -> String {
        show::subject(&self.context)
    }

    pub fn post_mortem(&self) -> String {
        show::post_mortem_lines(&self.context, &self.totals, Style::default()).join("\n")
    }

    /// The GPU at this index of the totals, told apart from the others.
    pub fn gpu_name(&self, device: usize) -> String {
        let it = &self.totals.devices[device];
        let [pci, host] = [it.device.pci, it.host].map(|id| printable(self.context.texts.get(id)));
        format!("{} ({pci} on {host})", show::device_name(&self.context, it))
    }
}

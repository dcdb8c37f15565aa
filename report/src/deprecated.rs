//! What the root of this crate exported in 0.1.0 under other names. Nothing in gputrace uses it.
#![allow(deprecated)]

use crate::analysis::{Analysis, Observer};
use crate::attribute::Event;
use crate::build::Names;
use crate::error::Error;
use crate::metadata::{Metadata, RunIndex};
use crate::model::{Level, Report};
use crate::op::Op;
use crate::passes::Passes;
use crate::passes::devices::GpuIndex;
use crate::read::Input;
use crate::render::post_mortem;
use crate::selection_0_1::Selection;
use crate::snapshot::Snapshot;
use gputrace_trace::record::{Sample, Topic};
use gputrace_trace::units::Time;
use std::io;

#[deprecated(note = "it is in gputrace-collect now")]
pub mod duties {
    pub type Bulletin = fn(&std::path::Path, crate::render::Style) -> Result<String, crate::error::Error>;
}

#[deprecated(note = "use `passes` and `attribute`")]
pub mod measure {
    pub use crate::op::Subject;
    pub use crate::passes::Passes as Totals;
    pub use crate::passes::estimates::Estimate;
    pub use crate::selection_0_1::Selection;
    pub use crate::stats::sum_counts as sum;
}

#[deprecated(note = "use `render` and `text`")]
pub mod show {
    pub use crate::print::{Format, report, state, summary, summary_so_far};
    pub use crate::render::Style;
    pub use crate::render::table::Cell;
    pub use crate::render::views::{NsysReport, View, copy_kind};
    pub use crate::text::{
        KernelName, counted, dimensions, fitted, printable, printable_path, quoted, signal_name, size,
    };
}

#[deprecated(note = "use an `Observer`")]
pub enum Seen<'a> {
    Op { context: &'a Metadata, totals: &'a Passes, process: usize, op: &'a Op, is_selected: bool },
    Sample { run: usize, sample: &'a Sample },
}

struct Watcher<'a>(&'a mut dyn FnMut(Seen<'_>) -> io::Result<()>);

impl Observer for Watcher<'_> {
    fn operation(&mut self, event: &Event<'_>, totals: &Passes) -> io::Result<()> {
        let Event { metadata, process, op, is_selected, .. } = *event;
        self.0(Seen::Op { context: metadata, totals, process: process.index.0, op, is_selected })
    }

    fn sample(&mut self, metadata: &crate::metadata::Metadata, sample: &Sample) -> io::Result<()> {
        let run = metadata.last_run();
        self.0(Seen::Sample { run: run.0, sample })
    }
}

#[deprecated(note = "use `Analysis`, and the `Snapshot` and the `Report` that it gives")]
pub struct Study {
    pub context: Metadata,
    pub totals: Passes,
    pub origin: Time,
    snapshot: Snapshot,
    report: Report,
}

impl Study {
    pub fn new(inputs: Vec<Input>, selection: Selection) -> Result<Self, Error> {
        Self::watching(inputs, selection, &mut |_| Ok(()), &|_| {})
    }

    pub fn watching(
        inputs: Vec<Input>,
        selection: Selection,
        watch: &mut dyn FnMut(Seen<'_>) -> io::Result<()>,
        progress: &dyn Fn(f64),
    ) -> Result<Self, Error> {
        let snapshot = Analysis::new(inputs, selection).finish_with(&mut Watcher(watch), progress)?;
        Ok(Self {
            context: snapshot.metadata.clone(),
            totals: snapshot.passes.clone(),
            origin: snapshot.origin,
            report: snapshot.report(Names::Short),
            snapshot,
        })
    }

    pub fn moment(&self, run: usize, time: Time) -> u64 {
        self.snapshot.since_origin(RunIndex(run), time).0
    }

    pub fn extent(&self) -> u64 {
        self.snapshot.extent().0
    }

    pub fn steady_state(&self) -> Option<[u64; 2]> {
        self.snapshot.steady_state().map(|ends| ends.map(u64::from))
    }

    pub fn document(&self) -> serde_json::Value {
        serde_json::json!(self.report)
    }

    pub fn notes(&self) -> Vec<(Topic, String)> {
        let topic = |level| if level == Level::Warning { Topic::Warning } else { Topic::Info };
        self.report.notes.iter().map(|note| (topic(note.level), note.message.clone())).collect()
    }

    pub fn clocks(&self) -> Option<String> {
        self.report.clock_alignment.clone()
    }

    pub fn title(&self) -> String {
        self.report.title()
    }

    pub fn post_mortem(&self) -> String {
        post_mortem::unwrapped(&self.report.post_mortem)
    }

    pub fn gpu_name(&self, device: usize) -> String {
        self.snapshot.gpu_label(GpuIndex(device))
    }
}

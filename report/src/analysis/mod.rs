//! Drives the stages, from the files to a [`Snapshot`]. It can stop and go on as a trace grows.

mod aggregator;

pub use aggregator::{Observer, Progress};

use crate::attribute::{Attributor, Selection};
use crate::correlate::Correlator;
use crate::error::Error;
use crate::peaks::SelectedPeaks;
use crate::read::{Input, Item, TraceFiles};
use crate::shapes::Shapes;
use crate::snapshot::{OtherPasses, Snapshot};
use crate::steps::{Labeller, Steps};
use crate::streams::Streams;
use crate::usage::Usage;
use aggregator::Aggregator;
use gputrace_trace::file::End;
use std::sync::mpsc::sync_channel;
use std::thread::Builder;

/// By how many messages a thread may be ahead of the next.
const AHEAD: usize = 64;

/// An analysis of some traces, of which the last may still be growing.
pub struct Analysis {
    files: TraceFiles,
    /// The same, for a reading after this one. `None` if there is a pipe among them.
    pub(crate) files_again: Option<TraceFiles>,
    correlator: Correlator,
    aggregator: Aggregator,
    has_symbols: bool,
    knows_warm_up: bool,
}

impl Analysis {
    /// Nothing is read yet.
    pub fn new(inputs: Vec<Input>, selection: impl Into<Selection>) -> Self {
        Self::of_files(TraceFiles::new(inputs), selection.into())
    }

    fn of_files(files: TraceFiles, selection: Selection) -> Self {
        let peaks = if selection.keeps_devices_whole() { None } else { Some(SelectedPeaks::default()) };
        let others = OtherPasses { peaks, steps: Steps::new(&selection), ..OtherPasses::default() };
        let labeller = Labeller::new(&selection);
        // A gap is real only if all the work around it is known.
        let skips_steps = !selection.keeps_stretches_whole();
        let aggregator = Aggregator {
            attributor: Attributor::new(selection),
            others,
            labeller,
            skips_steps,
            ..Aggregator::default()
        };
        Self {
            files_again: files.again().ok(),
            files,
            correlator: Correlator::default(),
            aggregator,
            has_symbols: false,
            knows_warm_up: false,
        }
    }

    /// Keeps a row for each step, so memory then grows with their number.
    pub fn keep_each_step(&mut self) {
        self.aggregator.others.steps.keep_each();
    }

    /// Keeps the times of each loop's steps over the run, in bounded room.
    pub fn keep_step_series(&mut self) {
        self.aggregator.others.steps.keep_series();
    }

    /// Saves the time of finding the steps. `--steady` still finds them.
    pub fn skip_steps(&mut self) {
        self.aggregator.skips_steps = true;
    }

    /// Adds the rows of streams to the report.
    pub fn measure_streams(&mut self) {
        self.aggregator.others.streams = Some(Streams::default());
    }

    /// Adds the rows of launch shapes to the report.
    pub fn measure_shapes(&mut self) {
        self.aggregator.others.shapes = Some(Shapes::default());
    }

    /// Keeps the work of each process on each of its GPUs, as a [`Reading`](crate::live::Reading) needs.
    pub(crate) fn measure_usage(&mut self) {
        self.aggregator.others.usage = Some(Usage::default());
    }

    /// Reads the traces once through, for the steps and so for the end of each process's warm-up.
    fn find_warm_up(&mut self) -> Result<(), Error> {
        let own = &mut self.aggregator;
        let Selection { processes, from, to, .. } = own.attributor.selection.clone();
        let mut first =
            Self::of_files(self.files.again()?, Selection { processes, from, to, ..Selection::default() });
        first.aggregator.others.steps = std::mem::take(&mut own.others.steps);
        let first = first.finish()?;
        own.attributor.selection.warm_up_ends = first.ends_of_warm_up();
        own.others.steps = first.steps;
        own.skips_steps = true;
        Ok(())
    }

    /// A second reading of the traces that gave `first`, with its selection. The two share their texts.
    pub fn again(inputs: Vec<Input>, first: &Snapshot) -> Self {
        let mut analysis = Self::new(inputs, first.selection.clone());
        analysis.correlator = Correlator::with_texts(first.metadata.texts.clone());
        analysis.aggregator.metadata.texts = first.metadata.texts.clone();
        analysis.aggregator.metadata.symbols = first.metadata.symbols.clone();
        analysis.has_symbols = true;
        analysis.knows_warm_up = true;
        analysis.aggregator.others.steps = first.steps.clone();
        analysis.aggregator.skips_steps = true;
        analysis
    }

    pub fn can_read_twice(&self) -> bool {
        self.files_again.is_some()
    }

    /// A reading of the `files` that gave `whole`, without the warm-up that it found.
    pub(crate) fn after_warm_up(files: TraceFiles, whole: &Snapshot) -> Self {
        let mut selection = Selection { is_steady: true, ..whole.selection.clone() };
        selection.warm_up_ends = whole.ends_of_warm_up();
        let mut analysis = Self::of_files(files, selection);
        analysis.knows_warm_up = true;
        analysis.skip_steps();
        analysis
    }

    /// Looks through the traces for symbols, before anything else is read. They follow the calls that they are
    /// for, so this is for whatever needs a native stack as soon as it has the call.
    pub fn read_symbols_first(&mut self) -> Result<(), Error> {
        if std::mem::replace(&mut self.has_symbols, true) {
            return Ok(());
        }
        let mut files = self.files.again()?;
        while let Some(item) = files.next(End::Final)? {
            if let Item::Segment { segment, .. } = item {
                self.correlator.symbols_in(&segment, |symbol| self.aggregator.metadata.symbols.add(symbol));
            }
        }
        Ok(())
    }

    /// Takes in about one segment. False if none is there yet: a half-written one is left for later.
    pub fn advance(&mut self) -> Result<bool, Error> {
        self.step(End::Growing, &mut (), &|_| {})
    }

    /// The figures as if the traces ended where the analysis stands. Calls that wait for their GPU
    /// times count as untimed in it, and go on waiting here.
    pub fn snapshot(&self) -> Snapshot {
        let mut aggregator = self.aggregator.clone();
        if let Some(end) = self.files.end_here() {
            self.correlator.clone().feed(end, &mut |message| {
                // Only an observer can fail.
                let _ = aggregator.take(message, &mut (), &|_| {});
            });
        }
        aggregator.into_snapshot()
    }

    /// Reads the rest, on three threads. A half-written segment at the end is damage now.
    pub fn finish(self) -> Result<Snapshot, Error> {
        self.finish_with(&mut (), &|_| {})
    }

    /// The same, with an observer of all that has not been taken in yet.
    pub fn finish_with(
        mut self,
        observer: &mut dyn Observer,
        progress: Progress<'_>,
    ) -> Result<Snapshot, Error> {
        if !self.aggregator.attributor.selection.sources.is_empty() {
            self.read_symbols_first()?;
        }
        if self.aggregator.attributor.selection.is_steady && !self.knows_warm_up {
            self.find_warm_up()?;
        }
        match self.read_on_threads(observer, progress) {
            Some(outcome) => outcome?,
            // The process may be at its limit of threads.
            None => while self.step(End::Final, observer, progress)? {},
        }
        progress(1.0);
        drop(self.correlator);
        Ok(self.aggregator.into_snapshot())
    }

    fn step(&mut self, end: End, observer: &mut dyn Observer, progress: Progress<'_>) -> Result<bool, Error> {
        let Some(item) = self.files.next(end)? else { return Ok(false) };
        let mut outcome = Ok(());
        self.correlator.feed(item, &mut |message| {
            if outcome.is_ok() {
                outcome = self.aggregator.take(message, observer, progress);
            }
        });
        outcome?;
        Ok(true)
    }

    /// `None` if no thread could be started.
    fn read_on_threads(
        &mut self,
        observer: &mut dyn Observer,
        progress: Progress<'_>,
    ) -> Option<Result<(), Error>> {
        let Self { files, correlator, aggregator, .. } = self;
        let (sender, receiver) = sync_channel(AHEAD);
        let correlate = move || {
            let mut is_wanted = true;
            while is_wanted && let Some(item) = files.next(End::Final)? {
                correlator.feed(item, &mut |message| is_wanted &= sender.send(message).is_ok());
            }
            Ok(())
        };
        let (to_steps, feeds) = sync_channel(AHEAD);
        let mut steps = std::mem::take(&mut aggregator.others.steps);
        let its_steps = &mut steps;
        let find_steps = move || feeds.into_iter().for_each(|feed| its_steps.take(feed));
        let outcome = std::thread::scope(|scope| {
            Builder::new().spawn_scoped(scope, find_steps).ok()?;
            let Ok(thread) = Builder::new().spawn_scoped(scope, correlate) else {
                drop(to_steps);
                return None;
            };
            // The scope ends only once the sender is gone, even in a panic.
            let mut own = Aggregator { to_steps: Some(to_steps), ..std::mem::take(aggregator) };
            let taken = receiver.into_iter().try_for_each(|message| own.take(message, observer, progress));
            *aggregator = Aggregator { to_steps: None, ..own };
            let read = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Some(taken.map_err(Error::from).and(read))
        });
        aggregator.others.steps = steps;
        outcome
    }
}

//! The stages after correlation: hands each operation to the attribution, the passes and the steps.

use crate::attribute::{Attributor, Event};
use crate::correlate::{Message, SegmentMetadata};
use crate::memory::ProcessMemory;
use crate::metadata::{Metadata, ProcessIndex, RunInfo};
use crate::op::{Op, Work};
use crate::passes::{Pass, Passes};
use crate::snapshot::{OtherPasses, Snapshot};
use crate::steps::{Feed, Label, Labeller};
use crate::streams::Streams;
use gputrace_trace::record::{Record, Sample};
use std::io;
use std::sync::mpsc::SyncSender;

/// Follows an analysis as it goes. An error ends the analysis.
pub trait Observer {
    /// The passes include the operation by now.
    fn operation(&mut self, _event: &Event<'_>, _passes: &Passes) -> io::Result<()> {
        Ok(())
    }

    /// Comes for each allocation, free and tensor, with its process's memory afterwards.
    fn memory(&mut self, _event: &Event<'_>, _memory: &ProcessMemory) -> io::Result<()> {
        Ok(())
    }

    /// It is one of the last run.
    fn sample(&mut self, _metadata: &Metadata, _sample: &Sample) -> io::Result<()> {
        Ok(())
    }
}

impl Observer for () {}

/// Is told what part of the files has been read, and last of all 1.
pub type Progress<'a> = &'a dyn Fn(f64);

#[derive(Clone, Default)]
pub struct Aggregator {
    pub metadata: Metadata,
    pub attributor: Attributor,
    pub passes: Passes,
    pub others: OtherPasses,
    pub labeller: Labeller,
    /// The way to the thread that has the steps, while another one does.
    pub to_steps: Option<SyncSender<Feed>>,
    /// They are not wanted, or an earlier reading has found them.
    pub skips_steps: bool,
}

impl Aggregator {
    pub fn take(
        &mut self,
        message: Message,
        observer: &mut dyn Observer,
        progress: Progress<'_>,
    ) -> io::Result<()> {
        match message {
            Message::File(path) => self.metadata.runs.push(RunInfo { path, ..RunInfo::default() }),
            Message::Skipped(path, why) => self.metadata.skipped.push((path, why)),
            Message::Segment(segment) => {
                progress(segment.progress);
                self.add_metadata(segment, observer)?;
            }
            Message::Ops(process, ops) => self.add_ops(process, ops, observer)?,
            Message::Unjoined(process, unjoined) => {
                let info = &mut self.metadata.processes[process.0];
                info.unjoined = unjoined;
                if info.end.is_some() {
                    self.feed_steps(Feed::EndOfProcess(process));
                }
            }
            Message::EndOfFile(damaged) => {
                let run = self.metadata.last_run();
                self.metadata.runs[run.0].damaged = damaged;
                self.passes.end_file();
                self.feed_steps(Feed::EndOfFile);
                self.others.streams.iter_mut().for_each(Streams::end_file);
            }
        }
        Ok(())
    }

    fn add_metadata(&mut self, segment: SegmentMetadata, observer: &mut dyn Observer) -> io::Result<()> {
        let run = self.metadata.last_run();
        if let Some(block) = segment.texts {
            self.metadata.texts.append(block);
        }
        for time in segment.extent {
            self.metadata.runs[run.0].extend_to(time);
        }
        if let Some((process, key)) = segment.process {
            self.metadata.begin_segment(process, key);
        }
        let process = segment.process.map(|(process, _)| process);
        for record in segment.records {
            if self.attributor.selection.includes_record(self.metadata.run(run), &record) {
                self.metadata.add(process, record);
            }
            if let Some(process) = process {
                self.others.holdings[process].restore(&record);
            }
            if let (Record::Sample(sample), None) = (&record, process) {
                observer.sample(&self.metadata, sample)?;
            }
        }
        Ok(())
    }

    fn add_ops(
        &mut self,
        process: ProcessIndex,
        ops: Vec<Op>,
        observer: &mut dyn Observer,
    ) -> io::Result<()> {
        let info = self.metadata.process(process);
        if info.is_sampled() || info.checks_replays {
            return self.add_corrected_ops(process, ops, observer);
        }
        let mut labels = vec![Label::NOTHING; ops.len()];
        self.label_ops(process, &ops, &mut labels, observer)?;
        self.pass_to_steps(process, ops, labels);
        Ok(())
    }

    /// For a process whose replays may have too few nodes, or the wrong ones.
    fn add_corrected_ops(
        &mut self,
        process: ProcessIndex,
        given: Vec<Op>,
        observer: &mut dyn Observer,
    ) -> io::Result<()> {
        let batch = given.len();
        let (mut ops, mut labels) = (Vec::with_capacity(batch), Vec::with_capacity(batch));
        for op in given {
            let first = ops.len();
            self.attributor.correct_replays(self.metadata.process(process), op, &mut ops);
            labels.resize(ops.len(), Label::NOTHING);
            self.label_ops(process, &ops[first..], &mut labels[first..], observer)?;
            if ops.len() > batch {
                self.pass_to_steps(process, std::mem::take(&mut ops), std::mem::take(&mut labels));
            }
        }
        self.pass_to_steps(process, ops, labels);
        Ok(())
    }

    fn pass_to_steps(&mut self, process: ProcessIndex, ops: Vec<Op>, labels: Vec<Label>) {
        if !self.skips_steps {
            self.feed_steps(Feed::of_ops(self.metadata.process(process), ops, labels));
        }
    }

    /// Gives each operation to the passes, and says what it is to the steps.
    fn label_ops(
        &mut self,
        process: ProcessIndex,
        ops: &[Op],
        labels: &mut [Label],
        observer: &mut dyn Observer,
    ) -> io::Result<()> {
        let has_filters = self.attributor.selection.has_filters();
        for (op, label) in ops.iter().zip(labels) {
            if let Work::GraphNode(node) = &op.work {
                self.attributor.follow_node(&self.metadata, process, node);
                continue;
            }
            if let Work::HostSample(sample) = &op.work {
                self.passes.compiles.add_sample(process, sample);
                *label = Label::SAMPLE;
                continue;
            }
            if let Work::Collective(call) = op.work {
                self.passes.collectives.add_call(process, call);
                continue;
            }
            let event = self.attributor.attribute(&self.metadata, process, op);
            if let Work::Tensor(_) = &op.work {
                self.passes.ranges.follow(&event);
                self.others.holdings.follow(&event, &mut self.passes, has_filters);
                observer.memory(&event, &self.others.holdings[process])?;
                continue;
            }
            if let Some(peaks) = &mut self.others.peaks {
                peaks.follow(&event, &self.passes.memory);
            }
            self.passes.follow(&event);
            self.others.holdings.follow(&event, &mut self.passes, has_filters);
            if let Work::Memory(_) = &op.work {
                observer.memory(&event, &self.others.holdings[process])?;
            }
            if let Some(peaks) = &mut self.others.peaks {
                peaks.follow(&event, &self.passes.memory);
            }
            if event.is_selected {
                self.passes.add(&event);
                if let Some(streams) = &mut self.others.streams {
                    streams.add(&event);
                }
                if let Some(shapes) = &mut self.others.shapes {
                    shapes.add(&event);
                }
                if let Some(usage) = &mut self.others.usage {
                    usage.add(&event);
                }
            }
            if !self.skips_steps {
                *label = self.labeller.label(&event);
            }
            observer.operation(&event, &self.passes)?;
        }
        Ok(())
    }

    fn feed_steps(&mut self, feed: Feed) {
        match &self.to_steps {
            // The other end outlives the reading.
            Some(sender) => drop(sender.send(feed)),
            None => self.others.steps.take(feed),
        }
    }

    pub fn into_snapshot(self) -> Snapshot {
        let Attributor { selection, ranges, graphs, .. } = self.attributor;
        let unended = self.metadata.processes.iter().map(|process| ranges.unended(process.index)).collect();
        drop(ranges);
        Snapshot::new(self.metadata, selection, unended, graphs, self.passes, self.others)
    }
}

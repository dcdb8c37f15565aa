//! Turns one trace into the tables of each of its processes, in one reading.

use super::table::{Columns, Table};
use super::{operations, side_tables};
use crate::draft::Draft;
use foldhash::HashMap;
use gputrace_report::attribute::Event;
use gputrace_report::metadata::{Metadata, ProcessIndex};
use gputrace_report::op::Work;
use gputrace_report::passes::Passes;
use gputrace_report::{Names, Observer, Operations, Snapshot};
use gputrace_trace::record::{Annotation, AnnotationKind, Sample};
use parquet::errors::Result;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::io;
use std::path::Path;

/// The rows of all processes that wait to be written may take this much, which is checked after so many.
const MAX_HELD: usize = 32 << 20;
const CHECKED_AFTER: usize = 1 << 12;

/// The names of the tables, in the order of a process's files.
pub const TABLES: [&str; 6] = ["operations", "ranges", "stacks", "steps", "processes", "telemetry"];

struct ProcessTables {
    operations: Table,
    ranges: Table,
    /// The starts of the ranges that have not ended, and whether each is selected.
    open: HashMap<u64, (Annotation, bool)>,
}

pub struct TraceTables<'a> {
    folder: &'a Path,
    rows: Operations,
    processes: BTreeMap<ProcessIndex, ProcessTables>,
    telemetry: Table,
    unchecked: usize,
}

impl<'a> TraceTables<'a> {
    pub fn new(folder: &'a Path) -> Result<Self> {
        let (rows, telemetry) = (Operations::new(Names::Short), Table::new(folder, side_tables::TELEMETRY)?);
        Ok(Self { folder, rows, processes: BTreeMap::new(), telemetry, unchecked: 0 })
    }

    fn add(&mut self, event: &Event<'_>) -> Result<()> {
        let (metadata, process) = (event.metadata, event.process);
        let own = match self.processes.entry(process.index) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(_) if !event.selection.includes_process(metadata, process) => return Ok(()),
            Entry::Vacant(new) => new.insert(ProcessTables {
                operations: Table::new(self.folder, &operations::columns())?,
                ranges: Table::new(self.folder, side_tables::RANGES)?,
                open: HashMap::default(),
            }),
        };
        if event.is_selected {
            operations::add(&mut own.operations, &mut self.rows, event)?;
        }
        if let Work::Annotation(annotation) = event.op.work {
            if matches!(annotation.kind, AnnotationKind::Push | AnnotationKind::Start) {
                own.open.insert(annotation.id, (annotation, event.is_selected));
            } else if annotation.kind == AnnotationKind::End
                && let Some((start, is_selected)) = own.open.remove(&annotation.id)
                && (is_selected || event.is_selected)
            {
                side_tables::add_range(&mut own.ranges, metadata, process, start, Some(annotation.time))?;
            }
        }
        self.unchecked += 1;
        if self.unchecked >= CHECKED_AFTER + self.processes.len() { self.limit_memory() } else { Ok(()) }
    }

    fn limit_memory(&mut self) -> Result<()> {
        self.unchecked = 0;
        let mut tables = Vec::from_iter(
            self.processes.values_mut().flat_map(|own| [&mut own.operations, &mut own.ranges]),
        );
        let held: usize = tables.iter().map(|table| table.held_bytes()).sum();
        if held > MAX_HELD {
            let mean = held / tables.len();
            tables.retain(|table| table.held_bytes() >= mean);
            tables.into_iter().try_for_each(Table::flush)?;
        }
        Ok(())
    }

    /// The finished files of each process, the lowest rank first. The first has the trace's telemetry.
    pub fn finish(self, snapshot: &Snapshot) -> Result<Vec<(ProcessIndex, [Draft; TABLES.len()])>> {
        let (metadata, mut telemetry) = (&snapshot.metadata, Some(self.telemetry));
        let is_whole = snapshot.is_whole();
        let mut processes = Vec::from_iter(self.processes);
        processes.sort_by_key(|&(index, _)| metadata.process(index).rank().unwrap_or(u32::MAX));
        let filled = |columns: &Columns, fill: &dyn Fn(&mut Table) -> Result<()>| {
            let mut table = Table::new(self.folder, columns)?;
            fill(&mut table)?;
            table.finish()
        };
        let finish = |(index, mut own): (ProcessIndex, ProcessTables)| {
            let process = metadata.process(index);
            let mut unended = Vec::from_iter(own.open.into_values().filter(|&(_, is_selected)| is_selected));
            unended.sort_by_key(|(start, _)| start.id);
            for (start, _) in unended {
                side_tables::add_range(&mut own.ranges, metadata, process, start, None)?;
            }
            let files = [
                own.operations.finish()?,
                own.ranges.finish()?,
                filled(side_tables::STACKS, &|table| side_tables::add_stacks(table, metadata, process))?,
                filled(side_tables::STEPS, &|table| side_tables::add_steps(table, snapshot, process))?,
                filled(side_tables::PROCESSES, &|table| {
                    side_tables::add_process(table, metadata, process, is_whole)
                })?,
                telemetry
                    .take()
                    .map_or_else(|| filled(side_tables::TELEMETRY, &|_| Ok(())), Table::finish)?,
            ];
            Ok((index, files))
        };
        processes.into_iter().map(finish).collect()
    }
}

impl Observer for TraceTables<'_> {
    fn operation(&mut self, event: &Event<'_>, _: &Passes) -> io::Result<()> {
        Ok(self.add(event)?)
    }

    fn sample(&mut self, metadata: &Metadata, sample: &Sample) -> io::Result<()> {
        Ok(side_tables::add_sample(&mut self.telemetry, metadata, sample)?)
    }
}

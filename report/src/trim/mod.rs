//! The records that replace the older part of a trace when `--max-size` trims it.

mod kept;
mod kernels;
mod process;
mod totals;

pub use kernels::OTHER_KERNELS;

use crate::analysis::Analysis;
use crate::attribute::Selection;
use crate::error::Error;
use crate::read::Input;
use crate::snapshot::Snapshot;
use crate::stats::sum_counts;
use gputrace_trace::file::Origin;
use gputrace_trace::record::Record;
use gputrace_trace::text::StringTable;
use gputrace_trace::units::Key;
use kept::Kept;
use kernels::KeptKernels;
use std::path::Path;

pub struct Digests {
    pub strings: StringTable,
    /// Those of the run, and then those of each process that stays in the trace.
    pub records: Vec<(Key, Vec<Record>)>,
}

impl Digests {
    /// For the calls in the first `length` bytes of the trace at `path`.
    pub fn of(path: &Path, length: u64) -> Result<Self, Error> {
        let input = Input::open(path)?.detailed_until(length);
        let mut analysis = Analysis::new(vec![input], Selection::default());
        analysis.skip_steps();
        analysis.measure_usage();
        let snapshot = analysis.finish()?;
        let kept = Kept::new(&snapshot);
        let mut strings = StringTable::from(snapshot.metadata.texts.clone());
        let kernels = KeptKernels::new(&snapshot, strings.intern(OTHER_KERNELS.as_bytes()));
        let (staying, leaving): (Vec<_>, Vec<_>) =
            snapshot.metadata.processes.iter().partition(|process| kept.has_process(process));
        let dropped = sum_counts(leaving.iter().map(|process| process.losses.operations));
        let mut records = vec![(Origin::RUN, run_records(&snapshot, &kernels, dropped))];
        for process in staying {
            records.push((process.key, process::records(&snapshot, process, kept.tests(process), &kernels)));
        }
        Ok(Self { strings, records })
    }
}

fn run_records(snapshot: &Snapshot, kernels: &KeptKernels, dropped: u64) -> Vec<Record> {
    let run = &snapshot.metadata.runs[0];
    let mut records = Vec::from_iter(run.run.map(Record::Run));
    records.extend(run.end.map(Record::RunEnd));
    records.extend(snapshot.metadata.notes.iter().copied().map(Record::Note));
    records.extend(snapshot.metadata.symbols.records().map(Record::Symbol));
    records.extend(
        totals::digests(snapshot, kernels, dropped).into_iter().map(|digest| Record::Digest(digest.into())),
    );
    records
}

//! Reports on a trace, compares it, exports it and trims it. Each may refuse it, and none may crash.
//!
//! An input is a trace file, so `gputrace` reads one that fails. The run's key chooses the command and the filter.
#![no_main]

mod mutate;
mod seeds;

use gputrace_export::FORMATS;
use gputrace_report::attribute::Selection;
use gputrace_report::diff::{Comparison, Figures};
use gputrace_report::trim::Digests;
use gputrace_report::{Analysis, Error, Format, Input, NsysReport, Printer, Style, View};
use gputrace_trace::file::Reader;
use gputrace_trace::units::Nanos;
use std::io::{Write, sink};
use std::path::Path;

const STYLE: Style = Style { width: Some(80), full_names: false };
const VIEWS: [View; 18] = [
    View::Source,
    View::Operator,
    View::Kernel,
    View::Transfer,
    View::Copy,
    View::Api,
    View::Op,
    View::Test,
    View::Range,
    View::Process,
    View::Rank,
    View::Step,
    View::Stream,
    View::Shape,
    View::Nsys(NsysReport::Kernels),
    View::Nsys(NsysReport::Calls),
    View::Nsys(NsysReport::CopyTimes),
    View::Nsys(NsysReport::CopySizes),
];

fn pick<T>(choices: &[T], byte: u8) -> &T {
    &choices[usize::from(byte) % choices.len()]
}

fn selection(byte: u8) -> Selection {
    let mut selection = Selection::default();
    match byte % 16 {
        0 => selection.names = vec!["a".into()],
        1 => selection.ranges = vec!["*e*".into()],
        2 => selection.tests = vec!["*".into()],
        3 => selection.devices = vec![0],
        4 => selection.from = Some(Nanos(300_000_000)),
        5 => selection.to = Some(Nanos(500_000_000)),
        6 => selection.ranges_span_threads = true,
        7 => selection.is_steady = true,
        8 => selection.step_ranges = vec!["*e*".into()],
        _ => {}
    }
    selection
}

fn print(
    inputs: Vec<Input>,
    selection: Selection,
    view: Option<View>,
    format: Format,
    out: &mut dyn Write,
) -> Result<(), Error> {
    Printer { view, format, style: STYLE, progress: &|_| {} }.print(
        Analysis::new(inputs, selection),
        out,
        &mut sink(),
    )
}

/// With the trace itself as a saved report, and as two runs.
fn compare(trace: &Path) -> Result<(), Error> {
    let mut saved = Vec::new();
    let inputs = vec![Input::open(trace)?];
    print(inputs, Selection::default(), None, Format::Json, &mut saved)?;
    let base = Figures::from_json(&saved).expect("a report is a baseline");
    let new = Figures::from_traces(vec![Input::open(trace)?, Input::open(trace)?])?;
    let rules = ["launches", "bytes", "syncs", "allocations", "time"].map(|rule| rule.parse().unwrap());
    let comparison = Comparison::new(&base, &new, &rules);
    std::hint::black_box([
        comparison.table(STYLE),
        comparison.markdown(),
        comparison.json(),
        comparison.junit(),
    ]);
    std::hint::black_box(Comparison::per_step(&base, &new, &rules).map(|by_step| by_step.json()).ok());
    Ok(())
}

fn run(trace: &Path, length: u64, [command, filter, view, format, ..]: [u8; 8]) -> Result<(), Error> {
    let inputs = vec![Input::open(trace)?];
    let selection = selection(filter);
    let (view, format) = match command % 8 {
        0 => return compare(trace),
        1 => return Digests::of(trace, length * u64::from(view) / 255).map(drop),
        2 | 3 => {
            let out = trace.with_file_name("export");
            return gputrace_export::export_selection(
                inputs,
                selection,
                pick(FORMATS, format),
                &out,
                &|_| {},
            )
            .map(drop);
        }
        4 | 5 => (Some(*pick(&VIEWS, view)), *pick(&[Format::Table, Format::Json, Format::Csv], format)),
        _ => (None, Format::Table),
    };
    print(inputs, selection, view, format, &mut sink())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(reader) = Reader::new(bytes) else { return };
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("run.gtrace");
    std::fs::write(&trace, bytes).unwrap();
    match run(&trace, bytes.len() as u64, reader.run.0.to_le_bytes()) {
        Ok(()) | Err(Error::Read(..)) => {}
        Err(error) => panic!("a trace that was read could not be written out: {error}"),
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mutated = mutate::trace(&data[..size], &mut fastrand::Rng::with_seed(seed.into()));
    match mutated.filter(|mutated| mutated.len() <= max_size) {
        Some(mutated) => {
            data[..mutated.len()].copy_from_slice(&mutated);
            mutated.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});

//! What the root of this crate exported in 0.1.0 still compiles, with the same signatures.
#![allow(deprecated, clippy::type_complexity)]

use gputrace_report::diff::{Comparison, Figures, Rule, Standing};
use gputrace_report::{Error, Format, Input, NsysReport, Seen, Selection, Study, Style, View};
#[allow(unused_imports)]
use gputrace_report::{duties, findings, measure, read, show};
use gputrace_trace::file::ReadError;
use gputrace_trace::output::Output;
use gputrace_trace::record::{Sample, Topic};
use gputrace_trace::units::{Nanos, Time};
use std::fmt::Debug;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

const _: fn(&[u8]) -> String = gputrace_report::printable;
const _: fn(&Path) -> String = gputrace_report::printable_path;
const _: fn(u64) -> String = gputrace_report::size;
const _: fn(Input, Style) -> Result<String, Error> = gputrace_report::summary;
const _: fn(&Path, Style) -> Result<String, Error> = gputrace_report::summary_so_far;
const _: fn(&Path, Style) -> Result<String, Error> = gputrace_report::state;
const _: fn(
    Vec<Input>,
    Selection,
    Option<View>,
    Format,
    Style,
    &mut dyn Write,
    &mut dyn Write,
) -> Result<(), Error> = gputrace_report::report;

const _: fn(&Path) -> Result<Input, Error> = Input::open;
const _: fn(&[PathBuf]) -> Result<Vec<Input>, Error> = Input::open_all;
const _: fn(&Path) -> Result<Vec<PathBuf>, Error> = Input::traces_in;
const _: fn(Output) -> Result<Input, Error> = Input::from_output;
const _: fn(&Input) -> Result<Input, Error> = Input::again;

const _: fn(PathBuf, ReadError) -> Error = Error::Read;
const _: fn(io::Error) -> Error = Error::Write;
const _: fn(PathBuf, io::Error) -> Error = Error::Export;
const _: fn(io::Error) -> Error = Error::from;

const _: fn(io::Stdout) -> Style = Style::for_stream;
const _: Style = Style { width: Some(80_usize), full_names: true };
const _: [Format; 3] = [Format::Table, Format::Json, Format::Csv];
const _: [View; 5] = [View::Kernel, View::Transfer, View::Copy, View::Api, View::Op];
const _: [View; 4] = [View::Test, View::Range, View::Process, View::Rank];
const _: fn(NsysReport) -> View = View::Nsys;
const _: [NsysReport; 4] =
    [NsysReport::Kernels, NsysReport::Calls, NsysReport::CopyTimes, NsysReport::CopySizes];
const _: fn(&str) -> Result<NsysReport, &'static str> = NsysReport::from_str;

const _: fn(Vec<String>, Vec<u32>, Option<Nanos>) -> Selection = |patterns, devices, moment| Selection {
    names: patterns.clone(),
    devices,
    streams: patterns.clone(),
    processes: patterns.clone(),
    tests: patterns.clone(),
    ranges: patterns,
    from: moment,
    to: moment,
    ranges_span_threads: true,
};

const _: fn(Vec<Input>, Selection) -> Result<Study, Error> = Study::new;
const _: fn(
    Vec<Input>,
    Selection,
    &mut dyn FnMut(Seen<'_>) -> io::Result<()>,
    &dyn Fn(f64),
) -> Result<Study, Error> = Study::watching;
const _: fn(&Study) -> Time = |study| study.origin;
const _: fn(&Study, usize, Time) -> u64 = Study::moment;
const _: fn(&Study) -> u64 = Study::extent;
const _: fn(&Study) -> Option<[u64; 2]> = Study::steady_state;
const _: fn(&Study) -> serde_json::Value = Study::document;
const _: fn(&Study) -> Vec<(Topic, String)> = Study::notes;
const _: fn(&Study) -> Option<String> = Study::clocks;
const _: fn(&Study) -> String = Study::title;
const _: fn(&Study) -> String = Study::post_mortem;
const _: fn(&Study, usize) -> String = Study::gpu_name;
const _: fn(Seen<'_>) -> (usize, bool, Option<&Sample>) = |seen| match seen {
    Seen::Op { process, is_selected, .. } => (process, is_selected, None),
    Seen::Sample { run, sample } => (run, false, Some(sample)),
};

const _: fn(Vec<Input>) -> Result<Figures, Error> = Figures::from_traces;
const _: fn(&[u8]) -> Result<Figures, String> = Figures::from_json;
const _: fn(&str) -> Result<Rule, String> = Rule::from_str;
const _: fn(&Figures, &Figures, &[Rule]) -> Comparison = Comparison::new;
const _: fn(&Comparison) -> Standing = Comparison::standing;
const _: fn(&Comparison) -> &[String] = Comparison::refusals;
const _: fn(&Comparison, Style) -> String = Comparison::table;
const _: [fn(&Comparison) -> String; 3] = [Comparison::markdown, Comparison::json, Comparison::junit];
const _: [Standing; 4] = [Standing::Unjudged, Standing::Passed, Standing::Failed, Standing::Refused];

const fn is_plain_value<T: Copy + Debug + PartialEq>() {}
const fn has_default<T: Clone + Default>() {}
const fn is_error<T: std::error::Error + Send + Sync>() {}

const _: () = {
    is_plain_value::<(Format, View, NsysReport, Rule, Standing)>();
    has_default::<(Selection, Style)>();
    is_error::<Error>();
};

#[test]
fn a_study_is_made_as_before() {
    let trace = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/format-1/preloaded.gtrace");
    let mut selected = 0;
    let mut count = |seen: Seen<'_>| {
        if let Seen::Op { is_selected: true, .. } = seen {
            selected += 1;
        }
        Ok(())
    };
    let inputs = vec![Input::open(trace.as_ref()).unwrap()];
    let selection = Selection { names: vec!["scale".into()], ..Selection::default() };
    let study = Study::watching(inputs, selection, &mut count, &|_| {}).unwrap();
    assert_eq!(selected, 3);
    assert_eq!(study.title(), "app launch scale 3 1000 copies sync");
    assert_eq!(study.document()["totals"]["launches"], 3);
}

//! The reports on recorded traces, byte for byte.
//!
//! After a change that is meant, run with `INSTA_UPDATE=always` and read the difference in git.

mod common;

use common::{Request, VIEWS, enter_data_folder, open};
use gputrace_report::diff::{Comparison, Figures, Rule};
use gputrace_report::{Format, Selection, Style, View};
use gputrace_trace::units::Nanos;

/// Outputs that make up one snapshot, each under a heading.
#[derive(Default)]
struct Transcript(String);

impl Transcript {
    fn add(&mut self, heading: &str, text: &str) {
        self.0 += &format!("== {heading}\n{text}\n");
    }

    fn report(&mut self, heading: &str, traces: &str, request: Request) {
        let (mut text, notes) = request.run(traces);
        if !notes.is_empty() {
            text += &format!("-- standard error\n{notes}");
        }
        self.add(format!("{traces} {heading}").trim_end(), &text);
    }

    #[track_caller]
    fn check(self, name: &str) {
        insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
            insta::assert_snapshot!(name, self.0);
        });
    }
}

fn summary() -> Request {
    Request::new(None, Format::Table)
}

#[track_caller]
fn check_summaries(name: &str, traces: &[&str]) {
    let mut transcript = Transcript::default();
    for trace in traces {
        transcript.report("", trace, summary());
    }
    transcript.check(name);
}

#[test]
fn summaries() {
    check_summaries(
        "summaries",
        &["basic", "hip", "preloaded", "processes", "managed", "empty", "basic hip"],
    );
}

#[test]
fn summaries_of_real_programs() {
    check_summaries("real_programs", &["../train", "oom", "overlap"]);
}

#[test]
fn summaries_of_partial_recordings() {
    check_summaries("partial", &["events", "untimed", "light", "dropped", "windows", "trimmed"]);
}

#[test]
fn summaries_of_tests_and_ranges() {
    let traces = ["gtest", "gtest-worse", "death-tests", "pytest", "ranges", "unbalanced"];
    check_summaries("tests_and_ranges", &traces);
}

#[test]
fn summaries_of_ranks() {
    check_summaries(
        "ranks",
        &["ranks", "ranks/job-rank0 ranks/job-rank2", "nccl", "../gloo", "../jobs/ranks-torchrun"],
    );
}

#[test]
fn findings() {
    let traces = [
        "../idle-gaps",
        "../launch-bound",
        "../pageable-copies",
        "../tiny-copies",
        "../blocking-in-loop",
        "../allocation-in-loop",
        "../throttling",
    ];
    check_summaries("findings", &traces);
}

#[test]
fn post_mortems() {
    check_summaries("post_mortems", &["fault", "crash", "killed", "stall", "gtest-crashed"]);
}

#[test]
fn the_state_of_a_stalled_program() {
    enter_data_folder();
    let mut transcript = Transcript::default();
    transcript.add("stall", &gputrace_report::state("stall.gtrace".as_ref(), Style::default()).unwrap());
    transcript.check("state");
}

#[test]
fn widths_and_full_names() {
    let mut transcript = Transcript::default();
    for (width, full_names) in [(60, false), (100, false), (60, true)] {
        let style = Style { width: Some(width), full_names };
        let heading = format!("in {width} columns, full names: {full_names}");
        transcript.report(&heading, "basic events", Request { style, ..summary() });
    }
    transcript.check("widths");
}

#[test]
fn each_view_as_a_table_and_as_csv() {
    for (name, view) in VIEWS {
        let traces: &[&str] = match view {
            View::Kernel => &["basic", "light", "trimmed", "untimed"],
            View::Transfer => &["basic", "managed", "trimmed"],
            View::Copy | View::Op => &["basic"],
            View::Api => &["basic", "trimmed"],
            View::Test => &["gtest-worse", "pytest", "basic"],
            View::Range => &["ranges", "basic"],
            View::Process => &["processes", "crash"],
            View::Step => &["overlap", "../mistakes", "hip"],
            View::Stream => &["overlap", "ranges", "untimed"],
            _ => &["ranks", "nccl"],
        };
        let mut transcript = Transcript::default();
        for trace in traces {
            transcript.report("as a table", trace, Request::new(Some(view), Format::Table));
            transcript.report("as CSV", trace, Request::new(Some(view), Format::Csv));
        }
        transcript.check(&format!("by_{name}"));
    }
}

#[test]
fn json_with_operations() {
    let mut transcript = Transcript::default();
    transcript.report("by operation", "managed", Request::new(Some(View::Op), Format::Json));
    transcript.check("json");
}

#[test]
fn the_summaries_of_nsys() {
    let mut transcript = Transcript::default();
    for name in ["cuda_gpu_kern_sum", "cuda_api_sum", "cuda_gpu_mem_time_sum", "cuda_gpu_mem_size_sum"] {
        let view = View::Nsys(name.parse().unwrap());
        transcript.report(name, "overlap", Request::new(Some(view), Format::Csv));
    }
    transcript.check("nsys");
}

#[test]
fn filters() {
    let all = Selection::default;
    let mut transcript = Transcript::default();
    for (trace, selection) in [
        ("basic", Selection { names: vec!["*node".into(), "dtoh".into()], ..all() }),
        ("basic", Selection { devices: vec![1], ..all() }),
        ("processes", Selection { processes: vec!["worker".into()], ..all() }),
        ("gtest", Selection { tests: vec!["Typed/*".into()], ..all() }),
        ("ranges", Selection { streams: vec!["default*".into()], ranges: vec!["*@library".into()], ..all() }),
        ("ranges", Selection { ranges: vec!["started".into()], ranges_span_threads: true, ..all() }),
        ("ranks", Selection { from: Some(Nanos(200_000_000)), to: Some(Nanos(400_000_000)), ..all() }),
    ] {
        transcript.report("filtered", trace, Request { selection, ..summary() });
    }
    transcript.check("filters");
}

fn compare(base: &str, new: &str, rules: &str) -> Comparison {
    let [base, new] = [base, new].map(|traces| Figures::from_traces(open(traces)).unwrap());
    let rules: Vec<Rule> = rules.split_terminator(',').map(|rule| rule.parse().unwrap()).collect();
    Comparison::new(&base, &new, &rules)
}

#[test]
fn diff_in_each_format() {
    let comparison = compare("gtest", "gtest-worse", "launches,bytes,syncs,allocations,time");
    let mut transcript = Transcript::default();
    transcript.add("table", &comparison.table(Style::default()));
    transcript.add("Markdown", &comparison.markdown());
    transcript.add("JSON", &comparison.json());
    transcript.add("JUnit", &comparison.junit());
    transcript.check("diff_formats");
}

#[test]
fn diff_with_each_outcome() {
    let mut transcript = Transcript::default();
    for (base, new, rules) in [
        ("../tiny-copies", "../tiny-copies-mended", ""),
        ("gtest", "gtest", "launches,time"),
        ("../nccl-even", "nccl", "time:5%"),
        ("gtest", "gtest-crashed", "launches"),
        ("preloaded", "untimed", "time"),
        ("preloaded", "dropped", "launches"),
    ] {
        let comparison = compare(base, new, rules);
        let heading = format!("{base} and {new}, rules {rules:?}: {:?}", comparison.standing());
        transcript.add(&heading, &comparison.table(Style::default()));
    }
    transcript.check("diff_outcomes");
}

#[test]
fn lines_and_operators() {
    let mut transcript = Transcript::default();
    for trace in ["../mistakes", "../compiled", "../jax"] {
        transcript.report("summary", trace, summary());
        transcript.report("by source", trace, Request::new(Some(View::Source), Format::Table));
        transcript.report("by operator", trace, Request::new(Some(View::Operator), Format::Table));
    }
    for width in [60, 80] {
        let style = Style { width: Some(width), full_names: false };
        let request = Request { style, ..Request::new(Some(View::Source), Format::Table) };
        transcript.report(&format!("in {width} columns"), "../mistakes", request);
    }
    for view in [View::Source, View::Operator] {
        transcript.report("as CSV", "../shapes", Request::new(Some(view), Format::Csv));
    }
    transcript.check("sources");
}

#[test]
fn memory() {
    let mut transcript = Transcript::default();
    for trace in ["growth-native", "fragmentation-native", "recovers", "cupy"] {
        transcript.report("", &format!("../memory/{trace}"), summary());
    }
    for traces in
        ["../memory/leak-native", "../memory/other_process-native", "../memory/cupy", "hip", "empty"]
    {
        transcript.report("by memory", traces, Request::new(Some(View::Memory), Format::Table));
    }
    transcript.report("as CSV", "../memory/leak-c-async", Request::new(Some(View::Memory), Format::Csv));
    transcript.check("memory");
}

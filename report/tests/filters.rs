//! Every figure obeys the filters.

mod common;

use common::generated::{Trace, has_note};
use common::open;
use gputrace_report::{Analysis, Names, Report, Selection};
use gputrace_trace::record::{Direction, Losses, MemoryAction, Outcome, Sample};
use gputrace_trace::units::{Bytes, DeviceId, Nanos, StreamId};

fn all() -> Selection {
    Selection::default()
}

fn words(word: &str) -> Vec<String> {
    vec![word.into()]
}

/// Something of every kind, in a test and a range that are named after it. It takes `size` for its times too.
fn part(trace: &mut Trace, name: &str, size: u64) {
    trace.test(name, Outcome::Passed, |trace| {
        trace.range(name, |trace| {
            trace.memory(MemoryAction::Allocate, size);
            trace.launch(name, size);
            trace.copy(Direction::HostToDevice, size, size);
            trace.memory(MemoryAction::Free, size);
        });
    });
}

/// The fields that are about the work, and not about the run or where and when it began.
fn figures(report: &Report) -> serde_json::Value {
    let mut json = serde_json::json!(report);
    for field in ["filter", "notes", "runs", "processes", "copies", "tracing_cost"] {
        json[field].take();
    }
    for field in ["wall_ns", "recorded_ns"] {
        json["totals"][field].take();
    }
    for usage in json["memory"]["usage"].as_array_mut().unwrap() {
        usage["peak_at_ns"].take();
    }
    let working = report.processes.iter().filter(|process| process.kernels > 0);
    let rows =
        working.map(|process| (process.kernels, process.kernel_ns, process.bytes, process.peak_memory_bytes));
    json["processes"] = serde_json::json!(Vec::from_iter(rows));
    json["copies"] = report.copies.iter().map(|group| group.bytes.0).collect();
    json
}

#[test]
fn a_filtered_report_is_that_of_a_run_with_the_selected_work_alone() {
    let wanted = |trace: &mut Trace| {
        (trace.device, trace.stream) = (DeviceId(1), StreamId(2));
        let from = trace.elapsed();
        part(trace, "wanted", 1000);
        (trace.device, trace.stream) = (DeviceId(0), StreamId(1));
        (from, trace.elapsed())
    };
    let mut alone = Trace::new();
    wanted(&mut alone);
    alone.end();

    let mut trace = Trace::new();
    part(&mut trace, "before", 5000);
    let (from, to) = wanted(&mut trace);
    part(&mut trace, "after", 7000);
    trace.end();
    for selection in [
        Selection { devices: vec![1], ..all() },
        Selection { streams: words("2"), ..all() },
        Selection { tests: words("wanted"), ..all() },
        Selection { ranges: words("wanted"), ..all() },
        Selection { from, to, ..all() },
    ] {
        let report = trace.report_of(selection);
        assert_eq!(figures(&report), figures(&alone.report()), "{:?}", report.filter);
    }
}

#[test]
fn a_stretch_of_time_has_its_own_ranges_marks_and_telemetry() {
    let mut trace = Trace::new();
    let pci = trace.text("gpu0");
    let serving = trace.push("serving");
    for number in 0..100 {
        trace.now.0 = 1_000_000_010 + number * 1000;
        trace.range("request", |trace| trace.launch("work", 98));
        trace.mark("answered");
        trace.switch_to(0);
        trace.add(Sample { time: trace.now, pci, celsius: Some(number), ..Sample::default() });
        trace.switch_to(1);
    }
    trace.pop(serving);
    trace.end();
    let report = trace.report_of(Selection { from: Some(Nanos(60_000)), to: Some(Nanos(80_000)), ..all() });
    let rows =
        Vec::from_iter(report.ranges.iter().map(|row| (row.count, row.host_ns.unwrap().0, row.work.kernels)));
    assert_eq!(rows, [(1, 20_000, 20), (20, 20 * 100, 20)]);
    assert_eq!((report.marks[0].count, report.totals.recorded_ns), (20, Some(Nanos(20_000))));
    let telemetry = report.devices[0].telemetry.as_ref().unwrap();
    assert_eq!((telemetry.samples, telemetry.temperature_c.unwrap().max), (20, 79));
}

#[test]
fn memory_that_was_allocated_earlier_counts_for_the_peak() {
    let mut trace = Trace::new();
    trace.memory(MemoryAction::Allocate, 100);
    part(&mut trace, "large", 5000);
    part(&mut trace, "small", 20);
    trace.end();
    let report = trace.report_of(Selection { names: words("small"), ..all() });
    assert_eq!(report.devices[0].peak_memory_bytes, Bytes(120));
    assert_eq!(Vec::from_iter(report.ranges.iter().map(|row| row.name.as_deref())), [Some("small")]);
}

#[test]
fn only_the_runs_of_a_test_that_have_selected_work_count() {
    let mut trace = Trace::new();
    part(&mut trace, "repeated", 100);
    let from = trace.elapsed();
    part(&mut trace, "repeated", 300);
    trace.end();
    let test = &trace.report_of(Selection { from, ..all() }).tests[0];
    assert_eq!((test.runs, test.best_kernel_ns), (Some(1), Some(Nanos(300))));
}

#[test]
fn other_processes_have_no_rows_and_their_losses_are_only_warned_of() {
    let mut trace = Trace::new();
    part(&mut trace, "first", 5000);
    trace.add(Losses { operations: 7, ..Losses::default() });
    trace.end_process();
    trace.begin_process(2, "worker");
    part(&mut trace, "second", 100);
    trace.end();
    let report = trace.report_of(Selection { processes: words("worker"), ..all() });
    assert_eq!(Vec::from_iter(report.processes.iter().map(|process| process.pid)), [2]);
    assert_eq!((report.completeness.seen, report.completeness.dropped), (2, 0));
    assert_eq!(report.devices[0].peak_memory_bytes, Bytes(100));
    assert!(has_note(&report, "no room for 7 operations"));
}

fn recorded(name: &str, selection: Selection) -> Report {
    Analysis::new(open(name), selection).finish().unwrap().report(Names::Short)
}

#[test]
fn other_ranks_have_no_rows() {
    let third =
        recorded("ranks", all()).processes.into_iter().find(|process| process.rank == Some(2)).unwrap();
    let report = recorded("ranks", Selection { processes: vec![third.pid.to_string()], ..all() });
    assert_eq!(
        Vec::from_iter(report.ranks.iter().map(|rank| (rank.rank, rank.kernels))),
        [(2, third.kernels)]
    );
}

#[test]
fn a_kernel_that_is_asked_for_by_name_keeps_its_inferred_runs() {
    let whole = recorded("light", all());
    let node = whole.kernels.iter().find(|kernel| kernel.inferred > 0).unwrap();
    let report = recorded("light", Selection { names: words(&node.name), ..all() });
    assert_eq!((report.kernels[0].count, report.kernels[0].total_ns), (node.count, node.total_ns));
    assert_eq!(report.completeness.opaque_replays, whole.completeness.opaque_replays);
}

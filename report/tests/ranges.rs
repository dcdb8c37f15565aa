//! The table of ranges where names are many, or many ranges are open at once.

mod common;

use common::generated::{Trace, has_note};
use gputrace_report::diff::{Comparison, Figures, Standing};
use gputrace_report::folding::{MAX_ROWS, OTHER_NAMES};
use gputrace_report::{Input, Report, Selection};
use gputrace_trace::record::Launch;
use gputrace_trace::units::{Nanos, ThreadId};

/// The name, the count and the kernels of each row.
fn rows(report: &Report) -> Vec<(&str, u64, u64)> {
    report.ranges.iter().map(|row| (row.name.as_deref().unwrap(), row.count, row.work.kernels)).collect()
}

fn one_kernel_in_each(names: impl IntoIterator<Item = String>) -> Trace {
    let mut trace = Trace::new();
    for name in names {
        trace.range(&name, |trace| trace.launch("work", 100));
    }
    trace.end();
    trace
}

fn requests(count: u64) -> Trace {
    one_kernel_in_each((0..count).map(|number| format!("request {number}")))
}

fn scattered(number: u64) -> u64 {
    (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

#[test]
fn many_names_that_differ_in_a_number_or_an_id_share_a_row() {
    type Name = fn(u64) -> String;
    let kinds: [(&str, Name); _] = [
        ("request *", |number| format!("request {number}")),
        ("step_*", |number| format!("step_{number}")),
        ("iteration*", |number| format!("iteration{number}")),
        ("aten::mm, seq = *, op_id = *", |number| {
            format!("aten::mm, seq = {number}, op_id = {}", number * 3)
        }),
        ("buffer *", |number| format!("buffer {:#x}", scattered(number))),
        ("trace=*", |number| format!("trace={:016X}", scattered(number))),
        ("job *", |number| format!("job {:08x}-12ab-4cde-8f01-{number:012x}", scattered(number) >> 32)),
    ];
    for (pattern, name) in kinds {
        let report = one_kernel_in_each((0..1000).map(name)).report();
        assert_eq!(rows(&report), [(pattern, 1000, 1000)]);
        let row = &report.ranges[0];
        assert_eq!((row.work.gpu_ns, row.host_ns), (Some(Nanos(100_000)), Some(Nanos(102_000))));
        assert!(has_note(&report, "share a row"));
    }
}

#[test]
fn short_hexadecimal_ids_share_a_row() {
    let report = one_kernel_in_each((0..5000).map(|number| format!("request {number:x}"))).report();
    assert_eq!(rows(&report), [("request *", 5000, 5000)]);
}

#[test]
fn few_names_keep_their_rows_beside_many() {
    let layers = (0..96).map(|layer| format!("layer {layer}"));
    let operators = (0..1000).map(|number| format!("conv{}d, seq = {number}", 1 + number % 2));
    let report = one_kernel_in_each(layers.chain(operators)).report();
    let rows = rows(&report);
    assert_eq!(rows[..3], [("conv1d, seq = *", 500, 500), ("conv2d, seq = *", 500, 500), ("layer 0", 1, 1)]);
    assert_eq!(rows.len(), 98);
    assert!(requests(100).report().notes.is_empty());
}

#[test]
fn a_folded_row_keeps_its_place_and_counts_nested_work_once() {
    let mut trace = Trace::new();
    let epoch = trace.push("epoch");
    for step in 0..300 {
        trace.range(&format!("step {step}"), |trace| {
            trace.range("forward", |trace| trace.launch("work", 100));
            trace.range(&format!("step {}", step + 1000), |trace| trace.launch("work", 10));
            trace.mark(&format!("loss {step}"));
        });
    }
    trace.pop(epoch);
    trace.end();
    let report = trace.report();
    assert_eq!(rows(&report), [("epoch", 1, 600), ("step *", 600, 600), ("forward", 300, 300)]);
    assert_eq!(Vec::from_iter(report.ranges.iter().map(|row| row.depth)), [0, 1, 2]);
    let [mark] = &report.marks[..] else { panic!("{:?}", report.marks) };
    assert_eq!((mark.name.as_deref(), mark.count), (Some("loss *"), 300));
}

#[test]
fn a_filter_knows_each_name() {
    let trace = requests(1000);
    let only =
        |pattern: &str| trace.report_of(Selection { ranges: vec![pattern.into()], ..Selection::default() });
    assert_eq!(rows(&only("request 917")), [("request 917", 1, 1)]);
    assert_eq!(only("request 91?").totals.launches, 10);
    assert_eq!(rows(&only("request *")), [("request *", 1000, 1000)]);
}

#[test]
fn names_with_nothing_in_common_end_in_one_row() {
    let word =
        |number: usize| number.to_string().bytes().map(|digit| char::from(digit - b'0' + b'k')).collect();
    let report = one_kernel_in_each((0..MAX_ROWS + 500).map(word)).report();
    assert_eq!((rows(&report)[0], report.ranges.len()), ((OTHER_NAMES, 500, 500), MAX_ROWS + 1));
    assert!(has_note(&report, OTHER_NAMES));
}

#[test]
fn a_baseline_with_single_names_gates_a_folded_run() {
    let baseline = serde_json::to_vec(&requests(100).report()).unwrap();
    let base = Figures::from_json(&baseline).unwrap();
    let new = Figures::from_traces(vec![
        Input::from_file(requests(200).file().reopen().unwrap(), "new".into()).unwrap(),
    ]);
    let new = new.unwrap();
    let standing = |rule: &str| Comparison::new(&base, &new, &[rule.parse().unwrap()]).standing();
    assert_eq!([standing("launches:100%"), standing("launches:99%")], [Standing::Passed, Standing::Failed]);
}

/// With a look at each open range for each call, this would take minutes.
#[test]
fn a_pop_that_is_skipped_at_each_step_counts_the_work_once() {
    const STEPS: u64 = 50_000;
    let mut trace = Trace::new();
    for step in 0..STEPS {
        trace.push("step");
        trace.push(&format!("batch {step}"));
        trace.launch("work", 100);
        trace.wait(1_000_000);
    }
    trace.end();
    let report = trace.report();
    assert_eq!(rows(&report), [("step", STEPS, STEPS), ("batch *", STEPS, STEPS)]);
    assert!(has_note(&report, "100,000 ranges never ended, such as step"));
    let last = trace.report_of(Selection { ranges: vec!["batch 49990".into()], ..Selection::default() });
    assert_eq!(last.totals.launches, 10);
}

#[test]
fn a_call_whose_record_comes_late_is_in_the_ranges_of_its_time() {
    let mut trace = Trace::new();
    let first = trace.push("first");
    let call = trace.call("launch");
    trace.pop(first);
    let second = trace.push("second");
    for _ in 0..3 {
        trace.thread = ThreadId(2);
        trace.launch("elsewhere", 100);
        trace.end_segment();
    }
    trace.thread = ThreadId(1);
    let name = trace.text("late");
    trace.add(Launch { call, name, ..Launch::default() });
    trace.pop(second);
    trace.end();
    let report = trace.report();
    let mut rows = rows(&report);
    rows.sort();
    assert_eq!(rows, [("first", 1, 1), ("second", 1, 0)]);
    let launches = |name: &str| {
        trace.report_of(Selection { ranges: vec![name.into()], ..Selection::default() }).totals.launches
    };
    assert_eq!([launches("first"), launches("second")], [1, 0]);
}

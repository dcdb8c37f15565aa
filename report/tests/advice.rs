//! Advice that would be wrong is not given.

mod common;

use common::generated::{Trace, has_note};
use common::{Request, open};
use gputrace_report::{Analysis, Format, Names, Selection, Style};
use gputrace_trace::record::{Call, Launch, Memory, MemoryAction, Other, Space};
use gputrace_trace::units::{Bytes, Correlation, Handle, Nanos};

const MS: u64 = 1_000_000;

fn slow_memory_call(trace: &mut Trace, action: MemoryAction, address: u64) {
    let call = Call { duration: Nanos(MS), ..trace.call(action.label()) };
    let (space, address) = (Space::Device, Handle(address));
    trace.add(Memory { call, action, space, address, bytes: Bytes(1 << 20), ..Memory::default() });
    trace.wait(MS);
}

#[test]
fn freeing_the_buffers_at_the_end_is_no_allocation_in_a_loop() {
    for (allocates_in_loop, expected) in [(false, vec![]), (true, vec!["allocation-in-loop"])] {
        let mut trace = Trace::new();
        (1..=20).for_each(|address| slow_memory_call(&mut trace, MemoryAction::Allocate, address));
        for _ in 0..40 {
            trace.launch("work", MS);
            if allocates_in_loop {
                slow_memory_call(&mut trace, MemoryAction::Allocate, 99);
                slow_memory_call(&mut trace, MemoryAction::Free, 99);
            }
        }
        (1..=20).for_each(|address| slow_memory_call(&mut trace, MemoryAction::Free, address));
        trace.end();
        assert_eq!(Vec::from_iter(trace.report().findings.iter().map(|finding| finding.rule)), expected);
    }
}

#[test]
fn a_power_limit_is_said_once_and_not_blamed_on_cooling() {
    let (summary, _) = Request::new(None, Format::Table).run("../throttling");
    assert_eq!(summary.matches("by its power limit").count(), 1, "{summary}");
    assert!(!summary.contains("cooling"), "{summary}");
    // A view has no findings, and so keeps the warning.
    assert!(Request::new(None, Format::Csv).run("../throttling").1.contains("throttled by its power limit"));
}

#[test]
fn the_timer_is_not_blamed_for_the_times_that_a_failed_assert_cost() {
    for (result, is_blamed) in [(0, true), (710, false)] {
        let mut trace = Trace::new();
        let (call, name) = (Call { correlation: Correlation(1), ..trace.call("launch") }, trace.text("work"));
        trace.add(Launch { call, name, ..Launch::default() });
        let call = Call { result, ..trace.call("cuCtxSynchronize") };
        trace.add(Other { call, ..Other::default() });
        trace.end();
        let report = trace.report();
        assert_eq!(has_note(&report, "too old for this GPU"), is_blamed);
        assert_eq!(
            report.failures.concat().to_lowercase().contains("assert"),
            !is_blamed,
            "{:?}",
            report.failures
        );
    }
}

#[test]
fn the_summary_of_each_real_program_fits_a_screen() {
    let style = Style { width: Some(100), full_names: false };
    let mut checked = 0;
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let Some(name) = name.strip_suffix(".gtrace") else { continue };
        let snapshot = Analysis::new(open(&format!("../{name}")), Selection::default()).finish().unwrap();
        let summary = snapshot.summary(style);
        // A command stays on one line, so that it can be pasted.
        let fits = |line: &str| line.len() <= 100 || line.starts_with("Next");
        assert!(summary.lines().count() <= 45 && summary.lines().all(fits), "{summary}");
        if !snapshot.report(Names::Short).findings.is_empty() {
            assert!(summary.find("Findings") < summary.find("Kernel"), "{summary}");
        }
        checked += 1;
    }
    assert!(checked > 20);
}

#[test]
fn without_samples_the_time_between_two_requests_is_not_called_host_code_to_move() {
    for (has_ranges, expected) in [(false, vec!["idle-gaps"]), (true, vec![])] {
        let mut trace = Trace::new();
        for _ in 0..40 {
            let range = has_ranges.then(|| trace.push("request"));
            trace.launch("work", MS);
            range.into_iter().for_each(|range| trace.pop(range));
            trace.wait(5 * MS);
        }
        trace.end();
        assert_eq!(Vec::from_iter(trace.report().findings.iter().map(|finding| finding.rule)), expected);
    }
}

//! Findings, on traces of real programs that were recorded on a real GPU.

use crate::common::*;

fn rules(line: &str) -> Vec<String> {
    Sandbox::new()
        .report(line)
        .rows("findings")
        .iter()
        .map(|finding| finding["rule"].as_str().unwrap().into())
        .collect()
}

/// Each program has every flaw while it warms up.
#[test]
fn each_fires_on_its_flaw_and_not_on_its_repair() {
    for rule in [
        "idle-gaps",
        "launch-bound",
        "pageable-copies",
        "tiny-copies",
        "blocking-in-loop",
        "allocation-in-loop",
        "throttling",
    ] {
        assert_eq!(rules(&recorded(rule)), [rule]);
        assert_eq!(rules(&recorded(&format!("{rule}-mended"))), [""; 0], "{rule}");
    }
}

#[test]
fn the_cost_is_the_time_that_was_planted() {
    let report = Sandbox::new().report(&recorded("idle-gaps"));
    // The host slept for 1.5 ms, 120 times.
    assert!((180_000_000..216_000_000).contains(&report.number("/findings/0/cost_ns")));
    assert_has(report.0["findings"][0]["message"].as_str().unwrap(), "in the range load batch");
}

#[test]
fn the_costliest_comes_first() {
    let traces = ["tiny-copies", "idle-gaps", "pageable-copies"].map(recorded).join(" ");
    assert_eq!(rules(&traces), ["idle-gaps", "pageable-copies", "tiny-copies"]);
}

#[test]
fn work_that_a_filter_hides_is_no_gap() {
    assert_eq!(rules(&format!("{} --name compute", recorded("pageable-copies"))), [""; 0]);
}

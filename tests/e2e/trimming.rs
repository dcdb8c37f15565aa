//! The figures of a trace that `--max-size` has trimmed.

use crate::common::*;

/// The report on `first`, which is followed by a process that launches enough for several trims.
fn trimmed_after(sandbox: &Sandbox, first: &str) -> Report {
    let noise = "noise 50000 sync sleep 100 ".repeat(20);
    let mut command = sandbox.gputrace("-o run.gtrace --max-size 4M --ring-size 512M --quiet sh -c");
    command.arg(format!("{first}; proc copies {noise}")).ok();
    let left = sandbox.report("run.gtrace --name work");
    assert_eq!(left.kernels("count"), "", "the first process was to be trimmed away");
    sandbox.report("run.gtrace")
}

#[test]
fn the_peak_of_a_child_that_has_exited_is_kept_and_a_partial_median_is_left_out() {
    let sandbox = Sandbox::new();
    let holder = sandbox.build("holder.cpp", "holder", "");
    let report = trimmed_after(&sandbox, &format!("{holder} 8"));
    assert_eq!(report.number("/devices/0/peak_memory_bytes"), 8 << 30);
    let peaks = report.rows("processes").iter().map(|process| process["peak_memory_bytes"].as_u64().unwrap());
    assert_eq!(std::collections::BTreeSet::from_iter(peaks), [3 << 20, 8 << 30].into());
    assert_eq!(report.kernels("count"), "noise=1000000 work=1");
    assert_eq!(report.kernels("median_ns"), "noise=null work=null");
}

#[test]
fn a_failed_test_is_kept() {
    let Some(tools) = Installed::tools() else { return };
    let sandbox = Sandbox::new();
    let suite = sandbox.build_suite(&tools, GTESTS[0], "suite.cpp", "suite", "");
    let report = trimmed_after(&sandbox, &format!("FAIL=1 {suite} --gtest_filter=Plain.*"));
    assert_eq!(report.rows("failures"), ["Plain.FourIfAllIsWell failed."]);
}

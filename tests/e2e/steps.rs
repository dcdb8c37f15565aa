//! Steps, on traces that were recorded on a real GPU, and the commands that use them.

use crate::common::*;

fn is_within(percent: u64, found: u64, expected: u64) -> bool {
    found.abs_diff(expected) * 100 <= expected * percent
}

/// The counts are those in the programs' sources.
#[test]
fn the_count_is_that_of_the_programs_loop() {
    for (trace, count) in [
        ("llama", 63),
        ("llama-mistakes", 63),
        ("flax", 201),
        ("train", 30),
        ("gloo", 30),
        ("idle-gaps", 120),
        ("pageable-copies", 120),
        ("tiny-copies", 120),
        ("allocation-in-loop", 120),
        ("launch-bound-mended", 120),
    ] {
        let found = Sandbox::new().report(&recorded(trace)).number("/steps/count");
        assert!(is_within(5, found, count), "{trace}: {found} of {count}");
    }
}

#[test]
fn the_median_is_that_of_the_hosts_clock_between_the_programs_own_ranges() {
    let sandbox = Sandbox::new();
    let operations = sandbox.report(&format!("{} --by op", recorded("train")));
    let ranges =
        operations.rows("operations").iter().filter(|row| row["kind"] == "push" && row["name"] == "step");
    let starts = Vec::from_iter(ranges.map(|row| row["host_start_ns"].as_u64().unwrap()));
    let mut times = Vec::from_iter(starts.windows(2).map(|pair| pair[1] - pair[0]));
    times.sort();
    for options in ["", "--step-range step"] {
        let median = sandbox.report(&format!("{} {options}", recorded("train"))).number("/steps/median_ns");
        assert!(is_within(2, median, times[times.len() / 2]), "{options}: {median} and {times:?}");
    }
}

#[test]
fn the_budget_adds_up_and_names_the_planted_lines() {
    let report = Sandbox::new().report(&recorded("mistakes"));
    let idle = report.0["steps"]["idle"].as_array().unwrap();
    let total: u64 = idle.iter().map(|row| row["ns"].as_u64().unwrap()).sum();
    assert_eq!(total + report.number("/steps/busy_ns"), report.number("/steps/mean_ns"));
    let costliest = |cause| &idle.iter().find(|row| row["cause"] == cause).unwrap()["source"]["line"];
    // The mask that is built on the host, and the norms that are fetched one by one.
    assert_eq!([costliest("host-code"), costliest("synchronization")], [24, 31]);
}

#[test]
fn unmatched_records_of_the_compile_cost_the_steps_nothing() {
    let report = Sandbox::new().report(&recorded("flax"));
    assert_eq!(report.number("/completeness/unjoined"), 42);
    assert!(is_within(2, report.number("/steps/busy_ns"), 1_080_000_000 / 201));
}

#[test]
fn steady_leaves_warm_up_out_of_views_and_exports() {
    let sandbox = Sandbox::new();
    let trace = recorded("idle-gaps");
    assert_has(&sandbox.report(&trace).kernels("count"), "prepare=1");
    assert_eq!(sandbox.report(&format!("{trace} --steady")).kernels("count"), "compute=120");
    sandbox.gputrace(&format!("export {trace} --steady -o out.json")).ok();
    let exported = std::fs::read_to_string(sandbox.path("out.json")).unwrap();
    assert!(exported.contains("compute") && !exported.contains("prepare"));
}

#[test]
fn by_step_lists_each_and_says_when_there_is_none() {
    let sandbox = Sandbox::new();
    let listed = sandbox.gputrace(&format!("report {} --by step --format csv", recorded("train"))).ok();
    assert_eq!(listed.stdout.lines().count(), 1 + 30);
    assert_has(&listed.stderr, "The median step takes");
    for options in [recorded("shapes"), format!("{} --step-range absent", recorded("train"))] {
        assert_has(
            &sandbox.gputrace(&format!("report {options} --by step")).ok().stderr,
            "No steps were found",
        );
    }
}

#[test]
fn the_gate_compares_runs_of_different_lengths_by_step() {
    let sandbox = Sandbox::new();
    let record = |name: &str, step: &str, count: usize| {
        sandbox.gputrace(&format!("-q -o {name}.gtrace proc launch set_up 1 10 {}", step.repeat(count))).ok();
    };
    let step = "launch first 1 1000 launch second 1 1000 sync ";
    record("short", step, 20);
    record("long", step, 50);
    record("worse", &format!("{step} sync "), 10);
    record("once", step, 1);
    let saved = sandbox.gputrace("report short.gtrace --format json").ok().stdout;
    std::fs::write(sandbox.path("short.json"), saved).unwrap();

    let diff = |line: &str| sandbox.gputrace(&format!("diff {line} --fail-on launches,syncs,time")).finish();
    assert_eq!(diff("short.gtrace long.gtrace").status.code(), Some(1));
    for base in ["short.gtrace", "short.json"] {
        assert_has(&diff(&format!("{base} long.gtrace --per-step")).stdout, "The gate passed");
        let worse = diff(&format!("{base} worse.gtrace --per-step"));
        assert_eq!(worse.status.code(), Some(1));
        assert_has(&worse.stdout, "(mean step): syncs 1 -> 2 (+1)");
    }
    let refused = diff("short.json once.gtrace --per-step");
    assert_eq!(refused.status.code(), Some(2));
    assert_has(&refused.stderr, "the new run has no steps");
}

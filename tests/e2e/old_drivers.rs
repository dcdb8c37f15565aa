//! Old drivers, and hosts with no libcupti. The stand-in driver aborts a program whose timer
//! disturbs a capture or uses an event after its context.

use crate::common::*;
use std::collections::BTreeSet;

fn trace_on(version: &str, line: &str) -> Report {
    let sandbox = Sandbox::new();
    sandbox.gputrace(&format!("-o run.gtrace {line}")).on(version).ok();
    sandbox.report("run.gtrace --by op")
}

fn with_events(line: &str) -> Report {
    trace_on("11020", &format!("dlsym {line}"))
}

#[track_caller]
fn assert_median(report: &Report, name: &str, expected: u64, tolerance: u64) {
    let kernel = report.rows("kernels").iter().find(|kernel| kernel["name"] == name).unwrap();
    assert!(kernel["median_ns"].as_u64().unwrap().abs_diff(expected) <= tolerance, "{kernel}");
}

#[test]
fn every_driver_gives_the_same_names_counts_and_bytes() {
    for version in VERSIONS {
        // There is no cuGetProcAddress before CUDA 11.3.
        for route in ROUTES.into_iter().filter(|&route| (version, route) != ("11020", "proc")) {
            let line =
                format!("--timer events {route} launch _Z1fi 3 7000 reload copies fail threads 2 5 0 0 10");
            let report = trace_on(version, &line);
            assert_eq!(
                report.kernels("count"),
                "f=3 reloaded=1 thread_0=5 thread_1=5 unloaded=1",
                "{version} {route}"
            );
            assert_eq!(report.transfers("bytes"), "DtoD=500 DtoH=28 HtoD=4000 memset=400");
            assert_eq!(report.completeness(), [20, 20, 0, 0]);
            let streams = report.rows("operations").iter().filter_map(|op| op["stream"].as_u64());
            assert_eq!(
                streams.collect::<BTreeSet<_>>().len(),
                4,
                "its own, the legacy and two per-thread streams"
            );
        }
    }
}

#[test]
fn a_library_handle_passes_its_name_to_its_function() {
    assert_eq!(trace_on("12000", "proc library").kernels("count"), "from_library=2");
}

#[test]
fn auto_falls_back_to_events_and_says_what_that_means() {
    let report = with_events("launch work 2 10000");
    assert_eq!(
        (&report.0["processes"][0]["timer"], report.number("/completeness/corrected")),
        (&"events".into(), 2)
    );
    for part in ["no libcupti was found", "approximate for short kernels", "--timer vendor"] {
        assert_has(&report.notes(), part);
    }
}

#[test]
fn the_cost_of_the_events_is_measured_and_taken_off() {
    for host in ["FAST=1", "STANDIN_SLOW_RECORD=1"] {
        let work = "launch hold 1 300000000 launch short 100 3000 launch long 100 100000 sync";
        let report = trace_on("11020", &format!("env {host} dlsym {work}"));
        assert_median(&report, "short", 3000, 10);
        assert_median(&report, "long", 100_000, 10);
    }
}

#[test]
fn the_time_that_an_idle_gpu_waits_for_the_call_is_taken_off() {
    let rounds = "launch idle 1 1000000 sync ".repeat(21);
    let report = trace_on("11020", &format!("env STANDIN_SLOW_LAUNCH=1 dlsym {rounds}"));
    // Each launch takes 5 ms to arrive.
    assert_median(&report, "idle", 1_000_000, 200_000);
}

#[test]
fn threads_that_share_a_stream_are_timed_apart() {
    let report = with_events("launch hold 1 500000000 threads 4 500 0 1 10000 sync");
    for thread in 0..4 {
        assert_median(&report, &format!("thread_{thread}"), 10_000 * (thread + 1), 10);
    }
    assert_eq!(report.completeness()[0], 2001);
}

#[test]
fn a_capture_is_left_alone_and_its_replays_are_timed_whole() {
    let report = with_events("launch before 5 60000000 graph 3 150 sync");
    assert_eq!((report.kernels("timed").as_str(), report.number("/totals/graph_replays")), ("before=5", 3));
    assert!(report.number("/totals/graph_ns").abs_diff(150_000) < 15_000, "{report:?}");
    assert_has(&report.notes(), "contents of 3 graph replays are unknown");
}

#[test]
fn events_end_with_their_context() {
    let report = with_events("launch a 3 20000000 reset launch b 3 20000000 sync release");
    assert_eq!(report.kernels("timed"), "a=3 b=3");
    let abandoned = with_events("launch endless 1 900000000000 release");
    assert_eq!(
        (abandoned.kernels("total_ns").as_str(), abandoned.rows("unfinished").len()),
        ("endless=null", 1)
    );
}

#[test]
fn migrations_are_counted_or_said_to_be_missing() {
    let counted = trace_on("13000", "proc managed sync");
    let fields = ["allocated_bytes", "prefetched_bytes", "migrations/0/bytes"];
    assert_eq!(fields.map(|field| counted.number(&format!("/managed/{field}"))), [4 << 20, 1 << 20, 1 << 20]);
    assert_eq!((counted.completeness(), counted.notes().as_str()), ([0; 4], ""));

    let missing = with_events("managed sync");
    assert_eq!(missing.number("/managed/prefetched_bytes"), 1 << 20);
    assert!(missing.0["managed"]["migrations"].is_null());
    assert_has(&missing.notes(), "migrations are not counted");
    assert!(with_events("copies").0["managed"].is_null());
}

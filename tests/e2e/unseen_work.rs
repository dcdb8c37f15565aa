//! Work that no call of the host shows, or that is easily measured wrong.

use crate::common::*;
use serde_json::Value;

/// The exit code of the gate with each rule, for a trace against itself.
fn gate(sandbox: &Sandbox, trace: &str) -> [i32; 5] {
    ["launches", "bytes", "time", "syncs", "allocations"].map(|rule| {
        let outcome = sandbox.gputrace(&format!("diff {trace} run.gtrace --fail-on {rule}")).finish();
        outcome.status.code().unwrap()
    })
}

fn rules(report: &Report) -> Vec<&Value> {
    report.rows("findings").iter().map(|finding| &finding["rule"]).collect()
}

#[test]
fn work_that_the_gpu_may_launch_is_said_to_be_missing_and_the_gate_refuses() {
    let sandbox = Sandbox::new();
    for (work, cause) in [
        ("launch parent 2 10", "dynamic parallelism"),
        ("graph parent 0 0 replay 2", "dynamic parallelism"),
        ("graph node 0 4 replay 2", "launched from the device"),
    ] {
        for option in ["--timer events", "--light", ""] {
            let summary =
                sandbox.gputrace(&format!("-o run.gtrace {option} advanced {work} sync")).ok().stderr;
            assert_has(&summary, cause);
            assert_has(&sandbox.report("run.gtrace").missing(), cause);
        }
        assert_eq!(gate(&sandbox, "run.gtrace"), [2, 2, 2, 0, 0]);
        let baseline = sandbox.gputrace("report --format json run.gtrace").ok().stdout;
        std::fs::write(sandbox.path("base.json"), baseline).unwrap();
        assert_eq!(sandbox.trace("advanced launch work 1 10 graph node 0 0 replay 1 sync").missing(), "");
        assert_eq!(gate(&sandbox, "run.gtrace"), [0; 5]);
        assert_eq!(gate(&sandbox, "base.json"), [2, 2, 2, 0, 0]);
    }
}

#[test]
fn the_gpu_is_not_called_idle_if_it_may_have_run_unseen_work() {
    let sandbox = Sandbox::new();
    // With stacks the program would be seen to sleep, which is no flaw.
    assert_eq!(rules(&sandbox.trace("--stacks off advanced idle work sync")), ["idle-gaps"]);
    assert_eq!(rules(&sandbox.trace("--stacks off advanced idle parent sync")).len(), 0);
}

#[test]
fn the_bodies_of_a_conditional_graph_belong_to_their_replays_in_every_mode() {
    let sandbox = Sandbox::new();
    for nodes in ["begin,body,end", "body,end"] {
        for (options, replays) in [("", 305), ("--light", 305), ("--capture-range cudaProfilerApi", 300)] {
            let program =
                format!("advanced graph {nodes} 20 0 replay 2 sync start replay 300 stop replay 3 sync");
            sandbox.trace(&format!("{options} {program}"));
            let report = sandbox.report("--by op run.gtrace");
            assert_eq!(report.row("kernels", "body")["count"], 20 * replays, "{options} {program}");
            let graphs = report.rows("operations").iter().filter(|op| op["kind"] == "graph");
            let length = if nodes.starts_with("begin") { 22_000 } else { 21_000 };
            assert_eq!(Vec::from_iter(graphs.map(|op| op["gpu_ns"].as_u64())), vec![Some(length); replays]);
            assert_eq!(report.missing(), "");
        }
    }
}

#[test]
fn a_warning_says_when_queued_replays_from_a_pause_cannot_be_told_apart() {
    let sandbox = Sandbox::new();
    for (nodes, wait, warns) in
        [("body,end", "", true), ("body,end", "sync", false), ("begin,body", "", false)]
    {
        let program = format!("advanced graph {nodes} 20 0 replay 2 {wait} start replay 3 sync");
        let report = sandbox.trace(&format!("--capture-range cudaProfilerApi {program}"));
        assert_eq!(report.notes().contains("may have been queued"), warns, "{program}");
    }
}

#[test]
fn a_loop_that_cupti_cannot_follow_is_said_to_be_missing() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.trace("advanced graph begin,body 20 0 replay 1 sync").missing(), "");
    let report = sandbox.trace("advanced hide graph begin,body 20 0 replay 1 sync");
    assert_has(&report.missing(), "only the last turn");
}

#[test]
fn the_drivers_kernel_for_a_memset_is_a_memset_of_unknown_size() {
    let sandbox = Sandbox::new();
    let report = sandbox.trace("advanced launch memset32 1 10 graph node,memset32 0 0 replay 3 sync");
    assert_eq!(
        (report.kernels("count"), report.transfers("count")),
        ("memset32=1 node=3".into(), "memset=3".into())
    );
    assert_has(&report.missing(), "their bytes are unknown");
    assert_eq!(gate(&sandbox, "run.gtrace"), [0, 2, 0, 0, 0]);
}

#[test]
fn a_copy_through_an_unknown_function_works_and_is_said_to_be_missing() {
    let sandbox = Sandbox::new();
    for route in ["linked", "dlsym", "proc"] {
        for option in ["", "--timer events", "--light", "--delay 1ms"] {
            let line =
                format!("-o run.gtrace {option} advanced sleep 200 launch work 1 10 novel {route} sync");
            assert_eq!(sandbox.gputrace(&line).ok().stdout, "255\n");
            assert_has(&sandbox.report("run.gtrace").missing(), "called cuMemcpyNovelAsync");
        }
    }
    assert_eq!(sandbox.trace("advanced launch work 1 10 novel unused sync").missing(), "");
}

#[test]
fn the_times_that_a_program_waited_for_survive_an_end_without_exit_handlers() {
    let sandbox = Sandbox::new();
    for timer in ["vendor", "events"] {
        for (end, output) in [("_exit", ""), ("exec /bin/echo 1", "1\n"), ("execl", "1 2 3 4 5 6 7 8 9\n")] {
            let line = format!("-o run.gtrace --timer {timer} proc launch work 10 1000 sync {end}");
            assert_eq!(sandbox.gputrace(&line).ok().stdout, output);
            let report = sandbox.report("run.gtrace");
            assert_eq!(
                (report.kernels("timed"), report.missing()),
                ("work=10".into(), "".into()),
                "{timer} {end}"
            );
        }
    }
}

#[test]
fn a_go_program_keeps_the_times_that_it_waited_for() {
    let sandbox = Sandbox::new();
    for timer in ["vendor", "events"] {
        let report = sandbox.trace(&format!("--timer {timer} advanced-go launch work 10 1000 sync end"));
        assert_eq!((report.kernels("timed"), report.missing()), ("work=10".into(), "".into()));
    }
    let report = sandbox.trace("advanced launch work 1 100000000000 end");
    assert_has(&report.missing(), "ended abruptly");
}

#[test]
fn a_dependent_launch_is_not_charged_for_its_wait_but_exports_have_it() {
    let sandbox = Sandbox::new();
    let report = sandbox.trace("advanced graph first,dependent 0 0 replay 10 sync");
    assert_eq!(report.kernels("total_ns"), "dependent=10000 first=10000");
    sandbox.gputrace("export run.gtrace -o run.json").ok();
    let export: Value = serde_json::from_slice(&std::fs::read(sandbox.path("run.json")).unwrap()).unwrap();
    let slices =
        export["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == "dependent");
    assert_eq!(Vec::from_iter(slices.map(|slice| slice["dur"].as_f64())), [Some(1.999); 10]);
}

#[test]
fn peak_memory_counts_what_a_pool_holds() {
    let sandbox = Sandbox::new();
    for (steps, peak) in [
        ("borrow 1000 sync allocate 1000", 2000),
        ("borrow 250 borrow 250 borrow 250 borrow 250", 1000),
        ("borrow 1000 sync trim allocate 700", 1000),
        ("borrow 1000 capture borrow 1000", 2000),
    ] {
        let report = sandbox.trace(&format!("advanced launch work 1 10 {steps}"));
        assert_eq!(report.number("/devices/0/peak_memory_bytes"), peak, "{steps}");
    }
}

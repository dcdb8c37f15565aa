//! Ranges and marks, with the real NVTX and ROCTx headers.

use crate::common::*;

fn with_nvtx() -> Option<(Sandbox, String)> {
    let (tools, sandbox) = (Installed::tools()?, Sandbox::new());
    let flags = format!("-I{}", tools.path("python/nvidia/cu13/include"));
    let program = sandbox.build("ranges.cpp", "ranges", &flags);
    Some((sandbox, program))
}

fn kernels(report: &Report) -> String {
    report.pairs("ranges", "name", "kernels")
}

#[test]
fn a_range_holds_what_was_submitted_inside_it() {
    let Some((sandbox, program)) = with_nvtx() else { return };
    let line = format!("{program} all");
    let untraced = sandbox.words(&line).ok().stdout;
    for mut command in [sandbox.preloaded(&line), sandbox.gputrace(&line)] {
        assert_eq!(command.env("GPUTRACE_OUTPUT", "run.gtrace").ok().stdout, untraced);
        let report = sandbox.report("run.gtrace --by op");
        assert_eq!(
            kernels(&report),
            "again=128 before the GPU=0 outer=2049 registered=96 started=16 stép=2000 worker=8"
        );
        let (step, outer) = (report.row("ranges", "stép"), report.row("ranges", "outer"));
        assert_eq!([&step["count"], &step["gpu_ns"], &outer["bytes"]], [1000, 2_000_000, 100]);
        assert_eq!([&step["parent"], &report.row("ranges", "registered")["domain"]], ["outer", "library"]);
        assert_eq!((report.rows("marks").len(), report.notes().as_str()), (2, ""));
        let launch = report.rows("operations").iter().find(|op| op["kind"] == "kernel").unwrap();
        assert_eq!(launch["thread_name"], "conductor");
    }
    let all_threads = sandbox.report("run.gtrace --range-scope process");
    assert_has(&kernels(&all_threads), "outer=2061 registered=96 started=28");
    for (filter, count) in
        [("--range started", 16), ("--range *@library --range worker", 104), ("--stream default*", 2253)]
    {
        assert_eq!(
            sandbox.report(&format!("run.gtrace {filter}")).number("/totals/launches"),
            count,
            "{filter}"
        );
    }
    assert_has(&sandbox.gputrace("report run.gtrace --by range").ok().stdout, "    stép\n");
    assert_eq!(kernels(&sandbox.trace(&format!("--no-ranges {line}"))), "");
}

#[test]
fn an_instant_launch_is_inside_its_own_range() {
    let Some(sandbox) = crate::names::with_program("names") else { return };
    let report = sandbox.trace("--timer off ./names instant 100000");
    assert_eq!(kernels(&report), "own=100000");
}

#[test]
fn unbalanced_ranges_are_named() {
    let Some((sandbox, program)) = with_nvtx() else { return };
    let report = sandbox.trace(&format!("{program} unbalanced"));
    assert_eq!(kernels(&report), "forgotten=2");
    assert_has(&report.notes(), "1 range never ended, such as forgotten");
    assert_has(&report.notes(), "2 calls to pop or end a range matched none");
    assert!(!sandbox.trace(&format!("{program} fork")).notes().contains("unbalanced"));
}

#[test]
fn a_capture_range_is_recorded_each_time_that_it_occurs() {
    let Some((sandbox, program)) = with_nvtx() else { return };
    for timer in ["vendor", "events"] {
        for (range, launches, ranges) in
            [("cudaProfilerApi", 21, "epoch=9 step=6"), ("step", 18, "epoch=6 step=6")]
        {
            let report = sandbox.trace(&format!("--timer {timer} --capture-range {range} {program} steps"));
            assert_eq!(
                (report.completeness(), kernels(&report).as_str()),
                ([launches, launches, 0, 0], ranges)
            );
            assert_eq!(
                ["/totals/allocations", "/devices/0/peak_memory_bytes"].map(|path| report.number(path)),
                [0, 1 << 20]
            );
            assert!(report.number("/totals/recorded_ns") + 400_000_000 < report.number("/totals/wall_ns"));
            assert!(!report.notes().contains("unbalanced"), "{}", report.notes());
        }
    }
    sandbox.preloaded(&format!("{program} all")).env("GPUTRACE_CAPTURE_RANGE", "registered@library").ok();
    assert_eq!(sandbox.report("ranges.gtrace").kernels("timed"), "work=96");
    let report = sandbox.trace(&format!("--capture-range misspelt {program} steps"));
    assert_has(report.0["why_empty"][0].as_str().unwrap(), "--capture-range");
}

#[test]
fn roctx_is_recorded_and_answers_as_untraced() {
    let (Some(hip), sandbox) = (Installed::hip(), Sandbox::new()) else { return };
    let program = sandbox.build(
        "ranges.cpp",
        "ranges",
        &format!("-DAMD -I{} {}", hip.new_headers(), built("libroctx64.so")),
    );
    assert_eq!(sandbox.gputrace(&program).ok().stdout, "0 1 1 0 10000000000\n");
    let report = sandbox.report("ranges.gtrace");
    assert_eq!((kernels(&report).as_str(), report.rows("marks").len()), ("inner=6 outer=7 started=3", 1));
}

//! What the trace holds.

use crate::common::*;
use serde_json::json;

#[test]
fn every_route_to_the_driver_is_recorded_once() {
    for route in ROUTES {
        let report = Sandbox::new().trace(&format!("{route} launch _Z5saxpyifPfS_ 3 7000 copies fail sync"));
        assert_eq!(report.kernels("count"), "saxpy=3", "{route}");
        assert_eq!(report.kernels("total_ns"), "saxpy=21000");
        assert_eq!(report.transfers("bytes"), "DtoD=500 DtoH=28 HtoD=4000 memset=400");
        assert_eq!(report.transfers("total_ns"), report.transfers("bytes"));
        assert_eq!(report.transfers("pageable_bytes"), "DtoD=0 DtoH=28 HtoD=1000 memset=0");
        assert_eq!(report.completeness(), [8, 8, 0, 0]);
        let totals = ["bytes", "syncs", "allocations", "failed_calls"];
        assert_eq!(totals.map(|field| report.number(&format!("/totals/{field}"))), [4528, 1, 4, 1]);
        assert_eq!(report.number("/devices/0/peak_memory_bytes"), 3 << 20);
        assert_eq!(report.0["devices"][0]["arch"], "sm_999");
    }
}

#[test]
fn a_launch_is_recorded_in_full_and_on_one_clock() {
    let sandbox = Sandbox::new();
    sandbox.trace("proc launch work 1 5000000 sync");
    let report = sandbox.report("run.gtrace --by op");
    let [.., launch, sync] = report.rows("operations") else { panic!("{report:?}") };
    let fields = ["api", "name", "grid", "block", "shared_bytes", "device", "stream", "result", "gpu_ns"];
    assert_eq!(
        json!(fields.map(|field| &launch[field])),
        json!(["cuLaunchKernel", "work", "4x2x1", "32x1x1", 48, 0, 11, 0, 5_000_000])
    );
    assert_eq!(launch["thread"], launch["pid"]);
    let [called, started] = ["host_start_ns", "gpu_start_ns"].map(|field| launch[field].as_u64().unwrap());
    let returned = sync["host_start_ns"].as_u64().unwrap() + sync["host_ns"].as_u64().unwrap();
    let slack = 100_000;
    assert!(called < started + slack && started + 5_000_000 < returned + slack, "{report:?}");
}

#[test]
fn graphs_count_by_node_or_as_a_whole() {
    let sandbox = Sandbox::new();
    let nodes = sandbox.trace("proc graph 5 0 sync");
    assert_eq!(nodes.kernels("total_ns"), "first_node=100000 second_node=150000");
    assert_eq!((nodes.number("/totals/graph_replays"), nodes.completeness()), (5, [10, 10, 0, 0]));

    let whole = sandbox.trace("--graphs whole proc graph 5 0 sync");
    assert_eq!((whole.kernels("count").as_str(), whole.number("/totals/graph_ns")), ("", 250_000));
    assert_eq!(whole.number("/devices/0/busy_ns"), 250_000);
    assert_has(&whole.notes(), "contents of 5 graph replays are unknown");
}

#[test]
fn threads_that_share_a_stream_keep_their_own_times() {
    let report = Sandbox::new().trace("proc threads 4 2000 0 1 100 sync");
    let expected = "thread_0=100 thread_1=200 thread_2=300 thread_3=400";
    assert_eq!([report.kernels("min_ns"), report.kernels("max_ns")], [expected; 2]);
    assert_eq!(report.completeness(), [8000, 8000, 0, 0]);
}

#[test]
fn without_a_timer_times_are_null() {
    let report = Sandbox::new().trace("--timer off dlsym launch work 2 1000 copies");
    assert_eq!((report.kernels("count"), report.kernels("total_ns")), ("work=2".into(), "work=null".into()));
    assert_eq!(report.transfers("total_ns"), "DtoD=null DtoH=null HtoD=null memset=null");
    assert_eq!(report.0["devices"][0]["busy_ns"], json!(null));
    assert_eq!((report.completeness(), &report.0["processes"][0]["timer"]), ([7, 0, 0, 0], &json!("off")));
}

#[test]
fn a_vendor_timer_that_cannot_load_costs_only_the_times() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("libcupti.so.13"), "not a library").unwrap();
    let report = sandbox.trace("--timer vendor --cupti . dlsym launch work 2 1000");
    assert_eq!(report.completeness(), [2, 0, 0, 0]);
    assert_has(&report.notes(), "libcupti.so.13 cannot be used");
}

#[test]
fn a_reused_handle_gets_its_new_name() {
    assert_eq!(Sandbox::new().trace("proc reload sync").kernels("timed"), "reloaded=1 unloaded=1");
}

#[test]
fn a_reset_frees_the_devices_memory() {
    let report = Sandbox::new().trace("proc copies reset copies sync");
    assert_eq!(
        (report.number("/devices/0/peak_memory_bytes"), report.completeness()),
        (3 << 20, [10, 10, 0, 0])
    );
}

#[test]
fn children_and_exec_go_into_the_one_trace() {
    let sandbox = Sandbox::new();
    let script = format!(
        "linked launch a 1 10 & dlsym launch b 2 10 fork launch c 3 10 join exec {} launch d 4 10; wait",
        built("proc")
    );
    sandbox.gputrace("-o run.gtrace sh -c").arg(script).ok();
    let report = sandbox.report("run.gtrace");
    assert_eq!(report.kernels("count"), "a=1 b=2 c=3 d=4");
    assert_eq!((report.rows("processes").len(), report.rows("devices").len()), (4, 1));
    assert_eq!(sandbox.traces(), ["run.gtrace"]);
}

#[test]
fn a_launch_from_an_exit_handler_is_recorded() {
    assert_eq!(Sandbox::new().trace("linked atexit").kernels("count"), "at_exit=1");
}

#[test]
fn work_that_outlasts_the_program_is_listed_as_unfinished() {
    let report = Sandbox::new().trace("proc launch quick 1 1000 launch endless 1 900000000000");
    assert_eq!(report.kernels("total_ns"), "endless=null quick=1000");
    let names: Vec<_> = report.rows("unfinished").iter().map(|row| &row["name"]).collect();
    assert_eq!(names, ["endless"]);
    assert_has(&report.missing(), "exited before the timer had the last GPU times");
}

#[test]
fn the_copies_of_cuda_13_5_are_counted_and_work_for_a_graphics_queue_is_said_to_be_missing() {
    let sandbox = Sandbox::new();
    for argument in ["", "graphics"] {
        sandbox
            .gputrace(&format!("-o run.gtrace newest {argument}"))
            .env("LD_LIBRARY_PATH", built("13050"))
            .ok();
        let report = sandbox.report("run.gtrace");
        assert_eq!(report.transfers("bytes"), "DtoD=77 DtoH=30 HtoD=1000 PtoP=440");
        assert_eq!(report.transfers("count"), "DtoD=2 DtoH=1 HtoD=1 PtoP=2");
        assert_eq!(report.missing().contains("cuStreamBeginCaptureToCig"), !argument.is_empty());
    }
}

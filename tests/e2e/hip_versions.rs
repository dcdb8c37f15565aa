//! What ROCm 5 and 7 do differently, on stand-in runtimes.

use crate::common::*;
use serde_json::json;

/// Traces the client, whose output must be what it is untraced.
fn trace(version: &str, options: &str, extra: &str) -> (Report, String) {
    let sandbox = Sandbox::new();
    let line = format!("hip_client {} {extra}", built(&format!("hip-{version}/libamdhip64.so")));
    let untraced = sandbox.command("env").args(line.split_whitespace()).ok().stdout;
    assert_eq!(
        sandbox.gputrace(&format!("-o run.gtrace {options} {line}")).ok().stdout,
        untraced,
        "{version}"
    );
    (sandbox.report("run.gtrace --by op"), untraced)
}

#[test]
fn rocm_5_has_its_own_memory_types_and_layouts_and_forgets_errors() {
    for (version, timer) in [("5.2", "events"), ("5.7", "vendor")] {
        let (report, output) = trace(version, "", "");
        assert_has(&output, "after a copy: 0\nafter a failure: 9\nafter a success: 0");
        assert_eq!(report.grids(), "mangled:4x1x1");
        assert_eq!(report.transfers("bytes"), "DtoD=30 DtoH=20 HtoD=100");
        assert_eq!(report.transfers("pageable_bytes"), "DtoD=0 DtoH=0 HtoD=100");
        assert_eq!(
            (report.completeness(), &report.0["processes"][0]["timer"]),
            ([4, 4, 0, 0], &json!(timer))
        );
        assert_eq!(report.0["devices"][0]["arch"], "gfx9999");
    }
}

#[test]
fn rocm_7_has_new_functions_and_keeps_errors() {
    for options in ["--timer vendor", "--timer events"] {
        let (report, output) = trace("7.1", options, "");
        assert_has(&output, "after a copy: 0\nafter a failure: 9\nafter a success: 9");
        assert_eq!(report.grids(), "mangled:4x1x1 per_thread:2x1x1 configured:3x1x1");
        assert_eq!(report.transfers("bytes"), "DtoD=30 DtoH=20 HtoD=1000");
        assert_eq!(report.completeness(), [8, 8, 0, 0]);
        assert!(report.rows("apis").iter().any(|api| api["name"] == "hipLaunchKernel_spt"));
        let device = ["arch", "pci", "driver", "memory_bytes"].map(|field| &report.0["devices"][0][field]);
        assert_eq!(json!(device), json!(["gfx9999", "0000:c1:00.0", "HIP 7.1", null]));
    }
    for version in ["7.1", "7.15"] {
        assert_eq!(
            trace(version, "", "").0.kernels("total_ns"),
            "configured=7000 mangled=7000 per_thread=7000"
        );
    }
}

#[test]
fn a_runtime_that_is_too_new_for_the_tracer_gets_events() {
    let (report, _) = trace("9.0", "", "");
    assert_eq!((report.completeness(), &report.0["processes"][0]["timer"]), ([8, 8, 0, 0], &json!("events")));
    assert_has(&report.notes(), "and this is 9.0");
}

#[test]
fn the_programs_own_tracer_gets_the_callback() {
    let (report, output) = trace("7.1", "", "own");
    assert_has(&output, "its own tracer saw 5");
    assert_eq!(report.completeness(), [8, 8, 0, 0]);
    assert_has(&report.notes(), "a profiler of its own");
}

#[test]
fn a_runtime_with_no_gpu_is_the_reason_for_an_empty_trace() {
    let line = format!("hip_client {}", built("hip-7.1/libamdhip64.so"));
    assert_has(
        &Sandbox::new().gputrace(&line).env("STANDIN_NO_DEVICE", "1").ok().stderr,
        "The HIP runtime found no GPU",
    );
}

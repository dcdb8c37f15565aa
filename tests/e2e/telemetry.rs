//! Telemetry, from stand-in monitoring libraries.

use crate::common::*;
use serde_json::json;

/// Keeps a GPU process alive until the trace shows what `is_ready` waits for.
fn watch(line: &str, libraries: &str, state: &str, is_ready: impl Fn(&Report) -> bool) -> (Report, String) {
    let sandbox = Sandbox::new();
    let mut command = sandbox.gputrace("-o run.gtrace sh -c");
    command.arg(format!("{line} >/dev/null; echo; read line; exit 0")).env("STANDIN_MONITOR", state);
    let (child, _) =
        command.env("LD_LIBRARY_PATH", format!("{}:{}", built(libraries), built("13000"))).start();
    eventually(|| is_ready(&sandbox.report("run.gtrace")));
    let outcome = Outcome::from(child.wait_with_output().unwrap());
    assert!(outcome.status.success());
    (sandbox.report("run.gtrace"), outcome.stderr)
}

fn has_samples(report: &Report) -> bool {
    !report.0["devices"][0]["telemetry"].is_null()
}

fn means(report: &Report) -> serde_json::Value {
    let gauges =
        ["utilization_percent", "memory_bytes", "power_mw", "clock_mhz", "memory_clock_mhz", "temperature_c"];
    json!(gauges.map(|gauge| &report.0["devices"][0]["telemetry"][gauge]["mean"]))
}

const CUDA: &str = "proc launch work 1 10";

#[test]
fn nvml_is_matched_to_the_programs_gpu_by_address() {
    let (report, summary) = watch(CUDA, "13000", "", has_samples);
    assert_eq!(means(&report), json!([80, 1 << 30, 250_000, 1980, 2619, 55]));
    assert_eq!(report.number("/devices/0/telemetry/throttled_samples"), 0);
    assert_has(&summary, "80% utilized, 250 W, 1980 MHz, up to 55 C, up to 1.00 GiB in use");
    assert!(!summary.contains("throttled"));
}

#[test]
fn nvml_may_have_only_its_newer_functions() {
    let (report, summary) = watch(CUDA, "nvml-new", "", has_samples);
    assert_eq!(means(&report), json!([80, 1 << 29, 410_000, 1980, 2619, 55]));
    assert_has(&summary, "throttled by its power limit");
    assert_has(&watch(CUDA, "nvml-new", "limited", has_samples).1, "was throttled by");
}

#[test]
fn an_nvml_that_cannot_start_is_named_and_one_that_cannot_load_is_not() {
    let sandbox = Sandbox::new();
    let doctor = |libraries: &str| sandbox.gputrace("doctor").env("LD_LIBRARY_PATH", libraries).ok().stdout;
    assert_has(&doctor(&built("nvml-broken")), "NVML did not start (it has no nvmlInit_v2)");

    // The empty file hides any real one.
    std::fs::write(sandbox.path("libnvidia-ml.so.1"), "").unwrap();
    let text = doctor(&format!("{}:{}", sandbox.path("").display(), built("smi")));
    assert_has(&text, "ROCm SMI, GPUs: 2");
    assert!(!text.contains("NVML"), "{text}");
}

#[test]
fn rocm_smi_gives_what_the_gpu_has() {
    let line = format!("hip_client {}", built("hip-7.1/libamdhip64.so"));
    let (report, _) = watch(&line, "smi", "", has_samples);
    assert_eq!(means(&report), json!([60, 1 << 30, 350_000, 2100, null, 71]));
    assert!(report.0["devices"][0]["telemetry"]["throttled_samples"].is_null());
}

#[test]
fn amd_smi_comes_before_rocm_smi_and_a_cold_hotspot_is_no_throttling() {
    let line = format!("hip_client {}", built("hip-7.15/libamdhip64.so"));
    let both = format!("amd-smi:{}", built("smi"));
    let (report, summary) = watch(&line, &both, "", has_samples);
    assert_eq!(means(&report), json!([21, 1 << 28, 300_000, 2400, 1250, 37]));
    assert!(!summary.contains("throttled"), "{summary}");
    assert_has(&watch(&line, &both, "hot", has_samples).1, "was throttled by");
    assert_eq!(means(&watch(&line, &both, "partial", has_samples).0)[0], json!(null));
}

#[test]
fn throttling_is_a_warning() {
    assert_has(&watch(CUDA, "13000", "hot", has_samples).1, "Warning: Stand-in GPU was throttled by heat in");
}

#[test]
fn a_failing_library_costs_only_its_figures() {
    let (partial, summary) = watch(CUDA, "13000", "partial", has_samples);
    assert_eq!(means(&partial), json!([80, 1 << 30, null, 1980, 2619, 55]));
    assert_has(&summary, "power unknown");
    for (state, reason) in
        [("fail", "nvmlInit_v2 returned error 9"), ("crash", "library crashed (signal 11)")]
    {
        let (report, _) = watch(CUDA, "13000", state, |report| report.notes().contains(reason));
        assert_eq!((report.completeness(), has_samples(&report)), ([1, 1, 0, 0], false));
    }
}

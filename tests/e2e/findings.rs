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

/// The pairs of tests/gpu/pairs, with the clocks of their untraced runs.
#[test]
fn the_first_finding_has_the_planted_line_and_about_the_measured_saving() {
    let folder = std::path::Path::new(&recorded("pairs/item")).with_file_name("");
    let clocks: serde_json::Value =
        serde_json::from_slice(&std::fs::read(folder.join("clocks.json")).unwrap()).unwrap();
    let total = |name: &str, wave: &str| clocks[name][wave]["total_ns"].as_f64().unwrap();
    for (name, rule, line, wave) in [
        ("empty-cache", "allocation-in-loop", 93, "untraced"),
        ("item", "blocking-in-loop", 36, "untraced"),
        ("host-tensor", "idle-gaps", 49, "untraced"),
        ("loader", "data-loading", 61, "untraced"),
        ("pageable", "pageable-copies", 83, "untraced"),
        // The planted line is 104. Without this wait, the model's kernels would hide the launches there.
        ("tiny-ops", "blocking-in-loop", 116, "traced"),
        ("recompile", "compilation", 27, "untraced"),
        // NumPy took twice as long in the traced run.
        ("numpy-batch", "idle-gaps", 38, "traced"),
        ("few-blocks", "small-grid", 61, "untraced"),
        ("callback", "host-callbacks", 51, "untraced"),
        ("residual", "blocking-in-loop", 24, "untraced"),
        ("instantiate", "graph-instantiation", 37, "untraced"),
    ] {
        let (report, twin) =
            (Sandbox::new().report(&recorded(&format!("pairs/{name}"))), format!("{name}-mended"));
        let first = &report.rows("findings")[0];
        assert_eq!((first["rule"].as_str(), first["source"]["line"].as_u64()), (Some(rule), Some(line)));
        let ratio = first["saving_ns"].as_f64().unwrap() / (total(name, wave) - total(&twin, wave));
        assert!((0.7..1.3).contains(&ratio), "{name}: {ratio}");
        assert_eq!(rules(&recorded(&format!("pairs/{twin}"))), [""; 0], "{twin}");
    }
}

#[test]
fn healthy_training_has_no_finding() {
    for name in ["llama", "flax"] {
        assert_eq!(rules(&recorded(name)), [""; 0], "{name}");
    }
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

fn trace_held(sandbox: &Sandbox) -> Report {
    sandbox.words(&format!("cc -g {} {}", suite("held.c"), built("13000/libcuda.so.1"))).ok();
    sandbox.trace("./a.out")
}

#[test]
fn a_host_function_and_a_small_grid_are_found_at_their_lines() {
    let report = trace_held(&Sandbox::new());
    let source = std::fs::read_to_string(suite("held.c")).unwrap();
    assert_eq!(report.rows("findings").len(), 2, "{report:?}");
    for (finding, (rule, milliseconds)) in
        report.rows("findings").iter().zip([("host-callbacks", 20), ("small-grid", 10)])
    {
        let line = source.lines().position(|line| line.ends_with(&format!("// line: {rule}"))).unwrap() + 1;
        assert_eq!(
            (finding["rule"].as_str(), finding["source"]["line"].as_u64()),
            (Some(rule), Some(line as u64))
        );
        assert_eq!((finding["step_saving_ns"].as_f64().unwrap() / 1e6).round(), f64::from(milliseconds));
    }
    for (api, count) in
        [("cuEventRecord", 20), ("cuStreamWaitEvent", 20), ("cuLaunchHostFunc", 20), ("cuModuleLoadData", 1)]
    {
        assert_eq!(report.row("apis", api)["count"], count);
    }
}

#[test]
fn a_launch_has_its_occupancy_in_the_views_and_the_exports() {
    let sandbox = Sandbox::new();
    trace_held(&sandbox);
    // 40 registers let 6 blocks of 256 threads into each of 100 SMs.
    let shapes = sandbox.report("run.gtrace --by shape");
    let operations = sandbox.report("run.gtrace --by op");
    for row in [shapes.row("shapes", "work"), operations.row("operations", "work")] {
        let figures =
            ["registers", "static_shared_bytes", "occupancy", "waves"].map(|field| row[field].as_f64());
        assert_eq!(figures, [40.0, 512.0, 0.75, 0.006667].map(Some));
    }
    assert_has(&sandbox.gputrace("report run.gtrace --by shape").ok().stdout, "75.0%");
    sandbox.gputrace("export run.gtrace -o out.json").ok();
    assert_has(&std::fs::read_to_string(sandbox.path("out.json")).unwrap(), r#""registers per thread":40"#);
    sandbox.gputrace("export run.gtrace -o out.sqlite").ok();
    let query = "import sqlite3; print(*sqlite3.connect('out.sqlite').execute('select distinct registersPerThread, \
                 staticSharedMemory from CUPTI_ACTIVITY_KIND_KERNEL'))";
    assert_eq!(sandbox.command("python3").args(["-c", query]).ok().stdout, "(40, 512)\n");
}

#[test]
fn a_real_kernel_has_the_waves_of_its_gpu() {
    let report = Sandbox::new().report(&format!("{} --by shape", recorded("demo")));
    // 16,384 blocks of 256 threads, of which each of an H200's 132 SMs holds 8.
    let row = report.row("shapes", "saxpy");
    assert_eq!(
        [&row["occupancy"], &row["waves"]].map(|figure| figure.as_f64()),
        [Some(1.0), Some(15.515152)]
    );
}

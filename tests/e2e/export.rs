//! Each export in its real consumer, from traces that were recorded on a real GPU.

use crate::common::*;
use serde_json::{Value, json};

fn total(report: &Report, list: &str, field: &str) -> u64 {
    report.rows(list).iter().map(|row| row[field].as_u64().unwrap()).sum()
}

#[test]
fn perfetto_loads_both_timelines_whole() {
    let (Some(viewers), sandbox) = (Installed::viewers(), Sandbox::new()) else { return };
    sandbox.gputrace("-o hostile.gtrace proc launch").args([HOSTILE, "2", "10"]).ok();
    for files in [
        recorded("overlap"),
        recorded("train"),
        format!("{} {}", recorded("nccl"), recorded("nccl")),
        "hostile.gtrace".into(),
    ] {
        let report = sandbox.report(&format!("{files} --by op"));
        let arrows = report
            .rows("operations")
            .iter()
            .filter(|op| op["in_graph"] == false && !op["gpu_ns"].is_null())
            .count();
        let annotations = total(&report, "ranges", "count") + total(&report, "marks", "count");
        for name in ["out.pftrace", "out.json"] {
            sandbox.gputrace(&format!("export {files} -o {name}")).ok();
            let queries = [
                "select count(*) from stats where value > 0 and severity != 'info'",
                "select count(*), sum(dur) from slice where category in ('kernel', 'communication')",
                "select count(*) from flow",
                "select count(*) from slice where category in ('range', 'mark', 'user_annotation')",
            ];
            let kernels =
                format!("{} {}", report.number("/totals/launches"), total(&report, "kernels", "total_ns"));
            let answers = viewer(&sandbox, &viewers, "perfetto_sql.py").arg(name).args(queries).ok().stdout;
            assert_eq!(answers, format!("0\n{kernels}\n{arrows}\n{annotations}\n"), "{files} as {name}");
        }
    }
    let report = sandbox.report(&recorded("overlap"));
    assert!(
        report.number("/devices/0/busy_ns")
            < total(&report, "kernels", "total_ns") + total(&report, "transfers", "total_ns")
    );
    sandbox.gputrace(&format!("export {} -o out.pftrace", recorded("train"))).ok();
    let peaks = ["allocated_bytes", "power_mw"].map(|counter| format!("select cast(max(value) as int) from counter join track on track_id = track.id where name = '{counter}'"));
    let expected = ["peak_memory_bytes", "telemetry/power_mw/max"].map(|path| {
        format!("{}\n", sandbox.report(&recorded("train")).number(&format!("/devices/0/{path}")))
    });
    assert_eq!(
        viewer(&sandbox, &viewers, "perfetto_sql.py").arg("out.pftrace").args(peaks).ok().stdout,
        expected.concat()
    );
}

#[test]
fn holistic_trace_analysis_sees_each_rank() {
    let (Some(viewers), sandbox) = (Installed::viewers(), Sandbox::new()) else { return };
    sandbox.gputrace(&format!("export {} -o rank%r.json", recorded("nccl"))).ok();
    let output = viewer(&sandbox, &viewers, "breakdowns.py").arg(".").ok().stdout;
    let result: Value = serde_json::from_str(output.lines().last().unwrap()).unwrap();
    for (rank, row) in sandbox.report(&recorded("nccl")).rows("ranks").iter().enumerate() {
        let theirs = result["non_compute_us"][rank.to_string()].as_f64().unwrap();
        assert!(
            (theirs * 1e3 / row["communication_ns"].as_f64().unwrap() - 1.0).abs() < 0.01,
            "{result} and {row}"
        );
        assert!(result["launches"][rank].as_u64() >= Some(180), "{result}");
    }
    assert_has(&result["kinds"].to_string(), "COMMUNICATION");
    assert_eq!(result["idle_ranks"], json!([0, 1]));
}

#[test]
fn nsys_reads_the_database_and_agrees_with_our_csv() {
    let (Some(viewers), sandbox) = (Installed::viewers(), Sandbox::new()) else { return };
    let nsys = viewers.path("nsight/nsight-compute-2025.3.1/host/target-linux-x64/nsys");
    let run = |line: &str| {
        sandbox
            .words(&format!("{nsys} {line} -q --format csv out.sqlite"))
            .env("HOME", sandbox.path(""))
            .ok()
            .stdout
    };
    let sorted = |text: String| {
        let mut lines: Vec<_> = text.lines().filter(|line| !line.is_empty()).map(String::from).collect();
        lines.sort();
        lines
    };
    for name in ["overlap", "train"] {
        sandbox.gputrace(&format!("export {} -o out.sqlite", recorded(name))).ok();
        for report in ["cuda_gpu_kern_sum", "cuda_gpu_mem_size_sum", "cuda_gpu_mem_time_sum"] {
            let ours = sandbox
                .gputrace(&format!("report {} --format csv --nsys {report}", recorded(name)))
                .ok()
                .stdout;
            assert_eq!(sorted(run(&format!("stats --report {report}"))), sorted(ours), "{report} of {name}");
        }
    }
    let forward = sandbox.report(&recorded("train")).row("ranges", "forward")["operations"].to_string();
    let projected = run("stats --report nvtx_gpu_proj_sum");
    assert_eq!(
        projected.lines().find(|line| line.starts_with(":forward,")).unwrap().split(',').nth(10),
        Some(&*forward)
    );
    assert_has(&run("stats --report cuda_api_sum"), "cudaLaunchKernel");
    assert_has(&run("analyze --rule cuda_memcpy_async"), "Pageable");
}

#[test]
fn an_export_is_the_same_in_every_locale_and_harms_no_file() {
    let (sandbox, trace) = (Sandbox::new(), recorded("overlap"));
    for name in ["out.html", "out.pftrace", "out.json", "out.sqlite", "out.pprof"] {
        let [plain, german] = ["C", "de_DE.UTF-8"].map(|locale| {
            sandbox.gputrace(&format!("export {trace} -o {name}")).env("LC_ALL", locale).ok();
            std::fs::read(sandbox.path(name)).unwrap()
        });
        assert!(plain == german, "{name}");
    }
    std::fs::copy(&trace, sandbox.path("mine.gtrace")).unwrap();
    let page = std::fs::read(sandbox.path("out.html")).unwrap();
    for (line, message) in [
        ("mine.gtrace --format html -o mine.gtrace", "cannot write mine.gtrace: it is a trace"),
        ("mine.gtrace -o nowhere/out.html", "cannot write nowhere/out.html: No such file"),
        ("mine.gtrace -o out.txt", "give --format"),
        ("out.json -o out.html", "not a gputrace trace"),
    ] {
        let outcome = sandbox.gputrace(&format!("export {line}")).finish();
        assert_eq!(outcome.status.code(), Some(2));
        assert_has(&outcome.stderr, message);
    }
    assert!(std::fs::read(sandbox.path("out.html")).unwrap() == page);
    assert_has(
        &sandbox.gputrace("export out.json mine.gtrace -o out.html").ok().stderr,
        "out.json is skipped: it is not a gputrace trace",
    );
}

#[test]
fn a_terminal_shows_progress() {
    let line = format!("{GPUTRACE} export {} -o out.json", recorded("train"));
    match Sandbox::new().command("script").args(["-qec", &line, "/dev/null"]).env("TERM", "xterm").output() {
        Ok(output) => assert_has(&Outcome::from(output).stdout, "Exporting"),
        Err(_) => skip("it needs the program `script`"),
    }
}

#[test]
fn perfetto_has_the_stack_and_the_operator_of_each_kernel() {
    let (Some(viewers), sandbox) = (Installed::viewers(), Sandbox::new()) else { return };
    let query = "select count(*), sum(extract_arg(arg_set_id, 'debug.operator') = 'aten::mm') from slice
        where category = 'kernel' and extract_arg(arg_set_id, 'debug.stack') like '%lines.py:%'";
    sandbox.gputrace(&format!("export {} -o out.pftrace", recorded("shapes"))).ok();
    let answer = viewer(&sandbox, &viewers, "perfetto_sql.py").args(["out.pftrace", query]).ok().stdout;
    assert_eq!(answer, "3 1\n");
}

#[test]
fn perfetto_has_counters_of_memory_in_use_and_cached() {
    let (Some(viewers), sandbox) = (Installed::viewers(), Sandbox::new()) else { return };
    let trace = recorded("memory/leak-native");
    sandbox.gputrace(&format!("export {trace} -o out.pftrace")).ok();
    let values = |name| format!("from counter join track on track_id = track.id where name = '{name}'");
    let queries = [
        format!("select cast(max(value) as int) {}", values("in_use_bytes")),
        format!("select cast(value as int) {} order by ts desc limit 1", values("cached_bytes")),
    ];
    let report = sandbox.report(&trace);
    let expected = ["peak_in_use_bytes", "cached_at_end_bytes"]
        .map(|field| format!("{}\n", report.number(&format!("/memory/usage/0/{field}"))));
    let answers = viewer(&sandbox, &viewers, "perfetto_sql.py").arg("out.pftrace").args(queries).ok().stdout;
    assert_eq!(answers, expected.concat());
}

#[test]
fn pprof_has_the_totals_of_the_report() {
    let (Some(viewers), sandbox) = (Installed::viewers(), Sandbox::new()) else { return };
    sandbox.gputrace("-o hostile.gtrace proc launch").args([HOSTILE, "2", "10"]).ok();
    let pprof = |options: &str| {
        let mut go =
            sandbox.words(&format!("{} tool pprof {options} out.pprof", viewers.path("go/go/bin/go")));
        go.env("HOME", sandbox.path("")).ok().stdout
    };
    for trace in [
        recorded("pairs/pageable"),
        recorded("train"),
        recorded("jobs/ranks-torchrun"),
        "hostile.gtrace".into(),
    ] {
        sandbox.gputrace(&format!("export {trace} -o out.pprof")).ok();
        let report = sandbox.report(&trace);
        let sum = |kind: &str, unit: &str| -> u64 {
            let top = pprof(&format!("-top -sample_index={kind} -unit={unit}"));
            let total = top.split_once("% of ").unwrap().1;
            total[..total.find(|letter: char| !letter.is_ascii_digit()).unwrap()].parse().unwrap()
        };
        let gpu = report.number("/totals/kernel_ns") + total(&report, "transfers", "total_ns");
        assert_eq!(
            [sum("gpu", "ns"), sum("launches", "count"), sum("copied", "B")],
            [gpu, report.number("/totals/launches"), report.number("/totals/bytes")],
            "{trace}"
        );
        assert_has(&pprof("-top"), report.0["kernels"][0]["name"].as_str().unwrap());
        if trace.contains("pageable") {
            let steps = report.number("/steps/steady/steps");
            let idle = (report.number("/steps/mean_ns") - report.number("/steps/busy_ns")) * steps;
            assert!(sum("idle", "ns").abs_diff(idle) < idle / 1000, "{idle}");
            assert_has(
                &pprof("-top -lines -cum"),
                &format!("with_torch.py:{}", report.number("/sources/0/line")),
            );
        }
    }
}

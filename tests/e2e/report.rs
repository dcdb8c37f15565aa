//! The summary and `gputrace report`.

use crate::common::*;

const LONG: &str =
    "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_addIfEESt5arrayIPcLm3EEEEviT0_T1_";

#[test]
fn the_summary_fits_the_terminal() {
    let sandbox = Sandbox::new();
    let line = format!("proc launch {LONG} 1200 3000 copies graph 2 0 fail sync");
    for width in [60, 80, 132] {
        let summary =
            sandbox.gputrace(&format!("-o a.gtrace {line}")).env("COLUMNS", width.to_string()).ok().stderr;
        assert!(summary.lines().all(|line| line.len() <= width), "{summary}");
        for part in [
            "Stand-in GPU (sm_999, 16.0 GiB",
            "3.60 ms  1,200",
            " vectorized_",
            "Next: gputrace report a.gtrace",
        ] {
            assert_has(&summary, part);
        }
    }
    let full = sandbox.gputrace("report a.gtrace --full-names").env("COLUMNS", "80").ok().stdout;
    assert_has(&full, "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>");
}

#[test]
fn every_view_has_the_same_rows_in_every_format() {
    let sandbox = Sandbox::new();
    sandbox.trace("proc launch a 2 10 launch b 1 10 copies sync");
    let views =
        [("kernel", "kernels", 2), ("transfer", "transfers", 4), ("copy", "copies", 4), ("api", "apis", 13)];
    for (view, list, rows) in views.into_iter().chain([("op", "operations", 20), ("process", "processes", 1)])
    {
        assert_eq!(sandbox.report(&format!("run.gtrace --by {view}")).rows(list).len(), rows, "{view}");
        for format in ["table", "csv"] {
            let text =
                sandbox.gputrace(&format!("report run.gtrace --by {view} --format {format}")).ok().stdout;
            assert_eq!(text.lines().count(), 1 + rows, "{text}");
        }
    }
}

#[test]
fn a_name_stays_text() {
    let sandbox = Sandbox::new();
    let name = "=cmd(\"a,b\")\x1b[2J";
    let summary = sandbox.gputrace("dlsym launch").args([name, "1", "10"]).ok().stderr;
    assert!(!summary.contains('\x1b'));
    let csv = sandbox.gputrace("report dlsym.gtrace --format csv").ok().stdout;
    assert_has(&csv, "\n\"'=cmd(\"\"a,b\"\")\\u{1b}[2J\",1.0,10,,1,0,1,");
}

#[test]
fn several_traces_add_up() {
    let sandbox = Sandbox::new();
    sandbox.gputrace("dlsym launch work 2 10").ok();
    sandbox.gputrace("proc launch work 3 20").ok();
    assert_eq!(sandbox.report("dlsym.gtrace proc.gtrace").kernels("total_ns"), "work=80");
}

#[test]
fn an_empty_trace_says_why() {
    let sandbox = Sandbox::new();
    std::fs::copy(built("dlsym"), sandbox.path("test")).unwrap();
    for (line, reason) in [
        ("true", "No process called the GPU driver"),
        ("dlsym sync", "no kernel, copy or memset ran"),
        ("env STANDIN_NO_DEVICE=1 dlsym", "found no GPU"),
        ("static", "is linked statically"),
        ("test 1", "not ./test in the current folder"),
    ] {
        assert_has(&sandbox.gputrace(&format!("-o run.gtrace {line}")).finish().stderr, reason);
        let report = sandbox.report("run.gtrace");
        assert_eq!((report.completeness(), report.rows("why_empty").len()), ([0; 4], 1));
    }
}

fn assert_has_steps_and_the_line_of_the_flaw(sandbox: &Sandbox, shown: &str) {
    let report = sandbox.report("demo.gtrace");
    assert!(report.number("/steps/count") >= 18, "{shown}");
    let finding = report.rows("findings").iter().find(|finding| finding["rule"] == "pageable-copies");
    let line = finding.expect(shown)["source"]["line"].as_u64().expect(shown) as usize;
    assert_has(include_str!("../../launcher/demo/src/lib.rs").lines().nth(line - 1).unwrap(), "memcpy_htod");
}

#[test]
fn the_demo_shows_steps_and_the_line_of_its_flaw() {
    let sandbox = Sandbox::new();
    let shown = sandbox.gputrace("demo").env("LD_LIBRARY_PATH", built("demo")).ok().stderr;
    assert_has_steps_and_the_line_of_the_flaw(&sandbox, &shown);
}

/// If the workload's lines have moved, save `gputrace demo` on a GPU as launcher/demo/src/recording.gtrace.
#[test]
fn with_no_gpu_the_demo_shows_a_labelled_recording() {
    let sandbox = Sandbox::new();
    let shown =
        sandbox.gputrace("demo").env_remove("LD_LIBRARY_PATH").env("CUDA_VISIBLE_DEVICES", "").ok().stderr;
    for part in ["No GPU was found", "NVIDIA H200", "This is a recording"] {
        assert_has(&shown, part);
    }
    let report = sandbox.report("demo.gtrace");
    assert_eq!(report.kernels("timed"), "newton_sqrt=20 saxpy=160");
    assert_eq!(report.transfers("bytes"), "DtoH=335544320 HtoD=335544320 memset=369098752");
    assert_has(&report.notes(), "This is a recording");
    assert_has_steps_and_the_line_of_the_flaw(&sandbox, &shown);
}

#[test]
fn a_closed_pipe_ends_the_report_quietly() {
    let sandbox = Sandbox::new();
    sandbox.trace("proc launch work 20000 10");
    for format in ["table", "csv", "json"] {
        let (mut child, _) =
            sandbox.gputrace(&format!("report run.gtrace --by op --format {format}")).start();
        drop(child.stdout.take());
        let outcome = Outcome::from(child.wait_with_output().unwrap());
        assert_eq!((outcome.status.code(), outcome.stderr.as_str()), (Some(0), ""));
    }
}

#[test]
fn copies_are_grouped_by_their_size_and_the_kernel_before_them() {
    let sandbox = Sandbox::new();
    sandbox.trace("proc copies launch scale 1 10 copies launch scale 1 10 copies sync");
    let csv = sandbox.gputrace("report run.gtrace --by copy --name DtoH --format csv").ok().stdout;
    let rows: Vec<_> = csv
        .lines()
        .map(|row| Vec::from_iter(row.split(',')))
        .map(|cells| [cells[1], cells[3], cells[4], cells[6]])
        .collect();
    assert_eq!(
        rows,
        [["count", "size_bytes", "bytes", "after"], ["2", "28", "56", "scale"], ["1", "28", "28", ""]]
    );
    let summary = sandbox
        .gputrace("report")
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/demo/src/recording.gtrace"))
        .ok();
    assert_has(&summary.stdout, "Repeated: 20 copies of 16.0 MiB to the host, each after newton_sqrt");
}

#[test]
fn a_long_report_or_diff_shows_progress_only_on_a_terminal() {
    let sandbox = Sandbox::new();
    let train = recorded("train");
    let on_a_terminal = |line: &str| {
        let output =
            sandbox.command("script").args(["-qec", line, "/dev/null"]).env("TERM", "xterm").output();
        output.map(|output| Outcome::from(output).stdout)
    };
    // A pipe that pauses makes the reading long, however fast the machine is.
    std::fs::create_dir(sandbox.path("run")).unwrap();
    std::fs::copy(&train, sandbox.path("run/1.gtrace")).unwrap();
    sandbox.words("mkfifo run/0.gtrace").ok();
    let slowly = format!("(head -c 20 {train}; sleep 1; tail -c +21 {train}) >run/0.gtrace &");
    for (command, bar) in [("report run", "Reading "), (&format!("diff run {train}"), "Reading the base ")] {
        let line = format!("{slowly} {GPUTRACE} {command}");
        let Ok(screen) = on_a_terminal(&line) else { return skip("it needs the program `script`") };
        assert_has(&screen, bar);
        assert_eq!(sandbox.command("sh").args(["-c", &line]).ok().stderr, "");
    }
}

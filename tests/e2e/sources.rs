//! What reports, comparisons and exports make of stacks.

use crate::common::*;

/// Builds `source` as `a.out`, from a file called `program.c`.
fn build(sandbox: &Sandbox, source: &str) {
    std::fs::write(sandbox.path("program.c"), source).unwrap();
    sandbox.words(&format!("cc -g program.c {}", built("13000/libcuda.so.1"))).ok();
}

fn traced_lines() -> (Sandbox, String) {
    let (sandbox, source) = (Sandbox::new(), std::fs::read_to_string(suite("lines.c")).unwrap());
    build(&sandbox, &source);
    sandbox.trace("./a.out");
    (sandbox, source)
}

#[test]
fn the_filter_takes_a_file_a_line_or_a_function_anywhere_in_the_stack() {
    let (sandbox, _) = traced_lines();
    for (pattern, launches) in [
        ("program.c", 15),
        ("program.c:18", 3),
        ("called", 6),
        ("with_*", 3),
        ("gram.c", 0),
        ("program.c:1", 0),
    ] {
        let report = sandbox.report(&format!("run.gtrace --source {pattern}"));
        assert_eq!(report.number("/totals/launches"), launches, "{pattern}");
    }
}

#[test]
fn folded_stacks_add_up_to_the_gpus_time() {
    let (sandbox, _) = traced_lines();
    sandbox.gputrace("export run.gtrace -o run.folded").ok();
    let folded = std::fs::read_to_string(sandbox.path("run.folded")).unwrap();
    let file = sandbox.path("program.c").canonicalize().unwrap();
    assert_has(&folded, &format!(";called ({0}:23);inlined ({0}:18);work 30\n", file.display()));
    let times = folded.lines().map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
    assert_eq!(times.sum::<u64>(), 150);
}

#[test]
fn a_trace_without_stacks_says_so() {
    let sandbox = Sandbox::new();
    sandbox.trace("--stacks off proc launch work 1 10");
    for trace in ["run.gtrace", &recorded("format-1/basic")] {
        for line in [
            "report --by source",
            "report --by operator --format json",
            "report --source main",
            "export -o run.folded",
        ] {
            let outcome = sandbox.gputrace(&format!("{line} {trace}")).ok();
            assert_has(&(outcome.stdout + &outcome.stderr), "has no stacks");
        }
    }
}

#[test]
fn the_gate_names_the_line_that_grew_and_not_those_that_moved() {
    let (sandbox, source) = traced_lines();
    std::fs::write(
        sandbox.path("base.json"),
        sandbox.gputrace("report run.gtrace --format json").ok().stdout,
    )
    .unwrap();
    let compare = |source: &str| {
        build(&sandbox, &format!("\n{source}"));
        sandbox.trace("./a.out");
        sandbox.gputrace("diff base.json run.gtrace --fail-on launches").finish().stdout
    };
    assert_has(&compare(&source), "Nothing changed");
    let grown =
        compare(&source.replace("array[0] = LAUNCH();", "for (int i = 0; i < 2; i++) array[0] = LAUNCH();"));
    assert_has(&grown, "At program.c:29 with_array: launches 3 -> 6 (+3)");
    assert_eq!(grown.matches("program.c").count(), 2, "{grown}");
}

#[test]
fn the_post_mortem_has_the_stack_of_the_suspect() {
    let (sandbox, source) = traced_lines();
    build(
        &sandbox,
        &source
            .replace("\"work\"", "\"fault\"")
            .replace("    called();", "    called(), cuCtxSynchronize();")
            .replace("int cuInit(unsigned),", "int cuInit(unsigned), cuCtxSynchronize(void),"),
    );
    let summary = sandbox.gputrace("--pinpoint ./a.out").finish().stderr;
    assert_has(&summary, "suspect     fault <<<28x1x1, 1x1x1>>> from program.c:28 with_array");
    assert_has(&summary, "program.c:28)\n      main (");
}

#[test]
fn a_node_keeps_the_stack_of_its_capture_even_from_a_pause() {
    let sandbox = Sandbox::new();
    for options in ["", "--capture-range cudaProfilerApi"] {
        sandbox.trace(&format!("{options} advanced graph first,second 0 0 start replay 3 sync"));
        assert_eq!(sandbox.report("run.gtrace --source graph_of").kernels("count"), "first=3 second=3");
    }
}

#[test]
fn a_trimmed_trace_keeps_the_stacks_that_it_still_needs() {
    let sandbox = Sandbox::new();
    // A call site that is first seen while the ring is full has no stack, so the ring holds the whole run.
    // With a timer, GPU times that arrive late can be all that a trim keeps.
    let report = sandbox.trace("--max-size 4M --ring-size 512M --timer off proc noise 1500000 sync");
    assert_eq!(report.number("/completeness/dropped"), 0);
    assert_has(&report.notes(), "Older detail was removed");
    assert!(report.rows("sources").iter().all(|row| row["function"].is_string()));
    assert!(report.rows("sources").iter().any(|row| row["kernels"].as_u64() > Some(1000)));
}

#[test]
fn the_backward_pass_goes_to_its_forward_lines_and_to_the_range_that_ran_it() {
    let Some(tools) = Installed::tools() else { return };
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("lib")).unwrap();
    let library = sandbox.build("torch.cpp", "lib/libtorch_cpu.so", "-DLIBRARY -shared -fPIC");
    sandbox.build(
        "torch.cpp",
        "train",
        &format!("-g -I{} {library}", tools.path("python/nvidia/cu13/include")),
    );
    let trace = |version: &str| {
        std::fs::write(sandbox.path("version.py"), format!("__version__ = '{version}'\n")).unwrap();
        sandbox.trace("./train")
    };
    let backward = |report: &Report| {
        let rows =
            report.rows("sources").iter().map(|row| format!("{}={}", row["function"], row["backward_ns"]));
        rows.collect::<Vec<_>>().join(" ").replace('"', "")
    };

    let report = trace("2.11.0+cu130");
    // The view made no call, so nothing shows its line. The next line that made one is not blamed.
    assert_eq!(backward(&report), "second_layer=40000 first_layer=20000 null=20000 without_gradient=0");
    assert_eq!(report.pairs("operators", "name", "gpu_ns"), "aten::mul=86000 aten::zero_=2000");
    assert_eq!(report.row("kernels", "work")["operator"], "aten::mul");
    assert_eq!(report.row("ranges", "backward")["gpu_ns"], 80_000);
    assert_eq!(sandbox.report("run.gtrace --range backward").number("/totals/launches"), 8);

    let report = trace("3.0.0");
    assert_has(&report.notes(), "PyTorch 3.0.0 is not known");
    assert_eq!(report.pairs("operators", "name", "gpu_ns"), "aten::mul=86000 aten::zero_=2000");
}

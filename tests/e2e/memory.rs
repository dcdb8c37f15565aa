//! Who holds memory, what leaks and why it ran out, on stand-ins for the driver and for PyTorch's allocator.

use crate::common::*;
use serde_json::{Value, json};

const MIB: u64 = 1 << 20;

/// The line of one of tests/suites that a comment marks with `name`.
fn line_of(file: &str, name: &str) -> usize {
    let code = std::fs::read_to_string(suite(file)).unwrap();
    code.lines().position(|line| line.ends_with(&format!("line: {name}"))).unwrap() + 1
}

/// A folder with the stand-in allocator, in which tensors.py can run.
struct Tensors {
    sandbox: Sandbox,
    tools: Installed,
}

impl Tensors {
    fn new() -> Option<Self> {
        let (tools, sandbox) = (Installed::tools()?, Sandbox::new());
        std::fs::create_dir(sandbox.path("lib")).unwrap();
        sandbox.build("allocator.cpp", "lib/libc10.so", "-DC10 -shared -fPIC -Wl,-soname,libc10.so");
        sandbox.build(
            "allocator.cpp",
            "lib/libc10_cuda.so",
            "-shared -fPIC lib/libc10.so -Wl,-rpath,$ORIGIN",
        );
        let tensors = Self { sandbox, tools };
        tensors.set_version("2.11.0+cu130");
        Some(tensors)
    }

    fn set_version(&self, version: &str) {
        std::fs::write(self.sandbox.path("version.py"), format!("__version__ = '{version}'\n")).unwrap();
    }

    fn command(&self, python: &str, actions: &str) -> String {
        format!(
            "{} {} {actions}",
            self.tools.path(&format!("python-{python}/bin/python")),
            suite("tensors.py")
        )
    }

    /// The summary and the report, however it ends.
    fn trace(&self, options: &str, actions: &str) -> (String, Report) {
        let line = format!("-o run.gtrace {options} {}", self.command("3.12", actions));
        (self.sandbox.gputrace(&line).finish().stderr, self.sandbox.report("run.gtrace"))
    }
}

/// Each holder's marked line or else its kind, with its MiB at the peak and at the end.
fn holders(report: &Report) -> String {
    let row = |row: &Value| {
        let names = ["weights", "activation", "leak"].into_iter();
        let mut marked = names.filter(|name| row["source"]["line"] == line_of("tensors.py", name));
        let [peak, end] = ["peak_bytes", "end_bytes"].map(|field| row[field].as_u64().unwrap() / MIB);
        format!("{}={peak}/{end}", marked.next().unwrap_or(row["kind"].as_str().unwrap()))
    };
    report.0["memory"]["holders"].as_array().unwrap().iter().map(row).collect::<Vec<_>>().join(" ")
}

fn growth(report: &Report) -> Option<&Value> {
    report.rows("findings").iter().find(|finding| finding["rule"] == "memory-growth")
}

fn missing(report: &Report) -> String {
    report.0["memory"]["missing"].to_string()
}

#[test]
fn tensors_have_their_lines_and_the_end_comes_before_python_frees_them() {
    let Some(tensors) = Tensors::new() else { return };
    for python in ["3.9", "3.12", "3.13", "3.14t"] {
        let command = tensors.command(python, "weights leak in_child checksum");
        let untraced = tensors.sandbox.words(&command).ok().stdout;
        assert_eq!(tensors.sandbox.gputrace(&format!("-o run.gtrace {command}")).ok().stdout, untraced);
        let report = tensors.sandbox.report("run.gtrace");
        assert_eq!(holders(&report), "weights=256/256 leak=200/200 activation=64/0", "Python {python}");
        let peaks = json!({"peak_in_use_bytes": 520 * MIB, "peak_held_bytes": 520 * MIB});
        assert_eq!(report.0["memory"]["usage"][0]["pytorch"], peaks);
        assert_eq!(report.number("/memory/usage/0/cached_at_end_bytes"), 64 * MIB);
        assert_eq!((report.rows("processes").len(), missing(&report)), (1, "[]".into()));
    }
}

#[test]
fn a_leak_is_a_finding_with_its_line_its_pace_and_the_time_that_is_left() {
    let Some(tensors) = Tensors::new() else { return };
    assert_eq!(growth(&tensors.trace("", "weights healthy").1), None);
    for options in ["", "--light", "--timer off"] {
        let (summary, report) = tensors.trace(options, "weights leak");
        assert_eq!(growth(&report).unwrap()["source"]["line"], line_of("tensors.py", "leak"));
        assert_eq!(report.number("/memory/growth/0/bytes_per_step"), 4 * MIB);
        assert_has(&summary, "the GPU is full after 3,966 more steps");
        assert_has(&summary, "--by memory");
    }
}

#[test]
fn small_tensors_are_a_total_unless_all_are_asked_for() {
    let Some(tensors) = Tensors::new() else { return };
    let (_, report) = tensors.trace("", "small-leak");
    assert_eq!(holders(&report), "small-tensors=150/150 activation=64/0");
    assert_eq!(report.number("/memory/usage/0/peak_in_use_bytes"), 214 * MIB);
    assert_has(growth(&report).unwrap()["message"].as_str().unwrap(), "--tensors all");

    let (_, report) = tensors.trace("--tensors all", "small-leak");
    assert_eq!(holders(&report), "leak=150/150 activation=64/0");
    assert_eq!(growth(&report).unwrap()["source"]["line"], line_of("tensors.py", "leak"));
}

#[test]
fn without_tensors_no_line_is_blamed_for_the_blocks() {
    let Some(tensors) = Tensors::new() else { return };
    for (version, options, note) in
        [("2.11.0", "--tensors off", ""), ("3.0.0", "", "PyTorch 3.0.0 is not known")]
    {
        tensors.set_version(version);
        let (_, report) = tensors.trace(options, "weights leak");
        assert_eq!(holders(&report), "blocks=520/520");
        assert_has(&missing(&report), "Of PyTorch's GPU memory, only the blocks");
        assert_has(&report.notes(), note);
        let unknown = [&growth(&report).unwrap()["source"], &report.0["memory"]["leaked_bytes"]];
        assert_eq!(unknown, [&Value::Null; 2]);
        assert_eq!(report.0["memory"]["usage"][0]["peak_in_use_bytes"], Value::Null);
    }
}

#[test]
fn what_is_made_or_freed_in_a_pause_has_no_line() {
    let Some(tensors) = Tensors::new() else { return };
    let (_, late) = tensors.trace("--capture-range cudaProfilerApi", "weights start leak");
    assert_eq!(holders(&late), "tensors=256/256 leak=200/200 activation=64/0");
    assert_has(&missing(&late), "not followed in a pause");

    let (_, freed) = tensors.trace("--capture-range cudaProfilerApi", "start weights stop clear start leak");
    assert_eq!(holders(&freed), "leak=200/200 activation=64/0");
    assert_eq!(freed.0["memory"]["leaked_bytes"], Value::Null);
}

#[test]
fn the_post_mortem_survives_a_kill_a_pause_and_a_trim() {
    let Some(tensors) = Tensors::new() else { return };
    let check = |report: &Report| {
        let failure = &report.0["memory"]["out_of_memory"][0];
        assert_eq!(failure["source"]["line"], line_of("tensors.py", "leak"), "{failure}");
        let figures =
            ["bytes", "free_bytes", "in_use_bytes"].map(|field| failure[field].as_u64().unwrap() / MIB);
        assert_eq!((figures, &failure["recovered"]), ([512, 192, 16_192], &json!(false)));
        assert_eq!(report.number("/memory/out_of_memory_count"), 1);
        failure.clone()
    };
    for action in ["fill", "killed_when_full"] {
        let (summary, report) = tensors.trace("", &format!("weights {action}"));
        let failure = check(&report);
        assert_eq!(failure["cause"], "growth");
        assert_has(
            &summary,
            &format!("15.5 GiB  tensors.py:{} loop: 31 tensors, ", line_of("tensors.py", "leak")),
        );
        // A kill may take the GPU times, and with those the steps.
        if action == "fill" {
            assert_eq!(failure["growth"]["bytes_per_step"], 512 * MIB);
        }
    }
    check(&tensors.trace("--paused", "weights fill").1);

    let noise = "noise 50000 sync sleep 100 ".repeat(20);
    let mut command = tensors.sandbox.gputrace("-o run.gtrace --max-size 4M --ring-size 512M --quiet sh -c");
    command.arg(format!("{}; proc {noise}; exit 1", tensors.command("3.12", "weights fill"))).finish();
    assert_eq!(
        tensors.sandbox.report("run.gtrace --name work").kernels("count"),
        "",
        "it was to be trimmed away"
    );
    let failure = check(&tensors.sandbox.report("run.gtrace"));
    assert_eq!((&failure["cause"], &failure["holders"][0]["peak_count"]), (&json!("growth"), &json!(31)));
}

#[test]
fn a_failure_that_the_program_gets_over_is_counted_and_is_no_crash() {
    let Some(tensors) = Tensors::new() else { return };
    for (actions, count) in [("too_large too_large", 2), ("flush", 1), ("too_large healthy kill", 1)] {
        let (summary, report) = tensors.trace("", actions);
        assert_eq!(report.number("/memory/out_of_memory_count"), count, "{actions}");
        assert!(
            !summary.contains("ran out") && !report.0["failures"].to_string().contains("memory"),
            "{summary}"
        );
        assert_has(&summary, &format!("the program went on after {count} failed allocation"));
    }
}

#[test]
fn dropped_records_leave_no_figure_that_a_lost_free_would_falsify() {
    let Some(tensors) = Tensors::new() else { return };
    // The launcher is stopped, so nothing drains the ring.
    let command = tensors.command("3.12", &"leak clear ".repeat(200));
    let mut launcher = tensors.sandbox.gputrace("-o run.gtrace --ring-size 256K --timer off sh -c");
    launcher.arg(format!("kill -STOP $PPID; {command}; kill -CONT $PPID")).ok();
    let report = tensors.sandbox.report("run.gtrace");
    assert_has(&missing(&report), "Records were lost");
    let memory = &report.0["memory"];
    assert_eq!([&memory["leaked_bytes"], &memory["holders"][0]["end_bytes"]], [&Value::Null; 2]);
    assert_eq!(growth(&report), None);
}

#[test]
fn a_test_that_leaks_fails_the_gate_with_its_line() {
    let (Some(tools), sandbox) = (Installed::tools(), Sandbox::new()) else { return };
    let program = sandbox.build_suite(&tools, GTESTS[0], "suite.cpp", "suite", "-g");
    let suite = format!("{program} --gtest_filter=Plain*:Fixture*");
    let base = sandbox.trace(&suite);
    assert_eq!(base.row("tests", "Plain.One")["peak_bytes"], 4096);
    std::fs::write(sandbox.path("base.json"), base.0.to_string()).unwrap();
    std::fs::write(sandbox.path("few.json"), sandbox.trace(&format!("{suite}-*Five")).0.to_string()).unwrap();
    let leak = format!(
        "Fixture.Five: leaked 0 B -> 4.00 KiB (+4.00 KiB) at suite.cpp:{}",
        line_of("suite.cpp", "leak")
    );
    for (base, new, rule, code, part) in [
        ("base", format!("{suite} --gtest_shuffle --gtest_repeat=2"), "memory", 0, "The gate passed"),
        ("base", format!("env LEAK=1 {suite}"), "memory", 1, leak.as_str()),
        ("base", format!("env LEAK=1 {suite}"), "memory:4096", 0, "The gate passed"),
        ("few", format!("env LEAK=1 {suite}"), "memory", 1, leak.as_str()),
        ("few", suite.clone(), "memory", 0, "Fixture.Five (new)"),
        (
            "base",
            format!("--stacks off {suite}"),
            "memory",
            2,
            "the leaks of the new run are not known. Without stacks",
        ),
    ] {
        sandbox.trace(&new);
        let outcome = sandbox.gputrace(&format!("diff {base}.json run.gtrace --fail-on {rule}")).finish();
        assert_has(&(outcome.stdout + &outcome.stderr), part);
        assert_eq!(outcome.status.code(), Some(code), "{new}");
    }
}

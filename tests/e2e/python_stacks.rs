//! Python stacks, on each real CPython.

use crate::common::*;
use serde_json::Value;

fn trace(sandbox: &Sandbox, python: &str, mode: &str) -> (Value, Report) {
    let line = format!("-o run.gtrace {python} {} {mode}", suite("stacks.py"));
    let expected = serde_json::from_str(&sandbox.gputrace(&line).ok().stdout).unwrap();
    (expected, sandbox.report("--by op run.gtrace"))
}

fn launches(report: &Report) -> impl Iterator<Item = &Value> {
    report.rows("operations").iter().filter(|op| op["kind"] == "kernel")
}

#[test]
fn stacks_equal_pythons_own() {
    let Some(tools) = Installed::tools() else { return };
    let sandbox = Sandbox::new();
    for version in ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"] {
        let (expected, report) = trace(&sandbox, &tools.path(&format!("python-{version}/bin/python")), "all");
        assert_eq!(launches(&report).count(), expected.as_object().unwrap().len());
        assert!(launches(&report).count() > 1000);
        for op in launches(&report) {
            assert_eq!(op["stack"], expected[op["grid"].as_str().unwrap()], "Python {version}");
        }
        assert_eq!(report.notes(), "", "Python {version}");
    }
}

#[test]
fn deep_recursion_loses_only_its_outer_frames() {
    let Some(tools) = Installed::tools() else { return };
    let (expected, report) = trace(&Sandbox::new(), &tools.path("python-3.11/bin/python"), "deep");
    let stack = launches(&report).next().unwrap()["stack"].as_array().unwrap();
    assert_eq!((stack.len(), &stack[0]), (257, &"(frames left out)".into()));
    assert!(expected["1x1x1"].as_array().unwrap().ends_with(&stack[1..]));
    assert_has(&report.notes(), "very deep");
}

#[test]
fn an_unknown_python_costs_only_its_frames() {
    let sandbox = Sandbox::new();
    let source = r#"const char* Py_GetVersion(void) { return "3.99.0 (main)"; } void PyGILState_GetThisThreadState(void) {}"#;
    std::fs::write(sandbox.path("python.c"), source).unwrap();
    sandbox
        .words(&format!("cc -g -rdynamic python.c {} {}", suite("lines.c"), built("13000/libcuda.so.1")))
        .ok();
    let report = sandbox.trace("./a.out");
    assert_has(&report.notes(), "Python 3.99.0 is not known");
    assert!(report.rows("sources").iter().all(|row| row["line"].is_u64()));
}

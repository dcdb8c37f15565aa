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

#[test]
fn a_kernel_of_inductor_has_the_operators_in_its_comment_and_the_line_that_called_it() {
    let sandbox = Sandbox::new();
    let module = format!("c{}z", "a2".repeat(25));
    let generated = r#"import ctypes, types
driver, image, function = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
driver.cuInit(0)
driver.cuModuleLoadData(ctypes.byref(image), b"")
driver.cuModuleGetFunction(ctypes.byref(function), image, b"work")
arguments = ctypes.pointer(ctypes.pointer(ctypes.c_uint64(10)))
exec("def launcher(): driver.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)")
fused = types.SimpleNamespace(run=launcher)
def call():
    # Topologically Sorted Source Nodes: [x], Original ATen: [aten.add, aten.gelu]
    fused.run()
"#;
    std::fs::write(sandbox.path(&format!("{module}.py")), generated).unwrap();
    std::fs::write(sandbox.path("model.py"), format!("import {module}\n{module}.call()\n")).unwrap();
    let report = sandbox.trace("python3 model.py");
    assert_eq!(report.row("kernels", "work")["operator"], "aten::add + aten::gelu");
    assert_eq!(report.pairs("sources", "function", "line"), "<module>=2");
    assert_eq!(report.notes(), "");
}

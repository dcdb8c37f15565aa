//! What the host does between calls, on each real CPython.

use crate::common::*;

const VERSIONS: [&str; 8] = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"];

fn line_of(cause: &str) -> usize {
    let source = std::fs::read_to_string(suite("gaps.py")).unwrap();
    source.lines().position(|line| line.ends_with(&format!("# line: {cause}"))).unwrap() + 1
}

#[test]
fn each_gap_has_its_cause_and_its_line() {
    let Some(tools) = Installed::tools() else { return };
    for version in VERSIONS {
        let python = tools.path(&format!("python-{version}/bin/python"));
        let report = Sandbox::new().trace(&format!("{python} {} causes", suite("gaps.py")));
        let idle = report.0["steps"]["idle"].as_array().unwrap();
        for cause in ["host-code", "waiting", "data-loading", "compilation", "garbage-collection"] {
            // On a busy machine, code that is kept from running looks asleep. So other lines may have a cause too.
            let is_it = |row: &serde_json::Value| {
                row["cause"] == cause && row["source"]["line"] == line_of(cause) && row["is_before"] == false
            };
            assert!(idle.iter().any(is_it), "Python {version}, {cause}: {idle:?}");
        }
        for cause in ["data-loading", "compilation"] {
            let costliest = idle.iter().find(|row| row["cause"] == cause).unwrap();
            assert_eq!(costliest["source"]["line"], line_of(cause), "Python {version}");
        }
    }
}

#[test]
fn frames_and_threads_that_come_and_go_cost_the_program_nothing() {
    let Some(tools) = Installed::tools() else { return };
    let sandbox = Sandbox::new();
    for version in VERSIONS {
        let python = tools.path(&format!("python-{version}/bin/python"));
        let outcome = sandbox.gputrace(&format!("-o run.gtrace {python} {} restless", suite("gaps.py"))).ok();
        assert_eq!(outcome.stdout, "900\n".repeat(30), "Python {version}");
        assert_eq!(sandbox.report("run.gtrace").completeness(), [30, 30, 0, 0]);
    }
}

#[test]
fn without_stacks_or_all_times_the_host_is_not_sampled() {
    let threads =
        "import ctypes, os; ctypes.CDLL('libcuda.so.1').cuInit(0); print(len(os.listdir('/proc/self/task')))";
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("threads.py"), threads).unwrap();
    let count = |options: &str| -> usize {
        sandbox
            .gputrace(&format!("{options} -o run.gtrace python3 threads.py"))
            .ok()
            .stdout
            .trim()
            .parse()
            .unwrap()
    };
    assert_eq!(["--stacks off", "--light", "--timer off"].map(count), [count("") - 1; 3]);
}

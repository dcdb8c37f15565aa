//! The library with no launcher.

use crate::common::*;
use std::fs;
use std::time::{Duration, SystemTime};

#[test]
fn it_gives_the_same_trace_and_summary() {
    for route in ROUTES {
        let sandbox = Sandbox::new();
        let line = format!("{route} launch work 3 7000 copies graph 2 0 sync exit 3");
        let bare = sandbox.preloaded(&line).finish();
        let launched = sandbox.gputrace(&format!("-o run.gtrace {line}")).finish();
        assert_eq!(bare.status.code(), Some(3));
        assert_has(&bare.stderr, "exit code 3");
        assert_has(&bare.stderr, &format!("Next: gputrace report {}", sandbox.path(route).display()));
        // The other lines, the budget and the table of source lines have host times in them.
        let figures = |summary: &str| {
            let timeless = |line: &&str| {
                !["gputrace:", "Busy", "Whole GPU", "Waiting", "Tracing", "Next"]
                    .iter()
                    .any(|start| line.starts_with(start))
            };
            let not_sources = summary
                .split("\n\n")
                .filter(|table| !table.starts_with("GPU time") && !table.contains("The GPU is busy"));
            not_sources.flat_map(str::lines).filter(timeless).collect::<Vec<_>>().join("\n")
        };
        assert_eq!(figures(&bare.stderr), figures(&launched.stderr));
        assert_eq!(sandbox.report(&format!("{route}.gtrace")).completeness(), [12, 12, 0, 0]);
        assert_eq!(sandbox.path("").read_dir().unwrap().count(), 2);
    }
}

#[test]
fn processes_that_share_an_output_name_lose_nothing() {
    for version in VERSIONS {
        let sandbox = Sandbox::new();
        fs::write(sandbox.path("all.gtrace"), "someone else's").unwrap();
        let script = "linked launch a 100 10; dlsym launch b 200 10; \
            for i in 1 2 3 4 5 6 7 8; do dlsym launch parallel 5000 10 copies & done; wait";
        let mut command = sandbox.preloaded("sh -c");
        let stderr = command.arg(script).env("GPUTRACE_OUTPUT", "all.gtrace").on(version).ok().stderr;
        assert_eq!(stderr.matches("\nOperations: ").count(), 10);
        assert_eq!(fs::read(sandbox.path("all.gtrace")).unwrap(), b"someone else's");
        fs::remove_file(sandbox.path("all.gtrace")).unwrap();
        assert_eq!(sandbox.traces().len(), 10);
        let report = sandbox.report(&sandbox.traces().join(" "));
        assert_eq!(report.kernels("count"), "a=100 b=200 parallel=40000", "{version}");
        assert_eq!(report.number("/totals/bytes"), 8 * 4528);
        assert_eq!(report.completeness(), [40_340, 40_340, 0, 0]);
    }
}

#[test]
fn a_process_that_uses_no_gpu_prints_nothing_and_leaves_nothing() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.preloaded("sh -c").arg("echo hi | cat").env("GPUTRACE_TIMER", "bad").ok();
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.as_str()), ("hi\n", ""));
    let outcome = sandbox.preloaded("loader").arg(built("plugin.so")).ok();
    assert_eq!((outcome.stderr.as_str(), sandbox.path("").read_dir().unwrap().count()), ("", 0));
}

#[test]
fn report_recovers_what_an_abrupt_end_left_in_the_ring() {
    for ending in ["raise 9", "raise 6", "_exit", "exec /bin/true"] {
        let sandbox = Sandbox::new();
        sandbox.preloaded(&format!("proc launch work 777 10 {ending}")).finish();
        for _again in 0..2 {
            assert_eq!(sandbox.report("proc.gtrace").kernels("count"), "work=777", "{ending}");
        }
        let left: Vec<_> =
            sandbox.path("").read_dir().unwrap().flatten().map(|entry| entry.file_name()).collect();
        assert!(!left.iter().any(|name| name.to_string_lossy().starts_with("gputrace-run")), "{left:?}");
    }
}

#[test]
fn a_later_run_recovers_rings_that_nobody_came_for() {
    let sandbox = Sandbox::new();
    sandbox.preloaded("proc launch work 777 10 raise 9").finish();
    let folder =
        sandbox.path("").read_dir().unwrap().flatten().find(|entry| entry.path().is_dir()).unwrap().path();
    let long_ago =
        (SystemTime::now() - Duration::from_secs(600)).duration_since(SystemTime::UNIX_EPOCH).unwrap();
    sandbox
        .command("touch")
        .args(["-h", "-d", &format!("@{}", long_ago.as_secs())])
        .arg(folder.join("trace"))
        .ok();
    let (later, _) = sandbox.preloaded("dlsym pause").start();
    eventually(|| !folder.exists());
    later.wait_with_output().unwrap();
    assert_eq!(sandbox.report("proc.gtrace").kernels("count"), "work=777");
}

#[test]
fn a_bad_value_gets_one_warning_and_the_program_runs_on() {
    for (name, value, named) in [
        ("GPUTRACE_TIMER", "fast", "GPUTRACE_TIMER=\"fast\""),
        ("GPUTRACE_GRAPHS", "all", "GPUTRACE_GRAPHS=\"all\""),
        ("GPUTRACE_RING_SIZE", "-1", "GPUTRACE_RING_SIZE=\"-1\""),
        ("GPUTRACE_QUIET", "maybe", "GPUTRACE_QUIET=\"maybe\""),
        ("GPUTRACE_LOG", "loud", "GPUTRACE_LOG=\"loud\""),
        ("GPUTRACE_OUTPUT", "100%", "GPUTRACE_OUTPUT=\"100%\""),
        ("GPUTRACE_OUTPUT", "missing/run.gtrace", "missing/run.gtrace: No such file"),
        ("GPUTRACE_OUTPUT", ".", "Is a directory"),
    ] {
        let sandbox = Sandbox::new();
        let outcome = sandbox.preloaded("dlsym launch work 2 10 fail").env(name, value).ok();
        assert_eq!(
            (outcome.stdout.as_str(), outcome.stderr.matches(named).count()),
            ("failed with 1\n", 1),
            "{outcome:?}"
        );
        assert_eq!(sandbox.report("dlsym.gtrace").kernels("timed"), "work=2");
    }
}

#[test]
fn the_options_are_variables() {
    let sandbox = Sandbox::new();
    let options = [
        ("GPUTRACE_QUIET", "1"),
        ("GPUTRACE_TIMER", "off"),
        ("GPUTRACE_OUTPUT", "r%r.gtrace"),
        ("RANK", "3"),
    ];
    assert_eq!(sandbox.preloaded("dlsym chdir / launch work 2 10").envs(options).ok().stderr, "");
    let report = sandbox.report("r3.gtrace");
    assert_eq!((report.completeness(), report.number("/processes/0/rank")), ([2, 0, 0, 0], 3));
}

#[test]
fn a_forked_child_gets_a_file_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox.preloaded("proc launch parent 2 10 fork launch child 3 10 exit 0 join launch parent 2 10").ok();
    assert_eq!(sandbox.report("proc.gtrace").kernels("timed"), "parent=4");
    assert_eq!(sandbox.report("proc-2.gtrace").kernels("count"), "child=3");
}

#[test]
fn a_program_that_takes_our_descriptors_keeps_its_files_clean() {
    let sandbox = Sandbox::new();
    sandbox.preloaded("proc launch a 2 10 close own launch b 3 10").ok();
    assert_eq!(fs::read(sandbox.path("own")).unwrap(), b"");
    assert_eq!(sandbox.report("proc.gtrace").kernels("timed"), "a=2 b=3");
}

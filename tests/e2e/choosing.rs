//! Choosing what is recorded, and what is reported.

use crate::common::*;
use std::io::{BufRead, BufReader, Write};
use std::process::Child;

/// Lets the client go on to its next `pause`.
fn step(child: &mut Child) {
    child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    BufReader::with_capacity(1, child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
}

#[test]
fn a_server_is_started_snapshotted_and_stopped_from_outside() {
    let line = "proc launch early 1 10 pause launch a 2 10 pause launch b 3 10 pause launch between 4 10 pause launch c 5 10 pause";
    for is_bare in [false, true] {
        let sandbox = Sandbox::new();
        let mut command =
            if is_bare { sandbox.preloaded(line) } else { sandbox.gputrace(&format!("--paused {line}")) };
        let (mut child, pid) = command.envs(is_bare.then_some(("GPUTRACE_PAUSED", "1"))).start();
        let order = |line: String| sandbox.gputrace(&line).ok();
        assert_has(&order(format!("start {}", child.id())).stderr, "now recording to");
        step(&mut child);
        assert_has(&order(format!("snapshot {pid}")).stdout, "2 seen");
        step(&mut child);
        let stopped = order(format!("stop {pid}")).stdout;
        assert_has(&stopped, "5 seen");
        assert!(!stopped.contains("Warning"), "{stopped}");
        step(&mut child);
        order(format!("start {pid}"));
        step(&mut child);
        let outcome = Outcome::from(child.wait_with_output().unwrap());
        assert_eq!(outcome.stderr.matches("Operations: ").count(), 2, "{outcome:?}");
        assert_eq!(sandbox.report("proc-snapshot.gtrace").kernels("count"), "a=2");
        assert_eq!(sandbox.report("proc.gtrace").kernels("timed"), "a=2 b=3 c=5");
    }
}

#[test]
fn a_process_that_is_not_traced_is_named() {
    let sandbox = Sandbox::new();
    for (pid, message) in [(std::process::id(), "is not being traced"), (u32::MAX, "there is no process")] {
        let outcome = sandbox.gputrace(&format!("stop {pid}")).finish();
        assert_eq!(outcome.status.code(), Some(2));
        assert_has(&outcome.stderr, message);
    }
}

#[test]
fn a_delay_keeps_warm_up_out() {
    let sandbox = Sandbox::new();
    let line = "proc launch early 1 10 sleep 3000 launch late 2 10";
    sandbox.preloaded(line).env("GPUTRACE_DELAY", "2s").ok();
    assert_eq!(
        [sandbox.report("proc.gtrace"), sandbox.trace(&format!("--delay 2 {line}"))]
            .map(|it| it.kernels("timed")),
        ["late=2"; 2]
    );
}

#[test]
fn after_its_duration_the_summary_is_printed_once_and_the_program_goes_on() {
    for is_bare in [false, true] {
        let sandbox = Sandbox::new();
        let line = "proc launch early 3 10 pause launch late 2 10 pause";
        let mut command = if is_bare {
            sandbox.preloaded(line)
        } else {
            sandbox.gputrace(&format!("--duration 2s {line}"))
        };
        let (mut child, _) = command.envs(is_bare.then_some(("GPUTRACE_DURATION", "2s"))).start();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert_has(
            &lines.by_ref().take_while(|it| !it.starts_with("Next:")).collect::<String>(),
            "3 seen, 3 timed",
        );
        step(&mut child);
        drop(child.stdin.take());
        assert!(lines.next().is_none() && child.wait().unwrap().success());
        assert_eq!(sandbox.report("proc.gtrace").kernels("count"), "early=3");
    }
}

#[test]
fn filters_narrow_every_figure() {
    let sandbox = Sandbox::new();
    let script =
        "proc launch _Z5saxpyv 1 10 copies stream launch other 2 10; sleep 0.2; dlsym launch later 4 10";
    sandbox.gputrace("-o run.gtrace sh -c").arg(script).ok();
    let whole = sandbox.report("run.gtrace --by op");
    let op = |name: &str, field: &str| whole.row("operations", name)[field].to_string();
    for (filter, kernels, bytes) in [
        ("--name axp".into(), "saxpy=1", 0),
        ("--name o*r --name dtoh".into(), "other=2", 28),
        (format!("--stream {} --process proc", op("other", "stream")), "other=2", 0),
        (format!("--process {}", op("later", "pid")), "later=4", 0),
        (format!("--from {}ns", op("later", "host_start_ns")), "later=4", 0),
        (format!("--device 0 --to {}ns", op("other", "host_start_ns")), "saxpy=1", 4528),
        ("--device 1".into(), "", 0),
    ] {
        let report = sandbox.report(&format!("run.gtrace {filter}"));
        assert_eq!(
            (report.kernels("count").as_str(), report.number("/totals/bytes")),
            (kernels, bytes),
            "{filter}"
        );
        assert_has(&report.notes(), "Only what matches --");
    }
    assert_has(&sandbox.gputrace("report run.gtrace --test nothing").ok().stdout, "None matches the filters");
}

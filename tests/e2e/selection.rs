//! Choosing what is recorded, and what is reported.

use crate::common::*;
use std::io::{BufRead, BufReader};

#[test]
fn a_server_is_started_snapshotted_and_stopped_from_outside() {
    let line = "proc launch early 1 10 pause launch a 2 10 pause launch b 3 10 pause launch between 4 10 pause launch c 5 10 pause";
    for is_bare in [false, true] {
        let sandbox = Sandbox::new();
        let (mut child, pid) =
            sandbox.with_option(is_bare, "--paused", ("GPUTRACE_PAUSED", "1"), line).start();
        let control = |line: String| sandbox.gputrace(&line).ok();
        assert_has(&control(format!("start {}", child.id())).stderr, "now recording to");
        step(&mut child);
        assert_has(&control(format!("snapshot {pid}")).stdout, "2 seen");
        step(&mut child);
        let stopped = control(format!("stop {pid}")).stdout;
        assert_has(&stopped, "5 seen");
        assert!(!stopped.contains("Warning"), "{stopped}");
        step(&mut child);
        control(format!("start {pid}"));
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
            .map(|report| report.kernels("timed")),
        ["late=2"; 2]
    );
}

#[test]
fn after_its_duration_the_summary_is_printed_once_and_the_program_goes_on() {
    for is_bare in [false, true] {
        let sandbox = Sandbox::new();
        let line = "proc launch early 3 10 pause launch late 2 10 pause";
        let (mut child, _) =
            sandbox.with_option(is_bare, "--duration 2s", ("GPUTRACE_DURATION", "2s"), line).start();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert_has(
            &lines.by_ref().take_while(|line| !line.starts_with("Next:")).collect::<String>(),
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

#[test]
fn a_flight_recorder_keeps_the_newest_detail_and_the_whole_totals() {
    let noise = "noise 50000 sync sleep 100 ".repeat(30);
    let line = &format!("proc copies reset launch first 1 500 graph 3 0 {noise}launch last 2 700 sync");
    for is_bare in [false, true] {
        let sandbox = Sandbox::new();
        let mut command = if is_bare {
            sandbox.preloaded(line)
        } else {
            sandbox.gputrace(&format!("--max-size 4M {line}"))
        };
        let mut child = command
            .envs([("GPUTRACE_MAX_SIZE", "4M"), ("GPUTRACE_QUIET", "1"), ("GPUTRACE_RING_SIZE", "512M")])
            .spawn()
            .unwrap();
        assert!(child.wait().unwrap().success());
        assert!(sandbox.path("proc.gtrace").metadata().unwrap().len() <= 4 << 20);
        assert_eq!(sandbox.path("").read_dir().unwrap().count(), 1);
        let report = sandbox.report("proc.gtrace");
        assert_has(&report.notes(), "Older detail was removed");
        assert_eq!(report.kernels("count"), "first=1 first_node=3 last=2 noise=1500000 second_node=3");
        assert_eq!(
            [&report.row("kernels", "first")["total_ns"], &report.row("kernels", "last")["total_ns"]],
            [500, 1400]
        );
        assert_eq!(
            ["/totals/bytes", "/totals/graph_replays", "/devices/0/peak_memory_bytes"]
                .map(|path| report.number(path)),
            [4528, 3, 3 << 20]
        );
        let [seen, timed, dropped, unjoined] = report.completeness();
        assert!(timed > seen / 100 * 99 && dropped + unjoined == 0, "{timed} of {seen}");
        assert_eq!(sandbox.report("proc.gtrace --name first --name last").kernels("count"), "last=2");
    }
}

#[test]
fn a_script_may_start_the_recording_as_soon_as_it_has_started_the_launcher() {
    let sandbox = Sandbox::new();
    let program = "sh -c 'until test -e go; do sleep 0.01; done; proc launch work 2 10 sync'";
    let script = format!("{GPUTRACE} --paused {program} & {GPUTRACE} start $!; touch go; wait");
    assert_has(&sandbox.command("sh").args(["-c", &script]).ok().stderr, "now recording");
    assert_eq!(sandbox.report("sh.gtrace").kernels("count"), "work=2");
}

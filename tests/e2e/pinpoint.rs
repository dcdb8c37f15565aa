//! `--pinpoint` and `--hang-after`.

use crate::common::*;
use std::io::{BufRead, BufReader};

fn suspects(report: &Report) -> Vec<&str> {
    let suspects = report.rows("unfinished").iter().filter(|row| row["suspect"] == true);
    suspects.map(|row| row["name"].as_str().unwrap()).collect()
}

#[test]
fn the_kernel_that_faulted_is_named_among_thousands() {
    for timer in ["vendor", "events", "off"] {
        let work = "launch good 3000 100 launch fault 1 10 launch queued 1000 10 sync";
        let report = Sandbox::new().trace(&format!("--pinpoint --timer {timer} proc {work}"));
        assert_eq!(suspects(&report), ["fault"], "{timer}");
        assert!(!report.notes().contains("mark"), "{}", report.notes());
    }
}

#[test]
fn each_busy_stream_has_one_suspect() {
    let work = "launch done 1 10 stream launch slow 9 5000000000 stream launch good 1 20000000 launch fault 1 10 sync";
    assert_eq!(suspects(&Sandbox::new().trace(&format!("--pinpoint proc {work}"))), ["slow", "fault"]);
}

#[test]
fn without_the_flag_the_summary_says_what_to_run() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.gputrace("proc launch good 2 10 launch fault 1 10 sync").ok();
    let next = outcome.stderr.lines().last().unwrap().strip_prefix("Next: gputrace ").unwrap();
    assert_eq!(suspects(&sandbox.report("proc.gtrace")), [""; 0]);
    let again = sandbox.gputrace(next).ok().stderr;
    assert_has(&again, "The cause is the suspect below.");
    assert_has(&again, "finished    good <<<4x2x1, 32x1x1>>> from ");
    assert_has(&again, "\n    suspect     fault <<<");
}

#[test]
fn a_capture_gets_no_mark_and_its_replay_is_named() {
    let report = Sandbox::new().trace("--pinpoint proc graph 2 0 bad_graph launch queued 3 10 sync");
    assert_eq!(suspects(&report), ["graph"]);
}

#[test]
fn marks_outlive_neither_their_context_nor_their_stream() {
    let report = Sandbox::new()
        .trace("--pinpoint proc launch a 1 10 sync reset streams 2000 stream launch fault 1 10 sync");
    assert_eq!(
        (suspects(&report), report.kernels("count").as_str()),
        (vec!["fault"], "a=1 brief=2000 fault=1")
    );
}

#[test]
fn a_driver_that_cannot_mark_names_no_suspect_and_says_so() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.gputrace("--pinpoint proc launch fault 1 10 sync").on("12000").ok();
    assert_has(&outcome.stderr, "got no progress mark (it has no cuStreamWriteValue64)");
    assert_eq!(suspects(&sandbox.report("proc.gtrace")), [""; 0]);
}

#[test]
fn a_hang_is_explained_while_the_program_runs() {
    for is_bare in [false, true] {
        let sandbox = Sandbox::new();
        let line = "proc launch good 3 1000 launch hang 1 900000000000 launch behind 2 10 pause sync";
        let (mut child, pid) =
            sandbox.with_option(is_bare, "--hang-after 1", ("GPUTRACE_HANG_AFTER", "1s"), line).start();
        drop(child.stdin.take());
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let text = lines.by_ref().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
        for part in
            ["has made no progress", "waits in cuCtxSynchronize", "stuck on    hang", "queued      behind"]
        {
            assert_has(&text, part);
        }
        assert_eq!(suspects(&sandbox.report("proc.gtrace")), ["hang"]);
        assert!(child.try_wait().unwrap().is_none());
        kill(&pid);
        for _line in lines {}
        child.wait().unwrap();
        assert_eq!(sandbox.report("proc.gtrace").kernels("timed"), "behind=0 good=3 hang=0");
    }
}

#[test]
fn slow_progress_and_idleness_are_no_hang() {
    let outcome = Sandbox::new().gputrace("--hang-after 2 proc launch slow 50 50000000 sync sleep 2500").ok();
    assert!(!outcome.stderr.contains("progress") && !outcome.stderr.contains("stalled"), "{outcome:?}");
}

#[test]
fn a_growing_trace_gives_the_state_so_far_without_any_option() {
    let sandbox = Sandbox::new();
    let (mut child, pid) =
        sandbox.gputrace("proc launch good 3 1000 launch hang 1 900000000000 pause sync").start();
    drop(child.stdin.take());
    let state = || sandbox.gputrace("report proc.gtrace").ok().stdout;
    eventually(|| ["waits in cuCtxSynchronize", "3 timed"].iter().all(|part| state().contains(part)));
    assert_has(&state(), "finished    good <<<4x2x1, 32x1x1>>> from ");
    assert_has(&state(), "\n    unconfirmed hang");
    kill(&pid);
    child.wait().unwrap();
}

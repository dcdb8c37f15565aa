//! A signal handler may interrupt the library anywhere, and then exit, fork or call it again.

use crate::common::*;
use crate::names::with_program;

/// Runs the program with signals at several moments, under the launcher and preloaded, and gives each report.
fn run(sandbox: &Sandbox, options: &[(&str, &str)], line: &str, runs: u32) -> Vec<Report> {
    let reports = (0..runs).map(|run| {
        let line = format!("./handlers {line} {}", 200 + 37 * run);
        let trace = sandbox.path("run.gtrace");
        let _ = std::fs::remove_file(&trace);
        let mut command = if run % 2 == 0 { sandbox.gputrace(&line) } else { sandbox.preloaded(&line) };
        command.envs(options.iter().copied()).env("GPUTRACE_OUTPUT", &trace);
        let mut child =
            command.stdout(std::process::Stdio::piped()).env("GPUTRACE_QUIET", "1").spawn().unwrap();
        eventually(|| child.try_wait().unwrap().is_some());
        let outcome = Outcome::from(child.wait_with_output().unwrap());
        assert!(outcome.status.success() && outcome.stdout == "done", "{line}: {outcome:?}");
        trace.exists().then(|| sandbox.report("run.gtrace"))
    });
    reports.flatten().collect()
}

#[test]
fn a_handler_may_exit_and_the_trace_is_finished() {
    let Some(sandbox) = with_program("handlers") else { return };
    for (line, runs) in [("pushes exit", 12), ("joined exit", 4)] {
        for report in run(&sandbox, &[], line, runs) {
            assert_eq!(report.kernels("timed"), "first=1", "{line}");
            assert!(!report.notes().contains("abruptly"), "{line}: {}", report.notes());
        }
    }
    run(&sandbox, &[], "early exit", 4);
    run(&sandbox, &[("GPUTRACE_PAUSED", "1")], "pushes exit", 6);
}

/// The allocator's lock may hold up every thread of the library too.
#[test]
fn a_handler_may_exit_in_the_middle_of_an_allocation() {
    let Some(sandbox) = with_program("handlers") else { return };
    for report in run(&sandbox, &[], "allocations exit", 4) {
        assert_eq!(report.kernels("count"), "first=1");
        assert!(report.kernels("timed") == "first=1" || report.notes().contains("abruptly"));
    }
}

#[test]
fn a_handler_may_exit_in_the_middle_of_a_launch() {
    let Some(sandbox) = with_program("handlers") else { return };
    for timer in ["vendor", "events"] {
        for report in run(&sandbox, &[("GPUTRACE_TIMER", timer)], "launches exit", 4) {
            // The thread may hold a lock of the driver, the allocator or the event pool. The timer then waits
            // for it in vain, and the warning depends on which of the timer's threads asked for it first.
            let [seen, timed, ..] = report.completeness();
            let says_so =
                ["abruptly", "exited before the timer"].iter().any(|part| report.missing().contains(part));
            assert!(seen > 0 && (timed + 1 >= seen || says_so), "{report:?}");
        }
    }
}

#[test]
fn a_handlers_range_is_recorded_or_said_to_be_missing() {
    let Some(sandbox) = with_program("handlers") else { return };
    for line in ["pushes push", "launches push"] {
        for report in run(&sandbox, &[], line, 2) {
            let is_whole = report.row("ranges", "in a handler")["count"] == 100;
            assert_ne!(
                is_whole,
                report.notes().contains("a signal handler interrupted"),
                "{}",
                report.notes()
            );
            assert!(!report.notes().contains("internal error") && !report.notes().contains("matched none"));
        }
    }
    run(&sandbox, &[], "early push", 2);
    run(&sandbox, &[("GPUTRACE_PAUSED", "1")], "pushes push", 2);
}

#[test]
fn a_handler_may_fork_and_the_child_may_return_from_it() {
    let Some(sandbox) = with_program("handlers") else { return };
    for line in ["pushes fork", "early fork"] {
        run(&sandbox, &[], line, 2);
    }
    run(&sandbox, &[("GPUTRACE_PAUSED", "1")], "pushes fork", 2);
}

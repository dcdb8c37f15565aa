//! The trace survives the death of the program, of the launcher, or of both.

use crate::common::*;
use rustix::process::{Pid, Signal, kill_process_group};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

fn counted(sandbox: &Sandbox) -> u64 {
    std::fs::read(sandbox.path("count"))
        .ok()
        .and_then(|bytes| bytes.try_into().ok())
        .map_or(0, u64::from_ne_bytes)
}

/// Whether the process has ended. Its new parent may not have collected it.
fn is_dead(pid: &str) -> bool {
    let tasks = std::fs::read_dir(format!("/proc/{pid}/task")).map_or(0, Iterator::count);
    tasks <= 1
        && std::fs::read_to_string(format!("/proc/{pid}/stat")).map_or(true, |stat| stat.contains(") Z "))
}

#[test]
fn after_sigkill_every_launch_that_returned_is_in_the_trace() {
    for kills_launcher_too in [false, true] {
        let sandbox = Sandbox::new();
        let (mut child, pid) =
            sandbox.gputrace("-o run.gtrace proc pause count count").process_group(0).start();
        drop(child.stdin.take());
        eventually(|| counted(&sandbox) > 20_000);
        if kills_launcher_too {
            kill_process_group(Pid::from_child(&child), Signal::KILL).unwrap();
        } else {
            kill(&pid);
        }
        child.wait().unwrap();
        eventually(|| is_dead(&pid));
        sandbox.wait_for_locks();
        let report = sandbox.report("run.gtrace");
        // The last launch may have returned without being counted.
        let launches = report.number("/totals/launches");
        assert!((0..=1).contains(&(launches - counted(&sandbox))), "{launches} and {}", counted(&sandbox));
        assert_has(&report.notes(), "ended abruptly");
    }
}

#[test]
fn the_program_outlives_a_killed_launcher_and_finishes_the_trace() {
    let sandbox = Sandbox::new();
    let (mut child, pid) =
        sandbox.gputrace("-o run.gtrace proc launch a 5 10 pause launch b 7 10 sync").start();
    let input = child.stdin.take();
    child.kill().unwrap();
    child.wait().unwrap();
    drop(input);
    eventually(|| is_dead(&pid));
    sandbox.wait_for_locks();
    assert_eq!(sandbox.report("run.gtrace").kernels("timed"), "a=5 b=7");
}

#[test]
fn a_child_that_outlives_the_program_adds_to_the_trace() {
    let sandbox = Sandbox::new();
    let script =
        "exec 3<&0; proc launch a 5 10 pause launch b 7 10 sync <&3 >pid & until test -s pid; do :; done";
    let mut child =
        sandbox.gputrace("-q -o run.gtrace sh -c").arg(script).stdin(Stdio::piped()).spawn().unwrap();
    let input = child.stdin.take();
    assert!(child.wait().unwrap().success());
    let so_far = sandbox.report("run.gtrace");
    assert_eq!(so_far.kernels("count"), "a=5");
    assert_has(&so_far.notes(), "had not ended");
    drop(input);
    eventually(|| is_dead(std::fs::read_to_string(sandbox.path("pid")).unwrap().trim()));
    assert_eq!(sandbox.report("run.gtrace").kernels("timed"), "a=5 b=7");
}

#[test]
fn the_call_that_a_killed_thread_was_in_is_known() {
    let sandbox = Sandbox::new();
    let (mut child, pid) =
        sandbox.gputrace("-o run.gtrace proc launch endless 1 900000000000 pause sync").start();
    drop(child.stdin.take());
    let waits_in = || std::fs::read_to_string(format!("/proc/{pid}/wchan")).unwrap_or_default();
    for _ in 0..300 {
        if waits_in().contains("nanosleep") {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    kill(&pid);
    child.wait().unwrap();
    let report = sandbox.report("run.gtrace");
    let names: Vec<_> = report.rows("unfinished").iter().map(|row| &row["name"]).collect();
    assert_eq!(names, ["endless", "cuCtxSynchronize"]);
}

#[test]
fn a_trace_that_cannot_grow_costs_the_program_nothing() {
    let sandbox = Sandbox::new();
    let script = format!(
        "ulimit -S -f 1; exec {GPUTRACE} -o run.gtrace sh -c 'ulimit -f unlimited; \
        proc launch work 5000 10 sync exit 3'"
    );
    // The library has to be in the cache before the limit applies.
    sandbox.gputrace("lib").ok();
    let outcome = sandbox.command("sh").args(["-c", &script]).finish();
    assert_eq!(outcome.status.code(), Some(3));
    assert_has(&outcome.stderr, "cannot write run.gtrace");
    assert_eq!(sandbox.report("run.gtrace").kernels("timed"), "work=5000");
}

#[test]
fn kills_at_any_moment_lose_nothing_and_leave_nothing() {
    let mut seed = 0x9e37_79b9_7f4a_7c15_u64;
    for round in 0..200 {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let (sandbox, line) = (Sandbox::new(), "proc pause count count");
        // In turn: the program alone, the program with its launcher, and a program with no launcher.
        let mut command =
            if round % 3 == 2 { sandbox.preloaded(line) } else { sandbox.gputrace(&format!("-q {line}")) };
        let (mut child, pid) = command.process_group(0).start();
        let folders = sandbox.run_folders();
        drop(child.stdin.take());
        std::thread::sleep(std::time::Duration::from_micros(seed >> 50));
        if round % 3 == 1 {
            kill_process_group(Pid::from_child(&child), Signal::KILL).unwrap();
        } else {
            kill(&pid);
        }
        child.wait().unwrap();
        eventually(|| is_dead(&pid));
        sandbox.wait_for_locks();
        let report = sandbox.report("proc.gtrace");
        let (launches, returned) = (report.number("/totals/launches"), counted(&sandbox));
        assert!((returned..=returned + 1).contains(&launches), "round {round}: {launches} of {returned}");
        assert!(
            folders.len() == 2 && !folders.iter().any(|folder| folder.exists()),
            "round {round}: {folders:?}"
        );
    }
}

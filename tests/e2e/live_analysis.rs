//! The launcher's summary comes from an analysis that runs beside the program.

use crate::common::*;
use rustix::process::{Pid, Signal, getpriority_process, kill_process};
use std::io::Write;
use std::process::Child;

/// About 2 MiB of trace, which is enough for the helper to start.
const WORK: &str = "noise 100000 sync sleep 20 noise 100000 sync sleep 20 noise 100000 sync";

fn ids(list: &str) -> impl Iterator<Item = Pid> {
    list.split_whitespace().map(|id| Pid::from_raw(id.parse().unwrap()).unwrap())
}

fn read_proc(pid: Pid, name: &str) -> String {
    std::fs::read_to_string(format!("/proc/{pid}/{name}")).unwrap_or_default()
}

fn find_helper(launcher: &Child) -> Option<Pid> {
    let pid = Pid::from_child(launcher);
    let children = read_proc(pid, &format!("task/{pid}/children"));
    ids(&children).find(|&child| read_proc(child, "cmdline").starts_with("trace-analysis\0"))
}

/// Starts a run that waits for a line after its work. Gives the launcher and the helper.
fn start(sandbox: &Sandbox, options: &str, work: &str) -> (Child, Pid) {
    let line = format!("-o run.gtrace --ring-size 256M {options} proc {work} pause launch last 2 700 sync");
    let (launcher, _) = sandbox.gputrace(&line).env("COLUMNS", "70").start();
    let mut helper = None;
    eventually(|| {
        helper = find_helper(&launcher);
        helper.is_some()
    });
    (launcher, helper.unwrap())
}

/// Lets the program end, and checks the summary against that of `report`.
fn finish(sandbox: &Sandbox, mut launcher: Child) -> String {
    launcher.stdin.take().unwrap().write_all(b"\n").unwrap();
    let outcome = Outcome::from(launcher.wait_with_output().unwrap());
    assert!(outcome.status.success(), "{outcome:?}");
    assert_eq!(outcome.stderr, sandbox.gputrace("report run.gtrace").env("COLUMNS", "70").ok().stdout);
    assert_has(&outcome.stderr, "  last\n");
    outcome.stderr
}

/// How many bytes the process has read, by any call.
fn bytes_read(pid: Pid) -> u64 {
    let io = read_proc(pid, "io");
    io.lines().find_map(|line| line.strip_prefix("rchar: ")).unwrap().parse().unwrap()
}

#[test]
fn the_trace_is_read_at_low_priority_while_the_program_runs() {
    let sandbox = Sandbox::new();
    let (launcher, helper) = start(&sandbox, "", WORK);
    eventually(|| bytes_read(helper) >= sandbox.path("run.gtrace").metadata().unwrap().len());
    let threads = std::fs::read_dir(format!("/proc/{helper}/task")).unwrap();
    let threads: Vec<_> = threads.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    assert!(ids(&threads.join(" ")).any(|thread| getpriority_process(Some(thread)) == Ok(19)));

    // With the file's start overwritten, only an analysis that has read it can give a summary.
    let mut trace = std::fs::File::options().write(true).open(sandbox.path("run.gtrace")).unwrap();
    trace.write_all(b"not a trace").unwrap();
    let outcome = Outcome::from(launcher.wait_with_output().unwrap());
    assert_has(&outcome.stderr, "Operations: 300,002 seen, 300,002 timed");
}

#[test]
fn the_summary_is_that_of_report_whatever_happens_to_the_helper() {
    for signal in [None, Some(Signal::KILL), Some(Signal::STOP)] {
        let sandbox = Sandbox::new();
        let (launcher, helper) = start(&sandbox, "", WORK);
        if let Some(signal) = signal {
            kill_process(helper, signal).unwrap();
        }
        assert_has(&finish(&sandbox, launcher), "300,002 seen");
    }
}

#[test]
fn the_summary_is_that_of_the_trimmed_trace() {
    let sandbox = Sandbox::new();
    // A trim keeps a quarter of this, which is enough for the helper to start again.
    let (launcher, _) = start(&sandbox, "--max-size 8M", &format!("{WORK} ").repeat(3));
    let summary = finish(&sandbox, launcher);
    assert_has(&summary, "900,002 seen");
    assert_has(&summary, "Older detail was removed");
}

#[test]
fn the_helper_ends_with_the_launcher() {
    let sandbox = Sandbox::new();
    let (mut launcher, helper) = start(&sandbox, "", WORK);
    // The program goes on waiting for its line.
    let _stdin = launcher.stdin.take();
    launcher.kill().unwrap();
    launcher.wait().unwrap();
    eventually(|| read_proc(helper, "cmdline").is_empty());
}

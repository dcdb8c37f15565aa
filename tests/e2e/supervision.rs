//! The launcher and the summary never change what the program does.

use crate::common::*;
use rustix::process::{Pid, Signal, kill_process};
use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

#[test]
fn the_reader_of_a_pipe_sees_the_program_close_it() {
    for number in [1, 3, 9] {
        let sandbox = Sandbox::new();
        let program = format!("sh -c 'proc launch work 1 10 sleep 50; exec {number}>&-; read line'");
        let script =
            format!("{GPUTRACE} {program} 8>&1 >/dev/null {number}>&8 8>&- | (echo; cat; touch ended)");
        let (mut shell, _) = sandbox.command("sh").args(["-c", &script]).start();
        eventually(|| sandbox.path("ended").exists());
        shell.stdin.take().unwrap().write_all(b"\n").unwrap();
        assert_has(&Outcome::from(shell.wait_with_output().unwrap()).stderr, "1 seen");
    }
}

#[test]
fn sigterm_is_passed_on_while_a_write_to_the_trace_stalls() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.gputrace("-o run.gtrace proc pause launch work 5 10 pause");
    let (mut launcher, pid) = command.env("LD_PRELOAD", built("stalled_disk.so")).start();
    fs::write(sandbox.path("stall"), "").unwrap();
    let mut input = launcher.stdin.take().unwrap();
    input.write_all(b"\n").unwrap();
    eventually(|| sandbox.path("stalled").exists());
    // A drain is due twice a second, so by now it is the launcher that waits, and not only its telemetry.
    std::thread::sleep(std::time::Duration::from_secs(1));
    kill_process(Pid::from_child(&launcher), Signal::TERM).unwrap();
    eventually(|| !Path::new("/proc").join(&pid).exists());
    assert!(launcher.try_wait().unwrap().is_none());

    fs::remove_file(sandbox.path("stall")).unwrap();
    assert_eq!(launcher.wait_with_output().unwrap().status.signal(), Some(libc::SIGTERM));
    assert_eq!(sandbox.report("run.gtrace").kernels("count"), "work=5");
}

#[test]
fn root_can_drop_to_another_user_quietly() {
    let sandbox = Sandbox::new();
    let as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups";
    if !sandbox.words(&format!("{as_nobody} true")).status().is_ok_and(|status| status.success()) {
        return skip("it needs root and `setpriv`");
    }
    let script = format!(
        "umask 077; mkdir home; export HOME=$PWD/home; unset XDG_CACHE_HOME; \
         {GPUTRACE} -q {as_nobody} grep -c libgputrace /proc/self/maps; \
         LD_PRELOAD=$({GPUTRACE} lib) {as_nobody} grep -c libgputrace /proc/self/maps"
    );
    let outcome = sandbox.command("sh").args(["-ec", &script]).ok();
    assert_eq!((outcome.stderr.as_str(), outcome.stdout.lines().count()), ("", 2));
}

#[test]
fn a_summary_that_runs_out_of_memory_costs_only_the_summary() {
    let line = "proc distinct 200000 sync print buffered exit 3";
    let bare = format!("ulimit -v 200000; LD_PRELOAD=$({GPUTRACE} lib) {line}");
    let launched =
        format!("ulimit -S -v 100000; {GPUTRACE} -o proc.gtrace sh -c 'ulimit -v unlimited; {line}'");
    for script in [bare, launched] {
        let sandbox = Sandbox::new();
        let outcome = sandbox.command("sh").args(["-c", &script]).env("GPUTRACE_TIMER", "off").finish();
        assert_eq!((outcome.status.code(), outcome.stdout.as_str()), (Some(3), "buffered"), "{outcome:?}");
        assert_has(&outcome.stderr, "gputrace: there is no summary: memory allocation");
        assert_has(&sandbox.gputrace("report proc.gtrace").ok().stdout, "200,000 seen");
    }
}

#[test]
fn a_summary_that_fits_under_a_cap_on_memory_is_printed() {
    let sandbox = Sandbox::new();
    for prefix in [format!("LD_PRELOAD=$({GPUTRACE} lib)"), GPUTRACE.into()] {
        let script = format!("trap '' CHLD; ulimit -v 1000000; {prefix} proc launch work 3 10 sync");
        assert_has(&sandbox.command("sh").args(["-c", &script]).ok().stderr, "3 seen, 3 timed");
    }
}

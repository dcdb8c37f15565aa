//! Processes of the run that use a GPU out of the launcher's sight.

use crate::common::*;
use std::fs;
use std::os::unix::fs::PermissionsExt;

const WORK: &str = "proc launch hidden 3 10 sync";
/// A real driver takes longer than this to start, and the stand-in no time at all.
const SLOW_WORK: &str = "proc sleep 1000 launch hidden 3 10 sync";

fn trace(sandbox: &Sandbox, script: &str) -> (Outcome, Report) {
    let outcome = sandbox.gputrace("-q -o run.gtrace sh -ec").arg(script).env("G", GPUTRACE).ok();
    (outcome, sandbox.report("run.gtrace"))
}

/// Checks that the trace of `script` says once what it lacks.
#[track_caller]
fn assert_stated(sandbox: &Sandbox, script: &str, cause: &str) {
    let (outcome, report) = trace(sandbox, script);
    assert_eq!(outcome.stderr, "", "{script}");
    assert_eq!(report.notes().matches("not in this trace:").count(), 1, "{script}: {}", report.notes());
    assert_has(&report.notes(), cause);
    assert_eq!(report.0["completeness"]["is_whole"], false, "{script}");
    let summary = sandbox.gputrace("report run.gtrace").ok().stdout;
    assert!(!summary.contains("No process called the GPU driver"), "{summary}");
    assert_eq!(
        sandbox.gputrace("diff run.gtrace run.gtrace --fail-on launches").finish().status.code(),
        Some(2)
    );
}

fn can_run(sandbox: &Sandbox, line: &str, need: &str) -> bool {
    let works = sandbox.words(line).output().is_ok_and(|output| output.status.success());
    if !works {
        skip(need);
    }
    works
}

#[test]
fn a_child_that_changes_user_is_named_with_its_trace() {
    let sandbox = Sandbox::new();
    let as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups";
    if !can_run(&sandbox, &format!("{as_nobody} true"), "it needs root and `setpriv`") {
        return;
    }
    fs::set_permissions(sandbox.path(""), PermissionsExt::from_mode(0o777)).unwrap();
    for name in ["proc", "13000/libcuda.so.1"] {
        fs::copy(built(name), sandbox.path(name.trim_start_matches("13000/"))).unwrap();
    }
    let script = format!("{as_nobody} env LD_LIBRARY_PATH=. GPUTRACE_CUPTI= ./{WORK}");
    let own = sandbox.path("run-2.gtrace");
    assert_stated(&sandbox, &script, &format!("runs as another user, and its work is in {}.", own.display()));
    assert_eq!(sandbox.report("run-2.gtrace").kernels("count"), "hidden=3");
}

#[test]
fn a_child_with_folders_or_a_network_of_its_own_is_named() {
    for (namespaces, work, cause) in
        [("", WORK, "not in its /dev/shm"), ("--net", SLOW_WORK, "cannot reach this run")]
    {
        let sandbox = Sandbox::new();
        let unshare = format!("unshare --map-root-user --mount {namespaces}");
        if !can_run(&sandbox, &format!("{unshare} mount -t tmpfs none /dev/shm"), "it needs namespaces") {
            return;
        }
        let mounts = "mount -t tmpfs none /dev/shm; mount -t tmpfs none $TMPDIR";
        assert_stated(&sandbox, &format!("{unshare} sh -ec '{mounts}; {work}'"), cause);
    }
}

#[test]
fn work_under_a_second_gputrace_is_named_in_every_outer_trace() {
    let sandbox = Sandbox::new();
    let script =
        format!("proc launch seen 1 10; $G -q -o middle.gtrace $G -q -o inner.gtrace {WORK} sleep 100");
    let (_, outer) = trace(&sandbox, &script);
    assert_has(&outer.notes(), "/middle.gtrace.");
    assert_has(&sandbox.report("middle.gtrace").notes(), "/inner.gtrace.");
    assert_eq!(sandbox.report("inner.gtrace").kernels("count"), "hidden=3");
    assert_stated(&sandbox, &format!("$G -q -o inner.gtrace {WORK} sleep 100"), "a second gputrace");
}

#[test]
fn a_child_whose_environment_loses_the_library_or_the_run_is_named() {
    let kept = "PATH=$PATH LD_LIBRARY_PATH=$LD_LIBRARY_PATH";
    for (script, cause) in [
        (
            format!("env -u LD_PRELOAD {SLOW_WORK}; true"),
            "(proc) used the GPU but is not in this trace: the library",
        ),
        (format!("sleep 0.2; exec env -i {kept} {SLOW_WORK}"), "the library is not loaded"),
        (
            format!("exec proc launch seen 1 10 sleep 100 exec /usr/bin/env -i {kept} {SLOW_WORK}"),
            "not loaded",
        ),
        (format!("env -u GPUTRACE_RUN {WORK}"), "has lost the run's variables"),
        (format!("env -i {kept} LD_PRELOAD=$LD_PRELOAD GPUTRACE_QUIET=1 {SLOW_WORK}"), "a trace of its own"),
    ] {
        assert_stated(&Sandbox::new(), &script, cause);
    }
}

#[test]
fn many_such_children_are_counted() {
    let script = format!("for i in 1 2 3 4 5 6 7 8 9 10; do env -u GPUTRACE_RUN {WORK}; done");
    let notes = trace(&Sandbox::new(), &script).1.notes();
    assert_eq!(notes.matches("not in this trace:").count(), 8);
    assert_has(&notes, "at least 2 more programs");
}

#[test]
fn a_child_that_uses_no_gpu_changes_nothing() {
    let sandbox = Sandbox::new();
    // Nor does a process of someone else's.
    let (stranger, _) = sandbox.words("proc pause").start();
    let script =
        format!("env -i /bin/sleep 0.2; env -u GPUTRACE_RUN true; $G -q -o inner.gtrace true; {WORK}");
    let (_, report) = trace(&sandbox, &script);
    assert_eq!(report.0["completeness"]["is_whole"], true, "{}", report.notes());
    assert_eq!(report.kernels("count"), "hidden=3");
    stranger.wait_with_output().unwrap();
}

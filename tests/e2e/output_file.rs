//! Which file a run may replace, and how it keeps hold of its own.

use crate::common::*;
use rustix::process::{Pid, Signal, kill_process_group};
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

/// About 6 MiB of trace, so that `--max-size 4M` trims more than once.
fn long_work() -> String {
    "noise 100000 sync sleep 20 ".repeat(9)
}

fn files(sandbox: &Sandbox) -> Vec<String> {
    let entries = sandbox.path("").read_dir().unwrap().flatten().filter(|entry| entry.path().is_file());
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn an_earlier_trace_stays_if_the_program_does_not_start() {
    let sandbox = Sandbox::new();
    sandbox.trace("dlsym launch earlier 1 10");
    let earlier = fs::read(sandbox.path("run.gtrace")).unwrap();
    for script in ["#!/no/such/python\n", "#!/usr/bin/env no-such-python\n", "#!/bin/sh\nexec /dev/null\n"] {
        fs::write(sandbox.path("script"), script).unwrap();
        fs::set_permissions(sandbox.path("script"), PermissionsExt::from_mode(0o755)).unwrap();
        let outcome = sandbox.gputrace("-o run.gtrace ./script").finish();
        assert!(matches!(outcome.status.code(), Some(126 | 127)), "{outcome:?}");
        assert!(fs::read(sandbox.path("run.gtrace")).unwrap() == earlier, "{script}");
    }
    assert_eq!(files(&sandbox), ["run.gtrace", "script"]);

    // These did start.
    sandbox.gputrace("-o run.gtrace dlsym launch later 1 10 exit 127").finish();
    assert_eq!(sandbox.report("run.gtrace").kernels("count"), "later=1");
    sandbox.gputrace("-o run.gtrace false").finish();
    assert_eq!(sandbox.report("run.gtrace").number("/runs/0/exit_code"), 1);
}

#[test]
fn a_file_that_is_no_trace_is_not_replaced_by_one() {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("train.py"), "import torch\n").unwrap();
    let refused = sandbox.gputrace("-o train.py echo started").finish();
    assert_eq!((refused.status.code(), refused.stdout.as_str()), (Some(125), ""));
    assert_has(&refused.stderr, "train.py: it exists and is not a trace");

    sandbox.preloaded("dlsym launch work 1 10").env("GPUTRACE_OUTPUT", "train.py").ok();
    let (running, pid) = sandbox.gputrace("dlsym pause").start();
    assert_has(&sandbox.gputrace(&format!("snapshot {pid} -o train.py")).finish().stderr, "is not a trace");
    running.wait_with_output().unwrap();
    assert_eq!(fs::read(sandbox.path("train.py")).unwrap(), b"import torch\n");

    // As mktemp leaves it.
    fs::write(sandbox.path("run.gtrace"), "").unwrap();
    assert_eq!(sandbox.trace("dlsym launch work 1 10").kernels("count"), "work=1");
}

#[test]
fn an_export_replaces_only_an_export() {
    let sandbox = Sandbox::new();
    sandbox.trace("dlsym launch work 1 10");
    fs::write(sandbox.path("train.py"), "\nimport torch\n").unwrap();
    fs::copy(sandbox.path("run.gtrace"), sandbox.path("other.gtrace")).unwrap();
    let exports =
        ["html", "perfetto", "chrome", "sqlite"].map(|name| format!("export run.gtrace --format {name} -o"));
    for line in
        exports.iter().map(String::as_str).chain(["diff run.gtrace run.gtrace --fail-on launches --junit"])
    {
        for name in ["train.py", "other.gtrace"] {
            let before = fs::read(sandbox.path(name)).unwrap();
            let refused = sandbox.gputrace(&format!("{line} {name}")).finish();
            assert_eq!(refused.status.code(), Some(2), "{refused:?}");
            assert_has(&refused.stderr, &format!("cannot write {name}"));
            assert_eq!(fs::read(sandbox.path(name)).unwrap(), before);
        }
        for _again in 0..2 {
            sandbox.gputrace(&format!("{line} out")).ok();
        }
    }
}

#[test]
fn a_trace_that_is_moved_is_trimmed_where_it_is() {
    for is_bare in [false, true] {
        let sandbox = Sandbox::new();
        let line = format!("proc pause {}", long_work());
        let mut command = sandbox.with_option(is_bare, "--max-size 4M", ("GPUTRACE_MAX_SIZE", "4M"), &line);
        let (mut first, pid) = command.env("GPUTRACE_RING_SIZE", "256M").start();
        fs::create_dir(sandbox.path("aside")).unwrap();
        fs::rename(sandbox.path("proc.gtrace"), sandbox.path("aside/first.gtrace")).unwrap();
        sandbox.gputrace("-o proc.gtrace proc launch second 2 10").ok();
        let snapshot = sandbox.gputrace(&format!("snapshot {pid} -o snapshot.gtrace")).ok();
        assert!(!snapshot.stdout.contains("second"), "{snapshot:?}");

        first.stdin.take().unwrap().write_all(b"\n").unwrap();
        assert_has(&Outcome::from(first.wait_with_output().unwrap()).stderr, "aside/first.gtrace");
        assert_eq!(sandbox.report("proc.gtrace").kernels("count"), "second=2");
        assert_eq!(sandbox.report("aside/first.gtrace").kernels("count"), "noise=900000");
        assert!(sandbox.path("aside/first.gtrace").metadata().unwrap().len() <= 4 << 20);
        assert_eq!(sandbox.path("aside").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn a_kill_during_a_trim_leaves_only_the_trace() {
    let sandbox = Sandbox::new();
    let line = format!("-o run.gtrace --max-size 4M proc pause {} pause", long_work().repeat(20));
    let (mut launcher, _) = sandbox.gputrace(&line).process_group(0).start();
    launcher.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
    let folder = sandbox.path("").canonicalize().unwrap();
    let is_draft = |path: std::path::PathBuf| {
        path.parent() == Some(&folder) && path.file_name().unwrap().to_string_lossy().starts_with(['#', '.'])
    };
    eventually(|| {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", launcher.id())).unwrap().flatten();
        descriptors.filter_map(|entry| entry.path().read_link().ok()).any(is_draft)
    });
    kill_process_group(Pid::from_child(&launcher), Signal::KILL).unwrap();
    launcher.wait_with_output().unwrap();
    sandbox.wait_for_locks();
    assert_eq!(sandbox.report("run.gtrace").number("/runs/0/damaged_bytes"), 0);
    assert_eq!(files(&sandbox), ["run.gtrace"]);
}

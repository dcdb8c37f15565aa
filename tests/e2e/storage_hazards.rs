//! Storage that is short, odd or someone else's.

use crate::common::*;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

/// Runs `script` in namespaces of its own, where it is root. `None` if the system allows none.
fn isolated(sandbox: &Sandbox, script: &str) -> Option<Outcome> {
    sandbox.has_namespaces().then(|| sandbox.isolated(script).ok())
}

#[test]
fn eight_workers_share_a_small_full_or_missing_dev_shm() {
    for setup in [
        "mount -t tmpfs -o size=64m none /dev/shm",
        "mount -t tmpfs -o size=4k none /dev/shm; head -c 4096 /dev/zero >/dev/shm/full",
        "mount -t tmpfs none /dev; touch /dev/null",
    ] {
        let sandbox = Sandbox::new();
        let workers = "for i in 1 2 3 4 5 6 7 8; do proc launch work 500 10 sleep 100 sync & done; wait";
        let Some(_) = isolated(&sandbox, &format!("{setup}; $G -o run.gtrace sh -c '{workers}'")) else {
            return;
        };
        assert_eq!(sandbox.report("run.gtrace").completeness(), [4000, 4000, 0, 0], "{setup}");
    }
}

#[test]
fn marks_get_a_place_in_a_small_dev_shm() {
    let sandbox = Sandbox::new();
    let script = "mount -t tmpfs -o size=64m none /dev/shm; $G --pinpoint proc launch fault 1 10 sync";
    let Some(outcome) = isolated(&sandbox, script) else { return };
    assert_has(&outcome.stderr, "suspect     fault");
}

#[test]
fn a_full_disk_costs_the_program_nothing() {
    let sandbox = Sandbox::new();
    let script = "mkdir small; mount -t tmpfs -o size=16k none small; \
        $G -o small/run.gtrace proc launch work 50000 10 sync exit 3 || echo $?; \
        mount -o remount,size=8m small; $G report small/run.gtrace";
    let Some(outcome) = isolated(&sandbox, script) else { return };
    assert_has(&outcome.stderr, "No space left on device");
    assert!(outcome.stdout.starts_with("3\n"), "{outcome:?}");
    assert_has(&outcome.stdout, "50,000 seen, 50,000 timed");
    assert!(!outcome.stdout.contains("damaged"), "{outcome:?}");
}

#[test]
fn ranks_with_equal_pids_each_get_a_trace() {
    let sandbox = Sandbox::new();
    let script = "for i in 1 2 3 4 5 6 7 8; do \
        LD_PRELOAD=$($G lib) GPUTRACE_OUTPUT=job-%p.gtrace unshare --pid --fork proc launch work 10 10 sleep 50 & \
        done; wait";
    let Some(_) = isolated(&sandbox, script) else { return };
    let report = sandbox.report(&sandbox.traces().join(" "));
    assert_eq!(report.kernels("count"), "work=80");
    assert_eq!(report.rows("processes").iter().map(|process| &process["pid"]).collect::<Vec<_>>(), [1; 8]);
}

#[test]
fn a_file_system_may_refuse_mmap() {
    let sandbox = Sandbox::new();
    for folder in ["/dev/shm".into(), sandbox.path("")] {
        let mut command = sandbox.gputrace("-o run.gtrace proc launch work 3 10");
        command.env("LD_PRELOAD", built("no_mmap.so")).env("REFUSES_MMAP", folder).ok();
        assert_eq!(sandbox.report("run.gtrace").kernels("count"), "work=3");
    }
    let mut command = sandbox.gputrace("env REFUSES_MMAP=/ proc launch work 3 10");
    let outcome = command.env("LD_PRELOAD", built("no_mmap.so")).env("REFUSES_MMAP", "none").ok();
    assert_has(&outcome.stderr, "used the GPU but is not recorded");
}

#[test]
fn rings_are_private() {
    let sandbox = Sandbox::new();
    let (child, pid) = sandbox.gputrace("proc pause").start();
    let maps = std::fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    let ring = std::path::Path::new(maps.split_whitespace().find(|word| word.ends_with(".ring")).unwrap());
    let modes =
        [ring, ring.parent().unwrap()].map(|path| path.metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o600, 0o700]);
    assert!(child.wait_with_output().unwrap().status.success());
}

#[test]
fn nothing_is_written_through_someone_elses_link() {
    let sandbox = Sandbox::new();
    std::fs::write(sandbox.path("precious"), "mine").unwrap();
    std::os::unix::fs::symlink("precious", sandbox.path("run.gtrace")).unwrap();
    sandbox.preloaded("proc launch work 1 10").env("GPUTRACE_OUTPUT", "run.gtrace").ok();
    assert_eq!(sandbox.report("run-2.gtrace").kernels("count"), "work=1");
    if std::os::unix::fs::lchown(sandbox.path("run.gtrace"), Some(54321), None).is_ok() {
        assert_has(&sandbox.gputrace("-o run.gtrace true").finish().stderr, "belongs to another user");
    } else {
        skip("its second half needs root, to give a link away");
    }
    assert_eq!(std::fs::read(sandbox.path("precious")).unwrap(), b"mine");
}

#[test]
fn the_home_may_be_read_only_or_missing_and_the_temporary_folders_noexec() {
    let noexec = |folders| {
        format!("for dir in {folders}; do mount --rbind $dir $dir; mount -o remount,bind,noexec $dir; done")
    };
    for (home, folders, is_in_memory) in [
        ("HOME=$PWD/home", "$TMPDIR", false),
        ("HOME=/nowhere", "$TMPDIR", false),
        ("", "$TMPDIR /tmp /var/tmp /dev/shm", true),
    ] {
        let sandbox = Sandbox::new();
        // The launcher and the clients may themselves lie in one of those folders.
        let keep =
            "for dir in ${G%/*} ${PATH%%:*}; do mount --bind $dir $dir; done; mount -t tmpfs none /var/tmp";
        let script = format!(
            "{keep}; mkdir home; mount -t tmpfs -o ro none home; {}; unset XDG_CACHE_HOME; \
             {home} $G -o outer.gtrace $G -o run.gtrace sh -c 'proc launch work 2 10 sync; true'",
            noexec(folders)
        );
        let Some(outcome) = isolated(&sandbox, &script) else { return };
        assert_eq!(sandbox.report("run.gtrace").completeness(), [2, 2, 0, 0], "{outcome:?}");
        assert_eq!(sandbox.traces(), ["outer.gtrace", "run.gtrace"]);
        assert_eq!(outcome.stderr.contains("No folder would take the library"), is_in_memory);
    }
}

#[test]
fn sixty_four_launchers_start_at_once_with_an_empty_cache() {
    let sandbox = Sandbox::new();
    let start = |_| {
        let mut launcher = sandbox.gputrace("-q --ring-size 256K proc launch work 5 10 sync");
        launcher.env("XDG_CACHE_HOME", sandbox.path("cache")).stderr(Stdio::piped()).spawn().unwrap()
    };
    for launcher in Vec::from_iter((0..64).map(start)) {
        let outcome = Outcome::from(launcher.wait_with_output().unwrap());
        assert!(outcome.status.success() && outcome.stderr.is_empty(), "{outcome:?}");
    }
    assert_eq!(sandbox.traces().len(), 64);
    assert_eq!(sandbox.report(&sandbox.traces().join(" ")).completeness(), [320, 320, 0, 0]);
}

//! Ways in which other tracers have broken programs. Each runs traced and untraced.

use crate::common::*;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

/// Runs `line` untraced, under the launcher and preloaded, and gives both reports.
fn as_untraced(line: &str, prepare: impl Fn(&mut Command) -> &mut Command) -> [Report; 2] {
    let sandbox = Sandbox::new();
    let untraced = prepare(sandbox.command("env").args(line.split(' '))).finish();
    [("launched.gtrace", sandbox.gputrace(line)), ("bare.gtrace", sandbox.preloaded(line))].map(
        |(trace, mut command)| {
            let traced = prepare(command.env("GPUTRACE_OUTPUT", trace)).finish();
            assert_eq!((traced.status, &traced.stdout), (untraced.status, &untraced.stdout), "{traced:?}");
            sandbox.report(trace)
        },
    )
}

#[track_caller]
fn assert_kernels(reports: [Report; 2], expected: &str) {
    assert_eq!(reports.map(|report| report.kernels("count")), [expected; 2]);
}

#[test]
fn the_driver_may_be_opened_in_any_way() {
    for way in ["deep", "again", &built("13000/libcuda.so.1")] {
        for route in ["dlsym", "proc"] {
            assert_kernels(
                as_untraced(&format!("{route} launch work 2 10"), |command| command.env("CLIENT_OPENS", way)),
                "work=2",
            );
        }
    }
}

#[test]
fn a_program_that_probes_for_a_missing_driver_takes_its_cpu_path() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.preloaded("weak").ok().stdout, "CPU\n");
}

#[test]
fn no_locale_and_no_iconv_are_needed() {
    for locale in ["", "C", "de_DE.UTF-8", "xx_XX"] {
        let preload = |command: &Command| {
            let (_, value) = command.get_envs().find(|&(name, _)| name == "LD_PRELOAD")?;
            Some(value?.to_owned())
        };
        let reports = as_untraced("proc launch work 2 1500", |command| {
            let preloads =
                format!("{} {}", built("no_iconv.so"), preload(command).unwrap_or_default().display());
            command.env("LC_ALL", locale).env("LD_PRELOAD", preloads)
        });
        assert_kernels(reports, "work=2");
    }
}

#[test]
fn a_huge_name_that_is_no_text_is_cut_and_marked() {
    for report in as_untraced("proc huge sync", |command| command) {
        assert_has(report.0["kernels"][0]["mangled"].as_str().unwrap(), "\\xff<b>\"");
        assert_has(report.0["kernels"][0]["mangled"].as_str().unwrap(), "[cut from 1048576 bytes");
        assert_eq!(report.completeness(), [1, 1, 0, 0]);
    }
}

#[test]
fn a_name_that_demangles_without_end_stays_mangled() {
    let doubling: String = (0..30)
        .map(|level| format!("S_IS{0}_S{0}_E", char::from_digit(level, 36).unwrap().to_ascii_uppercase()))
        .collect();
    for name in [format!("_Z1f1aIiiE{doubling}"), format!("_Z1f{}i", "P".repeat(20_000))] {
        for report in as_untraced(&format!("proc launch {name} 1 10"), |command| command) {
            assert_eq!(report.0["kernels"][0]["demangled"], name);
        }
    }
}

#[test]
fn children_may_be_made_while_another_thread_launches() {
    for timer in ["vendor", "events"] {
        assert_kernels(
            as_untraced("proc breed", |command| command.env("GPUTRACE_TIMER", timer)),
            "thread_0=20000",
        );
    }
}

#[test]
fn constructors_and_destructors_may_launch() {
    assert_kernels(
        as_untraced("linked", |command| command.env("CLIENT_CONSTRUCTS", "1")),
        "in_constructor=1",
    );
    assert_kernels(as_untraced("linked destructor", |command| command), "in_destructor=1");
}

#[test]
fn a_folder_that_takes_no_file_sends_the_trace_to_the_temporary_one() {
    let sandbox = Sandbox::new();
    sandbox.gputrace("proc launch work 2 10").current_dir("/proc").ok();
    sandbox.preloaded("dlsym launch work 2 10").current_dir("/proc").ok();
    assert_eq!(sandbox.report("proc.gtrace dlsym.gtrace").kernels("count"), "work=4");
    assert_eq!(sandbox.path("proc.gtrace").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn ranks_that_are_given_one_name_each_get_a_trace() {
    let sandbox = Sandbox::new();
    let start = || sandbox.gputrace("-q -o job.gtrace proc launch work 10 10 pause").start().0;
    let ranks = std::thread::scope(|scope| {
        let threads: [_; 8] = std::array::from_fn(|_| scope.spawn(start));
        threads.map(|thread| thread.join().unwrap())
    });
    assert!(ranks.into_iter().all(|rank| rank.wait_with_output().unwrap().status.success()));
    assert_eq!(sandbox.report(&sandbox.traces().join(" ")).kernels("count"), "work=80");
}

#[test]
fn each_copy_of_the_driver_gets_its_own_calls() {
    let line =
        format!("proc launch first 2 10 driver {} launch second 3 10 sync", built("12000/libcuda.so.1"));
    for timer in ["vendor", "events"] {
        assert_kernels(
            as_untraced(&line, |command| command.env("GPUTRACE_TIMER", timer)),
            "first=2 second=3",
        );
    }
}

#[test]
fn a_function_newer_than_we_know_passes_through_and_is_reported() {
    for report in as_untraced("proc future", |command| command) {
        assert_has(&report.notes(), "called cuMemcpy_v9, whose calls are not traced");
    }
}

#[test]
fn the_library_may_lie_under_any_path() {
    let sandbox = Sandbox::new();
    let folder = sandbox.path("a b");
    std::fs::create_dir(&folder).unwrap();
    std::fs::copy(sandbox.gputrace("lib").ok().stdout.trim(), folder.join("libgputrace.so")).unwrap();
    let search = format!("{}:{}", folder.display(), built("13000"));
    let mut command = sandbox.command("proc");
    command
        .args(["launch", "work", "2", "10"])
        .env("LD_PRELOAD", "libgputrace.so")
        .env("LD_LIBRARY_PATH", search)
        .ok();
    sandbox.gputrace("dlsym launch work 3 10").env("XDG_CACHE_HOME", sandbox.path("c:d")).ok();
    assert_eq!(sandbox.report("proc.gtrace dlsym.gtrace").kernels("count"), "work=5");
}

#[test]
fn a_32_bit_or_setuid_program_is_the_reason_for_an_empty_trace() {
    let sandbox = Sandbox::new();
    let source = format!("{}/../tests/standin/static.c", env!("CARGO_MANIFEST_DIR"));
    let is_built =
        sandbox.command("cc").args(["-m32", "-static", "-nostdlib", &source]).finish().status.success();
    if is_built && sandbox.command("./a.out").output().is_ok() {
        assert_has(&sandbox.gputrace("./a.out").finish().stderr, "is a 32-bit program");
    } else {
        skip("32-bit programs do not run here");
    }
    std::fs::copy("/bin/true", sandbox.path("other")).unwrap();
    if std::os::unix::fs::chown(sandbox.path("other"), Some(54321), None).is_err() {
        return skip("its second half needs root, to give a file away");
    }
    std::fs::set_permissions(sandbox.path("other"), PermissionsExt::from_mode(0o4755)).unwrap();
    assert_has(&sandbox.gputrace("./other").finish().stderr, "is setuid or setgid");
}

#[test]
fn a_thread_may_be_cancelled_inside_a_call() {
    for options in ["", "--light", "--pinpoint --timer events"] {
        let sandbox = Sandbox::new();
        assert_eq!(sandbox.gputrace(&format!("{options} cancel")).ok().stdout, "cancelled\n");
        assert_eq!(sandbox.report("cancel.gtrace").completeness(), [2, 2, 0, 0], "{options}");
    }
}

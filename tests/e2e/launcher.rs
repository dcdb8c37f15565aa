//! The program behaves as it does untraced.

use crate::common::*;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};

#[test]
fn it_ends_as_the_program_did() {
    let sandbox = Sandbox::new();
    let exited = sandbox.gputrace("dlsym launch work 1 1000 fail exit 7").finish();
    assert_eq!((exited.status.code(), exited.stdout.as_str()), (Some(7), "failed with 1\n"));
    assert_has(&exited.stderr, "exit code 7");
    for signal in [libc::SIGTERM, libc::SIGSEGV, libc::SIGKILL, libc::SIGPIPE] {
        let killed = sandbox.gputrace(&format!("dlsym launch work 1 1000 raise {signal}")).finish();
        assert_eq!(killed.status.signal(), Some(signal));
        assert_has(&killed.stderr, "1 seen");
    }
}

#[test]
fn a_signal_reaches_the_program_once() {
    // A real-time signal queues, so a second delivery cannot hide in the first.
    for (name, whole_group) in [("INT", false), ("INT", true), ("RTMIN", false), ("RTMIN", true)] {
        let sandbox = Sandbox::new();
        let signal = if name == "INT" { libc::SIGINT } else { libc::SIGRTMIN() };
        let (mut child, _) = sandbox.gputrace(&format!("dlsym signals {signal}")).process_group(0).start();
        let target = format!("{}{}", if whole_group { "-" } else { "" }, child.id());
        sandbox.command("sh").args(["-c", &format!("kill -s {signal} -- {target}")]).ok();
        let status = format!("/proc/{}/status", child.id());
        eventually(|| std::fs::read_to_string(&status).unwrap().contains("ShdPnd:\t0000000000000000"));
        std::thread::sleep(std::time::Duration::from_millis(500));
        child.stdin.take().unwrap().write_all(b"\n").unwrap();
        assert_eq!(Outcome::from(child.wait_with_output().unwrap()).stdout, "1\n", "{name} to {target}");
    }
}

#[test]
fn sigterm_ends_the_program_and_still_gives_a_summary() {
    for send in [kill_process, kill_process_group] {
        let sandbox = Sandbox::new();
        let (mut child, _) = sandbox.gputrace("dlsym launch work 2 1000 pause").process_group(0).start();
        let _keep_it_waiting = child.stdin.take();
        send(Pid::from_child(&child), Signal::TERM).unwrap();
        let outcome = Outcome::from(child.wait_with_output().unwrap());
        assert_eq!(outcome.status.signal(), Some(libc::SIGTERM));
        assert_has(&outcome.stderr, "2 seen");
    }
}

#[test]
fn ignored_signals_and_closed_descriptors_are_passed_on() {
    let sandbox = Sandbox::new();
    for setup in ["", "trap '' PIPE HUP; exec <&-;"] {
        for program in ["grep ^Sig[IB] /proc/self/status", "ls /proc/self/fd"] {
            let run =
                |prefix| sandbox.command("sh").arg("-c").arg(format!("{setup} exec {prefix} {program}")).ok();
            assert_eq!(run(GPUTRACE).stdout, run("").stdout, "{setup} {program}");
        }
    }
}

#[test]
fn arguments_are_the_programs_and_may_be_any_bytes() {
    let sandbox = Sandbox::new();
    let folder = sandbox.path("").join(std::ffi::OsStr::from_bytes(b"odd \xff:folder"));
    std::fs::create_dir(&folder).unwrap();
    let mut command = sandbox.gputrace("printf %s| --help -o --");
    let output = command.arg(&folder).current_dir(&folder).env("XDG_CACHE_HOME", &folder).output().unwrap();
    assert_eq!(output.stdout, [b"--help|-o|--|", folder.as_os_str().as_bytes(), b"|"].concat());
    assert!(folder.join("printf.gtrace").exists());
}

#[test]
fn the_loader_answers_as_it_does_untraced() {
    let sandbox = Sandbox::new();
    let untraced = sandbox.command(&built("loader")).arg(built("plugin.so")).ok().stdout;
    assert_has(&untraced, "default cuInit: found 0");
    assert_has(&untraced, "default cuInit: found 1");
    assert_eq!(sandbox.gputrace("loader").arg(built("plugin.so")).ok().stdout, untraced);
}

#[test]
fn an_existing_preload_is_kept() {
    let sandbox = Sandbox::new();
    let library = sandbox.gputrace("lib").ok().stdout;
    let existing = format!("{} {}", built("plugin.so"), library.trim());
    let seen = sandbox.gputrace("printenv LD_PRELOAD").env("LD_PRELOAD", existing).ok().stdout;
    assert_eq!(seen, format!("{}:{library}", built("plugin.so")));
}

#[test]
fn only_a_locale_that_does_not_work_is_changed() {
    let sandbox = Sandbox::new();
    let run = |options: &str, variables: &[(&str, &str)]| {
        let mut command = sandbox.gputrace(&format!("{options} locale charmap"));
        let outcome = command.env_remove("LANG").envs(variables.iter().copied()).ok();
        (outcome.stdout.trim().to_owned(), outcome.stderr.contains("Note: The locale was"))
    };
    let broken = [("LANG", "C.UTF-8"), ("LC_TIME", "xx_XX")];
    for variables in
        [&[][..], &[("LC_ALL", "C")], &[("LANG", "POSIX")], &[("LC_ALL", "xx_XX.UTF-8")], &broken]
    {
        assert_eq!(run("", variables), ("UTF-8".into(), true), "{variables:?}");
    }
    assert_eq!(run("", &[("LANG", "C.UTF-8")]), ("UTF-8".into(), false));
    assert_eq!(run("--locale keep", &[]), ("ANSI_X3.4-1968".into(), false));
    assert_eq!(run("--locale C", &[("LANG", "C.UTF-8")]), ("ANSI_X3.4-1968".into(), false));

    let overridden = [("LC_ALL", "C"), ("LC_NUMERIC", "C.UTF-8"), ("LANG", "C.UTF-8")];
    assert_has(&sandbox.gputrace("locale").envs(overridden).ok().stdout, "LC_NUMERIC=\"C\"");
}

#[test]
fn a_default_name_never_overwrites_and_a_given_one_does() {
    let sandbox = Sandbox::new();
    for count in 1..=2 {
        sandbox.gputrace(&format!("dlsym launch work {count} 10")).ok();
        sandbox
            .gputrace(&format!("-o %q{{JOB}}-%r%%.gtrace dlsym launch work {count} 10"))
            .env("JOB", "x")
            .ok();
    }
    assert_eq!(sandbox.traces(), ["dlsym-2.gtrace", "dlsym.gtrace", "x-0%.gtrace"]);
    assert_eq!(sandbox.report("dlsym.gtrace").kernels("count"), "work=1");
    assert_eq!(sandbox.report("x-0%.gtrace").kernels("count"), "work=2");
}

#[test]
fn a_trace_that_is_being_written_is_not_replaced() {
    let sandbox = Sandbox::new();
    let (first, _) = sandbox.gputrace("-o run.gtrace dlsym launch first 1 10 pause").start();
    sandbox.gputrace("-o run.gtrace dlsym launch second 1 10").ok();
    assert!(first.wait_with_output().unwrap().status.success());
    assert_eq!(sandbox.report("run.gtrace").kernels("count"), "first=1");
    assert_eq!(sandbox.report("run-2.gtrace").kernels("count"), "second=1");
}

#[test]
fn quiet_prints_nothing() {
    assert_eq!(Sandbox::new().gputrace("--quiet dlsym launch work 1 10").ok().stderr, "");
}

#[test]
fn the_manual_and_the_completions_name_every_option() {
    let sandbox = Sandbox::new();
    let help = ["", "report", "export", "diff", "doctor"]
        .map(|command| sandbox.gputrace(&format!("{command} -h")).ok().stdout)
        .concat();
    for line in ["manpage", "completions bash", "completions zsh", "completions fish"] {
        let text = sandbox.gputrace(line).ok().stdout.replace("\\-", "-");
        for option in help.split_whitespace().filter_map(|word| word.strip_prefix("--")) {
            assert_has(&text, option.trim_end_matches(|c: char| !c.is_alphabetic()));
        }
    }
}

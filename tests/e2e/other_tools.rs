//! Living with debuggers, profilers, terminals and death tests.

use crate::common::*;
use std::os::unix::process::ExitStatusExt;

#[test]
fn it_steps_back_under_nvidias_tools() {
    let sandbox = Sandbox::new();
    for (variable, tool) in [
        ("NSYS_PROFILING_SESSION_ID", "nsys"),
        ("NV_COMPUTE_PROFILER_PERFWORKS_DIR", "ncu"),
        ("NV_SANITIZER_INJECTION_TRANSPORT_TYPE", "compute-sanitizer"),
    ] {
        let line =
            format!("--pinpoint env {variable}=1 STANDIN_FORBID_QUERIES=1 proc launch work 2 10 copies sync");
        let report = sandbox.trace(&line);
        assert_has(
            report.0["why_empty"][0].as_str().unwrap(),
            &format!("stepped back, so as not to disturb {tool}"),
        );
        assert_eq!(report.rows("apis").len(), 0);
    }
}

#[test]
fn gdb_works_as_untraced_and_cuda_gdb_is_left_alone() {
    let (Some(tools), sandbox) = (Installed::tools(), Sandbox::new()) else { return };
    std::os::unix::fs::symlink(tools.path("gdb/bin/gdb"), sandbox.path("cuda-gdb")).unwrap();
    let session = "-q -nx -batch -ex run -ex backtrace --args proc launch work 2 10 raise 11";
    for (debugger, kernels) in [(tools.path("gdb/bin/gdb"), "work=2"), ("./cuda-gdb".into(), "")] {
        let outcome = sandbox.gputrace(&format!("-o run.gtrace {debugger} {session}")).finish();
        if outcome.stderr.contains("ptrace") {
            return skip("ptrace is not allowed here");
        }
        for part in ["received signal SIGSEGV", " in main "] {
            assert_has(&outcome.stdout, part);
        }
        assert_eq!(sandbox.report("run.gtrace").kernels("count"), kernels);
        assert_eq!(outcome.stderr.contains("not to disturb cuda-gdb"), kernels.is_empty());
    }
}

#[test]
fn a_core_dump_is_the_programs_and_can_be_read() {
    let (Some(tools), sandbox) = (Installed::tools(), Sandbox::new()) else { return };
    let crash = |prefix: &str| {
        let script = format!("ulimit -c unlimited; exec {prefix} proc launch work 2 10 raise 6");
        let status = sandbox.command("sh").args(["-c", &script]).finish().status;
        assert_eq!(status.signal(), Some(libc::SIGABRT));
        std::fs::rename(sandbox.path("core"), sandbox.path("dump")).is_ok()
    };
    if !crash("") {
        return skip("core dumps do not go to a file called core here");
    }
    assert!(crash(GPUTRACE));
    let mut gdb = sandbox.command(&tools.path("gdb/bin/gdb"));
    assert_has(
        &gdb.args(["-nx", "-batch", "-ex", "backtrace", &built("proc"), "dump"]).ok().stdout,
        " in main ",
    );
    assert_eq!(sandbox.report("proc.gtrace").kernels("count"), "work=2");
}

#[test]
fn the_program_keeps_its_terminal() {
    let sandbox = Sandbox::new();
    let line =
        format!("{GPUTRACE} -q sh -c 'test -t 0 && test -t 1 && test -t 2 && : </dev/tty && echo has one'");
    match sandbox.command("script").args(["-qec", &line, "/dev/null"]).output() {
        Ok(output) => assert_has(&Outcome::from(output).stdout, "has one"),
        Err(_) => skip("it needs the program `script`"),
    }
}

#[test]
fn both_styles_of_death_test_pass() {
    let (Some(tools), sandbox) = (Installed::tools(), Sandbox::new()) else { return };
    let suite = sandbox.build_suite(&tools, GTESTS[0], "death.cpp", "suite", "");
    for style in ["fast", "threadsafe"] {
        let line = format!("{suite} --gtest_death_test_style={style} --gtest_print_time=0");
        let untraced = sandbox.command("env").args(line.split(' ')).ok().stdout;
        assert_eq!(sandbox.gputrace(&format!("-o run.gtrace {line}")).ok().stdout, untraced);
        assert_eq!(sandbox.report("run.gtrace").kernels("count"), "work=10");
        assert_eq!(
            sandbox.preloaded(&line).env("GPUTRACE_OUTPUT", format!("{style}.gtrace")).ok().stdout,
            untraced
        );
        let traces: Vec<_> = sandbox.traces().into_iter().filter(|name| name.starts_with(style)).collect();
        assert_eq!(sandbox.report(&traces.join(" ")).kernels("count"), "work=10");
    }
}

#[test]
fn a_program_runs_under_valgrind() {
    let sandbox = Sandbox::new();
    if sandbox.words("valgrind --version").output().is_err() {
        return skip("it needs valgrind");
    }
    assert_eq!(
        sandbox.trace("valgrind --tool=none proc launch work 2 10 sync").kernels("total_ns"),
        "work=20"
    );
}

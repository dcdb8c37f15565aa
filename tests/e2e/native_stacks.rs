//! Native stacks, from programs in which each kernel's grid is the line that launches it.

use crate::common::*;
use std::collections::BTreeSet;
use std::io::Write;

fn build(sandbox: &Sandbox, compiler: &str, source: &str) {
    sandbox.words(&format!("{compiler} {} {}", suite(source), built("13000/libcuda.so.1"))).ok();
}

/// Checks each launch's line, and gives the functions.
#[track_caller]
fn checked_functions(sandbox: &Sandbox, launches: usize) -> String {
    let report = sandbox.report("--by op run.gtrace");
    let kernels: Vec<_> = report.rows("operations").iter().filter(|op| op["kind"] == "kernel").collect();
    assert_eq!(kernels.len(), launches);
    let mut functions = BTreeSet::new();
    for op in kernels {
        assert_eq!(format!("{}x1x1", op["source"]["line"]), op["grid"], "{op}");
        functions.insert(op["source"]["function"].as_str().unwrap());
    }
    Vec::from_iter(functions).join(" ")
}

const IN_C: &str = "called inlined main with_array";

/// Traces a build of `lines.c` with the library alone and with the launcher. A failure names `case`.
#[track_caller]
fn check_lines_in_c(sandbox: &Sandbox, line: &str, case: &str) {
    for mut command in [sandbox.preloaded(line), sandbox.gputrace(line)] {
        let _ = std::fs::remove_file(sandbox.path("run.gtrace"));
        assert_has(&command.env("GPUTRACE_OUTPUT", "run.gtrace").ok().stderr, "lines.c:18 inlined");
        assert_eq!(checked_functions(sandbox, 15), IN_C, "{case}");
    }
}

#[test]
fn lines_from_gcc() {
    let sandbox = Sandbox::new();
    for flags in ["-O0", "-O2", "-O2 -no-pie -gdwarf-4", "-O2 -gz -Wl,--build-id=none", "-O2 -gsplit-dwarf"] {
        build(&sandbox, &format!("cc -g {flags}"), "lines.c");
        check_lines_in_c(&sandbox, "./a.out", flags);
    }
}

#[test]
fn lines_of_a_program_that_is_started_through_the_loader() {
    let sandbox = Sandbox::new();
    build(&sandbox, "cc -g", "lines.c");
    let loader = if cfg!(target_arch = "aarch64") {
        "/lib/ld-linux-aarch64.so.1"
    } else {
        "/lib64/ld-linux-x86-64.so.2"
    };
    check_lines_in_c(&sandbox, &format!("{loader} ./a.out"), loader);
}

#[test]
fn lines_from_gfortran() {
    let sandbox = Sandbox::new();
    if sandbox.words("gfortran --version").output().is_err() {
        return skip("gfortran is not installed");
    }
    for level in ["-O0", "-O2"] {
        build(&sandbox, &format!("gfortran -g {level}"), "lines.F90");
        sandbox.trace("./a.out");
        assert_has(&checked_functions(&sandbox, 6), "solver::relax");
    }
}

#[test]
fn lines_from_rustc() {
    let sandbox = Sandbox::new();
    let rustc = std::path::Path::new(env!("CARGO")).with_file_name("rustc");
    for level in [0, 2] {
        let flags =
            format!("--edition 2024 -g -C opt-level={level} -C link-arg={}", built("13000/libcuda.so.1"));
        sandbox.words(&format!("{} {flags} {}", rustc.display(), suite("lines.rs"))).ok();
        sandbox.trace("./lines");
        assert_eq!(checked_functions(&sandbox, 6), "lines::inlined lines::main::{{closure}}");
    }
}

#[test]
fn lines_come_from_a_separate_file_and_outlive_the_binary() {
    let sandbox = Sandbox::new();
    build(&sandbox, "cc -g -O2", "lines.c");
    sandbox.words("objcopy --only-keep-debug a.out a.debug").ok();
    sandbox.words("objcopy --strip-all --add-gnu-debuglink=a.debug a.out").ok();
    sandbox.trace("./a.out");
    sandbox.words("rm a.out a.debug").ok();
    assert_eq!(checked_functions(&sandbox, 15), IN_C);
}

#[test]
fn lines_survive_a_kill_with_no_launcher() {
    let sandbox = Sandbox::new();
    // It dies at once, or when its frames are in the file but their look-up has not begun.
    for tries in [0, 20_000] {
        let death = format!(
            r#"#include <signal.h>
            #include <sys/stat.h>
            #include <unistd.h>
            long size(void) {{ struct stat file; return stat("run.gtrace", &file) ? 0 : file.st_size; }}
            __attribute__((destructor)) void die(void) {{
                for (long before = size(), i = 0; i < {tries} && size() == before; i++) usleep(100);
                raise(SIGKILL);
            }}"#
        );
        std::fs::write(sandbox.path("death.c"), death).unwrap();
        build(&sandbox, "cc -g death.c", "lines.c");
        let _ = std::fs::remove_file(sandbox.path("run.gtrace"));
        sandbox.preloaded("./a.out").env("GPUTRACE_OUTPUT", "run.gtrace").finish();
        assert_eq!(checked_functions(&sandbox, 15), IN_C);
    }
}

#[test]
fn without_debug_information_a_source_is_a_function_or_an_offset() {
    let sandbox = Sandbox::new();
    build(&sandbox, "cc", "lines.c");
    let report = sandbox.trace("./a.out");
    assert_eq!(report.pairs("sources", "function", "kernels"), "called=6 main=6 with_array=3");
    assert_has(&report.notes(), "a.out has no debug information");

    build(&sandbox, "cc -s", "lines.c");
    let report = sandbox.trace("./a.out");
    assert_eq!(report.pairs("sources", "function", "kernels").matches("a.out+0x").count(), 5);
    assert_has(&report.notes(), "a.out has no symbols");
}

#[test]
fn a_binary_that_is_replaced_while_it_runs_gives_no_line() {
    for flags in ["", "-Wl,--build-id=none"] {
        let sandbox = Sandbox::new();
        build(&sandbox, &format!("cc -g {flags}"), "lines.c");
        let (mut child, _) = sandbox.gputrace("-o run.gtrace ./a.out wait").start();
        sandbox.words("rm a.out").ok();
        build(&sandbox, &format!("cc -g -O2 {flags}"), "lines.c");
        child.stdin.take().unwrap().write_all(b"\n").unwrap();
        assert!(child.wait_with_output().unwrap().status.success());
        let report = sandbox.report("run.gtrace");
        assert!(report.rows("sources").iter().all(|row| row["line"].is_null()));
        assert_has(&report.notes(), "a.out was deleted or replaced");
    }
}

#[test]
fn a_plugin_that_takes_anothers_addresses_has_its_own_lines() {
    let sandbox = Sandbox::new();
    build(&sandbox, "cc -g", "lines.c");
    let source = std::fs::read_to_string(suite("lines.c")).unwrap();
    for (name, shift) in [("one", 1), ("two", 2)] {
        std::fs::write(sandbox.path(&format!("{name}.c")), "\n".repeat(shift) + &source).unwrap();
        sandbox.words(&format!("cc -g -shared -fPIC -o {name}.so {name}.c")).ok();
    }
    sandbox.trace("./a.out plugins ./one.so ./two.so ./one.so");
    assert_eq!(checked_functions(&sandbox, 6), "called inlined");
}

#[test]
fn a_stack_that_cannot_be_read_to_its_end_says_why() {
    let sandbox = Sandbox::new();
    build(&sandbox, "cc -g -O2", "lines.c");
    assert_has(&sandbox.trace("./a.out deep").notes(), "very deep");
    assert_eq!(checked_functions(&sandbox, 2), "called inlined");
    if cfg!(target_arch = "x86_64") {
        assert_has(&sandbox.trace("./a.out jit").notes(), "no unwind table");
        assert_eq!(checked_functions(&sandbox, 2), "called inlined");
    }
    let report = sandbox.trace("./a.out coroutine");
    assert_has(&report.notes(), "as in a coroutine");
    assert_eq!((report.kernels("timed"), report.rows("sources").len()), ("work=2".into(), 0));
}

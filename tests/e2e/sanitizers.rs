//! Programs that are built with a sanitizer.

use crate::common::*;

/// Compiles the client as `./a.out`, with `flags`. False if the sanitizer does not work on this machine.
fn build(sandbox: &Sandbox, flags: &str) -> bool {
    let source = format!("{}/../tests/standin/client.c", env!("CARGO_MANIFEST_DIR"));
    let mut cc = sandbox.command("cc");
    cc.args(["-w", "-pthread", &source, "-ldl"]).args(flags.split(' '));
    cc.finish().status.success() && sandbox.words("env ./a.out sync").finish().status.success()
}

#[test]
fn address_sanitizer_runs_with_the_programs_own_options() {
    let options = r#"const char* __asan_default_options(void) { return "detect_leaks=0:atexit=1"; }"#;
    for (place, has_options) in
        [("-g", false), ("options.c", true), ("-Wl,--no-as-needed ./options.so", true)]
    {
        let sandbox = Sandbox::new();
        std::fs::write(sandbox.path("options.c"), options).unwrap();
        sandbox.words("cc -shared -fPIC -o options.so options.c").ok();
        if !build(&sandbox, &format!("-fsanitize=address {place}")) {
            return skip("AddressSanitizer does not work here");
        }
        // The stand-in driver frees no module.
        std::fs::write(sandbox.path("leaks"), "leak:cuModule\n").unwrap();
        // The first option avoids a crash of the sanitizer's own: see "What tracing changes" in docs/limits.md.
        let line = "env ASAN_OPTIONS=intercept_tls_get_addr=0 LSAN_OPTIONS=suppressions=leaks \
                    ./a.out launch work 2 10 sync";
        let has_statistics = |outcome: Outcome| outcome.stderr.contains("AddressSanitizer exit stats");
        let untraced = has_statistics(sandbox.words(line).ok());
        // A library's definition comes after that of the sanitizer's runtime, and so may not count.
        assert!(untraced == has_options || place.ends_with(".so"));
        for mut command in [sandbox.gputrace(line), sandbox.preloaded(line)] {
            assert_eq!(
                has_statistics(command.env("GPUTRACE_OUTPUT", "run.gtrace").ok()),
                untraced,
                "{place}"
            );
            assert_eq!(sandbox.report("run.gtrace").kernels("timed"), "work=2");
        }
    }
}

#[test]
fn thread_sanitizer_finds_no_race_in_the_library() {
    let sandbox = Sandbox::new();
    if !build(&sandbox, "-fsanitize=thread") {
        return skip("ThreadSanitizer does not work here");
    }
    let line = "env ./a.out launch work 2 10 distinct 300 threads 4 3000 10000 0 10 copies sync";
    // The stand-ins order their accesses with atomics too.
    std::fs::write(sandbox.path("stand-ins"), "called_from_lib:libcuda.so\ncalled_from_lib:libcupti.so\n")
        .unwrap();
    let options = ("TSAN_OPTIONS", "atexit_sleep_ms=0:suppressions=stand-ins");
    sandbox.words(line).envs([options]).ok();
    for timer in ["vendor", "events"] {
        for mut command in [sandbox.gputrace(line), sandbox.preloaded(line)] {
            command.envs([options, ("GPUTRACE_OUTPUT", "run.gtrace"), ("GPUTRACE_TIMER", timer)]).ok();
            assert_eq!(sandbox.report("run.gtrace").number("/totals/launches"), 12_302);
        }
    }
}

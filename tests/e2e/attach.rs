//! When CUPTI is attached, and how it is left to another profiler.

use crate::common::*;

#[test]
fn cupti_is_attached_by_the_first_work_that_is_recorded() {
    let sandbox = Sandbox::new();
    let program = "advanced allocate 8 graph node 0 0 attached launch early 2 10 attached start launch late 3 10 attached";
    for (options, expected, timed) in [
        ("", "not attached\nattached\nattached\n", "early=2 late=3"),
        ("--capture-range cudaProfilerApi", "not attached\nnot attached\nattached\n", "late=3"),
        ("--paused", "not attached\nnot attached\nnot attached\n", ""),
    ] {
        assert_eq!(sandbox.gputrace(&format!("-o run.gtrace {options} {program}")).ok().stdout, expected);
        assert_eq!(sandbox.report("run.gtrace").kernels("timed"), timed);
    }
}

#[test]
fn cupti_is_attached_only_once_the_work_from_a_pause_has_finished() {
    let sandbox = Sandbox::new();
    for (before, expected, note) in [
        ("launch short 1 100000000", "attached\n", None),
        ("capture", "attached\n", None),
        ("launch short 1 10 graph node 0 0", "attached\n", None),
        ("launch endless 1 100000000000", "not attached\n", Some("the GPU stayed busy")),
        ("launch short 1 10 capture", "not attached\n", Some("during a stream capture")),
    ] {
        let line =
            format!("--capture-range cudaProfilerApi advanced {before} start launch late 3 10 attached");
        assert_eq!(sandbox.gputrace(&format!("-o run.gtrace {line}")).ok().stdout, expected, "{before}");
        let report = sandbox.report("run.gtrace");
        assert_eq!(report.kernels("count"), "late=3");
        match note {
            Some(note) => assert_has(&report.notes(), note),
            None => assert_eq!(report.kernels("timed"), "late=3"),
        }
    }
}

#[test]
fn the_programs_profiler_sees_its_kernels_whichever_cupti_it_brings() {
    let sandbox = Sandbox::new();
    let [old, new, copy] =
        ["cupti-12/libcupti.so.12", "cupti/libcupti.so.13", "cupti-copy/libcupti.so.13"].map(built);
    for (ours, program, theirs) in [
        (&new, "advanced", &new),
        (&new, "advanced", &copy),
        (&new, "advanced", &old),
        (&new, "advanced-12", &old),
        (&old, "advanced", &new),
    ] {
        for before in ["", "launch before 5 1000", "graph node 0 0 replay 1 sync"] {
            for option in ["", "--light", "--paused"] {
                let line = format!(
                    "-o run.gtrace {option} {program} {before} profile {theirs} launch after 3 1000 sync"
                );
                let mut command = sandbox.gputrace(&line);
                command
                    .env("GPUTRACE_CUPTI", ours)
                    .env("LD_LIBRARY_PATH", format!("{}:{}", built("13000"), built("cupti-12")));
                assert_eq!(command.ok().stdout, "error 0, saw 10\n", "{ours}: {line}");
                if option.is_empty() {
                    let report = sandbox.report("run.gtrace");
                    assert_has(&report.notes(), "a profiler of its own");
                    let [seen, timed, ..] = report.completeness();
                    assert_eq!(
                        (timed, report.row("kernels", "profiled")["count"].as_u64()),
                        (seen, Some(10))
                    );
                }
            }
        }
    }
}

#[test]
fn a_profiler_that_uses_the_v2_interface_works() {
    let (sandbox, cupti) = (Sandbox::new(), built("cupti-v2/libcupti.so.13"));
    let jax = format!("load {}", built("xla_cuda_plugin.so"));
    let run = |driver: &str, line: &str| {
        let mut command = sandbox.gputrace(&format!("-o run.gtrace {line}"));
        command.env("GPUTRACE_CUPTI", &cupti).env("LD_LIBRARY_PATH", built(driver)).ok().stdout
    };
    // One that is known beforehand keeps CUPTI from being attached. For another, it is detached.
    for (before, note) in [
        (format!("{jax} graph node 0 0 replay 1 sync"), "uses CUPTI's V2 interface"),
        ("launch before 5 1000".into(), "a profiler of its own"),
    ] {
        assert_eq!(run("13050", &format!("advanced {before} profile-v2 {cupti}")), "error 0, saw 10\n");
        assert_has(&sandbox.report("run.gtrace").notes(), note);
    }
    for (driver, option) in [("13000", ""), ("13050", "--timer vendor")] {
        assert_eq!(run(driver, &format!("{option} advanced {jax} launch work 1 10 attached")), "attached\n");
    }
}

#[test]
fn the_advice_about_a_missing_cupti_works_when_it_is_followed() {
    let sandbox = Sandbox::new();
    let (venv, path) = (sandbox.path("venv"), format!("{}:/usr/bin", built("")));
    let notes = |driver: &str, variable: &str, value: &str| {
        let mut command = sandbox.gputrace("-o run.gtrace dlsym launch work 1 10 sync");
        command.env_remove("GPUTRACE_CUPTI").env("LD_LIBRARY_PATH", built(driver)).env(variable, value).ok();
        sandbox.report("run.gtrace").notes()
    };
    if !notes("13000", "PATH", &path).contains("no libcupti") {
        return skip("a libcupti is installed here");
    }
    for (driver, wheel, file) in [
        ("13000", "nvidia-cuda-cupti~=13.0.0", "cu13/lib/libcupti.so.13"),
        ("12000", "nvidia-cuda-cupti-cu12", "cuda_cupti/lib/libcupti.so.12"),
    ] {
        assert_has(&notes(driver, "PATH", &path), &format!("(pip install {wheel})"));
        let installed = venv.join("lib/python3.12/site-packages/nvidia").join(file);
        std::fs::create_dir_all(installed.parent().unwrap()).unwrap();
        std::fs::copy(built("cupti/libcupti.so.13"), installed).unwrap();
        let venv = venv.to_str().unwrap();
        for (variable, value) in [("VIRTUAL_ENV", venv), ("PATH", &format!("{venv}/bin:{path}"))] {
            assert!(!notes(driver, variable, value).contains("Events were used"), "{driver} {variable}");
        }
        let doctor =
            sandbox.gputrace("doctor").env_remove("GPUTRACE_CUPTI").env("VIRTUAL_ENV", venv).ok().stdout;
        assert_has(&doctor, &format!("{file} works"));
        std::fs::remove_dir_all(venv).unwrap();
    }
}

#[test]
fn events_take_over_when_cupti_shuts_itself_down() {
    let report = Sandbox::new().trace("advanced launch fatal 1 10 sleep 1000 launch after 3 1000 sync");
    assert_has(&report.notes(), "CUPTI shut down with error 999 (it was asked to)");
    assert_eq!(report.kernels("timed"), "after=3 fatal=0");
}

#[test]
fn the_leak_of_cupti_13_is_told_where_it_happens() {
    let sandbox = Sandbox::new();
    for (program, leaks) in [
        ("launch first 1 10 graph node 0 0 launch many 170000 10", true),
        ("launch first 1 10 graph node 0 0 launch few 1000 10", false),
        ("graph node 0 0 launch many 170000 10", false),
    ] {
        assert_eq!(sandbox.trace(&format!("advanced {program}")).notes().contains("leaks 32 bytes"), leaks);
    }
}

#[test]
fn a_graph_is_timed_whole_only_if_cupti_saw_it_instantiated() {
    let sandbox = Sandbox::new();
    let (graph, capture) = ("graph node 0 0", "--capture-range cudaProfilerApi");
    for (options, program, is_whole) in [
        ("", graph.into(), true),
        ("--light --timer vendor", format!("launch plain 20000 10 {graph}"), true),
        (capture, format!("start launch plain 1 10 stop sleep 600 {graph} start"), true),
        (capture, format!("{graph} start"), false),
    ] {
        let report = sandbox.trace(&format!("--graphs whole {options} advanced {program} replay 3 sync"));
        assert_eq!(report.number("/totals/graph_replays"), 3, "{program}");
        assert_eq!(report.number("/completeness/opaque_replays") == 3, is_whole, "{program}");
        assert_eq!(report.notes().contains("instantiated before recording began"), !is_whole, "{program}");
    }
}

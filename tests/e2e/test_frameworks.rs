//! Work by test, with real GoogleTest, ctest and pytest.

use crate::common::*;
use std::collections::BTreeMap;
use std::io::Read;

type Counts = BTreeMap<String, u64>;

/// The launches of each test of suite.cpp.
fn expected() -> Counts {
    let named = [
        ("Plain.None", 0),
        ("Plain.One", 1),
        ("Plain.TwoOnAThread", 2),
        ("Plain.ThreeSlow", 3),
        ("Plain.FourIfAllIsWell", 4),
        ("Plain.Skipped", 0),
        ("Fixture.Five", 5),
        ("Fixture.FourAndSkipped", 4),
        ("Typed/0.Size", 1),
        ("Typed/1.Size", 8),
    ];
    let brief = (0..1000).map(|index| (format!("Many/Brief.ModuloSeven/{index}"), index % 7));
    named.map(|(name, count)| (name.into(), count)).into_iter().chain(brief).collect()
}

fn counts(report: &Report) -> Counts {
    let rows = report.rows("tests").iter();
    rows.map(|row| (row["name"].as_str().unwrap().into(), row["kernels"].as_u64().unwrap())).collect()
}

fn statuses(report: &Report) -> String {
    report
        .pairs("tests", "name", "status")
        .split(' ')
        .filter(|pair| !pair.ends_with("\"passed\""))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn every_gtest_is_attributed_exactly_and_its_output_stays_the_same() {
    let Some(tools) = Installed::tools() else { return };
    for gtest in GTESTS {
        let sandbox = Sandbox::new();
        let suite = sandbox.build_suite(&tools, gtest, "suite.cpp", "suite", "-s");
        let line = format!("{suite} --gtest_print_time=0 --gtest_output=xml:out.xml");
        let run = |mut command: std::process::Command| {
            let stdout = command.env("GPUTRACE_OUTPUT", "run.gtrace").ok().stdout;
            let xml = std::fs::read_to_string(sandbox.path("out.xml")).unwrap();
            (stdout, xml.split(' ').filter(|word| !word.starts_with("time")).collect::<String>())
        };
        let untraced = run(sandbox.words(&line));
        for command in [sandbox.preloaded(&line), sandbox.gputrace(&line)] {
            assert_eq!(run(command), untraced, "{gtest}");
            let report = sandbox.report("run.gtrace");
            assert_eq!(counts(&report), expected(), "{gtest}");
            assert_eq!(
                report.pairs("outside_tests", "name", "kernels"),
                "(global set-up)=23 (set-up of Fixture)=27"
            );
            assert_eq!(statuses(&report), r#"Fixture.FourAndSkipped="skipped" Plain.Skipped="skipped""#);
            let (one, slow) = (report.row("tests", "Plain.One"), report.row("tests", "Plain.ThreeSlow"));
            assert_eq!([&one["bytes"], &one["allocations"], &slow["gpu_ns"]], [4096, 1, 6_000_000]);
            assert_eq!(report.rows("failures").len(), 0);
        }
    }
}

#[test]
fn gtests_options_change_only_which_tests_run() {
    let (Some(tools), sandbox) = (Installed::tools(), Sandbox::new()) else { return };
    let suite = sandbox.build_suite(&tools, GTESTS[2], "suite.cpp", "suite", "");
    assert_eq!(counts(&sandbox.trace(&format!("{suite} --gtest_brief=1 --gtest_shuffle"))), expected());
    let repeated = sandbox.trace(&format!("{suite} --gtest_filter=Typed* --gtest_repeat=3"));
    assert_eq!(repeated.pairs("tests", "name", "kernels"), "Typed/0.Size=3 Typed/1.Size=24");
    assert_eq!(repeated.row("tests", "Typed/1.Size")["runs"], 3);
    for shard in ["0", "1", "2"] {
        sandbox
            .gputrace(&format!("-o shard{shard}.gtrace {suite}"))
            .envs([("GTEST_TOTAL_SHARDS", "3"), ("GTEST_SHARD_INDEX", shard)])
            .ok();
    }
    assert_eq!(counts(&sandbox.report("shard0.gtrace shard1.gtrace shard2.gtrace")), expected());
    assert_eq!(
        sandbox.report("shard0.gtrace shard1.gtrace shard2.gtrace --test Typed/*").kernels("count"),
        "work=9"
    );

    sandbox.gputrace(&format!("-o run.gtrace env FAIL=1 {suite} --gtest_filter=Plain*")).finish();
    assert_eq!(
        statuses(&sandbox.report("run.gtrace")),
        r#"Plain.FourIfAllIsWell="failed" Plain.Skipped="skipped""#
    );

    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let line =
        format!("{suite} --gtest_filter=Typed* --gtest_stream_result_to={}", listener.local_addr().unwrap());
    assert_eq!(sandbox.trace(&line).pairs("tests", "name", "kernels"), "Typed/0.Size=1 Typed/1.Size=8");
    let mut streamed = String::new();
    listener.accept().unwrap().0.read_to_string(&mut streamed).unwrap();
    assert_has(&streamed, "event=TestProgramEnd&passed=1");

    let silenced = sandbox.trace(&format!("{suite} --gtest_filter=Typed* --gtest_stream_result_to="));
    assert_has(&silenced.notes(), "streamed no results, so its work belongs to no test");
}

#[test]
fn a_death_tests_child_works_for_its_test() {
    let Some(tools) = Installed::tools() else { return };
    for gtest in GTESTS {
        let sandbox = Sandbox::new();
        let suite = sandbox.build_suite(&tools, gtest, "death.cpp", "suite", "");
        for (style, is_bare) in [("fast", false), ("threadsafe", false), ("fast", true), ("threadsafe", true)]
        {
            let (line, folder) =
                (format!("{suite} --gtest_death_test_style={style}"), format!("{style}-{is_bare}"));
            std::fs::create_dir(sandbox.path(&folder)).unwrap();
            let mut command = if is_bare { sandbox.preloaded(&line) } else { sandbox.gputrace(&line) };
            command.env("GPUTRACE_OUTPUT", sandbox.path(&folder).join("run.gtrace")).ok();
            let report = sandbox.report(&folder);
            assert_eq!(
                report.pairs("tests", "name", "kernels"),
                "ChildDeathTest.Aborts=5 ChildDeathTest.Exits=5"
            );
            assert_eq!(
                (statuses(&report).as_str(), report.rows("failures")),
                ("", &[][..]),
                "{gtest} {folder}"
            );
        }
    }
}

#[test]
fn a_child_may_reuse_the_descriptor_of_gtests_stream() {
    let (Some(tools), sandbox) = (Installed::tools(), Sandbox::new()) else { return };
    let suite = sandbox.build_suite(&tools, GTESTS[2], "descriptors.cpp", "suite", "");
    let tests = sandbox.trace(&suite).pairs("tests", "name", "kernels");
    assert_eq!(tests, "Child.IsFollowedByAnother=2 Child.KeepsALog=1");
}

/// It builds the example of docs/ci.md as it is written there.
#[test]
fn ctest_runs_many_binaries_through_the_gate() {
    let (Some(tools), sandbox) = (Installed::tools(), Sandbox::new()) else { return };
    let root = format!("{}/..", env!("CARGO_MANIFEST_DIR"));
    let manual = std::fs::read_to_string(format!("{root}/docs/ci.md")).unwrap();
    let example = manual.split("```cmake").nth(1).unwrap().split("```").next().unwrap();
    let project = format!(
        "cmake_minimum_required(VERSION 3.20)\nproject(example CXX)\nfind_package(GTest REQUIRED)\nenable_testing()\n\
         link_libraries(GTest::gtest_main {})\n\
         add_executable(first {root}/tests/suites/suite.cpp)\nadd_executable(second {root}/tests/suites/death.cpp)\n\
         add_test(first first)\ninclude(GoogleTest)\ngtest_discover_tests(second)\n{example}",
        built("13000/libcuda.so.1")
    );
    std::fs::write(sandbox.path("CMakeLists.txt"), project).unwrap();
    let cmake = |line: &str| sandbox.words(&format!("{} {line}", tools.path("python/cmake/data/bin/cmake")));
    cmake(&format!("-B build -DGPUTRACE={GPUTRACE} -DCMAKE_PREFIX_PATH={}", tools.path(GTESTS[0]))).ok();
    for target in ["", "--target gpu-baseline", "--target gpu-gate"] {
        cmake(&format!("--build build {target}")).ok();
    }
    let mut all = expected();
    all.extend(["Aborts", "Exits"].map(|name| (format!("ChildDeathTest.{name}"), 5)));
    assert_eq!(counts(&sandbox.report("build/ctest.gtrace")), all);

    let outcome = cmake("--build build --target gpu-gate").env("EXTRA_COPY", "1").finish();
    assert!(!outcome.status.success());
    assert_has(&outcome.stdout, "Plain.One: bytes 4.00 KiB -> 4.06 KiB (+64 B)");
    assert_has(&std::fs::read_to_string(sandbox.path("build/gpu-gate.xml")).unwrap(), "failures=\"1\"");

    sandbox
        .preloaded(&tools.path("python/cmake/data/bin/ctest"))
        .args(["--test-dir", "build", "-j3"])
        .env("GPUTRACE_OUTPUT", sandbox.path("bare.gtrace"))
        .ok();
    assert_eq!(counts(&sandbox.report(&sandbox.traces().join(" "))), all);
}

#[test]
fn pytest_is_attributed_with_and_without_xdist() {
    let Some(tools) = Installed::tools() else { return };
    let python =
        std::process::Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).ok().stdout;
    let named = [
        ("test_none", 0),
        ("TestClass::test_two_on_a_thread", 2),
        ("test_three_with_no_environment", 3),
        ("test_five_with_a_child", 5),
        ("test_skipped", 0),
    ];
    let counted = (1..=20).map(|count| (format!("test_count[{count}]"), count));
    let all = named.map(|(name, count)| (name.into(), count)).into_iter().chain(counted);
    let expected: Counts = all.map(|(name, count)| (format!("test_suite.py::{name}"), count)).collect();
    for (options, is_bare) in [("", false), ("", true), ("-n 3", false), ("-n 3", true)] {
        let sandbox = Sandbox::new();
        let source = format!("{}/../tests/suites/test_suite.py", env!("CARGO_MANIFEST_DIR"));
        std::fs::copy(source, sandbox.path("test_suite.py")).unwrap();
        let line = format!("{python} -m pytest {options}");
        let mut command = if is_bare { sandbox.preloaded(&line) } else { sandbox.gputrace(&line) };
        command.env("PYTHONPATH", tools.path("python")).ok();
        let report = sandbox.report(&sandbox.traces().join(" "));
        assert_eq!(counts(&report), expected, "{options}");
        assert_eq!(report.pairs("outside_tests", "name", "kernels"), "(set-up of test_suite.py)=30");
        assert_eq!(report.row("tests", "test_suite.py::test_skipped")["status"], "skipped");
        assert_eq!(report.rows("failures").len(), 0, "{:?}", report.rows("failures"));
    }
}

#[test]
fn a_program_that_is_traced_from_inside_a_test_is_no_part_of_it() {
    let sandbox = Sandbox::new();
    sandbox.gputrace("proc launch work 1 10 raise 11").env("PYTEST_CURRENT_TEST", "a.py::b (call)").finish();
    let report = sandbox.report("proc.gtrace");
    assert_eq!(report.rows("tests").len(), 0);
    assert_eq!(report.rows("failures"), ["The program was killed by SIGSEGV."]);
}

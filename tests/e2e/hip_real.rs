//! The real HIP runtime, over a stand-in HSA layer on which each kernel takes 5 ms.

use crate::common::*;
use std::process::Command;

const KERNEL_NS: u64 = 5_000_000;

fn source(name: &str) -> String {
    format!("{}/../tests/hip/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// Builds the HSA layer in the sandbox.
fn build_hsa(rocm: &Installed, sandbox: &Sandbox, version: &str) {
    let headers =
        ["include", "include/hsa"].map(|folder| format!("-I{}", rocm.path(&format!("{version}/{folder}"))));
    let flags = "-std=c++17 -O1 -shared -fPIC -pthread -o hsa.so".split(' ');
    // It is loaded first, so it has to bring conda's newer C++ library. The program brings Debian's.
    let libraries =
        (version != "7.2").then(|| format!("-Wl,-rpath,{}", rocm.path(&format!("{version}/lib"))));
    sandbox.command("c++").args(flags).args(libraries).args(headers).arg(source("hsa.cpp")).ok();
}

/// Builds `app` from `program`, and `module.co`.
fn build_app(rocm: &Installed, sandbox: &Sandbox, version: &str, program: &str) {
    for (name, flags) in
        [(program, "-g -c -fPIC -o app.o"), ("module.hip", "--cuda-device-only -o module.co")]
    {
        let mut clang = sandbox.command(&rocm.path("debian/usr/lib/llvm-19/bin/clang++"));
        clang.env("LD_LIBRARY_PATH", rocm.path("debian/usr/lib/x86_64-linux-gnu"));
        clang.args(
            "-w -x hip -O1 --offload-arch=gfx942 -nogpuinc -include __clang_hip_runtime_wrapper.h".split(' '),
        );
        clang.arg(format!("--rocm-device-lib-path={}", rocm.path("extras/lib/amdgcn/bitcode")));
        clang.arg(format!("-I{}", rocm.new_headers())).arg(source(name)).args(flags.split(' ')).ok();
    }
    let libraries = rocm.path(&format!("{version}/lib"));
    let mut link = sandbox.command("c++");
    link.args(["app.o", "-pthread", "-o", "app", &format!("-Wl,-rpath,{libraries}")]);
    link.arg(format!("{libraries}/libamdhip64.so")).arg("-Wl,--unresolved-symbols=ignore-in-shared-libs");
    if version == "7.2" {
        // It runs on the C library that came with it, but is linked to the system's.
        link.arg(format!("-Wl,--dynamic-linker,{libraries}/ld-linux-x86-64.so.2"));
        link.arg("-Wl,--disable-new-dtags");
    }
    link.ok();
}

/// Runs `line` in every way, and passes `check` each report, whether it used the vendor's timer, and whether
/// `--pinpoint`.
fn in_every_mode(
    sandbox: &Sandbox,
    line: &[&str],
    variables: &[(&str, String)],
    check: impl Fn(&Report, bool, bool),
) {
    let (hsa, library) = (sandbox.path("hsa.so"), sandbox.gputrace("lib").ok().stdout);
    let run = |mut command: Command, preloads: &str| {
        command.env("LD_PRELOAD", format!("{} {preloads}", hsa.display())).envs(variables.iter().cloned());
        command.args(line).ok()
    };
    let untraced = run(sandbox.command("env"), "").stdout;
    for (timer, is_bare, marks) in [
        ("vendor", false, "0"),
        ("vendor", true, "0"),
        ("events", false, "0"),
        ("events", true, "0"),
        ("vendor", false, "1"),
    ] {
        let trace = format!("{timer}-{is_bare}.gtrace");
        let mut command = if is_bare { sandbox.command("env") } else { sandbox.gputrace("run") };
        command.envs([("GPUTRACE_TIMER", timer), ("GPUTRACE_OUTPUT", &trace), ("GPUTRACE_PINPOINT", marks)]);
        let outcome = run(command, if is_bare { library.trim() } else { "" });
        assert_eq!(outcome.stdout, untraced, "{trace}");
        assert_has(&outcome.stderr, "Stand-in MI300 (gfx942");
        let report = sandbox.report(&format!("{trace} --by op"));
        assert_eq!(report.0["processes"][0]["timer"], timer);
        check(&report, timer == "vendor", marks == "1");
    }
}

#[track_caller]
fn assert_takes_as_told(report: &Report, name: &str, is_vendor: bool) {
    let kernel = report.rows("kernels").iter().find(|kernel| kernel["name"] == name).unwrap();
    let error = kernel["median_ns"].as_u64().unwrap().abs_diff(KERNEL_NS);
    assert!(error <= if is_vendor { 10 } else { KERNEL_NS / 10 }, "{kernel}");
}

/// Checks that the line of each launch, copy, wait and allocation names that call or its kernel.
#[track_caller]
fn assert_lines(report: &Report, file: &str) {
    let code = std::fs::read_to_string(source(file)).unwrap();
    for op in report.rows("operations").iter().filter(|op| op["kind"] != "other") {
        assert_eq!(op["source"]["file"], source(file), "{op}");
        let line = code.lines().nth(op["source"]["line"].as_u64().unwrap() as usize - 1).unwrap();
        let kernel = op["name"].as_str().filter(|_| op["kind"] == "kernel");
        assert!(op["in_graph"] == false || !line.contains("hipGraphLaunch"), "{op}");
        let names_kernel = kernel.is_some_and(|name| line.contains(name.split('<').next().unwrap()));
        // One function has a mangled name.
        let api = op["api"].as_str().unwrap().trim_start_matches("_Z24").split("P18").next().unwrap();
        assert!(names_kernel || line.contains(api), "{line}: {op}");
    }
}

fn compiled_program(version: &str) {
    let Some(rocm) = Installed::hip() else { return };
    let sandbox = Sandbox::new();
    build_hsa(&rocm, &sandbox, version);
    build_app(&rocm, &sandbox, version, "app.hip");
    in_every_mode(&sandbox, &["./app", "module.co"], &[], |report, is_vendor, has_marks| {
        let nodes = if is_vendor { "in_graph=6 " } else { "" };
        let kernels = format!(
            "at_exit=3 by_pointer=1 from_module=2 {nodes}in_thread=4 per_thread=1 scale<float>=5 with_events=1"
        );
        assert_eq!(
            [report.kernels("count"), report.kernels("timed")],
            [kernels.as_str(); 2],
            "{}",
            report.notes()
        );
        let memory = &report.0["memory"];
        let holders = memory["holders"].as_array().unwrap().iter();
        let holders =
            holders.map(|row| format!("{}:{}={}", row["space"], row["source"]["line"], row["end_bytes"]));
        assert_eq!(
            Vec::from_iter(holders),
            [r#""device":30=4194304"#, r#""device":31=2097152"#, r#""pinned":32=1048576"#]
        );
        let failure = &memory["out_of_memory"][0];
        assert_eq!((&failure["bytes"], &failure["recovered"]), (&(1u64 << 40).into(), &true.into()));
        assert_eq!(
            report.grids(),
            "scale<float>:4x2x1 per_thread:2x1x1 by_pointer:3x1x1 with_events:1x1x1 \
            from_module:6x1x1 from_module:7x1x1 in_thread:1x1x1 at_exit:1x1x1"
        );
        assert_eq!(report.transfers("bytes"), "DtoD=4096 DtoH=3145728 HtoD=5242880 memset=8192");
        assert_eq!(report.transfers("pageable_bytes"), "DtoD=0 DtoH=3145728 HtoD=4194304 memset=0");
        let seen = if is_vendor { 28 } else { 22 };
        // When a mark follows a blocking copy, this runtime says that the copy ended before it began.
        let untimed = u64::from(has_marks && version == "7.2");
        assert_eq!(report.completeness(), [seen, seen - untimed, 0, 0], "{:#}", report.0["transfers"]);
        let totals = ["/totals/graph_replays", "/totals/failed_calls", "/devices/0/peak_memory_bytes"];
        assert_eq!(totals.map(|path| report.number(path)), [2, 3, 6 << 20]);
        assert_eq!(
            [&report.0["devices"][0]["pci"], &report.0["devices"][0]["driver"]],
            ["0000:02:00.0", &format!("HIP {version}")]
        );
        assert_takes_as_told(report, "scale<float>", is_vendor);
        assert_lines(report, "app.hip");
        for api in [
            "hipModuleLoad",
            "hipGraphInstantiate",
            "hipEventRecord",
            "hipStreamWaitEvent",
            "hipLaunchHostFunc",
        ] {
            assert_eq!(report.row("apis", api)["count"], 1, "{api}");
        }
    });
}

/// Each of 30 steps launches a kernel, replays a graph of three, and leaks a MiB.
fn leaking_loop(version: &str) {
    let Some(rocm) = Installed::hip() else { return };
    let sandbox = Sandbox::new();
    build_hsa(&rocm, &sandbox, version);
    build_app(&rocm, &sandbox, version, "loop.hip");
    let code = std::fs::read_to_string(source("loop.hip")).unwrap();
    let line_of = |text: &str| code.lines().position(|line| line.contains(text)).unwrap() + 1;
    let run = |options: &str| {
        let mut command = sandbox.gputrace(&format!("-o run.gtrace --metrics run.prom {options} ./app"));
        command.env("LD_PRELOAD", sandbox.path("hsa.so")).ok();
        sandbox.report("run.gtrace")
    };
    // The last of that work ends in the pause.
    let window = run("--capture-range cudaProfilerApi");
    assert_eq!(
        (window.kernels("timed").as_str(), window.completeness()),
        ("captured=10 from_module=5 plain=5", [20, 20, 0, 0])
    );
    for options in ["", "--stacks off", "--light", "--light --timer events"] {
        let report = run(options);
        assert_eq!(report.kernels("count"), "captured=50 from_module=30 plain=30 swapped=10", "{options}");
        let [steps, median] = ["/steps/count", "/steps/median_ns"].map(|path| report.number(path));
        assert!((28..=30).contains(&steps) && median >= 4 * KERNEL_NS, "{options}: {steps} of {median} ns");
        if options == "--stacks off" {
            continue;
        }
        let growth = report.rows("findings").iter().find(|finding| finding["rule"] == "memory-growth");
        assert_eq!(growth.expect(options)["source"]["line"], line_of("hipMalloc(&leaked"), "{options}");
        let page = std::fs::read_to_string(sandbox.path("run.prom")).unwrap();
        let launches = page.lines().filter(|line| line.starts_with("gputrace_kernel_launches_total{"));
        assert_eq!(
            launches.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum::<u64>(),
            120
        );
        if !options.contains("events") {
            let total = report.row("kernels", "captured")["total_ns"].as_u64().unwrap();
            assert!(total.abs_diff(50 * KERNEL_NS) < 1000, "{options}: {total}");
            let in_module = line_of("hipModuleLaunchKernel");
            let row = report.rows("sources").iter().find(|row| row["line"] == in_module);
            assert_eq!(row.expect(options)["kernels"], 30, "{options}");
        }
    }
}

/// HIP 7 gives wrong names for some replays. Those must count as unknown, and all others in full.
fn graphs_that_hip_may_misreport(version: &str) {
    let Some(rocm) = Installed::hip() else { return };
    let sandbox = Sandbox::new();
    build_hsa(&rocm, &sandbox, version);
    build_app(&rocm, &sandbox, version, "graphs.hip");
    let run = |options: &str, mode: &str| {
        let mut command = sandbox.gputrace(&format!("-o run.gtrace {options} ./app {mode}"));
        let summary = command.env("LD_PRELOAD", sandbox.path("hsa.so")).ok().stderr;
        (sandbox.report("run.gtrace"), summary)
    };
    let each = |count: u64, names: &[&str]| {
        let names = names.iter().filter(|_| count > 0);
        names.map(|name| format!("{name}={count}")).collect::<Vec<_>>().join(" ")
    };
    let all = ["first", "second", "third"];
    for options in ["", "--stacks off"] {
        for mode in ["destroy", "disable", "copy", "memset-and-copy", "swap"] {
            let (report, summary) = run(options, mode);
            let unknown = report.number("/completeness/opaque_replays");
            match (version, mode) {
                ("7.2", "copy" | "memset-and-copy") => assert_eq!(unknown, 4, "{options} {mode}"),
                // A replay may end before its graph is changed.
                ("7.2", "swap") => {}
                _ => assert_eq!(unknown, 0, "{options} {mode}"),
            }
            let names = if mode == "disable" { &all[1..] } else { &all };
            assert_eq!(report.kernels("timed"), each(4 - unknown, names), "{options} {mode}");
            assert_eq!(summary.contains("HIP 7 misreports"), unknown > 0, "{summary}");
        }
    }
    for mode in ["copy", "swap"] {
        assert_eq!(run("--light", mode).0.kernels("count"), each(4, &all), "{mode}");
    }
    let (report, _) = run("--timer events", "copy");
    assert!(report.number("/devices/0/busy_ns") >= 4 * KERNEL_NS);
    let mut command = sandbox.gputrace("-o run.gtrace ./app copy");
    command.env("LD_PRELOAD", sandbox.path("hsa.so")).env("DEBUG_HIP_GRAPH_SEGMENT_SCHEDULING", "0").ok();
    assert_eq!(sandbox.report("run.gtrace").kernels("timed"), each(4, &all));
}

fn triton_kernel(version: &str) {
    let Some(rocm) = Installed::hip() else { return };
    let sandbox = Sandbox::new();
    build_hsa(&rocm, &sandbox, version);
    let python = Command::new("python3").args(["-c", "import sys; print(sys.executable)"]).ok().stdout;
    let variables = [
        ("PYTHONPATH", rocm.path(if version == "6.0" { "old-python" } else { "python" })),
        ("TRITON_LIBHIP_PATH", rocm.path(&format!("{version}/lib/libamdhip64.so"))),
        ("TRITON_HIP_LLD_PATH", rocm.path("debian/usr/lib/llvm-19/bin/ld.lld")),
        ("LD_LIBRARY_PATH", rocm.path("debian/usr/lib/x86_64-linux-gnu")),
        ("HOME", sandbox.path("").display().to_string()),
    ];
    in_every_mode(
        &sandbox,
        &[python.trim(), &source("triton_kernel.py")],
        &variables,
        |report, is_vendor, _| {
            assert_eq!([report.kernels("timed"), report.grids()], ["negate=3", "negate:12x1x1"]);
            assert_eq!(
                (report.transfers("bytes").as_str(), report.completeness()),
                ("HtoD=4194304", [4, 4, 0, 0])
            );
            assert_takes_as_told(report, "negate", is_vendor);
            assert_lines(report, "triton_kernel.py");
        },
    );
}

#[test]
fn a_compiled_program_on_hip_6_0() {
    compiled_program("6.0");
}

#[test]
fn a_compiled_program_on_hip_6_3() {
    compiled_program("6.3");
}

#[test]
fn a_compiled_program_on_hip_7_2() {
    compiled_program("7.2");
}

#[test]
fn steps_leaks_light_and_metrics_on_hip_6_3() {
    leaking_loop("6.3");
}

#[test]
fn steps_leaks_light_and_metrics_on_hip_7_2() {
    leaking_loop("7.2");
}

#[test]
fn graphs_on_hip_6_3_are_reported_in_full() {
    graphs_that_hip_may_misreport("6.3");
}

#[test]
fn graphs_that_hip_7_2_misreports_count_as_unknown() {
    graphs_that_hip_may_misreport("7.2");
}

#[test]
fn a_triton_kernel_on_hip_6_0() {
    triton_kernel("6.0");
}

#[test]
fn a_triton_kernel_on_hip_6_3() {
    triton_kernel("6.3");
}

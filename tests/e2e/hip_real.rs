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
    // It is loaded first, so it has to bring the runtime's newer C++ library.
    let libraries = format!("-Wl,-rpath,{}", rocm.path(&format!("{version}/lib")));
    sandbox.command("c++").args(flags).arg(libraries).args(headers).arg(source("hsa.cpp")).ok();
}

fn build_app(rocm: &Installed, sandbox: &Sandbox, version: &str) {
    for (name, flags) in
        [("app.hip", "-g -c -fPIC -o app.o"), ("module.hip", "--cuda-device-only -o module.co")]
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
    let linking = [format!("-L{libraries}"), format!("-Wl,-rpath,{libraries}"), "-lamdhip64".into()];
    sandbox.command("c++").args(["app.o", "-pthread", "-o", "app"]).args(linking).ok();
}

/// Runs `line` in every way, and passes `check` each report and whether it used the vendor's timer.
fn in_every_mode(
    sandbox: &Sandbox,
    line: &[&str],
    variables: &[(&str, String)],
    check: impl Fn(&Report, bool),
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
        check(&report, timer == "vendor");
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
    build_app(&rocm, &sandbox, version);
    in_every_mode(&sandbox, &["./app", "module.co"], &[], |report, is_vendor| {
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
        assert_eq!(report.completeness(), [seen, seen, 0, 0], "{:#}", report.0["transfers"]);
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
        |report, is_vendor| {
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
fn a_triton_kernel_on_hip_6_0() {
    triton_kernel("6.0");
}

#[test]
fn a_triton_kernel_on_hip_6_3() {
    triton_kernel("6.3");
}

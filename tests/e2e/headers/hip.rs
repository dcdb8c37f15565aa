//! Checks the hand-written layouts and signatures of HIP and ROCm SMI against AMD's headers.

use crate::common::*;
use gputrace_ffi::hip::*;
use gputrace_ffi::telemetry::*;
use gputrace_ffi::types::*;
use std::mem::offset_of;

/// Pairs of a C expression and the value that it must have.
type Facts = Vec<(String, usize)>;

macro_rules! fields {
    ($($ours:ty = $theirs:literal { $($($field:ident).+ = $their_field:literal),* })*) => {
        vec![$($((format!("offsetof({}, {})", $theirs, $their_field), offset_of!($ours, $($field).+)),)*)*]
    };
}

fn values<const N: usize>(pairs: [(&str, usize); N]) -> Facts {
    pairs.map(|(expression, value)| (expression.into(), value)).into()
}

/// Compiles `header` followed by `rest`, and gives the preprocessed text.
fn compile(folder: &str, header: &str, compiler: &str, rest: &str) -> String {
    let sandbox = Sandbox::new();
    let includes = header.split(' ').map(|name| format!("#include <{name}>\n")).collect::<String>();
    std::fs::write(
        sandbox.path("check.c"),
        format!("#include <stddef.h>\n#include <assert.h>\n{includes}{rest}"),
    )
    .unwrap();
    // ROCm SMI's header needs libdrm's, which comes with the runtime.
    let run = |step: &[&str]| {
        sandbox
            .command(compiler)
            .args(["-w", "-D__HIP_PLATFORM_AMD__", "-I", folder, "check.c"])
            .args(["-idirafter", &format!("{folder}/../../6.3/include")])
            .args(step)
            .ok()
    };
    run(&["-fsyntax-only"]);
    run(&["-E", "-P"]).stdout
}

fn check(folder: &str, header: &str, facts: Facts) {
    let checks =
        facts.iter().map(|(what, value)| format!("static_assert(({what}) == {value}, \"{what}\");\n"));
    compile(folder, header, "c++", &checks.collect::<String>());
}

fn shared_hip_facts() -> Facts {
    let mut facts = fields! {
        Copy2D = "hip_Memcpy2D" { from.kind = "srcMemoryType", from.device = "srcDevice", to.kind = "dstMemoryType", to.host = "dstHost", extent = "WidthInBytes" }
        PitchedCopy<()> = "hipMemcpy3DParms" { from.pointer = "srcPtr", to.array = "dstArray", to.pointer = "dstPtr", extent = "extent" }
        StubLaunchParams = "hipLaunchParams" { grid = "gridDim", block = "blockDim", shared = "sharedMem", stream = "stream" }
        PointerAttributes = "hipPointerAttribute_t" { device = "device", managed = "isManaged" }
    };
    facts.extend(values([
        ("sizeof(hipLaunchParams)", size_of::<StubLaunchParams>()),
        ("sizeof(hipPointerAttribute_t)", size_of::<PointerAttributes>()),
        ("sizeof(hipPitchedPtr)", size_of::<Pitched>()),
        ("hipErrorNoDevice", 100),
        ("hipErrorNotReady", 600),
        ("hipStreamCaptureModeRelaxed", 2),
    ]));
    facts
}

#[test]
fn hip_7_layouts() {
    let Some(rocm) = Installed::hip() else { return };
    let facts = fields! {
        SolidCopy<u64> = "HIP_MEMCPY3D" { from.kind = "srcMemoryType", to.kind = "dstMemoryType", to.device = "dstDevice", extent = "WidthInBytes" }
        PitchedCopy<u32> = "hipMemcpy3DPeerParms" { to.array = "dstArray", to.pointer = "dstPtr", extent = "extent" }
        BatchCopy3D = "hipMemcpy3DBatchOp" { from.address = "src.op", to.address = "dst.op", extent = "extent" }
        StubLaunchConfig = "hipLaunchConfig_t" { block = "blockDim", shared = "dynamicSmemBytes", stream = "stream" }
        LaunchConfig = "HIP_LAUNCH_CONFIG" { block = "blockDimX", shared = "sharedMemBytes", stream = "hStream" }
        LaunchParams = "hipFunctionLaunchParams" { grid = "gridDimX", shared = "sharedMemBytes", stream = "hStream" }
        AllocationProperties = "hipMemAllocationProp" { device = "location.id" }
        ArrayShape = "HIP_ARRAY3D_DESCRIPTOR" { element = "Format", flags = "Flags" }
    };
    let sizes = values([
        ("sizeof(hipMemcpy3DBatchOp)", size_of::<BatchCopy3D>()),
        ("sizeof(hipFunctionLaunchParams)", size_of::<LaunchParams>()),
        ("sizeof(HIP_ARRAY3D_DESCRIPTOR)", size_of::<ArrayShape>()),
        ("sizeof(hipDeviceProp_t)", PROPERTIES.0),
        ("offsetof(hipDeviceProp_t, gcnArchName)", PROPERTIES.1),
        ("sizeof(hip_api_data_t)", tracer::call_data_size((7, 1)).unwrap()),
        ("offsetof(hip_api_data_t, correlation_id)", 0),
        ("hipMemoryTypeHost * 10000 + hipMemoryTypeDevice * 100 + hipMemoryTypeArray", 10210),
    ]);
    check(
        &rocm.new_headers(),
        "hip/hip_runtime.h hip/amd_detail/hip_prof_str.h",
        [shared_hip_facts(), facts, sizes].concat(),
    );
}

#[test]
fn hip_5_layouts() {
    let Some(rocm) = Installed::hip() else { return };
    let facts = fields! {
        SolidCopy<u32> = "HIP_MEMCPY3D" { from.kind = "srcMemoryType", to.kind = "dstMemoryType", to.device = "dstDevice", extent = "WidthInBytes" }
    };
    let sizes = values([
        ("sizeof(hipDeviceProp_t)", OLD_PROPERTIES.0),
        ("offsetof(hipDeviceProp_t, gcnArchName)", OLD_PROPERTIES.1),
        ("hipMemoryTypeHost * 10000 + hipMemoryTypeDevice * 100 + hipMemoryTypeArray", 102),
    ]);
    check(
        &rocm.path("debian/usr/include"),
        "hip/hip_runtime_api.h",
        [shared_hip_facts(), facts, sizes].concat(),
    );
}

/// The size of each parameter of each function in `source` whose name starts with `prefix`.
fn our_signatures(source: &str, prefix: &str) -> Vec<(String, Vec<usize>)> {
    let size = |parameter: &str| match parameter.split(':').nth(1).unwrap().trim() {
        "u8" => 1,
        "u16" => 2,
        "u32" | "i32" | "Length<u32>" => 4,
        "Dim3" => 12,
        "Extent" => 24,
        "Pitched" => 32,
        _ => 8,
    };
    let source = source.replace("<()>", "");
    let starts =
        source.match_indices("\n    ").map(|(at, _)| source[at..].trim_start().trim_start_matches("fn "));
    let rows =
        starts.filter(|row| row.starts_with(prefix)).filter_map(|row| row.split_once(')')?.0.split_once('('));
    let rows = rows.filter(|(_, list)| list.is_empty() || list.contains(": "));
    rows.flat_map(|(names, list)| {
        let sizes: Vec<_> = list.split(',').filter(|parameter| parameter.contains(':')).map(size).collect();
        names.split('|').map(move |name| (name.trim().to_owned(), sizes.clone()))
    })
    .collect()
}

/// Checks the signatures in `source` against `header`, and returns the names that it does not declare.
fn check_signatures(folder: &str, header: &str, source: &str, prefix: &str) -> (usize, Vec<String>) {
    let text = compile(folder, header, "c++", "")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .replace(" (", "(");
    let (mut facts, mut absent) = (Facts::new(), Vec::new());
    let signatures = our_signatures(source, prefix);
    for (name, sizes) in &signatures {
        let Some((_, rest)) = text.split_once(&format!("_t {name}(")) else {
            absent.push(name.clone());
            continue;
        };
        let theirs: Vec<_> = rest
            .split(");")
            .next()
            .unwrap()
            .split(',')
            .map(str::trim)
            .filter(|parameter| !["", "void"].contains(parameter))
            .collect();
        assert_eq!(theirs.len(), sizes.len(), "{name}");
        for (parameter, &size) in theirs.iter().zip(sizes) {
            let declaration = parameter.split('=').next().unwrap().trim();
            let kind = declaration.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
            facts.push((format!("sizeof({kind}) /* {name} */"), size));
        }
    }
    check(folder, header, facts);
    (signatures.len(), absent)
}

#[test]
fn hip_signatures() {
    let Some(rocm) = Installed::hip() else { return };
    let header = "hip/hip_runtime_api.h hip/amd_detail/amd_hip_runtime_pt_api.h";
    let source = [
        include_str!("../../inject/src/hooks/hip/functions.rs"),
        include_str!("../../ffi/src/hip/runtime.rs"),
    ]
    .concat();
    let (count, absent) = check_signatures(&rocm.new_headers(), header, &source, "hip");
    assert!(count > 150, "{count}");
    // The first two are in hip_ext.h, which the wheel lacks, and a macro renames the last.
    assert_eq!(absent, ["hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel", "hipGetDeviceProperties"]);
}

#[test]
fn rocm_smi_layouts_and_signatures() {
    let Some(rocm) = Installed::hip() else { return };
    let source = include_str!("../../ffi/src/telemetry/smi.rs");
    for (folder, missing) in
        [("extras/include", &[][..]), ("debian/usr/include", &["rsmi_dev_current_socket_power_get"])]
    {
        let (folder, header) = (rocm.path(folder), "rocm_smi/rocm_smi.h");
        let (count, absent) = check_signatures(&folder, header, source, "rsmi_");
        assert_eq!(count, 9);
        assert_eq!(absent, missing);
        let facts = fields! { SmiMetrics = "rsmi_gpu_metrics_t" { clock = "current_gfxclk", memory_clock = "current_uclk", throttle = "throttle_status" } };
        let fits = format!("sizeof(rsmi_gpu_metrics_t) < {}", size_of::<SmiMetrics>());
        let codes = values([
            (&fits, 1),
            ("RSMI_TEMP_TYPE_JUNCTION", 1),
            ("RSMI_TEMP_TYPE_EDGE + RSMI_TEMP_CURRENT + RSMI_MEM_TYPE_VRAM", 0),
        ]);
        check(&folder, header, [facts, codes].concat());
    }
}

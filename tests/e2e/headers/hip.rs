//! HIP 5.2, 7.1 and 7.2 by their headers, and 7.15 by AMD's bindings.

use super::*;
use gputrace_ffi::hip::*;
use gputrace_ffi::types::*;
use serde_json::Value;

const HOOKS: &str = include_str!("../../../inject/src/hooks/hip/functions.rs");
const QUERIES: &str = include_str!("../../../ffi/src/hip/runtime.rs");
const API: &str = "hip/hip_runtime_api.h hip/amd_detail/amd_hip_runtime_pt_api.h";
/// The first two are in a header that only HIP's own compiler takes, and a macro renames the last.
const UNCHECKED: [&str; 3] =
    ["hipExtModuleLaunchKernel", "hipHccModuleLaunchKernel", "hipGetDeviceProperties"];
/// The room that `hip_api_data_t` has for a call's arguments, which decides its size.
const TRACED_ARGUMENTS: usize = 1496;

fn shared_hip_facts() -> Facts {
    let mut facts = fields! {
        Copy2D = "hip_Memcpy2D" { from.kind = "srcMemoryType", from.device = "srcDevice", to.kind = "dstMemoryType", to.host = "dstHost", extent = "WidthInBytes" }
        PitchedCopy<()> = "hipMemcpy3DParms" { from.pointer = "srcPtr", to.array = "dstArray", to.pointer = "dstPtr", extent = "extent" }
        StubLaunchParams = "hipLaunchParams" { grid = "gridDim", block = "blockDim", shared = "sharedMem", stream = "stream" }
        KernelNode = "hipKernelNodeParams" { function = "func" }
        PointerAttributes = "hipPointerAttribute_t" { device = "device", managed = "isManaged" }
    };
    facts.extend(values([
        ("sizeof(hipLaunchParams)", size_of::<StubLaunchParams>()),
        ("sizeof(hipPointerAttribute_t)", size_of::<PointerAttributes>()),
        ("sizeof(hipPitchedPtr)", size_of::<Pitched>()),
        ("sizeof(hipKernelNodeParams)", size_of::<KernelNode>()),
        ("hipErrorIllegalState", 401),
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
        ("sizeof(hip_api_data_t{}.args)", TRACED_ARGUMENTS),
        (
            "hipGraphNodeTypeKernel * 1000 + hipGraphNodeTypeMemcpy * 100 + hipGraphNodeTypeMemset * 10 + hipGraphNodeTypeGraph",
            124,
        ),
        ("offsetof(hipGraphNodeParams, graph)", 16),
        ("hipMemoryTypeHost * 10000 + hipMemoryTypeDevice * 100 + hipMemoryTypeArray", 10210),
    ]);
    let facts = [shared_hip_facts(), facts, sizes].concat();
    for folder in [rocm.new_headers(), rocm.path("7.2/include")] {
        check(&folder, "hip/hip_runtime.h hip/amd_detail/hip_prof_str.h", facts.clone());
    }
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

/// What tests/hip/bindings.py prints.
fn newest(rocm: &Installed) -> Value {
    let mut python = std::process::Command::new("python3");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/hip/bindings.py"));
    serde_json::from_str(&python.env("PYTHONPATH", rocm.path("bindings")).ok().stdout).unwrap()
}

#[test]
fn hip_signatures() {
    let Some(rocm) = Installed::hip() else { return };
    let (source, newest) = ([HOOKS, QUERIES].concat(), newest(&rocm));
    let (count, absent) = check_signatures(&rocm.path("7.2/include"), API, &source, "hip");
    assert!(count > 200, "{count}");
    for (name, sizes) in our_signatures(&source, "hip") {
        match newest["functions"][&name]["parameters"].as_u64() {
            Some(parameters) => assert_eq!(parameters, sizes.len() as u64, "{name}"),
            None => assert!(!absent.contains(&name) || UNCHECKED.contains(&name.as_str()), "{name}"),
        }
    }
}

/// AMD generates `hip_api_data_t` from the functions: it is a union of their arguments, and of what those point to.
#[test]
fn no_newer_function_has_made_the_tracers_struct_grow() {
    let Some(rocm) = Installed::hip() else { return };
    let newest = newest(&rocm);
    assert_eq!(newest["version"], serde_json::json!([7, 15]));
    assert_eq!(
        [tracer::call_data_size((7, 15)), tracer::call_data_size((7, 16))],
        [tracer::call_data_size((7, 1)), None]
    );
    let sizes =
        newest["functions"].as_object().unwrap().values().map(|function| function["traced_bytes"].as_u64());
    assert_eq!(sizes.max().flatten(), Some(TRACED_ARGUMENTS as u64));
}

#[test]
fn every_way_to_launch_copy_or_allocate_has_a_hook() {
    let Some(rocm) = Installed::hip() else { return };
    let mut names = functions(&declarations(&rocm.path("7.2/include"), API), "hipError_t");
    names.extend(newest(&rocm)["functions"].as_object().unwrap().keys().cloned());
    assert!(names.len() > 900, "{}", names.len());
    let known = [
        // These move no bytes, and take no memory.
        "hipDrvMemDiscardBatchAsync",
        "hipMemAddressFree",
        "hipMemDiscardBatchAsync",
        "hipMemMapArrayAsync",
        "hipSignalExternalSemaphoresAsync",
        "hipStreamAttachMemAsync",
        "hipStreamCopyAttributes",
        // A template that calls hipLaunchKernelExC.
        "hipLaunchKernelEx",
    ];
    assert_eq!(unhooked(names, HOOKS, "hip"), known.map(String::from).into());
}

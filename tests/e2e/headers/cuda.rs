//! CUDA and CUPTI 13.5. ffi/tests/layouts.rs checks the older layouts, and needs no headers.

use super::*;
use gputrace_ffi::cuda::graphs::node_type;
use gputrace_ffi::cupti::{GraphRecord, KernelRecord, TransferRecord};
use gputrace_ffi::types::*;

const HOOKS: &str = include_str!("../../../inject/src/hooks/cuda/functions.rs");

fn include() -> Option<String> {
    Some(Installed::tools()?.path("python/nvidia/cu13/include"))
}

#[test]
fn cuda_signatures() {
    let Some(folder) = include() else { return };
    let (count, absent) = check_signatures(&folder, "cuda.h", HOOKS, "cu");
    assert!(count > 200, "{count}");
    // These take no arguments, and are in another package's header.
    assert_eq!(absent, ["cuProfilerStart", "cuProfilerStop"]);
}

#[test]
fn the_newest_layouts() {
    let Some(folder) = include() else { return };
    let facts = fields! {
        FabricCopy = "CUDA_FABRIC_COPY_BATCH_OP" { from.place = "src.op", to.place = "dst.op", bytes = "size" }
        Decompression = "CUmemDecompressParams" { compressed_bytes = "srcNumBytes", from = "src", to = "dst" }
        KernelRecord = "CUpti_ActivityKernel12" { start = "start", correlation = "correlationId", name = "name", node = "graphNodeId", graph = "graphId" }
        TransferRecord = "CUpti_ActivityMemcpy6" { bytes = "bytes", start = "start", correlation = "correlationId", node = "graphNodeId" }
        GraphRecord = "CUpti_ActivityGraphTrace2" { correlation = "correlationId", start = "start", stream = "streamId" }
    };
    let others = values([
        ("CUDA_VERSION", 13050),
        ("sizeof(CUDA_FABRIC_COPY_BATCH_OP)", size_of::<FabricCopy>()),
        ("sizeof(CUmemDecompressParams)", size_of::<Decompression>()),
        ("sizeof(CUDA_MEMCPY3D_BATCH_OP)", size_of::<BatchCopy3D>()),
        ("CU_FABRIC_COPY_OPERAND_TYPE_POINTER", 1),
        ("CU_GRAPH_NODE_TYPE_MEMCPY_BATCH", node_type::MEMCPY_BATCH as usize),
        ("CU_GRAPH_NODE_TYPE_FABRIC_CPY_BATCH", node_type::FABRIC_BATCH as usize),
    ]);
    check(&folder, "cuda.h cupti_activity.h", [facts, others].concat());
}

#[test]
fn every_way_to_launch_copy_or_allocate_has_a_hook() {
    let Some(folder) = include() else { return };
    let mut names = functions(&declarations(&folder, "cuda.h"), "CUresult");
    assert!(names.len() > 600, "{}", names.len());
    // The forms before CUDA 3.2 take 32-bit addresses, and cannot be used.
    names.retain(|name| !HOOKS.contains(&format!("{name}_v2 ")) || HOOKS.contains(&format!("{name} ")));
    names.retain(|name| {
        !name.ends_with("_ptsz") || HOOKS.contains(&format!("{} ", name.trim_end_matches("_ptsz")))
    });
    let known = [
        // These move no bytes, and take no memory.
        "cuDeviceRegisterAsyncNotification",
        "cuDeviceUnregisterAsyncNotification",
        "cuMemAddressFree",
        "cuMemDiscardBatchAsync",
        "cuMemMapArrayAsync",
        "cuSignalExternalSemaphoresAsync",
        "cuStreamAttachMemAsync",
        "cuStreamCopyAttributes",
        "cuTensorMapSetAllocationClass",
        // Its work runs in a graphics queue, and the trace says that it is missing.
        "cuStreamBeginCaptureToCig",
    ];
    assert_eq!(unhooked(names, HOOKS, "cu"), known.map(String::from).into());
}

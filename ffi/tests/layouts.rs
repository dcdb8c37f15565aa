//! Checks the hand-written layouts against bindings that were generated from NVIDIA's headers.

use cudarc::cupti::sys as pti;
use cudarc::driver::sys as cu;
use gputrace_ffi::cuda::graphs::*;
use gputrace_ffi::cupti::*;
use gputrace_ffi::types::*;
use std::mem::offset_of;

macro_rules! same {
    ($ours:ty, $theirs:ty, $($($field:ident).+ = $($their_field:ident).+),*) => {
        assert!(size_of::<$ours>() <= size_of::<$theirs>());
        $(assert_eq!(offset_of!($ours, $($field).+), offset_of!($theirs, $($their_field).+), stringify!($($field).+));)*
    };
}

macro_rules! same_copy {
    ($ours:ty, $theirs:ty) => {
        same! { $ours, $theirs, from.kind = srcMemoryType, from.host = srcHost, from.device = srcDevice,
        from.array = srcArray, to.kind = dstMemoryType, to.host = dstHost, to.device = dstDevice,
        to.array = dstArray, extent = WidthInBytes }
    };
}

#[test]
fn driver_arguments() {
    same! { LaunchConfig, cu::CUlaunchConfig, grid = gridDimX, block = blockDimX, shared = sharedMemBytes, stream = hStream }
    same! { LaunchParams, cu::CUDA_LAUNCH_PARAMS, function = function, grid = gridDimX, shared = sharedMemBytes, stream = hStream }
    same_copy!(Copy2D, cu::CUDA_MEMCPY2D);
    same_copy!(Copy3D, cu::CUDA_MEMCPY3D);
    same_copy!(Copy3D, cu::CUDA_MEMCPY3D_PEER);
    same! { BatchCopy3D, cu::CUDA_MEMCPY3D_BATCH_OP, from.address = src.op, to.address = dst.op, extent = extent }
    same! { AllocationProperties, cu::CUmemAllocationProp, device = location.id }
    same! { ArrayShape2D, cu::CUDA_ARRAY_DESCRIPTOR, extent = Width, element = Format }
    same! { ArrayShape, cu::CUDA_ARRAY3D_DESCRIPTOR, extent = Width, element = Format, flags = Flags }
    same! { KernelNode, cu::CUDA_KERNEL_NODE_PARAMS_v2, function = func, kernel = kern }
    assert_eq!(node_type::CONDITIONAL, cu::CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL as u32);
    // These are walked as arrays, or filled by the driver.
    assert_eq!(size_of::<LaunchParams>(), size_of::<cu::CUDA_LAUNCH_PARAMS>());
    assert_eq!(size_of::<BatchCopy3D>(), size_of::<cu::CUDA_MEMCPY3D_BATCH_OP>());
    assert_eq!(size_of::<KernelNode>(), size_of::<cu::CUDA_KERNEL_NODE_PARAMS_v2>());
    assert_eq!(size_of::<ArrayShape>(), size_of::<cu::CUDA_ARRAY3D_DESCRIPTOR>());
}

#[test]
fn cupti_records() {
    macro_rules! same_kernel {
        ($($theirs:ty),*) => {$(same! { KernelRecord, $theirs, start = start, end = end, device = deviceId,
            stream = streamId, grid = gridX, block = blockX, dynamic_shared = dynamicSharedMemory,
            correlation = correlationId, name = name, node = graphNodeId, graph = graphId })*};
    }
    macro_rules! same_transfer {
        ($($theirs:ty),*) => {$(same! { TransferRecord, $theirs, bytes = bytes, start = start, end = end,
            device = deviceId, stream = streamId })*};
    }
    same_kernel!(pti::CUpti_ActivityKernel5, pti::CUpti_ActivityKernel10);
    same_transfer!(pti::CUpti_ActivityMemcpy6, pti::CUpti_ActivityMemset4, pti::CUpti_ActivityMemcpyPtoP4);
    same! { TransferRecord, pti::CUpti_ActivityMemcpy6, kinds = copyKind, node = graphNodeId, correlation = correlationId }
    same! { TransferRecord, pti::CUpti_ActivityMemset4, memset_space = memoryKind, node = graphNodeId, correlation = correlationId }
    same! { GraphRecord, pti::CUpti_ActivityGraphTrace2, correlation = correlationId, start = start, device = deviceId, stream = streamId }
    same! { MigrationRecord, pti::CUpti_ActivityUnifiedMemoryCounter2, counter = counterKind, bytes = value, start = start, end = end, from = srcId, to = dstId }
    same! { MigrationRecord, pti::CUpti_ActivityUnifiedMemoryCounter3, counter = counterKind, bytes = value, start = start, end = end, from = srcId, to = dstId }
    same! { CallbackData, pti::CUpti_CallbackData, site = callbackSite, correlation = correlationId }
    same! { StateData, pti::CUpti_StateData__bindgen_ty_1__bindgen_ty_1, result = result, message = message }
    assert_eq!(STATE_DOMAIN, pti::CUpti_CallbackDomain::CUPTI_CB_DOMAIN_STATE as u32);
    assert_eq!(PEER_NODE_AT, offset_of!(pti::CUpti_ActivityMemcpyPtoP4, graphNodeId));
    assert_eq!(PEER_CORRELATION_AT, offset_of!(pti::CUpti_ActivityMemcpyPtoP4, correlationId));
}

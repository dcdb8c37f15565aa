//! The table of recorded driver functions. A row's version is the one from which `cuGetProcAddress`
//! gives that function.

use crate::hooks::calls::arguments::{In, Length, List, Name, Opaque, Out};
use crate::hooks::calls::contexts::Lifetime;
use crate::hooks::calls::copies::Copies;
use crate::hooks::calls::copies::End::{Array as A, Device as D, Host as H, Unified as U};
use crate::hooks::calls::memory::{Change, Prefetch, Size};
use crate::hooks::calls::nodes::{KernelParameters, NewNode, NodeChange, NodeParameters};
use crate::hooks::calls::{Launches, Request};
use crate::hooks::table::{allocate, copy, free, hooks, launch, memset, profilers};
use gputrace_ffi::cuda::Driver;
use gputrace_ffi::cuda::graphs::KernelNode;
use gputrace_ffi::cupti::ERROR_NOT_INITIALIZED;
use gputrace_ffi::types::{
    AllocationProperties, ArrayShape, ArrayShape2D, BatchCopy3D, Context, Copy2D, Copy3D, Decompression,
    FabricCopy, Function, Graph, GraphExec, GreenContext, LaunchConfig, LaunchParams, Pool, Stream,
};
use gputrace_trace::record::CallKind::{
    EventRecord, GraphInstantiation, GraphUpdate, HostFunction, ModuleLoad, StreamWait,
};
use gputrace_trace::record::Space;

profilers! {
    Driver, ERROR_NOT_INITIALIZED;
    cuptiSubscribe(subscriber, callback, user);
    cuptiSubscribe_v2(subscriber, callback, user, parameters);
    cuptiActivityRegisterCallbacks(request, complete);
    cuptiActivityRegisterTimestampCallback(clock);
}

hooks! {
    Driver as cu;

    cuInit [2000] (flags: u32) => Request::Init;

    cuLaunchKernel | cuLaunchKernel_ptsz [4000]
        (f: Function, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, s: Stream, a: Opaque, b: Opaque)
        => launch(f, [gx, gy, gz], [bx, by, bz], shared, s);
    cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz [9000]
        (f: Function, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, s: Stream, a: Opaque)
        => launch(f, [gx, gy, gz], [bx, by, bz], shared, s);
    cuLaunchKernelEx | cuLaunchKernelEx_ptsz [11060] (c: Option<&LaunchConfig>, f: Function, a: Opaque, b: Opaque)
        => c.map(|c| launch(f, c.grid, c.block, c.shared, c.stream)).unwrap_or_default();
    cuLaunchCooperativeKernelMultiDevice [9000] (list: List<LaunchParams>, count: Length<u32>, flags: u32)
        => Request::LaunchOnDevices(Launches::Functions(list), count.into());
    cuLaunch [2000] (f: Function) => launch(f, [1; 3], [0; 3], 0, Stream::LEGACY);
    cuLaunchGrid [2000] (f: Function, x: u32, y: u32) => launch(f, [x, y, 1], [0; 3], 0, Stream::LEGACY);
    cuLaunchGridAsync [2000] (f: Function, x: u32, y: u32, s: Stream) => launch(f, [x, y, 1], [0; 3], 0, s);
    cuGraphLaunch | cuGraphLaunch_ptsz [10000] (graph: u64, s: Stream) => Request::Replay(graph, s);
    cuGraphConditionalHandleCreate [12030] (out: Opaque, graph: Opaque, context: Opaque, value: u32, flags: u32)
        => Request::Condition;
    cuGraphAddKernelNode [10000] (out: Out<u64>, graph: Graph, after: Opaque, n: usize, p: Opaque) => Request::AddNode(out, NewNode::Work);
    cuGraphAddKernelNode_v2 [12000] (out: Out<u64>, graph: Graph, after: Opaque, n: usize, p: Opaque) => Request::AddNode(out, NewNode::Work);
    cuGraphAddMemcpyNode [10000] (out: Out<u64>, graph: Graph, after: Opaque, n: usize, p: Opaque, context: Opaque)
        => Request::AddNode(out, NewNode::Work);
    cuGraphAddMemsetNode [10000] (out: Out<u64>, graph: Graph, after: Opaque, n: usize, p: Opaque, context: Opaque)
        => Request::AddNode(out, NewNode::Work);
    cuGraphAddChildGraphNode [10000] (out: Out<u64>, graph: Graph, after: Opaque, n: usize, child: Graph)
        => Request::AddNode(out, NewNode::Child(child));
    cuGraphAddNode [12020] (out: Out<u64>, graph: Graph, after: Opaque, n: usize, p: In<NodeParameters>)
        => Request::AddNode(out, NewNode::Any(p));
    cuGraphAddNode_v2 [12030] (out: Out<u64>, graph: Graph, after: Opaque, edges: Opaque, n: usize, p: In<NodeParameters>)
        => Request::AddNode(out, NewNode::Any(p));
    cuGraphAddNode_v3 [13040] (out: Out<u64>, graph: Graph, after: Opaque, edges: Opaque, n: usize, p: In<NodeParameters>)
        => Request::AddNode(out, NewNode::Any(p));
    cuGraphClone [10000] (out: Out<Graph>, graph: Graph) => Request::CloneGraph(out, graph);
    cuGraphExecUpdate [10020] (executable: GraphExec, graph: Graph, node: Opaque, result: Opaque)
        => Request::UpdateGraph(executable, graph);
    cuGraphExecUpdate_v2 [12000] (executable: GraphExec, graph: Graph, result: Opaque) => Request::UpdateGraph(executable, graph);
    cuGraphInstantiate [10000] (out: Out<GraphExec>, graph: Graph, node: Opaque, log: Opaque, size: usize)
        => Request::Instantiate(out, graph);
    cuGraphInstantiate_v2 [11000] (out: Out<GraphExec>, graph: Graph, node: Opaque, log: Opaque, size: usize)
        => Request::Instantiate(out, graph);
    cuGraphInstantiateWithFlags [11040] (out: Out<GraphExec>, graph: Graph, flags: u64) => Request::Instantiate(out, graph);
    cuGraphInstantiateWithParams | cuGraphInstantiateWithParams_ptsz [12000] (out: Out<GraphExec>, graph: Graph, parameters: Opaque)
        => Request::Instantiate(out, graph);
    cuGraphUpload | cuGraphUpload_ptsz [11010] (executable: Opaque, s: Stream) => Request::Plain(GraphInstantiation, Some(s));
    cuGraphExecDestroy [10000] (executable: Opaque) => Request::Plain(GraphInstantiation, None);
    cuGraphExecNodeSetParams [12020] (executable: GraphExec, node: u64, p: In<KernelParameters>)
        => Request::UpdateNode(executable, node, NodeChange::Any(p));
    cuGraphExecKernelNodeSetParams [10010] (executable: GraphExec, node: u64, p: In<Function>)
        => Request::UpdateNode(executable, node, NodeChange::Function(p));
    cuGraphExecKernelNodeSetParams_v2 [12000] (executable: GraphExec, node: u64, p: In<KernelNode>)
        => Request::UpdateNode(executable, node, NodeChange::Kernel(p));
    cuGraphExecChildGraphNodeSetParams [11010] (executable: GraphExec, node: u64, child: Opaque)
        => Request::UpdateNode(executable, node, NodeChange::Unknown);
    cuGraphNodeSetEnabled [11060] (executable: GraphExec, node: u64, is_enabled: u32)
        => Request::UpdateNode(executable, node, NodeChange::Enable(is_enabled != 0));
    cuGraphExecMemcpyNodeSetParams [10020] (executable: Opaque, node: Opaque, p: Opaque, context: Opaque)
        => Request::Plain(GraphUpdate, None);
    cuGraphExecMemsetNodeSetParams [10020] (executable: Opaque, node: Opaque, p: Opaque, context: Opaque)
        => Request::Plain(GraphUpdate, None);

    cuMemcpy | cuMemcpy_ptds [4000] (to: u64, from: u64, n: u64) => copy(U(to), U(from), n, None);
    cuMemcpyAsync | cuMemcpyAsync_ptsz [4000] (to: u64, from: u64, n: u64, s: Stream) => copy(U(to), U(from), n, Some(s));
    cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds [3020] (to: u64, from: u64, n: u64) => copy(D(to), H(from), n, None);
    cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds [3020] (to: u64, from: u64, n: u64) => copy(H(to), D(from), n, None);
    cuMemcpyDtoD_v2 | cuMemcpyDtoD_v2_ptds [3020] (to: u64, from: u64, n: u64) => copy(D(to), D(from), n, None);
    cuMemcpyHtoDAsync_v2 | cuMemcpyHtoDAsync_v2_ptsz [3020] (to: u64, from: u64, n: u64, s: Stream)
        => copy(D(to), H(from), n, Some(s));
    cuMemcpyDtoHAsync_v2 | cuMemcpyDtoHAsync_v2_ptsz [3020] (to: u64, from: u64, n: u64, s: Stream)
        => copy(H(to), D(from), n, Some(s));
    cuMemcpyDtoDAsync_v2 | cuMemcpyDtoDAsync_v2_ptsz [3020] (to: u64, from: u64, n: u64, s: Stream)
        => copy(D(to), D(from), n, Some(s));
    cuMemcpyPeer | cuMemcpyPeer_ptds [4000] (to: u64, a: Opaque, from: u64, b: Opaque, n: u64)
        => copy(D(to), D(from), n, None);
    cuMemcpyPeerAsync | cuMemcpyPeerAsync_ptsz [4000] (to: u64, a: Opaque, from: u64, b: Opaque, n: u64, s: Stream)
        => copy(D(to), D(from), n, Some(s));
    cuMemcpyDtoA_v2 | cuMemcpyDtoA_v2_ptds [3020] (to: Opaque, at: u64, from: u64, n: u64) => copy(A, D(from), n, None);
    cuMemcpyAtoD_v2 | cuMemcpyAtoD_v2_ptds [3020] (to: u64, from: Opaque, at: u64, n: u64) => copy(D(to), A, n, None);
    cuMemcpyHtoA_v2 | cuMemcpyHtoA_v2_ptds [3020] (to: Opaque, at: u64, from: u64, n: u64) => copy(A, H(from), n, None);
    cuMemcpyAtoH_v2 | cuMemcpyAtoH_v2_ptds [3020] (to: u64, from: Opaque, at: u64, n: u64) => copy(H(to), A, n, None);
    cuMemcpyAtoA_v2 | cuMemcpyAtoA_v2_ptds [3020] (to: Opaque, a: u64, from: Opaque, b: u64, n: u64) => copy(A, A, n, None);
    cuMemcpyHtoAAsync_v2 | cuMemcpyHtoAAsync_v2_ptsz [3020] (to: Opaque, at: u64, from: u64, n: u64, s: Stream)
        => copy(A, H(from), n, Some(s));
    cuMemcpyAtoHAsync_v2 | cuMemcpyAtoHAsync_v2_ptsz [3020] (to: u64, from: Opaque, at: u64, n: u64, s: Stream)
        => copy(H(to), A, n, Some(s));
    cuMemcpy2D_v2 | cuMemcpy2D_v2_ptds [3020] (c: Option<&Copy2D>) => Request::Copy(Copies::flat(cu, c), None);
    cuMemcpy2DUnaligned_v2 | cuMemcpy2DUnaligned_v2_ptds [3020] (c: Option<&Copy2D>) => Request::Copy(Copies::flat(cu, c), None);
    cuMemcpy2DAsync_v2 | cuMemcpy2DAsync_v2_ptsz [3020] (c: Option<&Copy2D>, s: Stream) => Request::Copy(Copies::flat(cu, c), Some(s));
    cuMemcpy3D_v2 | cuMemcpy3D_v2_ptds [3020] (c: Option<&Copy3D>) => Request::Copy(Copies::solid(cu, c), None);
    cuMemcpy3DAsync_v2 | cuMemcpy3DAsync_v2_ptsz [3020] (c: Option<&Copy3D>, s: Stream) => Request::Copy(Copies::solid(cu, c), Some(s));
    cuMemcpy3DPeer | cuMemcpy3DPeer_ptds [4000] (c: Option<&Copy3D>) => Request::Copy(Copies::solid(cu, c), None);
    cuMemcpy3DPeerAsync | cuMemcpy3DPeerAsync_ptsz [4000] (c: Option<&Copy3D>, s: Stream) => Request::Copy(Copies::solid(cu, c), Some(s));
    cuMemcpyBatchAsync | cuMemcpyBatchAsync_ptsz [12080]
        (to: List<u64>, from: List<u64>, sizes: List<u64>, count: Length, a: Opaque, b: Opaque, c: Opaque, d: Opaque, s: Stream)
        => Request::Copy(Copies::Batch { to, from, sizes, count }, Some(s));
    cuMemcpyBatchAsync_v2 | cuMemcpyBatchAsync_v2_ptsz [13000]
        (to: List<u64>, from: List<u64>, sizes: List<u64>, count: Length, a: Opaque, b: Opaque, c: Opaque, s: Stream)
        => Request::Copy(Copies::Batch { to, from, sizes, count }, Some(s));
    cuMemcpy3DBatchAsync | cuMemcpy3DBatchAsync_ptsz [12080] (count: Length, list: List<BatchCopy3D>, a: Opaque, flags: u64, s: Stream)
        => Request::Copy(Copies::Batch3D(list, count), Some(s));
    cuMemcpy3DBatchAsync_v2 | cuMemcpy3DBatchAsync_v2_ptsz [13000] (count: Length, list: List<BatchCopy3D>, flags: u64, s: Stream)
        => Request::Copy(Copies::Batch3D(list, count), Some(s));
    cuMemcpyWithAttributesAsync | cuMemcpyWithAttributesAsync_ptsz [13020] (to: u64, from: u64, n: u64, a: Opaque, s: Stream)
        => copy(U(to), U(from), n, Some(s));
    cuMemcpy3DWithAttributesAsync | cuMemcpy3DWithAttributesAsync_ptsz [13020] (c: List<BatchCopy3D>, flags: u64, s: Stream)
        => Request::Copy(Copies::Batch3D(c, Length::ONE), Some(s));
    cuFabricCpyBatchAsync | cuFabricCpyBatchAsync_ptsz [13050] (count: Length, list: List<FabricCopy>, flags: u64, s: Stream)
        => Request::Copy(Copies::Fabric(list, count), Some(s));
    cuMemBatchDecompressAsync | cuMemBatchDecompressAsync_ptsz [12060] (list: List<Decompression>, count: Length, flags: u32, a: Opaque, s: Stream)
        => Request::Copy(Copies::Decompressions(list, count), Some(s));

    cuMemsetD8_v2 | cuMemsetD8_v2_ptds [3020] (to: u64, v: u8, n: u64) => memset(to, [1, n, 1], None);
    cuMemsetD16_v2 | cuMemsetD16_v2_ptds [3020] (to: u64, v: u16, n: u64) => memset(to, [2, n, 1], None);
    cuMemsetD32_v2 | cuMemsetD32_v2_ptds [3020] (to: u64, v: u32, n: u64) => memset(to, [4, n, 1], None);
    cuMemsetD8Async | cuMemsetD8Async_ptsz [3020] (to: u64, v: u8, n: u64, s: Stream) => memset(to, [1, n, 1], Some(s));
    cuMemsetD16Async | cuMemsetD16Async_ptsz [3020] (to: u64, v: u16, n: u64, s: Stream) => memset(to, [2, n, 1], Some(s));
    cuMemsetD32Async | cuMemsetD32Async_ptsz [3020] (to: u64, v: u32, n: u64, s: Stream) => memset(to, [4, n, 1], Some(s));
    cuMemsetD2D8_v2 | cuMemsetD2D8_v2_ptds [3020] (to: u64, pitch: u64, v: u8, w: u64, h: u64) => memset(to, [1, w, h], None);
    cuMemsetD2D16_v2 | cuMemsetD2D16_v2_ptds [3020] (to: u64, pitch: u64, v: u16, w: u64, h: u64) => memset(to, [2, w, h], None);
    cuMemsetD2D32_v2 | cuMemsetD2D32_v2_ptds [3020] (to: u64, pitch: u64, v: u32, w: u64, h: u64) => memset(to, [4, w, h], None);
    cuMemsetD2D8Async | cuMemsetD2D8Async_ptsz [3020] (to: u64, pitch: u64, v: u8, w: u64, h: u64, s: Stream)
        => memset(to, [1, w, h], Some(s));
    cuMemsetD2D16Async | cuMemsetD2D16Async_ptsz [3020] (to: u64, pitch: u64, v: u16, w: u64, h: u64, s: Stream)
        => memset(to, [2, w, h], Some(s));
    cuMemsetD2D32Async | cuMemsetD2D32Async_ptsz [3020] (to: u64, pitch: u64, v: u32, w: u64, h: u64, s: Stream)
        => memset(to, [4, w, h], Some(s));

    cuMemAlloc_v2 [3020] (out: Out<u64>, n: u64) => allocate(Space::Device, out, Size::Bytes(n), None);
    cuMemAllocPitch_v2 [3020] (out: Out<u64>, pitch: Out<u64>, w: u64, h: u64, element: u32)
        => allocate(Space::Device, out, Size::Rows(pitch, h), None);
    cuMemAllocManaged [6000] (out: Out<u64>, n: u64, flags: u32) => allocate(Space::Managed, out, Size::Bytes(n), None);
    cuMemAllocHost_v2 [3020] (out: Out<u64>, n: u64) => allocate(Space::Pinned, out, Size::Bytes(n), None);
    cuMemHostAlloc [2020] (out: Out<u64>, n: u64, flags: u32) => allocate(Space::Pinned, out, Size::Bytes(n), None);
    cuMemAllocAsync | cuMemAllocAsync_ptsz [11020] (out: Out<u64>, n: u64, s: Stream)
        => allocate(Space::Pool, out, Size::Bytes(n), Some(s));
    cuMemAllocFromPoolAsync | cuMemAllocFromPoolAsync_ptsz [11020] (out: Out<u64>, n: u64, pool: Opaque, s: Stream)
        => allocate(Space::Pool, out, Size::Bytes(n), Some(s));
    cuArrayCreate_v2 [3020] (out: Out<u64>, shape: Option<&ArrayShape2D>) => allocate(Space::Array, out, Size::Flat(shape), None);
    cuArray3DCreate_v2 [3020] (out: Out<u64>, shape: Option<&ArrayShape>) => allocate(Space::Array, out, Size::Levels(shape, 1), None);
    cuMipmappedArrayCreate [5000] (out: Out<u64>, shape: Option<&ArrayShape>, levels: u32)
        => allocate(Space::Array, out, Size::Levels(shape, levels), None);
    cuMemFree_v2 [3020] (address: u64) => free(Space::Device, address, None);
    cuMemFreeHost [2000] (address: u64) => free(Space::Pinned, address, None);
    cuMemFreeAsync | cuMemFreeAsync_ptsz [11020] (address: u64, s: Stream) => free(Space::Pool, address, Some(s));
    cuMemPoolDestroy [11020] (pool: Pool) => Request::DestroyPool(pool);
    cuArrayDestroy [2000] (array: u64) => free(Space::Array, array, None);
    cuMipmappedArrayDestroy [5000] (array: u64) => free(Space::Array, array, None);
    cuMemCreate [10020] (out: Out<u64>, n: u64, at: Option<&AllocationProperties>, flags: u64)
        => Request::Memory(Change::Create(out, n, at), None);
    cuMemRelease [10020] (handle: u64) => free(Space::Physical, handle, None);
    cuMemRetainAllocationHandle [11000] (out: Out<u64>, address: u64) => Request::Memory(Change::Retain(out), None);
    cuMemMap [10020] (address: u64, bytes: u64, offset: u64, handle: u64, flags: u64)
        => Request::Memory(Change::Map { address, bytes, handle }, None);
    cuMemUnmap [10020] (address: u64, bytes: u64) => Request::Memory(Change::Unmap { address, bytes }, None);
    cuMemPrefetchAsync | cuMemPrefetchAsync_ptsz [8000] (at: u64, n: u64, device: u32, s: Stream)
        => Request::Prefetch(Prefetch::One(n), s);
    cuMemPrefetchAsync_v2 | cuMemPrefetchAsync_v2_ptsz [12020] (at: u64, n: u64, location: u64, flags: u32, s: Stream)
        => Request::Prefetch(Prefetch::One(n), s);
    cuMemPrefetchBatchAsync | cuMemPrefetchBatchAsync_ptsz [13000]
        (at: Opaque, sizes: List<u64>, count: Length, a: Opaque, b: Opaque, c: Opaque, flags: u64, s: Stream)
        => Request::Prefetch(Prefetch::Batch(sizes, count), s);
    cuMemDiscardAndPrefetchBatchAsync | cuMemDiscardAndPrefetchBatchAsync_ptsz [13000]
        (at: Opaque, sizes: List<u64>, count: Length, a: Opaque, b: Opaque, c: Opaque, flags: u64, s: Stream)
        => Request::Prefetch(Prefetch::Batch(sizes, count), s);

    cuCtxSynchronize [2000] () => Request::Wait(None);
    cuCtxSynchronize_v2 [13000] (context: Opaque) => Request::Wait(None);
    cuStreamSynchronize | cuStreamSynchronize_ptsz [2000] (s: Stream) => Request::Wait(Some(s));
    cuEventSynchronize [2000] (event: Opaque) => Request::Wait(None);

    cuStreamBeginCapture | cuStreamBeginCapture_ptsz [10000] (s: Stream) => Request::BeginCapture;
    cuStreamBeginCapture_v2 | cuStreamBeginCapture_v2_ptsz [10010] (s: Stream, mode: u32) => Request::BeginCapture;
    cuStreamBeginCaptureToGraph | cuStreamBeginCaptureToGraph_ptsz [12030]
        (s: Stream, graph: Opaque, nodes: Opaque, edges: Opaque, n: usize, mode: u32) => Request::BeginCapture;
    cuStreamBeginRecaptureToGraph | cuStreamBeginRecaptureToGraph_ptsz [13030]
        (s: Stream, mode: u32, graph: Opaque, function: Opaque, data: Opaque) => Request::BeginCapture;
    cuStreamEndCapture | cuStreamEndCapture_ptsz [10000] (s: Stream, graph: Opaque) => Request::EndCapture(s);

    cuEventRecord | cuEventRecord_ptsz [2000] (event: Opaque, s: Stream) => Request::Plain(EventRecord, Some(s));
    cuEventRecordWithFlags | cuEventRecordWithFlags_ptsz [11010] (event: Opaque, s: Stream, flags: u32)
        => Request::Plain(EventRecord, Some(s));
    cuStreamWaitEvent | cuStreamWaitEvent_ptsz [3020] (s: Stream, event: Opaque, flags: u32) => Request::Plain(StreamWait, Some(s));
    cuStreamWaitValue32 | cuStreamWaitValue32_ptsz [8000] (s: Stream, at: u64, value: u32, flags: u32) => Request::Hold(StreamWait, s);
    cuStreamWaitValue32_v2 | cuStreamWaitValue32_v2_ptsz [11070] (s: Stream, at: u64, value: u32, flags: u32) => Request::Hold(StreamWait, s);
    cuStreamWaitValue64 | cuStreamWaitValue64_ptsz [9000] (s: Stream, at: u64, value: u64, flags: u32) => Request::Hold(StreamWait, s);
    cuStreamWaitValue64_v2 | cuStreamWaitValue64_v2_ptsz [11070] (s: Stream, at: u64, value: u64, flags: u32) => Request::Hold(StreamWait, s);
    cuStreamBatchMemOp | cuStreamBatchMemOp_ptsz [8000] (s: Stream, n: u32, list: Opaque, flags: u32) => Request::Hold(StreamWait, s);
    cuStreamBatchMemOp_v2 | cuStreamBatchMemOp_v2_ptsz [11070] (s: Stream, n: u32, list: Opaque, flags: u32) => Request::Hold(StreamWait, s);
    cuLaunchHostFunc | cuLaunchHostFunc_ptsz [10000] (s: Stream, function: Opaque, data: Opaque) => Request::Hold(HostFunction, s);
    cuLaunchHostFunc_v2 | cuLaunchHostFunc_v2_ptsz [13010] (s: Stream, function: Opaque, data: Opaque, mode: u32) => Request::Hold(HostFunction, s);
    cuStreamAddCallback | cuStreamAddCallback_ptsz [5000] (s: Stream, function: Opaque, data: Opaque, flags: u32) => Request::Hold(HostFunction, s);
    cuWaitExternalSemaphoresAsync | cuWaitExternalSemaphoresAsync_ptsz [10000] (a: Opaque, b: Opaque, n: u32, s: Stream)
        => Request::Hold(StreamWait, s);

    cuProfilerStart [4000] () => Request::Profile(true);
    cuProfilerStop [4000] () => Request::Profile(false);

    cuModuleLoad [2000] (out: Opaque, path: Opaque) => Request::Plain(ModuleLoad, None);
    cuModuleLoadData [2000] (out: Opaque, image: Opaque) => Request::Plain(ModuleLoad, None);
    cuModuleLoadDataEx [2010] (out: Opaque, image: Opaque, n: u32, options: Opaque, values: Opaque) => Request::Plain(ModuleLoad, None);
    cuModuleLoadFatBinary [2000] (out: Opaque, image: Opaque) => Request::Plain(ModuleLoad, None);
    cuLibraryLoadData [12000] (out: Opaque, image: Opaque, a: Opaque, b: Opaque, m: u32, c: Opaque, d: Opaque, n: u32)
        => Request::Plain(ModuleLoad, None);
    cuLibraryLoadFromFile [12000] (out: Opaque, path: Opaque, a: Opaque, b: Opaque, m: u32, c: Opaque, d: Opaque, n: u32)
        => Request::Plain(ModuleLoad, None);
    cuModuleUnload [2000] (module: Opaque) => Request::Unload;
    cuLibraryUnload [12000] (library: Opaque) => Request::Unload;
    cuModuleGetFunction [2000] (out: Out<Function>, module: Opaque, name: Name) => Request::FindKernel(out, name);
    cuLibraryGetKernel [12000] (out: Out<Function>, library: Opaque, name: Name) => Request::FindKernel(out, name);
    cuKernelGetFunction [12000] (out: Out<Function>, kernel: Function) => Request::AliasKernel(out, kernel);
    cuModuleGetGlobal_v2 [3020] (out: Out<u64>, size: Opaque, module: Opaque, name: Opaque) => Request::FindVariable(out);
    cuLibraryGetManaged [12000] (out: Out<u64>, size: Opaque, library: Opaque, name: Opaque) => Request::FindVariable(out);

    cuDevicePrimaryCtxRetain [7000] (out: Opaque, device: u32) => Request::Context(Lifetime::Retain);
    cuDevicePrimaryCtxRelease [7000] (device: u32) => Request::Context(Lifetime::Release(device));
    cuDevicePrimaryCtxRelease_v2 [11000] (device: u32) => Request::Context(Lifetime::Release(device));
    cuDevicePrimaryCtxReset [7000] (device: u32) => Request::Context(Lifetime::Reset(device));
    cuDevicePrimaryCtxReset_v2 [11000] (device: u32) => Request::Context(Lifetime::Reset(device));
    cuCtxDestroy [2000] (context: Context) => Request::Context(Lifetime::Destroy(context));
    cuCtxDestroy_v2 [4000] (context: Context) => Request::Context(Lifetime::Destroy(context));
    cuGreenCtxDestroy [12040] (green: GreenContext) => Request::Context(Lifetime::DestroyGreen(green));
}

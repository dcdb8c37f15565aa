//! The table of recorded HIP functions. A copy's direction comes from its addresses, not its `kind`.

use super::arguments::{Solid, array, configure, configured, pitched, solid, stub, work_items};
use crate::hooks::calls::arguments::{In, Length, List, Name, Opaque, Out};
use crate::hooks::calls::contexts::Lifetime;
use crate::hooks::calls::copies::End::{Array as A, Device as D, Host as H, Unified as U};
use crate::hooks::calls::copies::{Copies, End, volume};
use crate::hooks::calls::memory::{Change, Prefetch, Size};
use crate::hooks::calls::nodes::{NewNode, NodeChange, NodeParameters};
use crate::hooks::calls::{Launches, Request};
use crate::hooks::table::{allocate, copy, free, hooks, launch, memset, profilers};
use gputrace_ffi::gpu::Gpu;
use gputrace_ffi::hip::{
    ChannelFormat, Dim3, Extent, KernelNode, Pitched, PitchedCopy, Runtime, StubLaunchConfig,
    StubLaunchParams,
};
use gputrace_ffi::types::{
    AllocationProperties, ArrayShape, ArrayShape2D, BatchCopy3D, Copy2D, Function, Graph, GraphExec,
    LaunchConfig, LaunchParams, Stream,
};
use gputrace_trace::record::CallKind::{
    EventRecord, GraphInstantiation, HostFunction, ModuleLoad, StreamWait,
};
use gputrace_trace::record::Space;

/// A variable on the device, whose address the call does not give.
const SYMBOL: End = D(0);

profilers! {
    Runtime, 0;
    hipRegisterTracerCallback(callback);
}

hooks! {
    Runtime as hip;

    hipInit (flags: u32) => Request::Init;
    hipGetDeviceCount (out: Opaque) => Request::Init;

    hipLaunchKernel | hipLaunchKernel_spt (f: Function, grid: Dim3, block: Dim3, a: Opaque, shared: u64, s: Stream)
        => stub(f, grid, block, shared, s);
    hipLaunchCooperativeKernel | hipLaunchCooperativeKernel_spt (f: Function, grid: Dim3, block: Dim3, a: Opaque, shared: u32, s: Stream)
        => stub(f, grid, block, shared.into(), s);
    hipExtLaunchKernel (f: Function, grid: Dim3, block: Dim3, a: Opaque, shared: u64, s: Stream, b: Opaque, c: Opaque, flags: u32)
        => stub(f, grid, block, shared, s);
    hipLaunchKernelExC (c: Option<&StubLaunchConfig>, f: Function, a: Opaque)
        => c.map(|c| stub(f, Dim3(c.grid), Dim3(c.block), c.shared, c.stream)).unwrap_or_default();
    hipConfigureCall (grid: Dim3, block: Dim3, shared: u64, s: Stream) => configure(grid, block, shared, s);
    hipLaunchByPtr (f: Function) => configured(f);
    hipModuleLaunchKernel (f: Function, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, s: Stream, a: Opaque, b: Opaque)
        => launch(f, [gx, gy, gz], [bx, by, bz], shared, s);
    hipModuleLaunchCooperativeKernel (f: Function, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u32, s: Stream, a: Opaque)
        => launch(f, [gx, gy, gz], [bx, by, bz], shared, s);
    hipDrvLaunchKernelEx (c: Option<&LaunchConfig>, f: Function, a: Opaque, b: Opaque)
        => c.map(|c| launch(f, c.grid, c.block, c.shared, c.stream)).unwrap_or_default();
    hipExtModuleLaunchKernel
        (f: Function, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u64, s: Stream, a: Opaque, b: Opaque, c: Opaque, d: Opaque, flags: u32)
        => work_items(f, [gx, gy, gz], [bx, by, bz], shared, s);
    _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
        (f: Function, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u64, s: Stream, a: Opaque, b: Opaque, c: Opaque, d: Opaque, flags: u32)
        => work_items(f, [gx, gy, gz], [bx, by, bz], shared, s);
    hipHccModuleLaunchKernel
        (f: Function, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u64, s: Stream, a: Opaque, b: Opaque, c: Opaque, d: Opaque)
        => work_items(f, [gx, gy, gz], [bx, by, bz], shared, s);
    _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_
        (f: Function, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32, shared: u64, s: Stream, a: Opaque, b: Opaque, c: Opaque, d: Opaque)
        => work_items(f, [gx, gy, gz], [bx, by, bz], shared, s);
    hipLaunchCooperativeKernelMultiDevice (list: List<StubLaunchParams>, count: Length<u32>, flags: u32)
        => Request::LaunchOnDevices(Launches::Stubs(list), count.into());
    hipExtLaunchMultiKernelMultiDevice (list: List<StubLaunchParams>, count: Length<u32>, flags: u32)
        => Request::LaunchOnDevices(Launches::Stubs(list), count.into());
    hipModuleLaunchCooperativeKernelMultiDevice (list: List<LaunchParams>, count: Length<u32>, flags: u32)
        => Request::LaunchOnDevices(Launches::Functions(list), count.into());
    hipGraphLaunch | hipGraphLaunch_spt (graph: u64, s: Stream) => Request::Replay(graph, s);
    hipGraphAddKernelNode (out: Out<u64>, graph: Graph, after: Opaque, n: usize, p: Opaque)
        => Request::AddNode(out, NewNode::Work);
    hipGraphAddMemcpyNode (out: Out<u64>, graph: Graph, after: Opaque, n: usize, p: Opaque)
        => Request::AddNode(out, NewNode::Work);
    hipGraphAddMemcpyNode1D (out: Out<u64>, graph: Graph, after: Opaque, n: usize, to: Opaque, from: Opaque, bytes: u64, kind: u32)
        => Request::AddNode(out, NewNode::Work);
    hipGraphAddMemsetNode (out: Out<u64>, graph: Graph, after: Opaque, n: usize, p: Opaque)
        => Request::AddNode(out, NewNode::Work);
    hipGraphAddChildGraphNode (out: Out<u64>, graph: Graph, after: Opaque, n: usize, child: Graph)
        => Request::AddNode(out, NewNode::Child(child));
    hipGraphAddNode (out: Out<u64>, graph: Graph, after: Opaque, n: usize, p: In<NodeParameters>)
        => Request::AddNode(out, NewNode::Any(p));
    hipGraphClone (out: Out<Graph>, graph: Graph) => Request::CloneGraph(out, graph);
    hipGraphInstantiate (out: Out<GraphExec>, graph: Graph, node: Opaque, log: Opaque, size: usize) => Request::Instantiate(out, graph);
    hipGraphInstantiateWithFlags (out: Out<GraphExec>, graph: Graph, flags: u64) => Request::Instantiate(out, graph);
    hipGraphInstantiateWithParams (out: Out<GraphExec>, graph: Graph, p: Opaque) => Request::Instantiate(out, graph);
    hipGraphUpload (executable: Opaque, s: Stream) => Request::Plain(GraphInstantiation, Some(s));
    hipGraphExecDestroy (executable: Opaque) => Request::Plain(GraphInstantiation, None);
    hipGraphExecUpdate (executable: GraphExec, graph: Graph, node: Opaque, result: Opaque) => Request::UpdateGraph(executable, graph);
    hipGraphExecKernelNodeSetParams (executable: GraphExec, node: u64, p: In<KernelNode>)
        => Request::UpdateNode(executable, node, NodeChange::HipKernel(p));
    hipGraphExecNodeSetParams (executable: GraphExec, node: u64, p: Opaque) => Request::UpdateNode(executable, node, NodeChange::Unknown);
    hipGraphExecChildGraphNodeSetParams (executable: GraphExec, node: u64, child: Opaque)
        => Request::UpdateNode(executable, node, NodeChange::Unknown);
    hipGraphNodeSetEnabled (executable: GraphExec, node: u64, is_enabled: u32)
        => Request::UpdateNode(executable, node, NodeChange::Enable(is_enabled != 0));
    hipStreamBeginCapture | hipStreamBeginCapture_spt (s: Stream, mode: u32) => Request::BeginCapture;
    hipStreamBeginCaptureToGraph (s: Stream, graph: Opaque, nodes: Opaque, edges: Opaque, n: usize, mode: u32) => Request::BeginCapture;
    hipStreamEndCapture | hipStreamEndCapture_spt (s: Stream, graph: Opaque) => Request::EndCapture(s);

    hipMemcpy | hipMemcpy_spt (to: u64, from: u64, n: u64, kind: u32) => copy(U(to), U(from), n, None);
    hipMemcpyAsync | hipMemcpyAsync_spt (to: u64, from: u64, n: u64, kind: u32, s: Stream)
        => copy(U(to), U(from), n, Some(s));
    hipMemcpyWithStream (to: u64, from: u64, n: u64, kind: u32, s: Stream)
        => Request::BlockingCopy(Copies::One { from: U(from), to: U(to), bytes: n }, s);
    hipMemcpyHtoD (to: u64, from: u64, n: u64) => copy(D(to), H(from), n, None);
    hipMemcpyHtoDAsync (to: u64, from: u64, n: u64, s: Stream) => copy(D(to), H(from), n, Some(s));
    hipMemcpyDtoH (to: u64, from: u64, n: u64) => copy(H(to), D(from), n, None);
    hipMemcpyDtoHAsync (to: u64, from: u64, n: u64, s: Stream) => copy(H(to), D(from), n, Some(s));
    hipMemcpyDtoD (to: u64, from: u64, n: u64) => copy(D(to), D(from), n, None);
    hipMemcpyDtoDAsync (to: u64, from: u64, n: u64, s: Stream) => copy(D(to), D(from), n, Some(s));
    hipMemcpyPeer (to: u64, a: u32, from: u64, b: u32, n: u64) => copy(D(to), D(from), n, None);
    hipMemcpyPeerAsync (to: u64, a: u32, from: u64, b: u32, n: u64, s: Stream)
        => copy(D(to), D(from), n, Some(s));
    hipMemcpyToSymbol | hipMemcpyToSymbol_spt (to: Opaque, from: u64, n: u64, at: u64, kind: u32)
        => copy(SYMBOL, U(from), n, None);
    hipMemcpyToSymbolAsync | hipMemcpyToSymbolAsync_spt (to: Opaque, from: u64, n: u64, at: u64, kind: u32, s: Stream)
        => copy(SYMBOL, U(from), n, Some(s));
    hipMemcpyFromSymbol | hipMemcpyFromSymbol_spt (to: u64, from: Opaque, n: u64, at: u64, kind: u32)
        => copy(U(to), SYMBOL, n, None);
    hipMemcpyFromSymbolAsync | hipMemcpyFromSymbolAsync_spt (to: u64, from: Opaque, n: u64, at: u64, kind: u32, s: Stream)
        => copy(U(to), SYMBOL, n, Some(s));
    hipMemcpyHtoA (to: Opaque, at: u64, from: u64, n: u64) => copy(A, H(from), n, None);
    hipMemcpyHtoAAsync (to: Opaque, at: u64, from: u64, n: u64, s: Stream) => copy(A, H(from), n, Some(s));
    hipMemcpyAtoH (to: u64, from: Opaque, at: u64, n: u64) => copy(H(to), A, n, None);
    hipMemcpyAtoHAsync (to: u64, from: Opaque, at: u64, n: u64, s: Stream) => copy(H(to), A, n, Some(s));
    hipMemcpyDtoA (to: Opaque, at: u64, from: u64, n: u64) => copy(A, D(from), n, None);
    hipMemcpyAtoD (to: u64, from: Opaque, at: u64, n: u64) => copy(D(to), A, n, None);
    hipMemcpyAtoA (to: Opaque, a: u64, from: Opaque, b: u64, n: u64) => copy(A, A, n, None);
    hipMemcpyToArray (to: Opaque, x: u64, y: u64, from: u64, n: u64, kind: u32) => copy(A, U(from), n, None);
    hipMemcpyFromArray | hipMemcpyFromArray_spt (to: u64, from: Opaque, x: u64, y: u64, n: u64, kind: u32)
        => copy(U(to), A, n, None);
    hipMemcpy2D | hipMemcpy2D_spt (to: u64, a: u64, from: u64, b: u64, w: u64, h: u64, kind: u32)
        => copy(U(to), U(from), volume([w, h]), None);
    hipMemcpy2DAsync | hipMemcpy2DAsync_spt (to: u64, a: u64, from: u64, b: u64, w: u64, h: u64, kind: u32, s: Stream)
        => copy(U(to), U(from), volume([w, h]), Some(s));
    hipMemcpy2DToArray | hipMemcpy2DToArray_spt (to: Opaque, x: u64, y: u64, from: u64, pitch: u64, w: u64, h: u64, kind: u32)
        => copy(A, U(from), volume([w, h]), None);
    hipMemcpy2DToArrayAsync | hipMemcpy2DToArrayAsync_spt (to: Opaque, x: u64, y: u64, from: u64, pitch: u64, w: u64, h: u64, kind: u32, s: Stream)
        => copy(A, U(from), volume([w, h]), Some(s));
    hipMemcpy2DFromArray | hipMemcpy2DFromArray_spt (to: u64, pitch: u64, from: Opaque, x: u64, y: u64, w: u64, h: u64, kind: u32)
        => copy(U(to), A, volume([w, h]), None);
    hipMemcpy2DFromArrayAsync | hipMemcpy2DFromArrayAsync_spt (to: u64, pitch: u64, from: Opaque, x: u64, y: u64, w: u64, h: u64, kind: u32, s: Stream)
        => copy(U(to), A, volume([w, h]), Some(s));
    hipMemcpy2DArrayToArray (to: Opaque, a: u64, b: u64, from: Opaque, c: u64, d: u64, w: u64, h: u64, kind: u32)
        => copy(A, A, volume([w, h]), None);
    hipMemcpyParam2D (c: Option<&Copy2D>) => Request::Copy(Copies::flat(hip, c), None);
    hipMemcpyParam2DAsync (c: Option<&Copy2D>, s: Stream) => Request::Copy(Copies::flat(hip, c), Some(s));
    hipDrvMemcpy2DUnaligned (c: Option<&Copy2D>) => Request::Copy(Copies::flat(hip, c), None);
    hipMemcpy3D | hipMemcpy3D_spt (c: Option<&PitchedCopy<()>>) => pitched(hip, c, None);
    hipMemcpy3DAsync | hipMemcpy3DAsync_spt (c: Option<&PitchedCopy<()>>, s: Stream) => pitched(hip, c, Some(s));
    hipMemcpy3DPeer (c: Option<&PitchedCopy<u32>>) => pitched(hip, c, None);
    hipMemcpy3DPeerAsync (c: Option<&PitchedCopy<u32>>, s: Stream) => pitched(hip, c, Some(s));
    hipDrvMemcpy3D (c: Solid) => solid(hip, c, None);
    hipDrvMemcpy3DAsync (c: Solid, s: Stream) => solid(hip, c, Some(s));
    hipMemcpyBatchAsync (to: List<u64>, from: List<u64>, sizes: List<u64>, count: Length, a: Opaque, b: Opaque, c: Opaque, d: Opaque, s: Stream)
        => Request::Copy(Copies::Batch { to, from, sizes, count }, Some(s));
    hipMemcpy3DBatchAsync (count: Length, list: List<BatchCopy3D>, a: Opaque, flags: u64, s: Stream)
        => Request::Copy(Copies::Batch3D(list, count), Some(s));

    hipMemset | hipMemset_spt (to: u64, v: u32, n: u64) => memset(to, [1, n, 1], None);
    hipMemsetAsync | hipMemsetAsync_spt (to: u64, v: u32, n: u64, s: Stream) => memset(to, [1, n, 1], Some(s));
    hipMemsetD8 (to: u64, v: u8, n: u64) => memset(to, [1, n, 1], None);
    hipMemsetD8Async (to: u64, v: u8, n: u64, s: Stream) => memset(to, [1, n, 1], Some(s));
    hipMemsetD16 (to: u64, v: u16, n: u64) => memset(to, [2, n, 1], None);
    hipMemsetD16Async (to: u64, v: u16, n: u64, s: Stream) => memset(to, [2, n, 1], Some(s));
    hipMemsetD32 (to: u64, v: u32, n: u64) => memset(to, [4, n, 1], None);
    hipMemsetD32Async (to: u64, v: u32, n: u64, s: Stream) => memset(to, [4, n, 1], Some(s));
    hipMemset2D | hipMemset2D_spt (to: u64, pitch: u64, v: u32, w: u64, h: u64) => memset(to, [1, w, h], None);
    hipMemset2DAsync | hipMemset2DAsync_spt (to: u64, pitch: u64, v: u32, w: u64, h: u64, s: Stream)
        => memset(to, [1, w, h], Some(s));
    hipMemsetD2D8 (to: u64, pitch: u64, v: u8, w: u64, h: u64) => memset(to, [1, w, h], None);
    hipMemsetD2D8Async (to: u64, pitch: u64, v: u8, w: u64, h: u64, s: Stream)
        => memset(to, [1, w, h], Some(s));
    hipMemsetD2D16 (to: u64, pitch: u64, v: u16, w: u64, h: u64) => memset(to, [2, w, h], None);
    hipMemsetD2D16Async (to: u64, pitch: u64, v: u16, w: u64, h: u64, s: Stream)
        => memset(to, [2, w, h], Some(s));
    hipMemsetD2D32 (to: u64, pitch: u64, v: u32, w: u64, h: u64) => memset(to, [4, w, h], None);
    hipMemsetD2D32Async (to: u64, pitch: u64, v: u32, w: u64, h: u64, s: Stream)
        => memset(to, [4, w, h], Some(s));
    hipMemset3D | hipMemset3D_spt (to: Pitched, v: u32, extent: Extent) => memset(to.address, extent.0, None);
    hipMemset3DAsync | hipMemset3DAsync_spt (to: Pitched, v: u32, extent: Extent, s: Stream)
        => memset(to.address, extent.0, Some(s));

    hipMalloc (out: Out<u64>, n: u64) => allocate(Space::Device, out, Size::Bytes(n), None);
    hipExtMallocWithFlags (out: Out<u64>, n: u64, flags: u32)
        => allocate(Space::Device, out, Size::Bytes(n), None);
    hipMallocManaged (out: Out<u64>, n: u64, flags: u32)
        => allocate(Space::Managed, out, Size::Bytes(n), None);
    hipMallocHost (out: Out<u64>, n: u64) => allocate(Space::Pinned, out, Size::Bytes(n), None);
    hipMemAllocHost (out: Out<u64>, n: u64) => allocate(Space::Pinned, out, Size::Bytes(n), None);
    hipHostMalloc (out: Out<u64>, n: u64, flags: u32) => allocate(Space::Pinned, out, Size::Bytes(n), None);
    hipHostAlloc (out: Out<u64>, n: u64, flags: u32) => allocate(Space::Pinned, out, Size::Bytes(n), None);
    hipMallocPitch (out: Out<u64>, pitch: Out<u64>, w: u64, h: u64)
        => allocate(Space::Device, out, Size::Rows(pitch, h), None);
    hipMemAllocPitch (out: Out<u64>, pitch: Out<u64>, w: u64, h: u64, element: u32)
        => allocate(Space::Device, out, Size::Rows(pitch, h), None);
    hipMalloc3D (out: Out<[u64; 2]>, e: Extent)
        => allocate(Space::Device, out.split().0, Size::Rows(out.split().1, volume([e.0[1], e.0[2]])), None);
    hipMallocAsync (out: Out<u64>, n: u64, s: Stream) => allocate(Space::Pool, out, Size::Bytes(n), Some(s));
    hipMallocFromPoolAsync (out: Out<u64>, n: u64, pool: Opaque, s: Stream)
        => allocate(Space::Pool, out, Size::Bytes(n), Some(s));
    hipMallocArray (out: Out<u64>, format: Option<&ChannelFormat>, w: u64, h: u64, flags: u32)
        => array(out, format, [w, h, 0], 1, flags);
    hipMalloc3DArray (out: Out<u64>, format: Option<&ChannelFormat>, extent: Extent, flags: u32)
        => array(out, format, extent.0, 1, flags);
    hipMallocMipmappedArray (out: Out<u64>, format: Option<&ChannelFormat>, extent: Extent, levels: u32, flags: u32)
        => array(out, format, extent.0, levels, flags);
    hipArrayCreate (out: Out<u64>, shape: Option<&ArrayShape2D>)
        => allocate(Space::Array, out, Size::Flat(shape), None);
    hipArray3DCreate (out: Out<u64>, shape: Option<&ArrayShape>)
        => allocate(Space::Array, out, Size::Levels(shape, 1), None);
    hipMipmappedArrayCreate (out: Out<u64>, shape: Option<&ArrayShape>, levels: u32)
        => allocate(Space::Array, out, Size::Levels(shape, levels), None);
    hipFree (address: u64) => free(Space::Device, address, None);
    hipFreeHost (address: u64) => free(Space::Pinned, address, None);
    hipHostFree (address: u64) => free(Space::Pinned, address, None);
    hipFreeArray (address: u64) => free(Space::Array, address, None);
    hipArrayDestroy (address: u64) => free(Space::Array, address, None);
    hipFreeMipmappedArray (address: u64) => free(Space::Array, address, None);
    hipMipmappedArrayDestroy (address: u64) => free(Space::Array, address, None);
    hipMemRelease (address: u64) => free(Space::Physical, address, None);
    hipFreeAsync (address: u64, s: Stream) => free(Space::Pool, address, Some(s));
    hipMemCreate (out: Out<u64>, n: u64, at: Option<&AllocationProperties>, flags: u64)
        => Request::Memory(Change::Create(out, n, at), None);
    hipMemRetainAllocationHandle (out: Out<u64>, address: u64) => Request::Memory(Change::Retain(out), None);
    hipMemMap (address: u64, bytes: u64, offset: u64, handle: u64, flags: u64)
        => Request::Memory(Change::Map { address, bytes, handle }, None);
    hipMemUnmap (address: u64, bytes: u64) => Request::Memory(Change::Unmap { address, bytes }, None);
    hipMemPrefetchAsync (at: u64, n: u64, device: u32, s: Stream) => Request::Prefetch(Prefetch::One(n), s);
    hipMemPrefetchAsync_v2 (at: u64, n: u64, location: u64, flags: u32, s: Stream)
        => Request::Prefetch(Prefetch::One(n), s);
    hipMemPrefetchBatchAsync
        (at: Opaque, sizes: List<u64>, count: Length, a: Opaque, b: Opaque, c: Opaque, flags: u64, s: Stream)
        => Request::Prefetch(Prefetch::Batch(sizes, count), s);
    hipMemDiscardAndPrefetchBatchAsync
        (at: Opaque, sizes: List<u64>, count: Length, a: Opaque, b: Opaque, c: Opaque, flags: u64, s: Stream)
        => Request::Prefetch(Prefetch::Batch(sizes, count), s);
    hipDrvMemDiscardAndPrefetchBatchAsync
        (at: Opaque, sizes: List<u64>, count: Length, a: Opaque, b: Opaque, c: Opaque, flags: u64, s: Stream)
        => Request::Prefetch(Prefetch::Batch(sizes, count), s);

    hipDeviceSynchronize () => Request::Wait(None);
    hipCtxSynchronize () => Request::Wait(None);
    hipExecutionCtxSynchronize (context: Opaque) => Request::Wait(None);
    hipStreamSynchronize | hipStreamSynchronize_spt (s: Stream) => Request::Wait(Some(s));
    hipEventSynchronize (event: Opaque) => Request::Wait(None);
    hipEventRecord | hipEventRecord_spt (event: Opaque, s: Stream) => Request::Plain(EventRecord, Some(s));
    hipEventRecordWithFlags (event: Opaque, s: Stream, flags: u32) => Request::Plain(EventRecord, Some(s));
    hipStreamWaitEvent | hipStreamWaitEvent_spt (s: Stream, event: Opaque, flags: u32) => Request::Plain(StreamWait, Some(s));
    hipStreamWaitValue32 (s: Stream, at: u64, value: u32, flags: u32, mask: u32) => Request::Plain(StreamWait, Some(s));
    hipStreamWaitValue64 (s: Stream, at: u64, value: u64, flags: u32, mask: u64) => Request::Plain(StreamWait, Some(s));
    hipStreamBatchMemOp (s: Stream, n: u32, list: Opaque, flags: u32) => Request::Plain(StreamWait, Some(s));
    hipWaitExternalSemaphoresAsync (a: Opaque, b: Opaque, n: u32, s: Stream) => Request::Plain(StreamWait, Some(s));
    hipLaunchHostFunc | hipLaunchHostFunc_spt (s: Stream, function: Opaque, data: Opaque) => Request::Plain(HostFunction, Some(s));
    hipStreamAddCallback | hipStreamAddCallback_spt (s: Stream, function: Opaque, data: Opaque, flags: u32)
        => Request::Plain(HostFunction, Some(s));

    hipModuleLoad (out: Opaque, path: Opaque) => Request::Plain(ModuleLoad, None);
    hipModuleLoadData (out: Opaque, image: Opaque) => Request::Plain(ModuleLoad, None);
    hipModuleLoadDataEx (out: Opaque, image: Opaque, n: u32, options: Opaque, values: Opaque) => Request::Plain(ModuleLoad, None);
    hipModuleLoadFatBinary (out: Opaque, image: Opaque) => Request::Plain(ModuleLoad, None);
    hipLibraryLoadData (out: Opaque, image: Opaque, a: Opaque, b: Opaque, m: u32, c: Opaque, d: Opaque, n: u32)
        => Request::Plain(ModuleLoad, None);
    hipLibraryLoadFromFile (out: Opaque, path: Opaque, a: Opaque, b: Opaque, m: u32, c: Opaque, d: Opaque, n: u32)
        => Request::Plain(ModuleLoad, None);
    hipModuleGetFunction (out: Out<Function>, module: Opaque, name: Name) => Request::FindKernel(out, name);
    hipProfilerStart () => Request::Profile(true);
    hipProfilerStop () => Request::Profile(false);

    hipModuleUnload (module: Opaque) => Request::Unload;
    hipLibraryUnload (library: Opaque) => Request::Unload;
    hipDeviceReset ()
        => hip.current_device().map_or(Request::Other, |device| Request::Context(Lifetime::Reset(device)));
}

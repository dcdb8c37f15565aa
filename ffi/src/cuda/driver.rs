//! Questions to the driver.

use super::events::EventFunctions;
use super::graphs::GraphFunctions;
use super::pools::PoolFunctions;
use crate::gpu::{DeviceInfo, Gpu, GraphShape, KernelResources, Node, PointerInfo, hex, text};
use crate::loader::Library;
use crate::types::{Array, ArrayShape, Context, Function, Graph, GraphExec, GreenContext, Pool, Stream};
use crate::{Failure, c_bytes, fetch, functions};
use std::ffi::{c_char, c_void};

functions!(Functions {
    fn cuDriverGetVersion(version: *mut u32);
    fn cuInit(flags: u32);
    fn cuDeviceGetCount(count: *mut u32);
    fn cuDeviceGetPCIBusId(address: *mut u8, length: i32, device: u32);
    fn cuDeviceGetName(name: *mut u8, length: i32, device: u32);
    fn cuDeviceGetUuid(uuid: *mut [u8; 16], device: u32);
    fn cuDeviceGetUuid_v2(uuid: *mut [u8; 16], device: u32);
    fn cuDeviceGetAttribute(value: *mut u32, attribute: u32, device: u32);
    fn cuDeviceTotalMem_v2(bytes: *mut u64, device: u32);
    fn cuDevicePrimaryCtxGetState(device: u32, flags: *mut u32, active: *mut u32);
    fn cuDevicePrimaryCtxRetain(context: *mut Context, device: u32);
    fn cuDevicePrimaryCtxRelease_v2(device: u32);
    fn cuCtxGetCurrent(context: *mut Context);
    fn cuCtxFromGreenCtx(context: *mut Context, green: GreenContext);
    fn cuCtxGetDevice(device: *mut u32);
    fn cuStreamIsCapturing(stream: Stream, status: *mut u32);
    fn cuStreamGetId(stream: Stream, id: *mut u64);
    fn cuStreamGetDevice(stream: Stream, device: *mut u32);
    fn cuKernelGetName(name: *mut *const c_char, kernel: Function);
    fn cuFuncGetName(name: *mut *const c_char, function: Function);
    fn cuFuncGetAttribute(value: *mut u32, attribute: u32, function: Function);
    fn cuPointerGetAttributes(count: u32, attributes: *const u32, values: *const *mut c_void, pointer: u64);
    fn cuArray3DGetDescriptor_v2(shape: *mut ArrayShape, array: Array);
});

/// The `CUdevice_attribute` of each figure in [`DeviceInfo::multiprocessors`].
const MULTIPROCESSOR_ATTRIBUTES: [u32; 6] = [16, 39, 106, 82, 81, 111];
/// Of `CUfunction_attribute`.
const STATIC_SHARED: u32 = 1;
const REGISTERS: u32 = 4;

/// One loaded copy of the driver.
pub struct Driver {
    queries: Functions,
    graphs: GraphFunctions,
    pools: PoolFunctions,
    pub events: EventFunctions,
}

impl Driver {
    pub fn new(library: &Library) -> Self {
        Self {
            queries: Functions::load(library),
            graphs: GraphFunctions::load(library),
            pools: PoolFunctions::load(library),
            events: EventFunctions::load(library),
        }
    }

    /// The newest CUDA that the driver supports, such as 13000.
    pub fn version(&self) -> Option<u32> {
        // SAFETY: the pointer is to a live value of the right type.
        fetch(|out| unsafe { self.queries.cuDriverGetVersion(out) }).ok()
    }

    fn is_primary_active(&self, device: u32) -> bool {
        // SAFETY: both pointers are to live values of the right type.
        fetch(|active| unsafe { self.queries.cuDevicePrimaryCtxGetState(device, &mut 0, active) })
            .is_ok_and(|active| active != 0)
    }
}

impl Gpu for Driver {
    fn count_devices(&self) -> Result<u32, Failure> {
        // SAFETY: the pointer is to a live value of the right type.
        fetch(|out| unsafe { self.queries.cuInit(0).and_then(|()| self.queries.cuDeviceGetCount(out)) })
    }

    fn device_info(&self, device: u32) -> DeviceInfo {
        let cu = &self.queries;
        // SAFETY: each pointer is to a live value of the right type and size.
        unsafe {
            let uuid =
                fetch(|out| cu.cuDeviceGetUuid_v2(out, device).or_else(|_| cu.cuDeviceGetUuid(out, device)));
            DeviceInfo {
                name: text(|out, length| cu.cuDeviceGetName(out, length, device)),
                arch: match [75, 76].map(|part| fetch(|out| cu.cuDeviceGetAttribute(out, part, device))) {
                    [Ok(major), Ok(minor)] => format!("sm_{major}{minor}").into(),
                    _ => Vec::new(),
                },
                uuid: uuid.map(hex).unwrap_or_default(),
                memory: fetch(|out| cu.cuDeviceTotalMem_v2(out, device)).unwrap_or(0),
                pci: text(|out, length| cu.cuDeviceGetPCIBusId(out, length, device)),
                driver: self
                    .version()
                    .map(|version| format!("CUDA {}.{}", version / 1000, version % 1000 / 10))
                    .unwrap_or_default(),
                multiprocessors: MULTIPROCESSOR_ATTRIBUTES.map(|attribute| {
                    fetch(|out| cu.cuDeviceGetAttribute(out, attribute, device)).unwrap_or(0)
                }),
            }
        }
    }

    fn primary_context(&self, device: u32) -> Option<Context> {
        if !self.is_primary_active(device) || self.queries.cuDevicePrimaryCtxRelease_v2.is_none() {
            return None;
        }
        // SAFETY: the pointer is to a live value, and the release undoes our own retain.
        unsafe {
            let context = fetch(|out| self.queries.cuDevicePrimaryCtxRetain(out, device)).ok()?;
            self.queries.cuDevicePrimaryCtxRelease_v2(device).ok().map(|()| context)
        }
    }

    fn context_of_green(&self, green: GreenContext) -> Option<Context> {
        // SAFETY: the handle is the program's, and the pointer is to a live value.
        fetch(|out| unsafe { self.queries.cuCtxFromGreenCtx(out, green) }).ok()
    }

    #[inline]
    fn knows_stream_ids(&self) -> bool {
        self.queries.cuStreamGetId.is_some()
    }

    fn knows_kernel_names(&self) -> bool {
        self.queries.cuFuncGetName.is_some() && self.queries.cuKernelGetName.is_some()
    }

    #[inline]
    fn current_context(&self) -> Option<Context> {
        // SAFETY: the pointer is to a live value of the right type.
        fetch(|out| unsafe { self.queries.cuCtxGetCurrent(out) }).ok().filter(|context| context.0 != 0)
    }

    #[inline]
    fn current_device(&self) -> Option<u32> {
        // SAFETY: the pointer is to a live value of the right type.
        fetch(|out| unsafe { self.queries.cuCtxGetDevice(out) }).ok()
    }

    #[inline]
    fn is_capturing(&self, stream: Stream) -> Option<bool> {
        // SAFETY: the stream is the program's, and the pointer is to a live value.
        fetch(|out| unsafe { self.queries.cuStreamIsCapturing(stream, out) }).ok().map(|status| status != 0)
    }

    /// Needs CUDA 12.0.
    #[inline]
    fn stream_id(&self, stream: Stream) -> Option<u64> {
        // SAFETY: the stream is the program's, and the pointer is to a live value.
        fetch(|out| unsafe { self.queries.cuStreamGetId(stream, out) }).ok()
    }

    /// Needs CUDA 12.8.
    #[inline]
    fn stream_device(&self, stream: Stream) -> Option<u32> {
        // SAFETY: the stream is the program's, and the pointer is to a live value.
        fetch(|out| unsafe { self.queries.cuStreamGetDevice(stream, out) }).ok()
    }

    /// The mangled name of a `CUkernel` or a `CUfunction`: a launch takes either. Needs CUDA 12.3.
    fn kernel_name(&self, function: Function) -> Option<Vec<u8>> {
        if function.0 == 0 {
            return None;
        }
        // SAFETY: the handle is the program's, and each function rejects the other's kind of
        // handle. The name lives as long as the module, and is copied at once.
        unsafe {
            let name = fetch(|out| {
                self.queries
                    .cuKernelGetName(out, function)
                    .or_else(|_| self.queries.cuFuncGetName(out, function))
            });
            name.ok().map(|name| c_bytes(name).to_vec())
        }
    }

    fn uses_device_runtime(&self, kernel: Function) -> bool {
        self.graphs.uses_device_runtime(kernel)
    }

    fn kernel_resources(&self, kernel: Function) -> Option<KernelResources> {
        let [registers, static_shared] = [REGISTERS, STATIC_SHARED].map(|attribute| {
            // SAFETY: the pointer is to a live value, and the function rejects a `CUkernel`.
            let ask =
                |function| fetch(|out| unsafe { self.queries.cuFuncGetAttribute(out, attribute, function) });
            self.graphs.with_function(kernel, ask).ok()
        });
        Some(KernelResources { registers: registers?, static_shared: static_shared? })
    }

    fn captured_node(&self, stream: Stream) -> Option<u64> {
        self.graphs.captured_node(stream)
    }

    fn node(&self, handle: u64) -> Option<Node> {
        self.graphs.node(handle)
    }

    fn node_handles(&self, graph: Graph) -> Vec<u64> {
        self.graphs.node_handles(graph)
    }

    fn graph_shape(&self, graph: Graph, nodes: &[Node], executable: GraphExec) -> GraphShape {
        self.graphs.shape(graph, nodes, executable)
    }

    fn pool_of(&self, pointer: u64) -> Option<Pool> {
        self.pools.pool_of(pointer)
    }

    fn reserved_bytes(&self, pool: Pool) -> Option<u64> {
        self.pools.reserved_bytes(pool)
    }

    fn free_memory(&self) -> Option<u64> {
        self.pools.free_memory()
    }

    fn pointer_info(&self, pointer: u64) -> Option<PointerInfo> {
        const TYPE_MANAGED_DEVICE: [u32; 3] = [2, 8, 9];
        let mut values = [0u32; 3];
        let outs = values.each_mut().map(|value| std::ptr::from_mut(value).cast());
        // SAFETY: each of the three attributes is at most 32 bits wide. `pointer` is only looked up.
        unsafe {
            self.queries.cuPointerGetAttributes(3, TYPE_MANAGED_DEVICE.as_ptr(), outs.as_ptr(), pointer)
        }
        .ok()?;
        Some(PointerInfo { kind: values[0], managed: values[1] != 0, device: values[2] })
    }

    fn array_shape(&self, array: Array) -> Option<ArrayShape> {
        // SAFETY: the array is the program's, and the pointer is to a live value.
        fetch(|out| unsafe { self.queries.cuArray3DGetDescriptor_v2(out, array) }).ok()
    }
}

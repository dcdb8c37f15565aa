//! Calls to the HIP runtime that leave the program's last error as it was.
//!
//! Before ROCm 7 every call overwrites that error. So ours are harmless before a call of the
//! program's and after one that succeeded, and must never follow one that failed. From ROCm 7 only
//! a failure overwrites it.

use super::tracer::Callback;
use super::{KernelNode, OLD_PROPERTIES, PROPERTIES, PointerAttributes};
use crate::cuda::graphs::node_type;
use crate::gpu::{DeviceInfo, Gpu, Node, NodeKind, PointerInfo, hex, listed, text, until_nul};
use crate::loader::Library;
use crate::types::{Array, ArrayShape, Context, Function, Graph, Stream, memory_type};
use crate::{Failure, c_bytes, fetch, functions};
use std::ffi::{CString, c_char};
use std::ptr::null_mut;

functions!(pub Functions {
    fn hipRuntimeGetVersion(version: *mut u32);
    fn hipGetLastError();
    fn hipPeekAtLastError();
    fn hipGetDeviceCount(count: *mut u32);
    fn hipGetDevice(device: *mut u32);
    fn hipSetDevice(device: u32);
    fn hipDeviceSynchronize();
    fn hipDeviceGetName(name: *mut u8, length: i32, device: u32);
    fn hipDeviceGetPCIBusId(address: *mut u8, length: i32, device: u32);
    fn hipDeviceGetUuid(uuid: *mut [u8; 16], device: u32);
    fn hipDeviceTotalMem(bytes: *mut u64, device: u32);
    fn hipMemGetInfo(free: *mut u64, total: *mut u64);
    fn hipGetDeviceProperties(properties: *mut u8, device: u32);
    fn hipGetDevicePropertiesR0600(properties: *mut u8, device: u32);
    fn hipStreamIsCapturing(stream: u64, status: *mut u32);
    fn hipPointerGetAttributes(attributes: *mut PointerAttributes, pointer: u64);
    fn hipArray3DGetDescriptor(shape: *mut ArrayShape, array: Array);
    fn hipThreadExchangeStreamCaptureMode(mode: *mut u32);
    fn hipStreamCreateWithFlags(stream: *mut u64, flags: u32);
    fn hipEventCreateWithFlags(event: *mut u64, flags: u32);
    fn hipEventRecord(event: u64, stream: u64);
    fn hipEventElapsedTime(milliseconds: *mut f32, from: u64, to: u64);
    fn hipHostRegister(start: usize, length: usize, flags: u32);
    fn hipHostGetDevicePointer(address: *mut u64, start: usize, flags: u32);
    fn hipStreamGetCaptureInfo_v2(stream: u64, status: *mut u32, id: *mut u64, graph: *mut u64, nodes: *mut *const u64, count: *mut usize);
    fn hipGraphGetNodes(graph: Graph, nodes: *mut u64, count: *mut usize);
    fn hipGraphNodeGetType(node: u64, kind: *mut u32);
    fn hipGraphKernelNodeGetParams(node: u64, parameters: *mut KernelNode);
    fn hipGraphChildGraphNodeGetGraph(node: u64, graph: *mut Graph);
    fn hipStreamWriteValue64(stream: u64, address: u64, value: u64, flags: u32);
});

/// Major and minor.
pub type Version = (u32, u32);

/// One loaded copy of the runtime.
pub struct Runtime {
    functions: Functions,
    /// `(0, 0)` if the runtime does not say.
    pub version: Version,
    stream_device: Option<unsafe extern "C" fn(stream: u64) -> i32>,
    kernel_name: Option<unsafe extern "C" fn(Function) -> *const c_char>,
    stub_name: Option<unsafe extern "C" fn(Function, stream: u64) -> *const c_char>,
    register_tracer: Option<unsafe extern "C" fn(Option<Callback>)>,
    function_name: Option<unsafe extern "C" fn(id: u32) -> *const c_char>,
    /// That of the runtime's own C++ library.
    demangle: Option<unsafe extern "C" fn(*const c_char, *mut c_char, *mut usize, *mut i32) -> *mut c_char>,
}

impl Runtime {
    pub fn new(library: &Library) -> Self {
        let functions = Functions::load(library);
        // SAFETY: the pointer is to a live value, and each signature is the header's.
        unsafe {
            let version = fetch(|out| functions.hipRuntimeGetVersion(out)).unwrap_or(0);
            Self {
                functions,
                version: (version / 10_000_000, version / 100_000 % 100),
                stream_device: library.function("hipGetStreamDeviceId\0"),
                kernel_name: library.function("hipKernelNameRef\0"),
                stub_name: library.function("hipKernelNameRefByPtr\0"),
                register_tracer: library.function("hipRegisterTracerCallback\0"),
                function_name: library.function("hipApiName\0"),
                demangle: library.function("__cxa_demangle\0"),
            }
        }
    }

    pub fn is_rocm_5(&self) -> bool {
        self.version.0 == 5
    }

    /// Makes a call, and takes back the error that it may leave.
    pub fn call<T>(&self, call: impl FnOnce(&Functions) -> Result<T, Failure>) -> Result<T, Failure> {
        // SAFETY: neither function takes an argument.
        unsafe {
            let was_clear = !self.keeps_errors() || self.functions.hipPeekAtLastError().is_ok();
            call(&self.functions).inspect_err(|failure| {
                if was_clear && matches!(failure, Failure::Code(..)) {
                    let _ = self.functions.hipGetLastError();
                }
            })
        }
    }

    /// The value that a call writes through its pointer.
    pub fn ask<T: Default>(&self, call: impl FnOnce(&Functions, *mut T) -> Result<(), Failure>) -> Option<T> {
        self.call(|hip| fetch(|out| call(hip, out))).ok()
    }

    /// The handle to give the runtime for `stream`. Before ROCm 6.2 the legacy stream is only null.
    pub fn handle(stream: u64) -> u64 {
        if stream == Stream::LEGACY.address() { 0 } else { stream }
    }

    /// Replaces the process's one tracer callback. False before ROCm 5.3.
    pub fn set_tracer(&self, callback: Option<Callback>) -> bool {
        // SAFETY: it only stores the pointer.
        self.register_tracer.map(|register| unsafe { register(callback) }).is_some()
    }

    /// The name of the function that the tracer callback knows by `id`.
    pub fn function_name(&self, id: u32) -> Option<Vec<u8>> {
        // SAFETY: it takes any number.
        name(unsafe { self.function_name?(id) })
    }

    /// The name as the runtime demangles it. `None` if it is not mangled.
    pub fn demangled(&self, name: &[u8]) -> Option<Vec<u8>> {
        let name = CString::new(name).ok().filter(|name| name.as_bytes().starts_with(b"_Z"))?;
        // SAFETY: the name is terminated. Given no buffer, the function returns null or one from malloc.
        unsafe {
            let text = self.demangle?(name.as_ptr(), null_mut(), null_mut(), &mut 0);
            let demangled = self::name(text);
            libc::free(text.cast());
            demangled
        }
    }

    fn arch(&self, device: u32) -> Option<Vec<u8>> {
        let mut words = [0u64; PROPERTIES.0 / 8];
        let properties = words.as_mut_ptr().cast();
        // SAFETY: the buffer is aligned, and large enough for either form.
        let (_, at) = unsafe {
            let new =
                self.call(|hip| hip.hipGetDevicePropertiesR0600(properties, device)).map(|()| PROPERTIES);
            new.or_else(|_| {
                self.call(|hip| hip.hipGetDeviceProperties(properties, device)).map(|()| OLD_PROPERTIES)
            })
        }
        .ok()?;
        Some(until_nul(&words.map(u64::to_ne_bytes).as_flattened()[at..][..256]))
    }
}

fn name(name: *const c_char) -> Option<Vec<u8>> {
    // SAFETY: the runtime gives null or a string that outlives this call.
    Some(unsafe { c_bytes(name) }.to_vec()).filter(|name| !name.is_empty())
}

/// HIP has one context for each device.
impl Gpu for Runtime {
    fn count_devices(&self) -> Result<u32, Failure> {
        // SAFETY: the pointer is to a live value of the right type.
        self.call(|hip| fetch(|out| unsafe { hip.hipGetDeviceCount(out) }))
    }

    fn device_info(&self, device: u32) -> DeviceInfo {
        // SAFETY: each pointer is to a live value of the right type and size.
        unsafe {
            DeviceInfo {
                name: text(|out, length| self.call(|hip| hip.hipDeviceGetName(out, length, device))),
                arch: self.arch(device).unwrap_or_default(),
                uuid: self.ask(|hip, out| hip.hipDeviceGetUuid(out, device)).map(hex).unwrap_or_default(),
                memory: self.ask(|hip, out| hip.hipDeviceTotalMem(out, device)).unwrap_or(0),
                pci: text(|out, length| self.call(|hip| hip.hipDeviceGetPCIBusId(out, length, device))),
                driver: match self.version {
                    (0, _) => String::new(),
                    (major, minor) => format!("HIP {major}.{minor}"),
                },
                multiprocessors: [0; 6],
            }
        }
    }

    fn current_device(&self) -> Option<u32> {
        // SAFETY: the pointer is to a live value of the right type.
        self.ask(|hip, out| unsafe { hip.hipGetDevice(out) })
    }

    fn current_context(&self) -> Option<Context> {
        self.primary_context(self.current_device()?)
    }

    fn primary_context(&self, device: u32) -> Option<Context> {
        Some(Context(device as usize + 1))
    }

    fn is_capturing(&self, stream: Stream) -> Option<bool> {
        // SAFETY: the stream is the program's, and the pointer is to a live value.
        self.ask(|hip, out| unsafe { hip.hipStreamIsCapturing(Self::handle(stream.address()), out) })
            .map(|status| status != 0)
    }

    fn stream_device(&self, stream: Stream) -> Option<u32> {
        // A default stream is the current device's. Asking for it would need a running runtime.
        if stream == Stream::LEGACY || stream == Stream::PER_THREAD {
            return None;
        }
        // SAFETY: the stream is the program's.
        unsafe { self.stream_device?(stream.address()) }.try_into().ok()
    }

    fn knows_kernel_names(&self) -> bool {
        self.kernel_name.is_some()
    }

    fn kernel_name(&self, function: Function) -> Option<Vec<u8>> {
        // SAFETY: the handle is the one that the program is launching, and may be null.
        name(unsafe { self.kernel_name?(function) })
    }

    fn stub_name(&self, function: Function) -> Option<Vec<u8>> {
        // SAFETY: the address is only looked up.
        name(unsafe { self.stub_name?(function, 0) })
    }

    /// The runtime itself tells the two kinds of handle apart in this way.
    fn is_stub(&self, function: Function) -> bool {
        self.stub_name.is_none() || self.stub_name(function).is_some()
    }

    fn captured_node(&self, stream: Stream) -> Option<u64> {
        let (stream, mut nodes) = (Self::handle(stream.address()), std::ptr::null());
        // SAFETY: the pointers are to live values. The runtime's list stays until the next call on the stream.
        unsafe {
            let count = self.ask(|hip, count| {
                hip.hipStreamGetCaptureInfo_v2(stream, &mut 0, &mut 0, &mut 0, &mut nodes, count)
            })?;
            if count == 1 { nodes.as_ref().copied() } else { None }
        }
    }

    fn node(&self, handle: u64) -> Option<Node> {
        // ROCm 5 has numbered the kinds of node in two ways.
        if self.version.0 < 6 {
            return None;
        }
        // SAFETY: the handle has come from the runtime, and the pointers are to live values.
        let kind = unsafe {
            match self.ask(|hip, out| hip.hipGraphNodeGetType(handle, out))? {
                node_type::KERNEL => {
                    let launch = self.ask(|hip, out| hip.hipGraphKernelNodeGetParams(handle, out));
                    NodeKind::Kernel(launch.unwrap_or_default().function)
                }
                node_type::MEMCPY | node_type::MEMSET => NodeKind::Transfer,
                node_type::GRAPH => {
                    NodeKind::Child(self.ask(|hip, out| hip.hipGraphChildGraphNodeGetGraph(handle, out))?)
                }
                _ => NodeKind::Other,
            }
        };
        Some(Node { handle, kind })
    }

    fn node_handles(&self, graph: Graph) -> Vec<u64> {
        // SAFETY: the graph is the program's or comes from the runtime, and `listed` gives room for its nodes.
        listed(|nodes, count| self.call(|hip| unsafe { hip.hipGraphGetNodes(graph, nodes, count) }))
    }

    fn keeps_errors(&self) -> bool {
        self.version.0 >= 7
    }

    fn free_memory(&self) -> Option<u64> {
        if !self.keeps_errors() {
            return None;
        }
        // SAFETY: both pointers are to live values.
        self.ask(|hip, out| unsafe { hip.hipMemGetInfo(out, &mut 0) })
    }

    fn pointer_info(&self, pointer: u64) -> Option<PointerInfo> {
        if pointer == 0 {
            return None;
        }
        // SAFETY: the first pointer is to a live value, and the second is only looked up.
        match self.call(|hip| fetch(|out| unsafe { hip.hipPointerGetAttributes(out, pointer) })) {
            Ok(attributes) => Some(PointerInfo {
                kind: self.memory_type(attributes.kind),
                managed: attributes.managed != 0,
                device: attributes.device,
            }),
            // ROCm 5 rejects memory that it has never seen.
            Err(Failure::Code(_, 1)) => Some(PointerInfo { kind: 0, managed: false, device: 0 }),
            Err(_) => None,
        }
    }

    fn array_shape(&self, array: Array) -> Option<ArrayShape> {
        // SAFETY: the array is the program's, and the pointer is to a live value.
        self.ask(|hip, out| unsafe { hip.hipArray3DGetDescriptor(out, array) })
    }

    fn memory_type(&self, declared: u32) -> u32 {
        match (self.is_rocm_5(), declared) {
            (true, 0) | (false, 1) => memory_type::HOST,
            (true, 1) | (false, 2) => memory_type::DEVICE,
            (true, 2) | (false, 10) => memory_type::ARRAY,
            _ => 0,
        }
    }
}

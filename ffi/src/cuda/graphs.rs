//! What a graph or a kernel may do that no call of the host shows.

use crate::gpu::{GraphShape, Node, NodeKind, listed};
use crate::types::{Function, Graph, GraphExec, Stream};
use crate::{Failure, fetch, functions};
use std::collections::HashSet;
use std::ffi::{CStr, c_char};

/// `CUgraphNodeType`. From ROCm 6 on, HIP has the same numbers for the first four.
pub mod node_type {
    pub const KERNEL: u32 = 0;
    pub const MEMCPY: u32 = 1;
    pub const MEMSET: u32 = 2;
    pub const GRAPH: u32 = 4;
    pub const CONDITIONAL: u32 = 13;
    pub const MEMCPY_BATCH: u32 = 14;
    pub const FABRIC_BATCH: u32 = 18;
}

/// `CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH`
pub const DEVICE_LAUNCH: u64 = 4;
/// The linker leaves this variable of libcudadevrt in a module only if some kernel there launches others.
const DEVICE_RUNTIME: &CStr = c"__CNPRT_VERSION_NUMBER__";

/// `CUDA_KERNEL_NODE_PARAMS_v2`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct KernelNode {
    pub function: Function,
    _launch: [u64; 6],
    pub kernel: Function,
    _context: usize,
}

impl KernelNode {
    /// Whichever of the two is given.
    pub fn handle(self) -> Function {
        if self.function.0 == 0 { self.kernel } else { self.function }
    }
}

functions!(pub GraphFunctions {
    fn cuGraphExecGetFlags(graph: GraphExec, flags: *mut u64);
    fn cuGraphGetNodes(graph: Graph, nodes: *mut u64, count: *mut usize);
    fn cuGraphGetRootNodes(graph: Graph, nodes: *mut u64, count: *mut usize);
    fn cuGraphNodeGetType(node: usize, kind: *mut u32);
    fn cuGraphKernelNodeGetParams_v2(node: usize, parameters: *mut KernelNode);
    fn cuGraphChildGraphNodeGetGraph(node: usize, graph: *mut Graph);
    fn cuStreamGetCaptureInfo_v2(stream: Stream, status: *mut u32, id: usize, graph: usize, nodes: *mut usize, count: *mut usize);
    fn cuStreamGetCaptureInfo_v3(stream: Stream, status: *mut u32, id: usize, graph: usize, nodes: *mut usize, edges: *mut usize, count: *mut usize);
    fn cuKernelGetFunction(function: *mut Function, kernel: Function);
    fn cuFuncGetModule(module: *mut usize, function: Function);
    fn cuModuleGetGlobal_v2(address: *mut u64, size: *mut usize, module: usize, name: *const c_char);
});

impl GraphFunctions {
    /// Asks a question that takes a `CUfunction`. `kernel` is one, or a `CUkernel`, and the driver has accepted it.
    pub(super) fn with_function<T>(
        &self,
        kernel: Function,
        ask: impl Fn(Function) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        // SAFETY: the pointer is to a live value, and the function rejects the other kind of handle.
        ask(kernel).or_else(|_| ask(fetch(|out| unsafe { self.cuKernelGetFunction(out, kernel) })?))
    }

    pub(super) fn uses_device_runtime(&self, kernel: Function) -> bool {
        // SAFETY: the pointers are to live values, and each function rejects the other kind of handle.
        unsafe {
            let module =
                self.with_function(kernel, |function| fetch(|out| self.cuFuncGetModule(out, function)));
            module.is_ok_and(|module| {
                self.cuModuleGetGlobal_v2(&mut 0, &mut 0, module, DEVICE_RUNTIME.as_ptr()).is_ok()
            })
        }
    }

    /// The capture's next node would depend on this one alone.
    pub(super) fn captured_node(&self, stream: Stream) -> Option<u64> {
        let mut nodes = 0;
        let mut count = 0;
        // SAFETY: the pointers are to live values. The driver's list stays until the next call on the stream.
        unsafe {
            self.cuStreamGetCaptureInfo_v3(stream, &mut 0, 0, 0, &mut nodes, &mut 0, &mut count)
                .or_else(|_| self.cuStreamGetCaptureInfo_v2(stream, &mut 0, 0, 0, &mut nodes, &mut count))
                .ok()?;
            if count == 1 && nodes != 0 { Some(*(nodes as *const u64)) } else { None }
        }
    }

    /// `handle` has come from the driver.
    pub(super) fn node(&self, handle: u64) -> Option<Node> {
        let node = handle as usize;
        // SAFETY: the pointers are to live values.
        let kind = unsafe {
            match fetch(|out| self.cuGraphNodeGetType(node, out)).ok()? {
                node_type::KERNEL => {
                    let launch = fetch(|out| self.cuGraphKernelNodeGetParams_v2(node, out));
                    NodeKind::Kernel(launch.unwrap_or_default().handle())
                }
                node_type::MEMCPY | node_type::MEMSET | node_type::MEMCPY_BATCH | node_type::FABRIC_BATCH => {
                    NodeKind::Transfer
                }
                node_type::GRAPH => {
                    NodeKind::Child(fetch(|out| self.cuGraphChildGraphNodeGetGraph(node, out)).ok()?)
                }
                node_type::CONDITIONAL => NodeKind::Conditional,
                _ => NodeKind::Other,
            }
        };
        Some(Node { handle, kind })
    }

    pub(super) fn node_handles(&self, graph: Graph) -> Vec<u64> {
        // SAFETY: the graph is the program's or comes from the driver, and `listed` gives room for its nodes.
        listed(|nodes, count| unsafe { self.cuGraphGetNodes(graph, nodes, count) })
    }

    /// `executable` has just been instantiated from `graph`, which has these `nodes`.
    pub(super) fn shape(&self, graph: Graph, nodes: &[Node], executable: GraphExec) -> GraphShape {
        let mut shape = GraphShape::default();
        let mut kernels = HashSet::new();
        for node in nodes {
            shape.has_work |= node.is_work();
            match node.kind {
                NodeKind::Conditional => shape.has_conditional_nodes = true,
                NodeKind::Kernel(kernel) if kernel.0 != 0 => _ = kernels.insert(kernel),
                _ => {}
            }
        }
        // SAFETY: the handles are the program's. The pointers are to live values, and `listed` gives room.
        unsafe {
            let roots = listed(|nodes, count| self.cuGraphGetRootNodes(graph, nodes, count));
            let is_work = |&root: &u64| self.node(root).is_some_and(|root| root.is_work());
            shape.starts_with_work = !roots.is_empty() && roots.iter().all(is_work);
            let flags = fetch(|out| self.cuGraphExecGetFlags(executable, out)).unwrap_or(0);
            shape.is_for_device_launch = flags & DEVICE_LAUNCH != 0;
        }
        shape.uses_device_runtime = kernels.into_iter().any(|kernel| self.uses_device_runtime(kernel));
        shape
    }
}

//! What a graph or a kernel may do that no call of the host shows.

use crate::gpu::GraphShape;
use crate::types::{Function, Graph, GraphExec};
use crate::{Failure, fetch, functions};
use std::collections::HashSet;
use std::ffi::{CStr, c_char};

/// `CUgraphNodeType`
pub mod node_type {
    pub const KERNEL: u32 = 0;
    pub const MEMCPY: u32 = 1;
    pub const MEMSET: u32 = 2;
    pub const GRAPH: u32 = 4;
    pub const CONDITIONAL: u32 = 13;
}

/// `CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH`
pub const DEVICE_LAUNCH: u64 = 4;
/// The linker leaves this variable of libcudadevrt in a module only if some kernel there launches others.
const DEVICE_RUNTIME: &CStr = c"__CNPRT_VERSION_NUMBER__";

/// `CUDA_KERNEL_NODE_PARAMS_v2`
#[derive(Default)]
#[repr(C)]
pub struct KernelNode {
    pub function: Function,
    _launch: [u64; 6],
    pub kernel: Function,
    _context: usize,
}

functions!(pub GraphFunctions {
    fn cuGraphExecGetFlags(graph: GraphExec, flags: *mut u64);
    fn cuGraphGetNodes(graph: Graph, nodes: *mut usize, count: *mut usize);
    fn cuGraphGetRootNodes(graph: Graph, nodes: *mut usize, count: *mut usize);
    fn cuGraphNodeGetType(node: usize, kind: *mut u32);
    fn cuGraphKernelNodeGetParams_v2(node: usize, parameters: *mut KernelNode);
    fn cuGraphChildGraphNodeGetGraph(node: usize, graph: *mut Graph);
    fn cuKernelGetFunction(function: *mut Function, kernel: Function);
    fn cuFuncGetModule(module: *mut usize, function: Function);
    fn cuModuleGetGlobal_v2(address: *mut u64, size: *mut usize, module: usize, name: *const c_char);
});

impl GraphFunctions {
    /// `kernel` is a `CUfunction` or a `CUkernel` that the driver has accepted.
    pub(super) fn uses_device_runtime(&self, kernel: Function) -> bool {
        // SAFETY: the pointers are to live values, and each function rejects the other kind of handle.
        unsafe {
            let module = fetch(|out| self.cuFuncGetModule(out, kernel)).or_else(|_| {
                let function = fetch(|out| self.cuKernelGetFunction(out, kernel))?;
                fetch(|out| self.cuFuncGetModule(out, function))
            });
            module.is_ok_and(|module| {
                self.cuModuleGetGlobal_v2(&mut 0, &mut 0, module, DEVICE_RUNTIME.as_ptr()).is_ok()
            })
        }
    }

    /// Each node that `list` gives, with its type.
    fn nodes(&self, list: impl Fn(*mut usize, *mut usize) -> Result<(), Failure>) -> Vec<(usize, u32)> {
        let mut count = fetch(|count| list(std::ptr::null_mut(), count)).unwrap_or(0);
        let mut nodes = vec![0; count];
        if count == 0 || list(nodes.as_mut_ptr(), &mut count).is_err() {
            return Vec::new();
        }
        // SAFETY: the driver has just given the node, and the pointer is to a live value.
        let typed = |node| Some((node, fetch(|out| unsafe { self.cuGraphNodeGetType(node, out) }).ok()?));
        nodes.into_iter().take(count).filter_map(typed).collect()
    }

    /// `executable` has just been instantiated from `graph`.
    pub(super) fn shape(&self, graph: Graph, executable: GraphExec) -> GraphShape {
        let is_work = |kind| matches!(kind, node_type::KERNEL | node_type::MEMCPY | node_type::MEMSET);
        let mut shape = GraphShape::default();
        let mut kernels = HashSet::new();
        let mut graphs = vec![graph];
        // SAFETY: the handles are the program's or come from the driver. The pointers are to live values,
        // and `nodes` gives room for as many as it says.
        unsafe {
            while let Some(graph) = graphs.pop() {
                for (node, kind) in self.nodes(|nodes, count| self.cuGraphGetNodes(graph, nodes, count)) {
                    shape.has_work |= is_work(kind);
                    shape.has_conditional_nodes |= kind == node_type::CONDITIONAL;
                    if kind == node_type::GRAPH {
                        graphs.extend(fetch(|out| self.cuGraphChildGraphNodeGetGraph(node, out)));
                    } else if kind == node_type::KERNEL
                        && let Ok(node) = fetch(|out| self.cuGraphKernelNodeGetParams_v2(node, out))
                    {
                        kernels.insert(if node.function.0 == 0 { node.kernel } else { node.function });
                    }
                }
            }
            let roots = self.nodes(|nodes, count| self.cuGraphGetRootNodes(graph, nodes, count));
            shape.starts_with_work = !roots.is_empty() && roots.iter().all(|&(_, kind)| is_work(kind));
            let flags = fetch(|out| self.cuGraphExecGetFlags(executable, out)).unwrap_or(0);
            shape.is_for_device_launch = flags & DEVICE_LAUNCH != 0;
        }
        shape.uses_device_runtime = kernels.into_iter().any(|kernel| self.uses_device_runtime(kernel));
        shape
    }
}

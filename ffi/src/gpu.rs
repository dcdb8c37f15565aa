//! The questions that can be put to either vendor's library.
//!
//! These methods are safe because a handle cannot be made up: it is one that the program is
//! passing to the library itself, in the call being traced.

use crate::types::{Array, ArrayShape, Context, Function, Graph, GraphExec, GreenContext, Pool, Stream};
use crate::{Failure, fetch};
use std::collections::VecDeque;

/// The same code in CUDA and HIP.
pub const ERROR_NO_DEVICE: u32 = 100;
pub const ERROR_ILLEGAL_STATE: u32 = 401;
pub const ERROR_NOT_READY: u32 = 600;
pub const CAPTURE_MODE_RELAXED: u32 = 2;
pub const REGISTER_MAPPED: u32 = 2;
pub const STREAM_NON_BLOCKING: u32 = 1;

/// What the library says of a device. A part that it does not give is empty or 0.
pub struct DeviceInfo {
    pub name: Vec<u8>,
    pub arch: Vec<u8>,
    pub uuid: String,
    pub memory: u64,
    /// Such as `0000:3b:00.0`.
    pub pci: Vec<u8>,
    /// Such as `CUDA 13.0`.
    pub driver: String,
    /// How many SMs it has; the threads, blocks, registers and bytes of shared memory of each; and the shared
    /// memory that is reserved for a block.
    pub multiprocessors: [u32; 6],
}

/// What the compiler gave a kernel.
pub struct KernelResources {
    /// For each thread.
    pub registers: u32,
    pub static_shared: u32,
}

/// What the library knows of an address.
pub struct PointerInfo {
    /// A [`crate::types::memory_type`], or 0 for memory that the library has never seen.
    pub kind: u32,
    pub managed: bool,
    pub device: u32,
}

/// What a graph is made of, as far as that decides how its work can be seen.
#[derive(Clone, Copy, Default)]
pub struct GraphShape {
    pub has_conditional_nodes: bool,
    /// It has a kernel, a copy or a memset outside the bodies of those.
    pub has_work: bool,
    /// Every root is such a node.
    pub starts_with_work: bool,
    pub is_for_device_launch: bool,
    /// One of its kernels may launch others.
    pub uses_device_runtime: bool,
}

/// A node of a graph.
#[derive(Clone, Copy)]
pub struct Node {
    pub handle: u64,
    pub kind: NodeKind,
}

#[derive(Clone, Copy)]
pub enum NodeKind {
    Kernel(Function),
    /// A copy or a memset.
    Transfer,
    Child(Graph),
    Conditional,
    Other,
}

impl Node {
    pub fn is_work(&self) -> bool {
        matches!(self.kind, NodeKind::Kernel(_) | NodeKind::Transfer)
    }
}

/// The defaults are for what only one vendor has.
pub trait Gpu {
    /// Starts the library, and counts its devices or gives its error code.
    fn count_devices(&self) -> Result<u32, Failure>;
    fn device_info(&self, device: u32) -> DeviceInfo;
    fn current_device(&self) -> Option<u32>;
    fn current_context(&self) -> Option<Context>;
    /// The device's primary context, if it is active. This never creates one.
    fn primary_context(&self, device: u32) -> Option<Context>;
    fn context_of_green(&self, _: GreenContext) -> Option<Context> {
        None
    }
    /// `None` if the library rejects the stream.
    fn is_capturing(&self, stream: Stream) -> Option<bool>;
    /// Not for a capturing stream, whose capture it may invalidate.
    fn stream_device(&self, stream: Stream) -> Option<u32>;
    fn knows_stream_ids(&self) -> bool {
        false
    }
    /// Not for a capturing stream either.
    fn stream_id(&self, _: Stream) -> Option<u64> {
        None
    }
    fn knows_kernel_names(&self) -> bool;
    /// The mangled name.
    fn kernel_name(&self, function: Function) -> Option<Vec<u8>>;
    /// The same, of a kernel that is known by the address of its host function.
    fn stub_name(&self, _: Function) -> Option<Vec<u8>> {
        None
    }
    /// Whether the kernel of a graph's node is known by such an address.
    fn is_stub(&self, _: Function) -> bool {
        false
    }
    /// Whether some kernel in the module of `kernel`, which has been launched, launches others.
    fn uses_device_runtime(&self, _kernel: Function) -> bool {
        false
    }
    /// For a kernel that has been launched.
    fn kernel_resources(&self, _kernel: Function) -> Option<KernelResources> {
        None
    }
    /// The node that a call has just added to the capture of `stream`.
    fn captured_node(&self, stream: Stream) -> Option<u64>;
    fn node(&self, handle: u64) -> Option<Node>;
    fn node_handles(&self, graph: Graph) -> Vec<u64>;
    /// In the order in which they were added, and then those of each child graph.
    fn nodes(&self, graph: Graph) -> Vec<Node> {
        let mut all = Vec::new();
        let mut graphs = VecDeque::from([graph]);
        while let Some(graph) = graphs.pop_front() {
            for node in self.node_handles(graph).into_iter().filter_map(|handle| self.node(handle)) {
                if let NodeKind::Child(child) = node.kind {
                    graphs.push_back(child);
                }
                all.push(node);
            }
        }
        all
    }
    /// The executable graph has just been instantiated from the graph, which has these nodes.
    fn graph_shape(&self, _: Graph, _: &[Node], _: GraphExec) -> GraphShape {
        GraphShape::default()
    }
    /// The stream-ordered pool that an address was allocated from.
    fn pool_of(&self, _pointer: u64) -> Option<Pool> {
        None
    }
    /// How much of the device a pool holds, in use or not. The pool must not have been destroyed.
    fn reserved_bytes(&self, _: Pool) -> Option<u64> {
        None
    }
    /// Whether a question may follow a call of the program's that failed, and leave it its error.
    fn keeps_errors(&self) -> bool {
        true
    }
    /// How much memory the current device has free. It may be asked after a call that failed.
    fn free_memory(&self) -> Option<u64>;
    fn pointer_info(&self, pointer: u64) -> Option<PointerInfo>;
    fn array_shape(&self, array: Array) -> Option<ArrayShape>;
    /// Translates the memory type in a copy's description to a [`crate::types::memory_type`].
    fn memory_type(&self, declared: u32) -> u32 {
        declared
    }
}

/// The handles that `list` gives. It is asked for their number first, and then given room for them.
pub(crate) fn listed<N: Copy + Default + TryInto<usize>>(
    list: impl Fn(*mut u64, *mut N) -> Result<(), Failure>,
) -> Vec<u64> {
    let length = |count: N| count.try_into().unwrap_or(0);
    let mut count = fetch(|count| list(std::ptr::null_mut(), count)).unwrap_or_default();
    let mut handles = vec![0; length(count)];
    if handles.is_empty() || list(handles.as_mut_ptr(), &mut count).is_err() {
        return Vec::new();
    }
    handles.truncate(length(count));
    handles
}

/// The C string that `fill` writes into a buffer of the length that it is given.
pub(crate) fn text(fill: impl FnOnce(*mut u8, i32) -> Result<(), Failure>) -> Vec<u8> {
    let mut buffer = [0; 256];
    fill(buffer.as_mut_ptr(), buffer.len() as i32).map(|()| until_nul(&buffer)).unwrap_or_default()
}

pub(crate) fn until_nul(bytes: &[u8]) -> Vec<u8> {
    bytes.iter().copied().take_while(|&byte| byte != 0).collect()
}

pub(crate) fn hex(uuid: [u8; 16]) -> String {
    format!("{:032x}", u128::from_be_bytes(uuid))
}

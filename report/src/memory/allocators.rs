//! Tells from its stack whether an allocation is a block for a caching allocator.
//!
//! The line that made such an allocator grow is seldom the one that holds the memory.

use crate::metadata::{Metadata, ProcessInfo};
use crate::sources::{CallStack, has_kernels};
use gputrace_trace::record::{FrameKind, Space};
use gputrace_trace::units::{FrameId, StackId};

/// How many frames are looked at. An allocator is close to the driver.
const DEPTH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::IntoStaticStr)]
pub enum Allocator {
    PyTorch,
    #[strum(serialize = "XLA")]
    Xla,
    CuPy,
    #[strum(serialize = "RMM")]
    Rmm,
    #[strum(serialize = "CUB")]
    Cub,
    TensorFlow,
    #[strum(serialize = "ONNX Runtime")]
    OnnxRuntime,
}

/// Parts of the paths of their modules and Python files.
const PATHS: [(&str, Allocator); 12] = [
    ("/libc10_cuda.so", Allocator::PyTorch),
    ("/libc10_hip.so", Allocator::PyTorch),
    ("/jax_plugins/", Allocator::Xla),
    ("/jaxlib/", Allocator::Xla),
    ("/jax/_src/", Allocator::Xla),
    ("/torch_xla/", Allocator::Xla),
    ("/cupy/cuda/memory.", Allocator::CuPy),
    ("/librmm", Allocator::Rmm),
    ("/rmm/pylibrmm/", Allocator::Rmm),
    ("/rmm/_lib/", Allocator::Rmm),
    ("/libtensorflow", Allocator::TensorFlow),
    ("/libonnxruntime", Allocator::OnnxRuntime),
];
/// Those that are compiled into the program, and known by their functions.
const FUNCTIONS: [(&str, Allocator); 4] = [
    ("pool_memory_resource<", Allocator::Rmm),
    ("pool_memory_resource::", Allocator::Rmm),
    ("arena_memory_resource", Allocator::Rmm),
    ("CachingDeviceAllocator::", Allocator::Cub),
];

impl Allocator {
    /// By the modules on the stack, which are known as soon as the call is.
    pub fn of(metadata: &Metadata, process: &ProcessInfo, stack: StackId, space: Space) -> Option<Self> {
        let stack = process.stacks.get(&stack)?;
        let chain = |innermost: FrameId| {
            std::iter::successors(process.frames.get(&innermost), |frame| process.frames.get(&frame.parent))
        };
        let mut is_in_library = false;
        for frame in chain(stack.inner).take(DEPTH).chain(chain(stack.outer).take(1)) {
            let path = metadata.text(frame.file);
            is_in_library |= has_kernels(&path);
            let found = match PATHS.iter().find(|(part, _)| path.contains(part)) {
                Some(&(_, allocator)) => allocator,
                // Its cache of pinned memory is apart from the allocator's library.
                None if space == Space::Pinned && path.contains("/libtorch_") && !is_in_library => {
                    Self::PyTorch
                }
                None if frame.kind == FrameKind::Operator => Self::Xla,
                None => continue,
            };
            // PyTorch may have NCCL allocate its blocks. With a stream-ordered pool, only RMM keeps a cache on top.
            let is_own =
                (is_in_library && found != Self::PyTorch) || (space == Space::Pool && found != Self::Rmm);
            return if is_own { None } else { Some(found) };
        }
        None
    }

    /// By the functions on the stack, whose names may come only at the end of a trace.
    pub fn among(stack: &CallStack) -> Option<Self> {
        let has = |part| stack.frames.iter().any(|frame| frame.function.contains(part));
        FUNCTIONS.iter().find(|(part, _)| has(part)).map(|&(_, allocator)| allocator)
    }
}

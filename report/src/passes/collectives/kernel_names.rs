//! Tells communication kernels by their names.

/// Parts of the names of all-reduce kernels: vLLM's, TensorRT-LLM's, and those of PyTorch's symmetric memory.
const ALL_REDUCE: [&str; 5] = [
    "cross_device_reduce_",
    "ShotAllReduceKernel",
    "one_shot_all_reduce",
    "two_shot_all_reduce",
    "multimem_all_reduce",
];
/// The same for NCCL and RCCL, and for NVSHMEM.
const NCCL: [&str; 5] = ["ncclDevKernel", "ncclKernel", "ncclSym", "rccl_main_kernel", "mscclKernel"];
const NVSHMEM: [&str; 2] = ["nvshmemi_", "_on_stream_kernel"];
/// RCCL has one `Generic` kernel for all its functions. Ranks that run equally many of those run the same ones.
const ENDS_TOGETHER: [&str; 6] =
    ["AllReduce", "AllGather", "ReduceScatter", "Kernel_Generic", "barrier_on_stream", "sync_on_stream"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Communication {
    /// It ends on all ranks together.
    Synchronizing,
    Other,
}

impl Communication {
    pub fn of(kernel: &[u8]) -> Option<Self> {
        let has = |part: &str| kernel.windows(part.len()).any(|window| window == part.as_bytes());
        if ALL_REDUCE.into_iter().any(has) {
            return Some(Self::Synchronizing);
        }
        if !NCCL.into_iter().chain(NVSHMEM).any(has) {
            return None;
        }
        Some(if ENDS_TOGETHER.into_iter().any(has) { Self::Synchronizing } else { Self::Other })
    }
}

#[cfg(test)]
mod tests {
    use super::Communication::{self, Other, Synchronizing};

    #[test]
    fn other_libraries_kernels_are_communication_too() {
        for (name, kind) in [
            ("_ZN4vllm26cross_device_reduce_1stageI6__halfLi2EEEvPNS_8RankDataE", Some(Synchronizing)),
            ("_Z36barrier_on_stream_kernel_threadgroupIL13threadgroup_t1EEvii", Some(Synchronizing)),
            ("_Z29nvshmemi_proxy_rma_entrypointPvS_", Some(Other)),
            ("ncclDevKernel_Generic_1", Some(Synchronizing)),
            ("ncclDevKernel_SendRecv", Some(Other)),
            ("DeviceReduceSingleTileKernel", None),
            ("BlockAllReduceSoftmax", None),
        ] {
            assert_eq!(Communication::of(name.as_bytes()), kind, "{name}");
        }
    }
}

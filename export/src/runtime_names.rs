//! CUDA is recorded in its driver, but scripts for nsys and Kineto look for the runtime's names.

/// How each family of driver functions starts, and its runtime function, synchronous and asynchronous.
const FAMILIES: [(&str, [&str; 2]); 14] = [
    ("cuLaunch", ["cudaLaunchKernel"; 2]),
    ("cuGraphLaunch", ["cudaGraphLaunch"; 2]),
    ("cuMemcpy", ["cudaMemcpy", "cudaMemcpyAsync"]),
    ("cuMemset", ["cudaMemset", "cudaMemsetAsync"]),
    ("cuCtxSynchronize", ["cudaDeviceSynchronize"; 2]),
    ("cuStreamSynchronize", ["cudaStreamSynchronize"; 2]),
    ("cuEventSynchronize", ["cudaEventSynchronize"; 2]),
    ("cuMemAllocHost", ["cudaMallocHost"; 2]),
    ("cuMemHostAlloc", ["cudaHostAlloc"; 2]),
    ("cuMemAllocManaged", ["cudaMallocManaged"; 2]),
    ("cuMemAlloc", ["cudaMalloc", "cudaMallocAsync"]),
    ("cuMemFreeHost", ["cudaFreeHost"; 2]),
    ("cuMemFree", ["cudaFree", "cudaFreeAsync"]),
    ("cuMemPrefetch", ["cudaMemPrefetchAsync"; 2]),
];

pub fn of(function: &str) -> &str {
    let family = FAMILIES.iter().find(|(start, _)| function.starts_with(start));
    family.map_or(function, |(_, names)| names[usize::from(function.contains("Async"))])
}

//! The frames of Python frameworks that tell what a thread is doing.

use crate::record::HostActivity;

/// Parts of a file's path and of a function's name. None of them runs once all is compiled.
const COMPILERS: [(&str, &str); 20] = [
    ("/torch/_dynamo/convert_frame.py", "compile"),
    ("/torch/_inductor/compile_fx.py", "compile_fx"),
    // For each new shape, these three warm up a CUDA graph, record it, and log how long that took.
    ("/torch/_inductor/cudagraph_trees.py", "add_function"),
    ("/torch/_inductor/cudagraph_trees.py", "record_function"),
    ("/torch/_dynamo/utils.py", "record_compilation_metrics"),
    ("/torch/_inductor/runtime/triton_heuristics.py", "precompile"),
    ("/torch/_inductor/runtime/triton_heuristics.py", "autotune_to_one_config"),
    ("/torch/_dynamo/backends/common.py", "_wrapped_bw_compiler"),
    ("/triton/compiler/compiler.py", "compile"),
    ("/triton/runtime/autotuner.py", "_bench"),
    ("/jax/_src/compiler.py", "compile"),
    ("/jax/_src/interpreters/pxla.py", "lower_sharding_computation"),
    ("/jax/_src/interpreters/pxla.py", "from_hlo"),
    ("/jax/_src/interpreters/mlir.py", "lower_jaxpr_to_module"),
    ("/jax/_src/pjit.py", "_trace_for_jit"),
    ("/jax/_src/pjit.py", "_create_pjit_jaxpr"),
    ("/jax/_src/pjit.py", "_pjit_lower"),
    ("/cupy/cuda/compiler.py", "compile"),
    ("/numba/core/compiler.py", "compile"),
    ("/numba/cuda/compiler.py", "compile"),
];
const LOADERS: [&str; 5] =
    ["/torch/utils/data/", "/torchdata/", "/tensorflow/python/data/", "/grain/_src/", "/nvidia/dali/"];

/// What a thread is doing for as long as this frame is on its stack, if the frame tells.
pub fn of_frame(file: &str, function: &str) -> Option<HostActivity> {
    if COMPILERS.iter().any(|(path, name)| file.contains(path) && function.contains(name)) {
        Some(HostActivity::Compilation)
    } else if LOADERS.iter().any(|path| file.contains(path)) {
        Some(HostActivity::DataLoading)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inductor_compiles_while_it_records_a_graph_and_not_while_it_replays_one() {
        let file = "/site-packages/torch/_inductor/cudagraph_trees.py";
        assert_eq!(of_frame(file, "CUDAGraphTreeManager.record_function"), Some(HostActivity::Compilation));
        assert_eq!(of_frame(file, "CUDAGraphTreeManager.execute_node"), None);
    }
}

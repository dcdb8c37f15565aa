//! Tells the user's own code from a framework's, a toolkit's and the system's.

/// Whose code a frame is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    User,
    /// An installed Python package that is no framework, such as one of models, or a crate that Cargo took from git.
    Package,
    Framework,
}

const PACKAGE_FOLDERS: [&str; 2] = ["/site-packages/", "/dist-packages/"];
const FRAMEWORKS: [&str; 22] = [
    "torch",
    "triton",
    "jax",
    "jaxlib",
    "flax",
    "optax",
    "cupy",
    "cupyx",
    "numba",
    "numba_cuda",
    "numpy",
    "cuda",
    "tensorflow",
    "keras",
    "_pytest",
    "pytest",
    "pluggy",
    "xdist",
    "execnet",
    "IPython",
    "ipykernel",
    "tornado",
];
/// These tell a framework wherever it lies, as in a source build or after `pip install --target`. Its name
/// alone would not, since projects have folders called `torch` or `triton` too.
const FRAMEWORK_PARTS: [&str; 23] = [
    "/torch/_",
    "/torch/amp/",
    "/torch/autograd/",
    "/torch/cuda/",
    "/torch/distributed/",
    "/torch/distributions/",
    "/torch/functional.py",
    "/torch/fx/",
    "/torch/nn/",
    "/torch/optim/",
    "/torch/serialization.py",
    "/torch/utils/_",
    "/torch/utils/checkpoint.py",
    "/torch/utils/data/",
    "/triton/backends/",
    "/triton/compiler/",
    "/triton/runtime/",
    "/jax/_src/",
    "/flax/linen/",
    "/flax/nnx/",
    "/optax/_src/",
    "/cupy/_",
    "/numba/cuda/",
];
const GENERATED: [&str; 4] = ["<frozen ", "<eval_with_key>", "<@", "<__array_function__"];

const LIBRARY_FOLDERS: [&str; 8] = [
    "/usr/lib/",
    "/usr/lib64/",
    "/lib/",
    "/lib64/",
    "/usr/local/cuda",
    "/usr/local/nvidia/",
    "/opt/rocm",
    "/opt/nvidia/",
];
const KERNEL_LIBRARIES: [&str; 13] = [
    "libcublas",
    "libcudnn",
    "libcufft",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libcutensor",
    "libnccl",
    "libnvshmem",
    "libnvinfer",
    "libroc",
    "librccl",
    "libMIOpen",
];
const LIBRARY_NAMES: [&str; 21] = [
    "libcuda",
    "libamdhip",
    "libhip",
    "libtorch",
    "libc10",
    "libpython",
    "libstdc++",
    "libgcc_s",
    "libgomp",
    "libgfortran",
    "libffi",
    "libc.so",
    "libc-2",
    "libpthread",
    "ld-linux",
    "libgtest",
    "libmpi",
    "__triton_launcher",
    "cuda_utils.",
    "_ctypes.",
    "libacc",
];

const TOOLKIT_FOLDERS: [&str; 6] =
    ["/usr/include/", "/usr/lib/", "/usr/local/cuda", "/opt/rocm", "/opt/nvidia/", "/rustc/"];
const TOOLKIT_PARTS: [&str; 12] = [
    "/include/crt/",
    "/include/cuda_runtime",
    "/include/hip/",
    "/include/c++/",
    "/include/thrust/",
    "/include/cub/",
    "/include/cccl/",
    "/tmpxft_",
    ".stub.c",
    // Cargo's home is `~/.cargo`, but `/usr/local/cargo` in Rust's container images.
    "cargo/registry/",
    "/rustlib/",
    "/googletest/",
];
/// After `cargo install --git`, a program's own code is here too.
const CRATES_FROM_GIT: &str = "cargo/git/checkouts/";
const TOOLKIT_FUNCTIONS: [&str; 12] = [
    "libcudart_static_",
    "__cudart",
    "__cuda",
    "cudart::",
    "thrust::",
    "cub::",
    "std::",
    "core::",
    "alloc::",
    "cudarc::",
    "testing::",
    "_start",
];

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn starts_with_any(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

/// Inductor names a file by a hash, wherever its cache is.
pub fn is_generated_by_inductor(path: &[u8]) -> bool {
    let name = path.rsplit(|&byte| byte == b'/').next().unwrap_or(path);
    let hash = name.strip_prefix(b"c").and_then(|name| name.strip_suffix(b".py"));
    hash.is_some_and(|hash| {
        hash.len() == 51 && hash.iter().all(|byte| matches!(byte, b'a'..=b'z' | b'2'..=b'7'))
    })
}

pub fn of_python(file: &str, function: &str) -> Owner {
    // Inductor's launchers and the methods of dataclasses are made with `exec`, as code given to `python -c` is.
    if file == "<string>" && (function == "launcher" || function.starts_with("__create_fn__")) {
        return Owner::Framework;
    }
    if let Some((_, inside)) = PACKAGE_FOLDERS.iter().find_map(|folder| file.rsplit_once(folder)) {
        let package = inside.split('/').next().unwrap_or_default();
        return if FRAMEWORKS.contains(&package) { Owner::Framework } else { Owner::Package };
    }
    if FRAMEWORK_PARTS.iter().any(|part| file.contains(part)) {
        return Owner::Framework;
    }
    let is_standard = ["/lib/python3.", "/lib64/python3."].iter().any(|folder| file.contains(folder));
    // As pip makes for a command.
    let is_entry_script = file.strip_suffix(file_name(file)).is_some_and(|folder| folder.ends_with("/bin/"))
        && !file.ends_with(".py");
    let is_generated = starts_with_any(file, &GENERATED) || is_generated_by_inductor(file.as_bytes());
    if is_standard || is_entry_script || is_generated { Owner::Framework } else { Owner::User }
}

/// Whether a native module is a vendor's library of kernels.
pub fn has_kernels(path: &str) -> bool {
    starts_with_any(file_name(path), &KERNEL_LIBRARIES)
}

/// Whether a native module is the system's, a vendor's or an installed package's.
pub fn is_library(path: &[u8]) -> bool {
    let path = String::from_utf8_lossy(path);
    starts_with_any(&path, &LIBRARY_FOLDERS)
        || starts_with_any(file_name(&path), &LIBRARY_NAMES)
        || has_kernels(&path)
        || PACKAGE_FOLDERS.iter().any(|folder| path.contains(folder))
        || path.contains("/lib-dynload/")
        || file_name(&path)
            .strip_prefix("python")
            .is_some_and(|version| version.is_empty() || version.starts_with('3'))
}

/// Whether it is named like a function of CUDA's or HIP's runtime, which may be linked into the program.
pub fn is_runtime_call(function: &str) -> bool {
    let rest = function.strip_prefix("cuda").or_else(|| function.strip_prefix("hip"));
    rest.is_some_and(|rest| rest.starts_with(char::is_uppercase))
}

/// For a function in a module of the user's. `file` is empty without debug information.
pub fn of_native(function: &str, file: &str) -> Owner {
    let is_toolkit = if file.is_empty() {
        is_runtime_call(function) || starts_with_any(function, &TOOLKIT_FUNCTIONS)
    } else {
        starts_with_any(file, &TOOLKIT_FOLDERS)
            || TOOLKIT_PARTS.iter().chain(&PACKAGE_FOLDERS).any(|part| file.contains(part))
    };
    if is_toolkit || function.contains(STUB) {
        Owner::Framework
    } else if file.contains(CRATES_FROM_GIT) {
        Owner::Package
    } else {
        Owner::User
    }
}

/// It is in the name of the function that a compiler makes to launch a kernel.
const STUB: &str = "_device_stub_";

/// Whether `function` is the one that nvcc gives the kernel's own name and line, and `callee` its stub.
pub fn is_kernel_wrapper(function: &str, callee: &str) -> bool {
    fn bare(name: &str) -> &str {
        name.split('<').next().and_then(|name| name.rsplit("::").next()).unwrap_or(name)
    }
    let name = bare(function);
    bare(callee).split_once(STUB).is_some_and(|(_, kernel)| {
        !name.is_empty() && (kernel == name || kernel.contains(&format!("{}{name}", name.len())))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn python_files_have_their_owners() {
        let inductor = format!("/cache/ab/c{}.py", "a2".repeat(25) + "z");
        for (file, owner) in [
            ("/home/me/lib/train.py", Owner::User),
            ("<string>", Owner::User),
            ("/tmp/ipykernel_12/345.py", Owner::User),
            ("/home/me/bin/train.py", Owner::User),
            ("/venv/lib/python3.12/site-packages/transformers/modeling_llama.py", Owner::Package),
            ("/venv/lib/python3.12/site-packages/torch/nn/modules/linear.py", Owner::Framework),
            ("/home/me/pytorch/torch/nn/modules/linear.py", Owner::Framework),
            ("/opt/deps/triton/backends/amd/driver.py", Owner::Framework),
            ("/home/me/torch/train.py", Owner::User),
            ("/home/me/ops/triton/_attention.py", Owner::User),
            ("/usr/lib/python3.12/threading.py", Owner::Framework),
            ("/venv/bin/vllm", Owner::Framework),
            ("<frozen runpy>", Owner::Framework),
            (&inductor, Owner::Framework),
        ] {
            assert_eq!(of_python(file, "main"), owner, "{file}");
        }
    }

    #[test]
    fn crates_are_passed_over_wherever_cargo_has_its_home() {
        for (file, owner) in [
            ("/home/me/.cargo/registry/src/index/cudarc-0.19.0/src/lib.rs", Owner::Framework),
            ("/usr/local/cargo/registry/src/index/cudarc-0.19.0/src/lib.rs", Owner::Framework),
            ("/usr/local/cargo/git/checkouts/candle-1234/src/lib.rs", Owner::Package),
            ("/home/me/shop/registry/src/lib.rs", Owner::User),
        ] {
            assert_eq!(of_native("run", file), owner, "{file}");
        }
    }

    #[test]
    fn the_function_that_has_a_kernels_name_is_not_its_caller() {
        assert!(is_kernel_wrapper("ns::saxpy", "__device_stub__ZN2ns5saxpyEif"));
        assert!(is_kernel_wrapper("fill<float>", "__wrapper__device_stub_fill<float>"));
        assert!(!is_kernel_wrapper("main", "__device_stub__Z5saxpyif"));
        assert!(!is_kernel_wrapper("saxpy", "cudaLaunchKernel"));
    }
}

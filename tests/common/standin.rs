//! Builds the stand-in driver, the stand-in CUPTI and their clients, once for each state of the sources.

use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// Each output, and how to make it.
const BUILDS: &[(&str, &str)] = &[
    ("13000/libcuda.so.1", "cuda.c -DVERSION=13000 -shared -Wl,-Bsymbolic,-soname,libcuda.so.1"),
    ("13050/libcuda.so.1", "cuda.c -DVERSION=13050 -shared -Wl,-Bsymbolic,-soname,libcuda.so.1"),
    ("demo/libcuda.so.1", "demo.c -DVERSION=13000 -shared -Wl,-Bsymbolic,-soname,libcuda.so.1"),
    ("12000/libcuda.so.1", "cuda.c -DVERSION=12000 -shared -Wl,-Bsymbolic,-soname,libcuda.so.1"),
    ("11020/libcuda.so.1", "cuda.c -DVERSION=11020 -shared -Wl,-Bsymbolic,-soname,libcuda.so.1"),
    ("cupti/libcupti.so.13", "cupti.c -shared -Wl,-Bsymbolic 13000/libcuda.so.1"),
    ("cupti-copy/libcupti.so.13", "cupti.c -shared -Wl,-Bsymbolic 13000/libcuda.so.1"),
    (
        "cupti-12/libcupti.so.12",
        "cupti.c -DMAJOR=12 -shared -Wl,-Bsymbolic,-soname,libcupti.so.12 13000/libcuda.so.1",
    ),
    ("cupti-v2/libcupti.so.13", "cupti.c -DMINOR=5 -shared -Wl,-Bsymbolic 13000/libcuda.so.1"),
    ("xla_cuda_plugin.so", "roctx.c -shared"),
    ("newest", "newest.c 13050/libcuda.so.1"),
    ("advanced", "advanced.c 13000/libcuda.so.1"),
    ("advanced-go", "advanced.c -DGO -rdynamic 13000/libcuda.so.1"),
    ("advanced-12", "advanced.c -DLINKS_CUPTI cupti-12/libcupti.so.12 13000/libcuda.so.1"),
    ("linked", "client.c -DLINKED 13000/libcuda.so.1"),
    ("dlsym", "client.c"),
    ("proc", "client.c -DPROC"),
    ("hip-5.2/libamdhip64.so", "hip.c -DMAJOR=5 -DMINOR=2 -shared -Wl,-Bsymbolic"),
    ("hip-5.7/libamdhip64.so", "hip.c -DMAJOR=5 -DMINOR=7 -shared -Wl,-Bsymbolic"),
    ("hip-7.1/libamdhip64.so", "hip.c -DMAJOR=7 -DMINOR=1 -shared -Wl,-Bsymbolic"),
    ("hip-7.15/libamdhip64.so", "hip.c -DMAJOR=7 -DMINOR=15 -shared -Wl,-Bsymbolic"),
    ("hip-9.0/libamdhip64.so", "hip.c -DMAJOR=9 -DMINOR=0 -shared -Wl,-Bsymbolic"),
    ("hip_client", "hip_client.c"),
    ("13000/libnvidia-ml.so.1", "monitors.c -shared"),
    ("nvml-new/libnvidia-ml.so.1", "monitors.c -DNEW -shared"),
    ("nvml-broken/libnvidia-ml.so.1", "monitors.c -DnvmlInit_v2=misnamed -shared"),
    ("smi/librocm_smi64.so.1", "monitors.c -DSMI -shared"),
    ("amd-smi/libamd_smi.so.27", "monitors.c -DAMD_SMI -shared"),
    ("cancel", "cancel.c 13000/libcuda.so.1"),
    ("weak", "weak.c"),
    ("no_iconv.so", "no_iconv.c -shared"),
    ("stalled_disk.so", "stalled_disk.c -shared"),
    ("no_mmap.so", "no_mmap.c -shared"),
    ("libroctx64.so", "roctx.c -shared"),
    ("loader", "loader.c"),
    ("plugin.so", "loader.c -DPLUGIN -shared -Wl,-Bsymbolic"),
    ("static", "static.c -static -nostdlib"),
];

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let sources = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/standin");
    let mut files: Vec<_> = sources.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    let mut hasher = DefaultHasher::new();
    hasher.write(include_str!("standin.rs").as_bytes());
    for file in files {
        hasher.write(&std::fs::read(file).unwrap());
    }
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("standin-{:x}", hasher.finish()));
    if !folder.exists() {
        let draft = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        for (output, recipe) in BUILDS {
            std::fs::create_dir_all(draft.path().join(output).parent().unwrap()).unwrap();
            let (source, flags) = recipe.split_once(' ').unwrap_or((recipe, ""));
            let mut cc = Command::new("cc");
            cc.current_dir(&draft).args([
                "-O1",
                "-g",
                "-Wall",
                "-Wno-unused-value",
                "-fPIC",
                "-pthread",
                "-o",
                output,
            ]);
            let status = cc.arg(sources.join(source)).args(flags.split_whitespace()).arg("-ldl").status();
            assert!(status.expect("the tests need a C compiler, cc").success(), "{output} did not build");
        }
        // Another test process may have got there first.
        let _ = std::fs::rename(&draft, &folder);
    }
    folder
});

/// One of the things that were built, or a folder of them.
pub fn built(name: &str) -> String {
    FOLDER.join(name).to_str().unwrap().into()
}

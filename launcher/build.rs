//! Builds libgputrace.so for the launcher to embed. Stable Cargo cannot depend on a cdylib.

use std::error::Error;
use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?).join("inject");
    let target = std::env::var("TARGET")?;
    let built = Command::new(std::env::var_os("CARGO").ok_or("CARGO is not set")?)
        .args([
            "build",
            "--locked",
            "--package",
            "gputrace-inject",
            "--profile",
            "inject",
            "--target",
            &target,
        ])
        .arg("--target-dir")
        .arg(&folder)
        .env("CARGO_BUILD_BUILD_DIR", &folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !built.success() {
        return Err("libgputrace.so did not build".into());
    }
    let library = folder.join(target).join("inject/libgputrace.so");
    let mut hasher = DefaultHasher::new();
    hasher.write(&std::fs::read(&library)?);
    println!("cargo::rustc-env=GPUTRACE_LIBRARY_PATH={}", library.display());
    println!("cargo::rustc-env=GPUTRACE_LIBRARY_HASH={:016x}", hasher.finish());
    for source in ["Cargo.lock", "Cargo.toml", "collect", "ffi", "inject", "report", "trace"] {
        println!("cargo::rerun-if-changed=../{source}");
    }
    Ok(())
}

//! Builds libgputrace.so for the launcher to embed. Stable Cargo cannot depend on a cdylib.

use std::error::Error;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The crates of this workspace that the library is made of.
const CRATES: [&str; 5] = ["collect", "ffi", "inject", "report", "trace"];

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    // Clippy makes no program, and Cargo keeps its outputs apart from those of a build.
    // `cargo check` shares this script's output with `cargo build`, so it gets the real library.
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    let library = if env::var_os("CLIPPY_ARGS").is_some() {
        let empty = folder.join("empty");
        fs::write(&empty, "")?;
        empty
    } else {
        build_library(&folder.join("inject"))?
    };
    let mut hasher = DefaultHasher::new();
    hasher.write(&fs::read(&library)?);
    println!("cargo::rustc-env=GPUTRACE_LIBRARY_PATH={}", library.display());
    println!("cargo::rustc-env=GPUTRACE_LIBRARY_HASH={:016x}", hasher.finish());
    Ok(())
}

/// Runs a second Cargo in `folder`, and gives the library's path.
fn build_library(folder: &Path) -> Result<PathBuf, Box<dyn Error>> {
    let target = env::var("TARGET")?;
    let profile = if env::var("PROFILE")? == "release" { "inject" } else { "inject-dev" };
    let status = Command::new(env::var_os("CARGO").ok_or("CARGO is not set")?)
        .args(["build", "--locked", "--package", "gputrace-inject"])
        .args(["--profile", profile, "--target", &target])
        .arg("--target-dir")
        .arg(folder)
        .env("CARGO_BUILD_BUILD_DIR", folder)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("libgputrace.so did not build".into());
    }
    for file in ["Cargo.lock", "Cargo.toml", "inject/build.rs"] {
        println!("cargo::rerun-if-changed=../{file}");
    }
    for name in CRATES {
        println!("cargo::rerun-if-changed=../{name}/Cargo.toml");
        println!("cargo::rerun-if-changed=../{name}/src");
    }
    Ok(folder.join(target).join(profile).join("libgputrace.so"))
}

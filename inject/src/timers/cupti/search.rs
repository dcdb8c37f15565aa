//! Where to look for libcupti, best first.
//!
//! The loader gives a program any loaded library that has the right soname. So the copy that the
//! program would load itself comes before the toolkit's, which would otherwise displace it.

use crate::runtime::options;
use gputrace_ffi::loader::{is_named, loaded_objects};
use std::path::{Path, PathBuf};

const FILE_PREFIX: &str = "libcupti.so";
/// Where libcupti lies from another CUDA library: in a toolkit, the HPC SDK, conda or a wheel.
const FROM_LIBRARY: [&str; 4] =
    [".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"];
const CUDA_LIBRARIES: [&str; 5] = ["libcudart", "libcublas", "libnvrtc", "libcufft", "libcudnn"];

pub struct Candidate {
    /// A path, or a soname for the loader to find.
    pub path: PathBuf,
    /// The program has loaded it, so it is not ours.
    pub is_loaded: bool,
}

/// Those whose names start with `prefix`, in reverse order.
fn entries_named(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let mut named = Vec::from_iter(entries.map(|entry| entry.path()).filter(|path| is_named(path, prefix)));
    named.sort_unstable_by(|a, b| b.cmp(a));
    named
}

fn copies_in(folder: PathBuf) -> Vec<PathBuf> {
    entries_named(&folder, FILE_PREFIX)
}

/// The folder of Python packages that `object` belongs to.
fn packages_of(object: &Path) -> Option<PathBuf> {
    object
        .ancestors()
        .find(|folder| folder.ends_with("site-packages") || folder.ends_with("dist-packages"))
        .map(Into::into)
}

/// The folders in which NVIDIA's wheels put libcupti.
fn wheel_folders(packages: PathBuf) -> Vec<PathBuf> {
    let wheels = std::fs::read_dir(packages.join("nvidia")).ok();
    let wheels = wheels.into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders: Vec<_> =
        wheels.filter(|wheel| is_named(wheel, "cu1") || is_named(wheel, "cuda_cupti")).collect();
    folders.sort_unstable();
    folders.into_iter().map(|wheel| wheel.join("lib")).collect()
}

/// The folders of Python packages that `pip install` may have written to, for a program that is not in Python.
fn installed_packages() -> impl Iterator<Item = PathBuf> {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let path = std::env::var_os("PATH").unwrap_or_default();
    let of_path = Vec::from_iter(std::env::split_paths(&path).filter_map(|bin| Some(bin.parent()?.into())));
    let user = variable("HOME").map(|home| home.join(".local"));
    let prefixes =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(variable).chain(user).chain(of_path);
    prefixes
        .filter(|prefix| prefix.is_absolute())
        .flat_map(|prefix| entries_named(&prefix.join("lib"), "python3"))
        .flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)))
}

/// What to give `pip install` for a driver of `version`.
pub fn wheel_for(version: Option<u32>) -> String {
    match version.map(|version| (version / 1000, version / 10 % 100)) {
        Some((major @ ..13, _)) => format!("nvidia-cuda-cupti-cu{major}"),
        Some((major, minor)) => format!("nvidia-cuda-cupti~={major}.{minor}.0"),
        None => "nvidia-cuda-cupti".into(),
    }
}

/// The copies to try with a driver of `version`. Later places are read only if they are needed.
pub fn candidates(version: Option<u32>) -> Box<dyn Iterator<Item = Candidate>> {
    let unloaded = |path| Candidate { path, is_loaded: false };
    if let Some(path) = &options().cupti {
        let paths = if path.is_dir() { copies_in(path.clone()) } else { vec![path.clone()] };
        return Box::new(paths.into_iter().map(unloaded));
    }
    let objects = loaded_objects();
    let loaded = objects.iter().filter(|object| is_named(object, "libcupti")).cloned().collect::<Vec<_>>();
    let cuda_libraries =
        objects.iter().filter(|object| CUDA_LIBRARIES.iter().any(|name| is_named(object, name)));
    let beside = cuda_libraries
        .filter_map(|library| library.parent())
        .flat_map(|folder| FROM_LIBRARY.map(|way| folder.join(way)));
    let beside: Vec<_> = beside.collect();
    let mut packages: Vec<_> = objects.iter().filter_map(|object| packages_of(object)).collect();
    packages.dedup();
    let wheels = packages.into_iter().flat_map(wheel_folders);

    let newest = version.map_or(13, |version| version / 1000).min(99);
    let majors = (12..=newest).rev().map(|major| major.to_string());
    let sonames = majors.chain((0..=8).rev().map(|minor| format!("11.{minor}")));
    let sonames = sonames.map(|version| PathBuf::from(format!("{FILE_PREFIX}.{version}")));

    let roots = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"]
        .into_iter()
        .filter_map(std::env::var_os)
        .map(PathBuf::from);
    let roots = roots.chain(["/usr/local/cuda".into(), "/opt/cuda".into()]);
    let toolkits = roots.flat_map(|root| ["extras/CUPTI/lib64", "lib64", "lib"].map(|way| root.join(way)));

    let others = beside
        .into_iter()
        .chain(wheels)
        .flat_map(copies_in)
        .chain(sonames)
        .chain(toolkits.chain(installed_packages().flat_map(wheel_folders)).flat_map(copies_in));
    let all = loaded.into_iter().map(|path| Candidate { path, is_loaded: true }).chain(others.map(unloaded));
    let mut tried = Vec::new();
    Box::new(all.filter_map(move |mut candidate| {
        if candidate.path.is_absolute() && !candidate.is_loaded {
            candidate.path = candidate.path.canonicalize().ok()?;
        }
        if tried.contains(&candidate.path) {
            return None;
        }
        tried.push(candidate.path.clone());
        Some(candidate)
    }))
}

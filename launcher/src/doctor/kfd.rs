//! AMD GPUs as the kernel's compute driver lists them. This needs no vendor library.

use super::finding::{Finding, fine, problem};
use gputrace_ffi::telemetry::pci_address;
use gputrace_report::printable_path;
use rustix::fs::Access;
use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::Path;

const ACCESS: &str =
    "join the group that owns it (render or video); in a container, pass in /dev/kfd and /dev/dri";

/// `None` if the driver is not loaded. `root` is the root of the file system.
pub fn findings(root: &Path) -> Option<Vec<Finding>> {
    let nodes = root.join("sys/class/kfd/kfd/topology/nodes");
    let entries = match std::fs::read_dir(&nodes) {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        Err(error) => return Some(vec![unreadable(&nodes, &error)]),
        Ok(entries) => entries.flatten(),
    };
    let mut numbers: Vec<u32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    numbers.sort_unstable();
    let version = std::fs::read(root.join("sys/module/amdgpu/version")).ok();
    let version =
        version.map(|text| fine(format!("amdgpu {}", gputrace_report::printable(text.trim_ascii()))));
    let mut findings: Vec<_> = version.into_iter().chain(inaccessible(root, "dev/kfd")).collect();
    let before = findings.len();
    for number in numbers {
        let path = nodes.join(format!("{number}/properties"));
        match std::fs::read(&path) {
            Ok(properties) => findings.extend(node(root, number, &String::from_utf8_lossy(&properties))),
            Err(error) => findings.push(unreadable(&path, &error)),
        }
    }
    if findings.len() == before {
        findings
            .push(problem("it lists no GPU", "see whether `dmesg | grep -e kfd -e amdgpu` gives a reason"));
    }
    Some(findings)
}

fn unreadable(path: &Path, error: &std::io::Error) -> Finding {
    problem(
        format!("cannot read {}: {error}", printable_path(path)),
        "a container or a job sees only the GPUs that it was given",
    )
}

fn inaccessible(root: &Path, device: &str) -> Option<Finding> {
    let error = rustix::fs::access(root.join(device), Access::READ_OK | Access::WRITE_OK).err()?;
    Some(problem(format!("cannot open /{device}: {error}"), ACCESS))
}

/// Nothing for a CPU's node.
fn node(root: &Path, number: u32, properties: &str) -> Vec<Finding> {
    let pairs = properties.lines().filter_map(|line| line.trim().split_once(' '));
    let values: HashMap<_, u64> =
        pairs.filter_map(|(key, value)| Some((key, value.trim().parse().ok()?))).collect();
    let get = |key| values.get(key).copied();
    let simds = match get("simd_count") {
        Some(0) => return Vec::new(),
        Some(simds) => simds,
        None => {
            return vec![problem(
                format!("node {number} does not say whether it is a GPU"),
                "check that the amdgpu driver loaded cleanly",
            )];
        }
    };
    let arch = get("gfx_target_version").filter(|&version| version > 0);
    let facts = [
        ("architecture", arch.map(|gfx| format!("gfx{}{:x}{:x}", gfx / 10000, gfx / 100 % 100, gfx % 100))),
        (
            "size",
            get("simd_per_cu")
                .and_then(|each| simds.checked_div(each))
                .map(|count| format!("{count} compute units")),
        ),
        (
            "address",
            get("domain")
                .zip(get("location_id"))
                .map(|(domain, at)| pci_address(domain, at >> 8 & 0xff, at >> 3 & 0x1f, at & 7)),
        ),
        (
            "id",
            get("vendor_id")
                .zip(get("device_id"))
                .map(|(vendor, device)| format!("id {vendor:04x}:{device:04x}")),
        ),
    ];
    let facts = facts.map(|(what, fact)| fact.unwrap_or(format!("{what} unknown")));
    let render =
        get("drm_render_minor").and_then(|minor| inaccessible(root, &format!("dev/dri/renderD{minor}")));
    [fine(format!("node {number}: {}", facts.join(", ")))].into_iter().chain(render).collect()
}

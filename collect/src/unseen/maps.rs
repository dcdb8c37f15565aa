//! Tells from the files that a process has mapped whether it uses a GPU, and whether it is traced.

use crate::folder;
use gputrace_trace::units::Key;
use std::path::Path;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Mappings {
    pub has_library: bool,
    /// The run that its ring belongs to.
    pub run: Option<Key>,
    pub uses_gpu: bool,
}

impl Mappings {
    /// From the text of `/proc/PID/maps`. `None` if that was cut short by the end of the process or an `exec`.
    pub fn parse(maps: &str) -> Option<Self> {
        if !maps.contains("[stack]") {
            return None;
        }
        let paths =
            maps.lines().filter_map(|line| Some(line[line.find('/')?..].trim_end_matches(" (deleted)")));
        let mut paths: Vec<_> = paths.collect();
        paths.dedup();
        let names = || {
            paths.iter().filter(|path| !path.contains("/stubs/")).filter_map(|path| path.rsplit('/').next())
        };
        let has = |prefix| names().any(|name| name.starts_with(prefix));

        // Frameworks and monitors load a driver without using it. So where we know the device file that a
        // driver maps for a context, that has to be mapped. The drivers of WSL and Tegra have other ones.
        let cuda_version = names().find_map(|name| name.strip_prefix("libcuda.so"));
        let is_for_linux_module =
            |version: &str| version.split('.').nth(1).is_some_and(|major| major.len() >= 3);
        let uses_cuda = cuda_version
            .is_some_and(|version| !is_for_linux_module(version) || paths.contains(&"/dev/nvidia-uvm"));
        let uses_hip = has("libamdhip64") && (!has("libhsa-runtime64") || paths.contains(&"/dev/kfd"));

        let mut rings = paths.iter().filter(|path| path.ends_with(".ring"));
        Some(Self {
            has_library: has("libgputrace.so") || has("memfd:libgputrace.so"),
            run: rings.find_map(|ring| folder::run_of(Path::new(ring).parent()?)),
            uses_gpu: uses_cuda || uses_hip,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(paths: &str) -> Mappings {
        let lines =
            paths.split(',').chain(["[stack]"]).map(|path| format!("10-20 r-xp 00 fe:00 7    {path}\n"));
        Mappings::parse(&lines.collect::<String>()).unwrap()
    }

    #[test]
    fn a_driver_that_is_only_loaded_is_no_use_of_a_gpu() {
        for (paths, uses_gpu) in [
            ("/lib/libc.so.6,/lib/libcudart.so.13", false),
            ("/lib/libcuda.so.580.65.06", false),
            ("/lib/libcuda.so.580.65.06,/dev/nvidia-uvm", true),
            ("/cuda/stubs/libcuda.so", false),
            ("/usr/lib/wsl/lib/libcuda.so.1.1", true),
            ("/rocm/libamdhip64.so.7,/rocm/libhsa-runtime64.so.1", false),
            ("/rocm/libamdhip64.so.7,/rocm/libhsa-runtime64.so.1,/dev/kfd", true),
        ] {
            assert_eq!(parse(paths).uses_gpu, uses_gpu, "{paths}");
        }
    }

    #[test]
    fn the_library_and_its_ring_are_found() {
        let found = parse("/memfd:libgputrace.so (deleted),/dev/shm/gputrace-run-00ff/1.ring");
        assert_eq!(found, Mappings { has_library: true, run: Some(Key(255)), uses_gpu: false });
        assert_eq!(Mappings::parse("10-20 r-xp 00 fe:00 7    /lib/libcuda.so.1\n"), None);
    }
}

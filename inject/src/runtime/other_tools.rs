//! Tells whether the program runs under one of NVIDIA's tools.
//!
//! They would report our calls to the driver as the program's, and they distort its times.

use gputrace_collect::environment::variable;

/// A variable that each tool sets in the program's environment.
const VARIABLES: [(&str, &str); 4] = [
    ("NSYS_PROFILING_SESSION_ID", "nsys"),
    ("NV_COMPUTE_PROFILER_PERFWORKS_DIR", "ncu"),
    ("NV_NSIGHT_INJECTION_TRANSPORT_TYPE", "ncu"),
    ("NV_SANITIZER_INJECTION_TRANSPORT_TYPE", "compute-sanitizer"),
];

/// The tool that the environment shows. It is read at load.
pub fn in_environment() -> Option<&'static str> {
    VARIABLES.iter().find(|(name, _)| variable(name).is_some()).map(|&(_, tool)| tool)
}

/// The debugger, if it is the one that watches the driver.
pub fn attached() -> Option<&'static str> {
    let status = std::fs::read("/proc/self/status").ok()?;
    let status = String::from_utf8_lossy(&status);
    let tracer = status.lines().find_map(|line| line.strip_prefix("TracerPid:"))?.trim();
    let name = std::fs::read(format!("/proc/{tracer}/comm")).ok()?;
    if name.starts_with(b"cuda-gdb") { Some("cuda-gdb") } else { None }
}

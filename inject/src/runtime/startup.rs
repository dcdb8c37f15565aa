//! What the process was like when the library loaded, before the program could change it.

use super::other_tools;
use gputrace_collect::environment::{PROBING, ignoring, variable};
use gputrace_collect::options::Options;
use gputrace_collect::process::Config;
use gputrace_trace::units::Time;
use log::LevelFilter;
use once_cell::race::OnceBox;
use std::ffi::OsString;

/// The level of the library's own log.
const LOG: &str = "GPUTRACE_LOG";
/// pytest keeps its test and phase here, such as `a.py::test_b (call)`.
pub const PYTEST_VARIABLE: &str = "PYTEST_CURRENT_TEST";

pub struct Startup {
    pub config: Config,
    pub loaded: Time,
    pub other_tool: Option<&'static str>,
    /// What pytest was doing when it started this process.
    pub pytest: Option<OsString>,
    pub log: LevelFilter,
    /// What descriptor 2 was. If it was closed, it will be some file of the program's.
    pub stderr: Option<(u64, u64)>,
    /// A launch returns only when its kernel has finished.
    pub launches_block: bool,
    /// The process is a check of `doctor`.
    pub is_probe: bool,
    /// About malformed variables. They are printed if the process turns out to use a GPU.
    pub warnings: Vec<String>,
}

/// The tracing options.
pub fn options() -> &'static Options {
    &Startup::get().config.options
}

impl Startup {
    pub fn get() -> &'static Self {
        static STARTUP: OnceBox<Startup> = OnceBox::new();
        STARTUP.get_or_init(|| Box::new(Self::read()))
    }

    fn read() -> Self {
        let mut warnings = Vec::new();
        Self {
            loaded: Time::now(),
            config: Config::read(&mut warnings),
            other_tool: other_tools::in_environment(),
            pytest: variable(PYTEST_VARIABLE),
            log: log_level(&mut warnings),
            stderr: stderr_identity(),
            launches_block: ["CUDA_LAUNCH_BLOCKING", "HIP_LAUNCH_BLOCKING", "AMD_SERIALIZE_KERNEL"]
                .into_iter()
                .filter_map(variable)
                .any(|value| value != "0"),
            is_probe: variable(PROBING).is_some(),
            warnings,
        }
    }

    /// Whether nothing is recorded at first.
    pub fn starts_paused(&self) -> bool {
        self.config.options.starts_paused() || self.config.options.capture_range.is_some()
    }

    pub fn wants_ranges(&self) -> bool {
        !self.config.options.no_ranges && self.other_tool.is_none()
    }
}

/// The device and inode behind descriptor 2.
pub fn stderr_identity() -> Option<(u64, u64)> {
    rustix::fs::fstat(std::io::stderr()).ok().map(|stat| (stat.st_dev, stat.st_ino))
}

fn log_level(warnings: &mut Vec<String>) -> LevelFilter {
    let Some(value) = variable(LOG) else { return LevelFilter::Off };
    value.to_string_lossy().trim().parse().unwrap_or_else(|error| {
        warnings.push(ignoring(LOG, &value, error));
        LevelFilter::Off
    })
}

//! Where the work ran: runs, processes and GPUs.

use gputrace_trace::units::{Bytes, Nanos};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// One trace file.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    pub file: String,
    /// `None` if the trace has lost its first record.
    pub command: Option<Vec<String>>,
    pub exe: Option<String>,
    pub host: Option<String>,
    pub started_unix_ns: Option<Nanos>,
    pub exit_code: Option<u32>,
    pub signal: Option<u32>,
    pub damaged_bytes: Bytes,
    #[serde(skip)]
    pub path: PathBuf,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    #[serde(default)]
    pub pid: u32,
    #[serde(default)]
    pub parent: u32,
    pub rank: Option<u32>,
    pub host: Option<String>,
    /// The last one that it used.
    pub timer: String,
    pub timer_source: Option<String>,
    pub kernels: u64,
    pub kernel_ns: Option<Nanos>,
    /// Copied.
    #[serde(default)]
    pub bytes: Bytes,
    pub peak_memory_bytes: Option<Bytes>,
    #[serde(default)]
    pub dropped: u64,
    /// When its steady state began, from the start of the run.
    pub warm_up_ns: Option<Nanos>,
    /// `exit` or `abrupt`, or `None` while it runs.
    pub ending: Option<String>,
    pub exe: Option<String>,
    /// It did more than start the driver.
    #[serde(skip)]
    pub used_a_device: bool,
}

/// One GPU, however many processes used it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Device {
    pub name: Option<String>,
    pub arch: Option<String>,
    pub uuid: Option<String>,
    pub pci: Option<String>,
    pub driver: Option<String>,
    pub memory_bytes: Option<Bytes>,
    pub busy_ns: Option<Nanos>,
    /// The highest of any one process.
    #[serde(default)]
    pub peak_memory_bytes: Bytes,
    /// The same without what caches and pools kept unused. `None` where that is not known.
    pub peak_in_use_bytes: Option<Bytes>,
    #[serde(skip_deserializing)]
    pub telemetry: Option<Telemetry>,
    /// Its name, or else its number.
    #[serde(skip)]
    pub label: String,
    /// How many processes used it.
    #[serde(skip)]
    pub users: usize,
}

/// The samples of a whole GPU.
#[derive(Clone, Debug, Serialize)]
pub struct Telemetry {
    pub samples: u64,
    pub throttled_samples: Option<u64>,
    pub utilization_percent: Option<Gauge>,
    pub memory_bytes: Option<Gauge>,
    pub power_mw: Option<Gauge>,
    pub clock_mhz: Option<Gauge>,
    pub memory_clock_mhz: Option<Gauge>,
    pub temperature_c: Option<Gauge>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Gauge {
    pub mean: u64,
    pub max: u64,
}

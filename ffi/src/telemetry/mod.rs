//! The vendors' monitoring libraries: NVML, AMD SMI and ROCm SMI.

mod amd;
mod amd_smi;
mod nvml;
mod rocm_smi;

pub use amd::SmiMetrics;
pub use amd_smi::{SmiActivity, SmiPower};

use crate::Failure;

/// The state of one GPU. A figure that the library does not give is `None`.
#[derive(Default)]
pub struct Readings {
    /// Percent.
    pub utilization: Option<u64>,
    pub memory_bytes: Option<u64>,
    pub milliwatts: Option<u64>,
    pub clock_mhz: Option<u64>,
    pub memory_clock_mhz: Option<u64>,
    pub celsius: Option<u64>,
    pub throttle: Option<Throttle>,
    /// How many processes have a context on it.
    pub processes: Option<u64>,
}

/// What holds the clocks down.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Throttle {
    Nothing,
    Power,
    Heat,
    Other,
}

/// A monitoring library that has started.
pub trait Monitor {
    /// Each GPU's PCI address, such as `0000:3b:00.0`, with the handle that `read` takes.
    fn devices(&self) -> Vec<(String, usize)>;
    fn read(&self, device: usize) -> Readings;
}

pub fn pci_address(domain: u64, bus: u64, device: u64, function: u64) -> String {
    format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}")
}

/// `None` if the library is not installed.
pub type Started = Option<Result<Box<dyn Monitor>, Failure>>;

pub type Start = fn() -> Started;

/// Each vendor's libraries, best first, with their names and how to start them.
pub const MONITORS: [&[(&str, Start)]; 2] =
    [&[("NVML", nvml::start)], &[("AMD SMI", amd_smi::start), ("ROCm SMI", rocm_smi::start)]];

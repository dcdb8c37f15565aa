//! The vendors' monitoring libraries: NVML and ROCm SMI.

use crate::gpu::until_nul;
use crate::loader::Library;
use crate::{Failure, fetch, functions};

/// The state of one GPU. A figure that the library does not give is `None`.
pub struct Readings {
    /// Percent.
    pub utilization: Option<u64>,
    pub memory_bytes: Option<u64>,
    pub milliwatts: Option<u64>,
    pub clock_mhz: Option<u64>,
    pub memory_clock_mhz: Option<u64>,
    pub celsius: Option<u64>,
    pub throttle: Option<Throttle>,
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

/// Each library's name, and how to start it.
pub const MONITORS: [(&str, Start); 2] = [("NVML", Nvml::start), ("ROCm SMI", Smi::start)];

/// `nvmlPciInfo_t`
#[derive(Default)]
#[repr(C)]
pub struct NvmlPci {
    _old_text: [u8; 16],
    pub domain: u32,
    pub bus: u32,
    pub device: u32,
    _ids: [u32; 2],
    pub text: [u8; 32],
}

functions!(Nvml {
    fn nvmlInit_v2();
    fn nvmlDeviceGetCount_v2(count: *mut u32);
    fn nvmlDeviceGetHandleByIndex_v2(index: u32, device: *mut usize);
    fn nvmlDeviceGetPciInfo_v3(device: usize, pci: *mut NvmlPci);
    fn nvmlDeviceGetUtilizationRates(device: usize, gpu_and_memory: *mut [u32; 2]);
    fn nvmlDeviceGetMemoryInfo(device: usize, total_free_used: *mut [u64; 3]);
    fn nvmlDeviceGetMemoryInfo_v2(device: usize, version_total_reserved_free_used: *mut [u64; 5]);
    fn nvmlDeviceGetPowerUsage(device: usize, milliwatts: *mut u32);
    fn nvmlDeviceGetClockInfo(device: usize, clock: u32, megahertz: *mut u32);
    fn nvmlDeviceGetTemperature(device: usize, sensor: u32, celsius: *mut u32);
    fn nvmlDeviceGetCurrentClocksThrottleReasons(device: usize, reasons: *mut u64);
    fn nvmlDeviceGetCurrentClocksEventReasons(device: usize, reasons: *mut u64);
});

/// `nvmlMemory_v2`
pub const NVML_MEMORY_VERSION: u64 = 40 | 2 << 24;
pub const NVML_POWER_REASONS: u64 = 0x4 | 0x80;
pub const NVML_HEAT_REASONS: u64 = 0x20 | 0x40;
pub const NVML_SLOWDOWN: u64 = 0x8;

impl Nvml {
    fn start() -> Started {
        let nvml = Self::load(&Library::load_any(&["libnvidia-ml.so.1"])?);
        // SAFETY: it takes no argument.
        Some(unsafe { nvml.nvmlInit_v2() }.map(|()| Box::new(nvml) as _))
    }
}

impl Monitor for Nvml {
    fn devices(&self) -> Vec<(String, usize)> {
        // SAFETY: each pointer is to a live value of the right type, and each handle is NVML's.
        unsafe {
            let device = |index| {
                let handle = fetch(|out| self.nvmlDeviceGetHandleByIndex_v2(index, out)).ok()?;
                let pci: NvmlPci = fetch(|out| self.nvmlDeviceGetPciInfo_v3(handle, out)).ok()?;
                let function = until_nul(&pci.text).last().and_then(|&it| char::from(it).to_digit(8));
                let [domain, bus, device, function] =
                    [pci.domain, pci.bus, pci.device, function.unwrap_or(0)].map(u64::from);
                Some((pci_address(domain, bus, device, function), handle))
            };
            (0..fetch(|out| self.nvmlDeviceGetCount_v2(out)).unwrap_or(0)).filter_map(device).collect()
        }
    }

    fn read(&self, device: usize) -> Readings {
        // SAFETY: each pointer is to a live value of the right type, and NVML checks the handle.
        unsafe {
            let clock =
                |clock| fetch(|out| self.nvmlDeviceGetClockInfo(device, clock, out)).ok().map(u64::from);
            // The first form counts what the driver reserves as used, and nvidia-smi does not.
            let mut memory = [NVML_MEMORY_VERSION, 0, 0, 0, 0];
            let used = self.nvmlDeviceGetMemoryInfo_v2(device, &mut memory).map(|()| memory[4]);
            let reasons = fetch(|out| {
                self.nvmlDeviceGetCurrentClocksEventReasons(device, out)
                    .or_else(|_| self.nvmlDeviceGetCurrentClocksThrottleReasons(device, out))
            });
            Readings {
                utilization: fetch(|out| self.nvmlDeviceGetUtilizationRates(device, out))
                    .ok()
                    .map(|it| it[0].into()),
                memory_bytes: used
                    .or_else(|_| fetch(|out| self.nvmlDeviceGetMemoryInfo(device, out)).map(|it| it[2]))
                    .ok(),
                milliwatts: fetch(|out| self.nvmlDeviceGetPowerUsage(device, out)).ok().map(u64::from),
                clock_mhz: clock(1),
                memory_clock_mhz: clock(2),
                celsius: fetch(|out| self.nvmlDeviceGetTemperature(device, 0, out)).ok().map(u64::from),
                throttle: reasons.ok().map(|reasons| match reasons {
                    _ if reasons & NVML_HEAT_REASONS != 0 => Throttle::Heat,
                    _ if reasons & NVML_POWER_REASONS != 0 => Throttle::Power,
                    _ if reasons & NVML_SLOWDOWN != 0 => Throttle::Other,
                    _ => Throttle::Nothing,
                }),
            }
        }
    }
}

/// `rsmi_gpu_metrics_t`, which has the same start in every version and keeps growing. A field that
/// the GPU does not have is all ones.
#[repr(C, align(8))]
pub struct SmiMetrics {
    _before: [u8; 54],
    pub clock: u16,
    _soc_clock: u16,
    pub memory_clock: u16,
    _video_clocks: [u16; 4],
    pub throttle: u32,
    _room: [u8; 1 << 16],
}

functions!(Smi {
    fn rsmi_init(flags: u64);
    fn rsmi_num_monitor_devices(count: *mut u32);
    fn rsmi_dev_pci_id_get(device: u32, id: *mut u64);
    fn rsmi_dev_busy_percent_get(device: u32, percent: *mut u32);
    fn rsmi_dev_memory_usage_get(device: u32, kind: u32, bytes: *mut u64);
    fn rsmi_dev_current_socket_power_get(device: u32, microwatts: *mut u64);
    fn rsmi_dev_power_ave_get(device: u32, sensor: u32, microwatts: *mut u64);
    fn rsmi_dev_temp_metric_get(device: u32, sensor: u32, metric: u32, millidegrees: *mut i64);
    fn rsmi_dev_gpu_metrics_info_get(device: u32, metrics: *mut SmiMetrics);
});

impl Smi {
    fn start() -> Started {
        let names = ["librocm_smi64.so.1", "librocm_smi64.so.7", "librocm_smi64.so.6", "librocm_smi64.so.5"];
        let smi = Self::load(
            &Library::load_any(&names).or_else(|| Library::load_any(&["/opt/rocm/lib/librocm_smi64.so"]))?,
        );
        // SAFETY: it takes no pointer.
        Some(unsafe { smi.rsmi_init(0) }.map(|()| Box::new(smi) as _))
    }
}

impl Monitor for Smi {
    fn devices(&self) -> Vec<(String, usize)> {
        // SAFETY: each pointer is to a live value of the right type.
        unsafe {
            let device = |index| {
                let id = fetch(|out| self.rsmi_dev_pci_id_get(index, out)).ok()?;
                Some((pci_address(id >> 32, id >> 8 & 0xff, id >> 3 & 0x1f, id & 7), index as usize))
            };
            (0..fetch(|out| self.rsmi_num_monitor_devices(out)).unwrap_or(0)).filter_map(device).collect()
        }
    }

    fn read(&self, device: usize) -> Readings {
        let device = device as u32;
        // SAFETY: each pointer is to a live value of the right type, for which zeros are valid, and
        // the library checks the index.
        unsafe {
            let mut metrics: SmiMetrics = std::mem::zeroed();
            let metrics = self.rsmi_dev_gpu_metrics_info_get(device, &mut metrics).ok().map(|()| &metrics);
            let known = |clock: u16| (clock != u16::MAX).then_some(clock.into());
            let power = fetch(|out| {
                self.rsmi_dev_current_socket_power_get(device, out)
                    .or_else(|_| self.rsmi_dev_power_ave_get(device, 0, out))
            });
            // The junction's sensor, or else the edge's.
            let heat = [1, 0]
                .into_iter()
                .find_map(|it| fetch(|out| self.rsmi_dev_temp_metric_get(device, it, 0, out)).ok());
            Readings {
                utilization: fetch(|out| self.rsmi_dev_busy_percent_get(device, out)).ok().map(u64::from),
                memory_bytes: fetch(|out| self.rsmi_dev_memory_usage_get(device, 0, out)).ok(),
                milliwatts: power.ok().map(|microwatts| microwatts / 1000),
                clock_mhz: metrics.and_then(|it| known(it.clock)),
                memory_clock_mhz: metrics.and_then(|it| known(it.memory_clock)),
                celsius: heat.and_then(|millidegrees| u64::try_from(millidegrees / 1000).ok()),
                throttle: metrics.and_then(|it| match it.throttle {
                    u32::MAX => None,
                    0 => Some(Throttle::Nothing),
                    _ => Some(Throttle::Other),
                }),
            }
        }
    }
}

//! NVIDIA's NVML.

use super::{Monitor, Readings, Started, Throttle, pci_address};
use crate::gpu::until_nul;
use crate::loader::Library;
use crate::{fetch, functions};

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

pub fn start() -> Started {
    let nvml = Nvml::load(&Library::load_any(&["libnvidia-ml.so.1"])?);
    // SAFETY: it takes no argument.
    Some(unsafe { nvml.nvmlInit_v2() }.map(|()| Box::new(nvml) as _))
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

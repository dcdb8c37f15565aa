//! AMD's ROCm SMI.

use super::{Monitor, Readings, Started, Throttle, pci_address};
use crate::loader::Library;
use crate::{fetch, functions};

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

pub fn start() -> Started {
    let names = ["librocm_smi64.so.1", "librocm_smi64.so.7", "librocm_smi64.so.6", "librocm_smi64.so.5"];
    let smi = Smi::load(
        &Library::load_any(&names).or_else(|| Library::load_any(&["/opt/rocm/lib/librocm_smi64.so"]))?,
    );
    // SAFETY: it takes no pointer.
    Some(unsafe { smi.rsmi_init(0) }.map(|()| Box::new(smi) as _))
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
                .find_map(|sensor| fetch(|out| self.rsmi_dev_temp_metric_get(device, sensor, 0, out)).ok());
            Readings {
                utilization: fetch(|out| self.rsmi_dev_busy_percent_get(device, out)).ok().map(u64::from),
                memory_bytes: fetch(|out| self.rsmi_dev_memory_usage_get(device, 0, out)).ok(),
                milliwatts: power.ok().map(|microwatts| microwatts / 1000),
                clock_mhz: metrics.and_then(|metrics| known(metrics.clock)),
                memory_clock_mhz: metrics.and_then(|metrics| known(metrics.memory_clock)),
                celsius: heat.and_then(|millidegrees| u64::try_from(millidegrees / 1000).ok()),
                throttle: metrics.and_then(|metrics| match metrics.throttle {
                    u32::MAX => None,
                    0 => Some(Throttle::Nothing),
                    _ => Some(Throttle::Other),
                }),
                processes: None,
            }
        }
    }
}

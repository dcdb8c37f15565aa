//! ROCm SMI, for hosts whose ROCm has no AMD SMI that gputrace knows.

use super::amd::{SmiMetrics, TEMPERATURE_SENSORS, pci_of};
use super::{Monitor, Readings, Started};
use crate::loader::Library;
use crate::{fetch, functions};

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
                Some((pci_of(id), index as usize))
            };
            (0..fetch(|out| self.rsmi_num_monitor_devices(out)).unwrap_or(0)).filter_map(device).collect()
        }
    }

    fn read(&self, device: usize) -> Readings {
        let device = device as u32;
        // SAFETY: each pointer is to a live value of the right type, and the library checks the index.
        unsafe {
            let power = fetch(|out| {
                self.rsmi_dev_current_socket_power_get(device, out)
                    .or_else(|_| self.rsmi_dev_power_ave_get(device, 0, out))
            });
            let heat = TEMPERATURE_SENSORS
                .into_iter()
                .find_map(|sensor| fetch(|out| self.rsmi_dev_temp_metric_get(device, sensor, 0, out)).ok());
            Readings {
                utilization: fetch(|out| self.rsmi_dev_busy_percent_get(device, out)).ok().map(u64::from),
                memory_bytes: fetch(|out| self.rsmi_dev_memory_usage_get(device, 0, out)).ok(),
                milliwatts: power.ok().map(|microwatts| microwatts / 1000),
                celsius: heat.and_then(|millidegrees| u64::try_from(millidegrees / 1000).ok()),
                ..SmiMetrics::readings(|out| self.rsmi_dev_gpu_metrics_info_get(device, out))
            }
        }
    }
}

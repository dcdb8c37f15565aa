//! AMD SMI of ROCm 7 to 10. Its structs and signatures change with its soname, so only known ones are loaded.

use super::amd::{SmiMetrics, TEMPERATURE_SENSORS, known, pci_of};
use super::{Monitor, Readings, Started};
use crate::gpu::listed;
use crate::loader::Library;
use crate::{fetch, functions};

const LIBRARIES: [&str; 4] = [
    "libamd_smi.so.27",
    "libamd_smi.so.26",
    "/opt/rocm/lib/libamd_smi.so.27",
    "/opt/rocm/lib/libamd_smi.so.26",
];
/// `AMDSMI_INIT_AMD_GPUS`
const GPUS: u64 = 2;

/// `amdsmi_engine_usage_t`
#[derive(Default)]
#[repr(C)]
pub struct SmiActivity {
    pub percent: u32,
    _others: [u32; 15],
}

/// `amdsmi_power_info_t`. A GPU has one of the two figures.
#[derive(Default)]
#[repr(C)]
pub struct SmiPower {
    _either: u64,
    pub current_watts: u32,
    pub mean_watts: u32,
    _room: [u64; 32],
}

functions!(AmdSmi {
    fn amdsmi_init(flags: u64);
    fn amdsmi_get_socket_handles(count: *mut u32, sockets: *mut u64);
    fn amdsmi_get_processor_handles(socket: u64, count: *mut u32, devices: *mut u64);
    fn amdsmi_get_gpu_bdf_id(device: usize, id: *mut u64);
    fn amdsmi_get_gpu_activity(device: usize, activity: *mut SmiActivity);
    fn amdsmi_get_gpu_memory_usage(device: usize, kind: u32, bytes: *mut u64);
    fn amdsmi_get_power_info(device: usize, power: *mut SmiPower);
    fn amdsmi_get_temp_metric(device: usize, sensor: u32, metric: u32, celsius: *mut i64);
    fn amdsmi_get_gpu_metrics_info(device: usize, metrics: *mut SmiMetrics);
});

pub fn start() -> Started {
    let smi = AmdSmi::load(&Library::load_any(&LIBRARIES)?);
    // SAFETY: it takes no pointer.
    Some(unsafe { smi.amdsmi_init(GPUS) }.map(|()| Box::new(smi) as _))
}

impl Monitor for AmdSmi {
    fn devices(&self) -> Vec<(String, usize)> {
        // SAFETY: the handles come from the library, `listed` gives room for them, and the id is a live value.
        unsafe {
            let sockets = listed(|sockets, count| self.amdsmi_get_socket_handles(count, sockets));
            let on =
                |socket| listed(|devices, count| self.amdsmi_get_processor_handles(socket, count, devices));
            let with_address = |device: u64| {
                let id = fetch(|out| self.amdsmi_get_gpu_bdf_id(device as usize, out)).ok()?;
                Some((pci_of(id), device as usize))
            };
            sockets.into_iter().flat_map(on).filter_map(with_address).collect()
        }
    }

    fn read(&self, device: usize) -> Readings {
        // SAFETY: the library checks the handle, and each pointer is to a live value of the right type.
        unsafe {
            let activity = fetch(|out| self.amdsmi_get_gpu_activity(device, out)).ok();
            let power = fetch(|out| self.amdsmi_get_power_info(device, out)).ok();
            let watts = power.and_then(|power| known(power.current_watts).or(known(power.mean_watts)));
            let celsius = TEMPERATURE_SENSORS
                .into_iter()
                .find_map(|sensor| fetch(|out| self.amdsmi_get_temp_metric(device, sensor, 0, out)).ok());
            Readings {
                utilization: activity.and_then(|activity| known(activity.percent)),
                memory_bytes: fetch(|out| self.amdsmi_get_gpu_memory_usage(device, 0, out)).ok(),
                milliwatts: watts.map(|watts| watts * 1000),
                celsius: celsius.and_then(|celsius| celsius.try_into().ok()),
                ..SmiMetrics::readings(|out| self.amdsmi_get_gpu_metrics_info(device, out))
            }
        }
    }
}

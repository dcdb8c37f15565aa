//! NVIDIA's NVML, through nvml-wrapper.

use super::{Monitor, Readings, Started, Throttle, pci_address};
use crate::Failure;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::enums::device::SampleValue;
use nvml_wrapper::error::{NvmlError, nvml_sym, nvml_try};
use nvml_wrapper::structs::device::FieldId;
use nvml_wrapper::sys_exports::field_id;
use nvml_wrapper::{Device, Nvml};

const INIT: &str = "nvmlInit_v2";
/// Two reasons that the crate has no names for.
const BOARD_OR_RELIABILITY_LIMIT: ThrottleReasons = ThrottleReasons::from_bits_retain(0x200 | 0x400);

/// Each GPU with its PCI address. The handle of one is its index here.
struct NvmlMonitor(Vec<(String, Device<'static>)>);

pub fn start() -> Started {
    // Dropping it would unload the library, and panic if that has no nvmlShutdown.
    let nvml: &'static Nvml = match Nvml::init() {
        Ok(nvml) => Box::leak(Box::new(nvml)),
        Err(NvmlError::LibloadingError(_)) => return None,
        Err(NvmlError::FailedToLoadSymbol(_)) => return Some(Err(Failure::Missing(INIT))),
        Err(error) => return Some(Err(Failure::Code(INIT, error.into()))),
    };
    let mut devices = Vec::new();
    for index in 0..nvml.device_count().unwrap_or(0) {
        if let Ok(device) = nvml.device_by_index(index)
            && let Ok(address) = address(&device)
        {
            devices.push((address, device));
        }
    }
    Some(Ok(Box::new(NvmlMonitor(devices))))
}

impl Monitor for NvmlMonitor {
    fn devices(&self) -> Vec<(String, usize)> {
        self.0.iter().enumerate().map(|(index, (address, _))| (address.clone(), index)).collect()
    }

    fn read(&self, device: usize) -> Readings {
        let (_, device) = &self.0[device];
        Readings {
            utilization: device.utilization_rates().ok().map(|rates| rates.gpu.into()),
            memory_bytes: used_memory(device).ok(),
            milliwatts: instant_power(device).or_else(|| device.power_usage().ok()).map(u64::from),
            clock_mhz: device.clock_info(Clock::SM).ok().map(u64::from),
            memory_clock_mhz: device.clock_info(Clock::Memory).ok().map(u64::from),
            celsius: device.temperature(TemperatureSensor::Gpu).ok().map(u64::from),
            throttle: clock_event_reasons(device)
                .or_else(|_| device.current_throttle_reasons())
                .ok()
                .map(throttle),
            processes: device.running_compute_processes_count().ok().map(u64::from),
        }
    }
}

fn address(device: &Device) -> Result<String, NvmlError> {
    let pci = device.pci_info()?;
    let function = pci.bus_id.chars().last().and_then(|digit| digit.to_digit(8)).unwrap_or(0);
    Ok(pci_address(pci.domain.into(), pci.bus.into(), pci.device.into(), function.into()))
}

/// The plain function gives the mean of a second on most GPUs, which is ten samples long.
fn instant_power(device: &Device) -> Option<u32> {
    let mut samples = device.field_values_for(&[FieldId(field_id::NVML_FI_DEV_POWER_INSTANT)]).ok()?;
    match samples.pop()?.ok()?.value.ok()? {
        SampleValue::U32(milliwatts) => Some(milliwatts),
        _ => None,
    }
}

fn used_memory(device: &Device) -> Result<u64, NvmlError> {
    if let Ok(memory) = device.memory_info() {
        return Ok(memory.used);
    }
    // Older drivers have only this form, which the crate does not wrap. It counts what the driver
    // reserves as used, and nvidia-smi does not.
    let get_memory = nvml_sym(device.nvml().lib().nvmlDeviceGetMemoryInfo.as_ref())?;
    // SAFETY: the handle is NVML's, and the structure that it fills has only integers.
    unsafe {
        let mut memory = std::mem::zeroed();
        nvml_try(get_memory(device.handle(), &mut memory))?;
        Ok(memory.used)
    }
}

/// The throttle reasons by their newer function. The crate calls only the deprecated one.
fn clock_event_reasons(device: &Device) -> Result<ThrottleReasons, NvmlError> {
    let get_reasons = nvml_sym(device.nvml().lib().nvmlDeviceGetCurrentClocksEventReasons.as_ref())?;
    let mut reasons = 0;
    // SAFETY: the handle is NVML's, and the pointer is to a live value.
    nvml_try(unsafe { get_reasons(device.handle(), &mut reasons) })?;
    Ok(ThrottleReasons::from_bits_retain(reasons))
}

fn throttle(reasons: ThrottleReasons) -> Throttle {
    if reasons.intersects(ThrottleReasons::SW_THERMAL_SLOWDOWN | ThrottleReasons::HW_THERMAL_SLOWDOWN) {
        Throttle::Heat
    } else if reasons.intersects(ThrottleReasons::SW_POWER_CAP | ThrottleReasons::HW_POWER_BRAKE_SLOWDOWN) {
        Throttle::Power
    } else if reasons.intersects(ThrottleReasons::HW_SLOWDOWN | BOARD_OR_RELIABILITY_LIMIT) {
        Throttle::Other
    } else {
        Throttle::Nothing
    }
}

//! What AMD SMI and ROCm SMI have in common.

use super::{Readings, Throttle, pci_address};
use crate::Failure;
use zerocopy::FromZeros;

/// The junction's, or else the edge's.
pub const TEMPERATURE_SENSORS: [u32; 2] = [1, 0];
/// RDNA 3 and 4 set this bit of the throttle status even while they are idle and cold. On other GPUs it means
/// something else, so it tells nothing unless the GPU is hot.
const HOTSPOT: u32 = 1 << 1;
const HOT_CELSIUS: u16 = 90;

/// `amdsmi_gpu_metrics_t` and `rsmi_gpu_metrics_t`, which have the same start in every version and keep
/// growing. A field that the GPU does not have is all ones.
#[derive(FromZeros)]
#[repr(C, align(8))]
pub struct SmiMetrics {
    _header: [u16; 3],
    pub hotspot_celsius: u16,
    _averages: [u8; 46],
    pub clock: u16,
    _soc_clock: u16,
    pub memory_clock: u16,
    _video_clocks: [u16; 4],
    pub throttle: u32,
    _room: [u8; 1 << 16],
}

impl SmiMetrics {
    /// The clocks and the throttling in the table that `fill` writes.
    pub(super) fn readings(fill: impl FnOnce(*mut Self) -> Result<(), Failure>) -> Readings {
        let mut metrics = Self::new_zeroed();
        if fill(&mut metrics).is_err() {
            return Readings::default();
        }
        let throttle = match metrics.throttle {
            0 => Some(Throttle::Nothing),
            u32::MAX => None,
            HOTSPOT if !(HOT_CELSIUS..u16::MAX).contains(&metrics.hotspot_celsius) => None,
            _ => Some(Throttle::Other),
        };
        Readings {
            clock_mhz: known(metrics.clock.into()),
            memory_clock_mhz: known(metrics.memory_clock.into()),
            throttle,
            ..Readings::default()
        }
    }
}

/// A figure that the GPU does not have is 16 or 32 ones.
pub fn known(figure: u32) -> Option<u64> {
    (figure < u16::MAX.into()).then_some(figure.into())
}

pub fn pci_of(id: u64) -> String {
    pci_address(id >> 32, id >> 8 & 0xff, id >> 3 & 0x1f, id & 7)
}

//! Adds up the samples of one GPU.

use gputrace_trace::record::{Sample, Throttle};
use std::collections::BTreeMap;

/// The readings of one figure.
#[derive(Clone, Copy, Default)]
pub struct Gauge {
    count: u64,
    sum: u64,
    pub max: Option<u64>,
}

impl Gauge {
    pub fn mean(&self) -> Option<u64> {
        self.sum.saturating_add(self.count / 2).checked_div(self.count)
    }
}

/// The names of the gauges in JSON.
pub const GAUGES: [&str; 6] =
    ["utilization_percent", "memory_bytes", "power_mw", "clock_mhz", "memory_clock_mhz", "temperature_c"];

#[derive(Default)]
pub struct Telemetry {
    pub samples: u64,
    pub gauges: [Gauge; GAUGES.len()],
    /// How many samples showed each state, where that was known.
    pub throttles: BTreeMap<Throttle, u64>,
}

impl Telemetry {
    pub fn add(&mut self, it: &Sample) {
        self.samples += 1;
        let values =
            [it.utilization, it.memory_bytes, it.milliwatts, it.clock_mhz, it.memory_clock_mhz, it.celsius];
        for (gauge, value) in self.gauges.iter_mut().zip(values) {
            if let Some(value) = value {
                *gauge = Gauge {
                    count: gauge.count + 1,
                    sum: gauge.sum.saturating_add(value),
                    max: gauge.max.max(Some(value)),
                };
            }
        }
        if it.throttle != Throttle::Unknown {
            *self.throttles.entry(it.throttle).or_default() += 1;
        }
    }

    /// The causes of throttling, each with its number of samples.
    pub fn throttled(&self) -> impl Iterator<Item = (Throttle, u64)> {
        self.throttles.iter().map(|(&cause, &count)| (cause, count)).filter(|it| it.0 != Throttle::Nothing)
    }
}

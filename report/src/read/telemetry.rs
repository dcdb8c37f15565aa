//! Adds up the samples of one GPU.

use gputrace_trace::record::{Sample, Throttle};
use gputrace_trace::units::{Nanos, Time};
use std::collections::BTreeMap;

/// The readings of one figure.
#[derive(Clone, Copy, Default)]
pub struct Gauge {
    count: u64,
    sum: u64,
    pub max: Option<u64>,
}

impl Gauge {
    fn add(&mut self, value: Option<u64>) {
        if let Some(value) = value {
            *self = Self {
                count: self.count + 1,
                sum: self.sum.saturating_add(value),
                max: self.max.max(Some(value)),
            };
        }
    }

    pub fn mean(&self) -> Option<u64> {
        self.sum.saturating_add(self.count / 2).checked_div(self.count)
    }
}

/// The names of the gauges in JSON.
pub const GAUGES: [&str; 6] =
    ["utilization_percent", "memory_bytes", "power_mw", "clock_mhz", "memory_clock_mhz", "temperature_c"];

/// The most time that one sample stands for.
const LONGEST_INTERVAL: Nanos = Nanos(200_000_000);

/// The values of [`GAUGES`].
pub fn gauges(it: &Sample) -> [Option<u64>; GAUGES.len()] {
    [it.utilization, it.memory_bytes, it.milliwatts, it.clock_mhz, it.memory_clock_mhz, it.celsius]
}

#[derive(Default)]
pub struct Telemetry {
    pub samples: u64,
    pub gauges: [Gauge; GAUGES.len()],
    /// How many samples showed each state, where that was known.
    pub throttles: BTreeMap<Throttle, u64>,
    pub throttled_clock: Gauge,
    pub throttled_time: Nanos,
    latest: Time,
}

impl Telemetry {
    pub fn add(&mut self, it: &Sample) {
        self.samples += 1;
        self.gauges.iter_mut().zip(gauges(it)).for_each(|(gauge, value)| gauge.add(value));
        // Several launchers may have sampled one GPU, each over the same time.
        let interval = it.time.since(self.latest).min(LONGEST_INTERVAL);
        self.latest = self.latest.max(it.time);
        if it.throttle > Throttle::Nothing {
            self.throttled_clock.add(it.clock_mhz);
            self.throttled_time.0 = self.throttled_time.0.saturating_add(interval.0);
        }
        if it.throttle != Throttle::Unknown {
            *self.throttles.entry(it.throttle).or_default() += 1;
        }
    }

    pub fn clock(&self) -> Gauge {
        self.gauges[3]
    }

    /// The causes of throttling, each with its number of samples.
    pub fn throttled(&self) -> impl Iterator<Item = (Throttle, u64)> {
        self.throttles.iter().map(|(&cause, &count)| (cause, count)).filter(|it| it.0 != Throttle::Nothing)
    }
}

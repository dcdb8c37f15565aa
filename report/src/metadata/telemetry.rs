//! Adds up the samples of one GPU.

use crate::digest::Digest;
use crate::stats::add_count;
use gputrace_trace::record::{Sample, Throttle};
use gputrace_trace::text::TextId;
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
            add_count(&mut self.count, 1);
            self.sum = self.sum.saturating_add(value);
            self.max = self.max.max(Some(value));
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

/// The states in the order that a digest has them.
const THROTTLES: [Throttle; 4] = [Throttle::Nothing, Throttle::Power, Throttle::Heat, Throttle::Other];

/// The values of [`GAUGES`].
pub fn gauges(sample: &Sample) -> [Option<u64>; GAUGES.len()] {
    [
        sample.utilization,
        sample.memory_bytes,
        sample.milliwatts,
        sample.clock_mhz,
        sample.memory_clock_mhz,
        sample.celsius,
    ]
}

#[derive(Clone, Default)]
pub struct Telemetry {
    pub samples: u64,
    pub gauges: [Gauge; GAUGES.len()],
    /// How many samples showed each state, where that was known.
    pub throttles: BTreeMap<Throttle, u64>,
    /// These two leave out what a trim has removed, as the busy time does that they are weighed against.
    pub throttled_clock: Gauge,
    pub throttled_time: Nanos,
    /// How many samples showed each number of processes, up to 1,024.
    processes: BTreeMap<u64, u64>,
    latest: Time,
    pub last_sample: Option<Sample>,
}

impl Telemetry {
    pub fn add(&mut self, sample: &Sample) {
        add_count(&mut self.samples, 1);
        for (gauge, value) in self.gauges.iter_mut().zip(gauges(sample)) {
            gauge.add(value);
        }
        // Several launchers may have sampled one GPU, each over the same time.
        let interval = sample.time.since(self.latest).min(LONGEST_INTERVAL);
        self.latest = self.latest.max(sample.time);
        self.last_sample = Some(*sample);
        if sample.throttle > Throttle::Nothing {
            self.throttled_clock.add(sample.clock_mhz);
            self.throttled_time += interval;
        }
        if let Some(processes) = sample.processes {
            add_count(self.processes.entry(processes.min(1 << 10)).or_default(), 1);
        }
        if sample.throttle != Throttle::Unknown {
            add_count(self.throttles.entry(sample.throttle).or_default(), 1);
        }
    }

    /// What a trimmed trace keeps of it.
    pub fn digests(&self, pci: TextId) -> impl Iterator<Item = Digest> {
        let throttles = THROTTLES.map(|state| self.throttles.get(&state).copied().unwrap_or(0));
        let gauges = (0..).zip(self.gauges).filter_map(move |(figure, Gauge { count, sum, max })| {
            Some(Digest::Gauge { pci, figure, count, sum, max: max? })
        });
        gauges.chain([Digest::Samples { pci, count: self.samples, throttles }])
    }

    pub fn merge_digest(&mut self, digest: &Digest) {
        match *digest {
            Digest::Gauge { figure, count, sum, max, .. } => {
                let Some(gauge) = self.gauges.get_mut(figure as usize) else { return };
                add_count(&mut gauge.count, count);
                add_count(&mut gauge.sum, sum);
                gauge.max = gauge.max.max(Some(max));
            }
            Digest::Samples { count, throttles, .. } => {
                add_count(&mut self.samples, count);
                for (state, count) in THROTTLES.into_iter().zip(throttles).filter(|&(_, count)| count > 0) {
                    add_count(self.throttles.entry(state).or_default(), count);
                }
            }
            _ => {}
        }
    }

    /// How many samples showed more than that many processes on it.
    pub fn samples_with_more_than(&self, processes: u64) -> u64 {
        self.processes.range(processes + 1..).map(|(_, samples)| samples).sum()
    }

    pub fn clock(&self) -> Gauge {
        let [_, _, _, clock, _, _] = self.gauges;
        clock
    }

    /// The causes of throttling, each with its number of samples.
    pub fn throttled(&self) -> impl Iterator<Item = (Throttle, u64)> {
        self.throttles
            .iter()
            .map(|(&cause, &count)| (cause, count))
            .filter(|&(cause, _)| cause != Throttle::Nothing)
    }
}

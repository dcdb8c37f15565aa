//! [`Time::now`] at a third of its price, for a thread that asks very often.
//!
//! Between two readings of the system's clock, which are under a millisecond apart, the processor's
//! counter gives the time. It is used only while its rate holds steady.
#![allow(unsafe_code)]

use crate::units::Time;

/// For how many ticks one reading serves.
const LEASE: u64 = 1 << 20;
/// A reading that took more ticks than this was interrupted.
const PROMPT: u64 = 1 << 10;
/// The rate is measured over at least this many ticks.
const BASELINE: u64 = 16 * LEASE;
/// How many nanoseconds a change of the rate may add up to in one lease.
const TOLERANCE: u64 = 200;

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn ticks() -> u64 {
    // SAFETY: it has no precondition. It runs only where the system's clock reads the same counter.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(not(target_arch = "x86_64"))]
fn ticks() -> u64 {
    0
}

/// Whether the kernel keeps time by that counter, and so has found it steady and the same on all cores.
pub fn has_counter() -> bool {
    let source = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    cfg!(target_arch = "x86_64") && std::fs::read(source).is_ok_and(|name| name == b"tsc\n")
}

#[derive(Clone, Copy, Default)]
struct Reading {
    ticks: u64,
    time: Time,
}

/// One thread's clock. It never goes back.
#[derive(Default)]
pub struct QuickClock {
    uses_counter: bool,
    anchor: Reading,
    /// For how many ticks after the anchor the counter is believed.
    lease: u64,
    /// Nanoseconds a tick, times 2^32, up to `base`.
    rate: u64,
    base: Reading,
    latest: Time,
}

impl QuickClock {
    pub fn new(uses_counter: bool) -> Self {
        Self { uses_counter, ..Self::default() }
    }

    #[inline(always)]
    pub fn now(&mut self) -> Time {
        if !self.uses_counter {
            return Time::now();
        }
        let time = self.at(ticks()).unwrap_or_else(|| self.read());
        self.latest = self.latest.max(time);
        self.latest
    }

    #[inline(always)]
    fn at(&self, ticks: u64) -> Option<Time> {
        let passed = ticks.wrapping_sub(self.anchor.ticks);
        if passed >= self.lease {
            return None;
        }
        Some(Time(self.anchor.time.0 + (passed.wrapping_mul(self.rate) >> 32)))
    }

    /// The counter comes first, so that a call never seems older than a range that began before it.
    #[cold]
    fn read(&mut self) -> Time {
        let reading = Reading { ticks: ticks(), time: Time::now() };
        if ticks().wrapping_sub(reading.ticks) < PROMPT {
            self.adopt(reading);
        }
        reading.time
    }

    fn adopt(&mut self, reading: Reading) {
        self.anchor = reading;
        let baseline = reading.ticks.wrapping_sub(self.base.ticks);
        if baseline >= BASELINE {
            let rate =
                ((u128::from(reading.time.since(self.base.time).0) << 32) / u128::from(baseline)) as u64;
            // A rate that has jumped spans a suspension, or the clock is being slewed.
            let drift = rate.abs_diff(self.rate).saturating_mul(LEASE) >> 32;
            self.lease = if drift <= TOLERANCE && rate > 0 { LEASE } else { 0 };
            self.rate = rate;
            self.base = reading;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the clock a reading at each of these baselines, on a counter of 2 GHz that started late.
    fn follow(clock: &mut QuickClock, baselines: std::ops::Range<u64>, lost: u64) -> Option<u64> {
        for ticks in baselines.map(|count| count * BASELINE) {
            clock.adopt(Reading { ticks, time: Time(1_000_000_000 + ticks / 2 - lost) });
        }
        Some(clock.at(clock.anchor.ticks + 2000)?.since(clock.anchor.time).0)
    }

    #[test]
    fn the_counter_serves_only_while_its_rate_holds() {
        let clock = &mut QuickClock::new(true);
        assert_eq!(follow(clock, 1..3, 0), None);
        assert_eq!(follow(clock, 3..4, 0), Some(1000));
        assert_eq!([clock.at(clock.anchor.ticks + LEASE), clock.at(clock.anchor.ticks - 1)], [None, None]);
        assert_eq!(follow(clock, 4..6, 1_000_000), None);
        assert_eq!(follow(clock, 6..7, 1_000_000), Some(1000));
    }

    #[test]
    fn it_agrees_with_the_system() {
        let mut clock = QuickClock::new(has_counter());
        let mut last = Time(0);
        for _ in 0..1_000_000 {
            let before = Time::now();
            let own = clock.now();
            let after = Time::now();
            assert!(own >= last && before.since(own).max(own.since(after)).0 < 5_000);
            last = own;
        }
    }
}

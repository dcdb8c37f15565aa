//! The clock of a process's calls, ranges and tests: [`Time::now`] at a third of its price.
//!
//! Between two readings of the system's clock, which are under a millisecond apart, the processor's
//! counter gives the time. It is used only while its rate holds steady. All threads share one
//! reading, so their times are in order, and none ever waits for another.
#![allow(unsafe_code)]

use crate::units::Time;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, fence};

/// For how many ticks one reading serves.
const LEASE: u64 = 1 << 20;
/// A reading that took more ticks than this was interrupted.
const PROMPT: u64 = 1 << 10;
/// The rate is measured over at least this many ticks.
const BASELINE: u64 = 16 * LEASE;
/// How many nanoseconds a change of the rate may add up to in one lease.
const TOLERANCE: u64 = 200;

static CLOCK: Clock = Clock::new();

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
fn has_counter() -> bool {
    let source = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
    cfg!(target_arch = "x86_64") && std::fs::read(source).is_ok_and(|name| name == b"tsc\n")
}

/// Lets [`now`] use the counter, if there is one. Until then it is the system's clock.
pub fn use_counter() {
    CLOCK.uses_counter.store(has_counter(), Relaxed);
}

/// It never goes back, and is async-signal-safe.
#[inline(always)]
pub fn now() -> Time {
    CLOCK.now()
}

#[derive(Clone, Copy)]
struct Reading {
    ticks: u64,
    time: Time,
}

struct SharedReading {
    ticks: AtomicU64,
    time: AtomicU64,
}

impl SharedReading {
    const fn new() -> Self {
        Self { ticks: AtomicU64::new(0), time: AtomicU64::new(0) }
    }

    #[inline(always)]
    fn get(&self) -> Reading {
        Reading { ticks: self.ticks.load(Relaxed), time: Time(self.time.load(Relaxed)) }
    }

    fn set(&self, reading: Reading) {
        self.ticks.store(reading.ticks, Relaxed);
        self.time.store(reading.time.0, Relaxed);
    }
}

/// What every call reads comes first, on one cache line.
#[repr(C, align(64))]
struct Clock {
    uses_counter: AtomicBool,
    /// It is odd while a thread changes what follows.
    version: AtomicU64,
    anchor: SharedReading,
    /// For how many ticks after the anchor the counter is believed.
    lease: AtomicU64,
    /// Nanoseconds a tick, times 2^32, up to `base`.
    rate: AtomicU64,
    /// When the latest lease that has run out ended. It may be a little ahead of the system's clock.
    floor: AtomicU64,
    base: SharedReading,
}

impl Clock {
    const fn new() -> Self {
        Self {
            uses_counter: AtomicBool::new(false),
            version: AtomicU64::new(0),
            anchor: SharedReading::new(),
            lease: AtomicU64::new(0),
            rate: AtomicU64::new(0),
            floor: AtomicU64::new(0),
            base: SharedReading::new(),
        }
    }

    #[inline(always)]
    fn now(&self) -> Time {
        if !self.uses_counter.load(Relaxed) {
            return Time::now();
        }
        let version = self.version.load(Acquire);
        let time = self.at(ticks());
        fence(Acquire);
        match time {
            Some(time) if version.is_multiple_of(2) && self.version.load(Relaxed) == version => time,
            _ => self.renew(),
        }
    }

    #[inline(always)]
    fn at(&self, ticks: u64) -> Option<Time> {
        let anchor = self.anchor.get();
        let passed = ticks.wrapping_sub(anchor.ticks);
        if passed >= self.lease.load(Relaxed) {
            return None;
        }
        Some(self.after(anchor, passed))
    }

    #[inline(always)]
    fn after(&self, anchor: Reading, ticks: u64) -> Time {
        Time(anchor.time.0.wrapping_add(ticks.wrapping_mul(self.rate.load(Relaxed)) >> 32))
    }

    /// Reads the system's clock, and makes that the anchor unless another thread is doing so.
    #[cold]
    fn renew(&self) -> Time {
        loop {
            let version = self.version.load(Acquire);
            // The counter comes first, so that the lease never runs behind the system's clock.
            let reading = Reading { ticks: ticks(), time: Time::now() };
            let is_prompt = ticks().wrapping_sub(reading.ticks) < PROMPT;
            if !version.is_multiple_of(2) {
                return reading.time.max(Time(self.floor.load(Relaxed)));
            }
            let leased = self.at(reading.ticks);
            let lease_end = self.after(self.anchor.get(), self.lease.load(Relaxed));
            fence(Acquire);
            if self.version.load(Relaxed) != version {
                continue;
            }
            if let Some(time) = leased {
                return time;
            }
            // A counter that a suspension has reset seems to be past a lease that has far to run.
            let floor = lease_end.0.min(reading.time.0 + 2 * TOLERANCE);
            let time = reading.time.max(Time(self.floor.fetch_max(floor, Relaxed).max(floor)));
            if is_prompt && self.version.compare_exchange(version, version + 1, Release, Relaxed).is_ok() {
                fence(Release);
                self.adopt(reading, time);
                self.version.store(version + 2, Release);
            }
            return time;
        }
    }

    /// `start` is the reading's time, or a little later.
    fn adopt(&self, reading: Reading, start: Time) {
        self.anchor.set(Reading { time: start, ..reading });
        let base = self.base.get();
        let baseline = reading.ticks.wrapping_sub(base.ticks);
        if baseline >= BASELINE {
            let rate = ((u128::from(reading.time.since(base.time).0) << 32) / u128::from(baseline)) as u64;
            // A rate that has jumped spans a suspension, or the clock is being slewed.
            let drift = rate.abs_diff(self.rate.swap(rate, Relaxed)).saturating_mul(LEASE) >> 32;
            self.lease.store(if drift <= TOLERANCE && rate > 0 { LEASE } else { 0 }, Relaxed);
            self.base.set(reading);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the clock a reading at each of these baselines, on a counter of 2 GHz that started late.
    fn follow(clock: &Clock, baselines: std::ops::Range<u64>, lost: u64) -> Option<u64> {
        for ticks in baselines.map(|count| count * BASELINE) {
            let time = Time(1_000_000_000 + ticks / 2 - lost);
            clock.adopt(Reading { ticks, time }, time);
        }
        let anchor = clock.anchor.get();
        Some(clock.at(anchor.ticks + 2000)?.since(anchor.time).0)
    }

    #[test]
    fn the_counter_serves_only_while_its_rate_holds() {
        let clock = &Clock::new();
        assert_eq!(follow(clock, 1..3, 0), None);
        assert_eq!(follow(clock, 3..4, 0), Some(1000));
        let anchor = clock.anchor.get();
        assert_eq!([clock.at(anchor.ticks + LEASE), clock.at(anchor.ticks - 1)], [None, None]);
        assert_eq!(follow(clock, 4..6, 1_000_000), None);
        assert_eq!(follow(clock, 6..7, 1_000_000), Some(1000));
    }

    #[test]
    fn it_agrees_with_the_system_and_never_goes_back() {
        use_counter();
        let follow = || {
            let mut last = Time(0);
            for _ in 0..1_000_000 {
                let before = Time::now();
                let own = now();
                let after = Time::now();
                assert!(own >= last && before.since(own).max(own.since(after)).0 < 5_000);
                last = own;
            }
        };
        std::thread::scope(|scope| {
            scope.spawn(follow);
            follow();
        });
    }
}

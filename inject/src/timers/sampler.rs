//! Chooses which of a thread's work `--light` times.
//!
//! Turning a timer on and off costs more than timing a kernel, so work is timed in bursts. The gap
//! between two is a random number of calls: one of time would favour the calls that follow a wait.

use foldhash::HashMap;
use gputrace_trace::units::{Nanos, Time};

/// A burst has this many calls, or one replay.
const BURST: u32 = 64;
/// The mean time from one burst to the next.
const PERIOD: Nanos = Nanos(100_000_000);
/// Of each kernel, graph and copy function, this many runs are timed whenever they come.
const FIRST: u64 = 3;
/// How many of those are told apart.
const KINDS: usize = 1 << 16;
/// How many calls go by between two looks at the clock, in case the program has slowed down.
const CLOCK_CHECK: u64 = 16;

pub struct Sampler {
    counts: HashMap<u64, u64>,
    /// What is left of this burst, and of the gap after it.
    burst: u32,
    gap: u64,
    /// The calls since the latest burst began.
    calls: u64,
    began: Time,
    random: u64,
}

impl Sampler {
    pub fn new(now: Time, seed: u64) -> Self {
        Self { counts: HashMap::default(), burst: 0, gap: 0, calls: 0, began: now, random: seed }
    }

    /// Whether to time this call. `kind` is the same for each run of one kernel, graph or copy function.
    #[inline(never)]
    pub fn chooses(&mut self, kind: u64, is_graph: bool, clock: impl Fn() -> Time) -> bool {
        self.calls += 1;
        if self.burst == 0 {
            self.gap = self.gap.saturating_sub(1);
            if self.gap == 0
                || (self.calls.is_multiple_of(CLOCK_CHECK) && clock().since(self.began).0 > 10 * PERIOD.0)
            {
                self.begin_burst(clock());
            }
        }
        let is_in_burst = self.burst > 0;
        self.burst = self.burst.saturating_sub(if is_graph { BURST } else { 1 });
        if self.counts.len() == KINDS {
            self.counts.clear();
        }
        let count = self.counts.entry(kind).or_default();
        *count += 1;
        // Later runs too, ever more seldom, as the first ones are often not typical.
        is_in_burst
            || *count <= FIRST
            || (count.is_power_of_two() && count.trailing_zeros().is_multiple_of(2))
    }

    #[cold]
    fn begin_burst(&mut self, now: Time) {
        // A gap grows by steps, so that a short flurry of calls does not set the pace.
        let mean =
            (self.calls * PERIOD.0 / now.since(self.began).0.max(1)).min(self.calls.max(BURST.into()) * 8);
        self.random =
            self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        self.gap = 1 + (self.random >> 32) % (2 * mean + 1);
        self.burst = BURST;
        self.calls = 0;
        self.began = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers of the calls that are timed, of `count` runs of one kind that come `pace` apart.
    fn timed(count: u64, pace: u64, is_graph: bool) -> Vec<u64> {
        let mut sampler = Sampler::new(Time(0), 1);
        (1..=count).filter(|call| sampler.chooses(0, is_graph, || Time(call * pace))).collect()
    }

    /// A sampler that has seen a second of calls at 1 µs each, and is early in a long gap.
    fn in_a_gap() -> (Sampler, Time) {
        let mut sampler = Sampler::new(Time(0), 1);
        let mut now = Time(0);
        while now.0 < 1_000_000_000 || sampler.burst > 0 || sampler.gap < 10_000 {
            now.0 += 1_000;
            sampler.chooses(0, false, || now);
        }
        (sampler, now)
    }

    #[test]
    fn a_fast_program_gets_about_one_burst_a_period() {
        let timed = timed(2_000_000, 10_000, false);
        let runs: Vec<_> = timed.chunk_by(|call, next| call + 1 == *next).collect();
        let bursts = runs.iter().filter(|run| run.len() >= BURST as usize).count();
        assert!((160..=240).contains(&bursts), "{bursts} bursts in 200 periods");
        assert!(timed.len() < 20_000);
    }

    #[test]
    fn a_slow_program_is_timed_whole() {
        assert_eq!(timed(500, 100 * PERIOD.0, false).len(), 500);
    }

    #[test]
    fn one_replay_is_a_whole_burst() {
        let count = timed(20_000, 1_000_000, true).len();
        assert!((160..=260).contains(&count), "{count} replays in 200 periods");
    }

    #[test]
    fn between_bursts_a_new_kernel_is_timed_at_first_and_then_ever_more_seldom() {
        let (mut sampler, now) = in_a_gap();
        let timed: Vec<_> = (1..=2_000).filter(|_run| sampler.chooses(1, false, || now)).collect();
        assert_eq!(timed, [1, 2, 3, 4, 16, 64, 256, 1024]);
    }

    #[test]
    fn a_program_that_slows_down_does_not_sit_out_its_gap() {
        let (mut sampler, now) = in_a_gap();
        let later = Time(now.0 + 11 * PERIOD.0);
        assert!((0..CLOCK_CHECK).any(|_call| sampler.chooses(0, false, || later)));
    }

    #[test]
    fn endless_new_kernels_take_bounded_memory() {
        let mut sampler = Sampler::new(Time(0), 1);
        for kind in 0..3 * KINDS as u64 {
            assert!(sampler.chooses(kind, false, || Time(kind)));
            assert!(sampler.counts.len() <= KINDS);
        }
    }
}

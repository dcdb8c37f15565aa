//! Chooses which of a thread's work `--light` times.
//!
//! Turning a timer on and off costs more than timing a kernel, so work is timed in bursts. The gap
//! between two is a random number of calls: one of time would favour the calls that follow a wait.

use super::Submission;
use foldhash::HashMap;
use gputrace_trace::units::{Key, Nanos, Time};

/// A burst has this many calls, or one replay.
const BURST: u32 = 64;
/// The mean time from one burst to the next.
const PERIOD: Nanos = Nanos(100_000_000);
/// Of each kernel, graph and copy function, this many runs are timed whenever they come.
const FIRST: u64 = 3;
/// How many of those are told apart.
const KINDS: usize = 1 << 16;
/// How many calls go by between two looks at the clock, in case the program has slowed down.
const GLANCE: u64 = 16;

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
    pub fn new() -> Self {
        Self {
            counts: HashMap::default(),
            burst: 0,
            gap: 0,
            calls: 0,
            began: Time::now(),
            random: Key::random().0,
        }
    }

    #[inline(never)]
    pub fn chooses(&mut self, work: &Submission) -> bool {
        self.calls += 1;
        if self.burst == 0 {
            self.gap = self.gap.saturating_sub(1);
            if self.gap == 0
                || (self.calls.is_multiple_of(GLANCE) && Time::now().since(self.began).0 > 10 * PERIOD.0)
            {
                self.begin_burst();
            }
        }
        let is_in_burst = self.burst > 0;
        self.burst = self.burst.saturating_sub(if work.is_graph { BURST } else { 1 });
        if self.counts.len() == KINDS {
            self.counts.clear();
        }
        let count = self.counts.entry(work.kind).or_default();
        *count += 1;
        // Later runs too, ever more seldom, as the first ones are often not typical.
        is_in_burst
            || *count <= FIRST
            || (count.is_power_of_two() && count.trailing_zeros().is_multiple_of(2))
    }

    #[cold]
    fn begin_burst(&mut self) {
        let now = Time::now();
        // A gap grows by steps, so that a short flurry of calls does not set the pace.
        let mean =
            (self.calls * PERIOD.0 / now.since(self.began).0.max(1)).min(self.calls.max(BURST.into()) * 8);
        self.random =
            self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        self.gap = 1 + (self.random >> 32) % (2 * mean + 1);
        (self.burst, self.calls, self.began) = (BURST, 0, now);
    }
}

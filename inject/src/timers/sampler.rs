//! Chooses which of a thread's work `--light` times.
//!
//! Turning a timer on and off costs more than timing a kernel, so work is timed in bursts. The gap
//! between two is a random number of calls: one of time would favour the calls that follow a wait.

use gputrace_trace::units::{Nanos, Time};

/// A burst has this many calls, or one replay.
const BURST: u32 = 64;
/// The mean time from one burst to the next grows with each burst, between these bounds.
const SHORTEST_PERIOD: u64 = 50_000_000;
const PERIOD_STEP: u64 = 4_000_000;
const LONGEST_PERIOD: u64 = 400_000_000;
/// After this many periods a burst is due whatever is left of the gap, as the program has slowed down.
const PATIENCE: u64 = 5;
/// Of each kernel, graph and copy function, this many runs are timed whenever they come.
const FIRST: u64 = 3;
/// How many runs may be timed outside bursts, and how many more each burst allows.
const ALLOWANCE: u32 = 8192;
const ALLOWANCE_OF_A_BURST: u32 = BURST / 2;
/// So many calls after a new kernel all get their stacks, which ties a backward pass to its forward lines.
const DENSE: u32 = 4096;
/// After each so many replays, they are weighed against the plain calls among them.
const REPLAYS: u64 = 8;

/// What each launch needs comes first.
#[repr(C)]
pub struct Sampler {
    /// What is left of this burst, of the calls with stacks, and of the gap after the burst.
    burst: u32,
    dense: u32,
    gap: u64,
    calls: u64,
    due: Time,
    /// When the latest burst began, and how many calls there had been.
    began: (Time, u64),
    bursts: u64,
    allowance: u32,
    random: u64,
    replays: u64,
    calls_when_weighed: u64,
}

/// Later runs are timed too, ever more seldom, as the first ones are often not typical.
#[inline(always)]
fn is_milestone(runs: u64) -> bool {
    runs <= FIRST || (runs.is_power_of_two() && runs.trailing_zeros().is_multiple_of(2))
}

impl Sampler {
    pub fn new(now: Time, seed: u64) -> Self {
        Self {
            burst: 0,
            dense: 0,
            gap: 0,
            calls: 0,
            due: now,
            began: (now, 0),
            bursts: 0,
            allowance: ALLOWANCE,
            random: seed,
            replays: 0,
            calls_when_weighed: 0,
        }
    }

    /// Counts a call that needs neither a time nor a stack. False, with nothing counted, if it may need one.
    #[inline(always)]
    pub fn skips(&mut self, runs: u64, now: Time) -> bool {
        let skips =
            self.burst == 0 && self.dense == 0 && self.gap > 1 && now < self.due && !is_milestone(runs);
        self.calls += u64::from(skips);
        self.gap -= u64::from(skips);
        skips
    }

    /// Whether to time this call, which makes so many `runs` of its kernel, graph or copy function.
    #[inline(never)]
    pub fn chooses(&mut self, runs: u64, is_graph: bool, now: Time) -> bool {
        self.calls += 1;
        self.dense =
            if runs == 1 && self.allowance > ALLOWANCE / 2 { DENSE } else { self.dense.saturating_sub(1) };
        if self.burst == 0 {
            self.gap = self.gap.saturating_sub(1);
            if self.gap == 0 || now >= self.due {
                self.begin_burst(now);
            }
        }
        if self.burst > 0 {
            self.burst = self.burst.saturating_sub(if is_graph { BURST } else { 1 });
            return true;
        }
        let is_chosen = is_milestone(runs) && self.allowance > 0;
        self.allowance -= u32::from(is_chosen);
        is_chosen
    }

    /// Whether each call gets its stack at the moment.
    pub fn is_dense(&self) -> bool {
        self.dense > 0
    }

    /// Takes each replay. True if the latest ones, at so many `nodes` each, outweigh the calls between them.
    pub fn is_mostly_graphs(&mut self, nodes: u64) -> bool {
        self.replays += 1;
        if !self.replays.is_multiple_of(REPLAYS) {
            return false;
        }
        let calls = self.calls - std::mem::replace(&mut self.calls_when_weighed, self.calls);
        REPLAYS * nodes > calls.saturating_sub(REPLAYS)
    }

    #[cold]
    fn begin_burst(&mut self, now: Time) {
        self.bursts += 1;
        let period = (self.bursts * PERIOD_STEP).clamp(SHORTEST_PERIOD, LONGEST_PERIOD);
        let (began, calls_before) = std::mem::replace(&mut self.began, (now, self.calls));
        let calls = self.calls - calls_before;
        // A gap grows by steps, so that a short flurry of calls does not set the pace.
        let mean = (calls * period / now.since(began).0.max(1)).min(calls.max(BURST.into()) * 8);
        self.random =
            self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        self.gap = 1 + (self.random >> 32) % (2 * mean + 1);
        self.burst = BURST;
        self.due = now + Nanos(PATIENCE * period);
        self.allowance = (self.allowance + ALLOWANCE_OF_A_BURST).min(ALLOWANCE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers of the calls that are timed, of `count` runs of one kind that come `pace` apart.
    fn timed(count: u64, pace: u64, is_graph: bool) -> Vec<u64> {
        let mut sampler = Sampler::new(Time(0), 1);
        (1..=count).filter(|&call| sampler.chooses(call, is_graph, Time(call * pace))).collect()
    }

    /// A sampler that has seen a second of calls at 1 µs each, and is early in a long gap.
    fn in_a_gap() -> (Sampler, Time) {
        let mut sampler = Sampler::new(Time(0), 1);
        let mut now = Time(0);
        while now.0 < 1_000_000_000 || sampler.burst > 0 || sampler.gap < 20_000 {
            now.0 += 1_000;
            sampler.chooses(5, false, now);
        }
        (sampler, now)
    }

    #[test]
    fn a_fast_program_gets_100_bursts_in_20_seconds_and_then_one_a_period() {
        let timed = timed(10_000_000, 10_000, false);
        let runs = timed.chunk_by(|call, next| call + 1 == *next).filter(|run| run.len() >= BURST as usize);
        let (early, late): (Vec<_>, Vec<_>) = runs.partition(|run| run[0] < 2_000_000);
        assert!((85..=115).contains(&early.len()), "{} bursts at first", early.len());
        assert!((170..=230).contains(&late.len()), "{} bursts in 200 periods", late.len());
    }

    #[test]
    fn the_short_path_changes_no_choice() {
        let mut sampler = Sampler::new(Time(0), 1);
        let mut is_timed = |&call: &u64| {
            let now = Time(call * 10_000);
            !sampler.skips(call, now) && sampler.chooses(call, false, now)
        };
        assert_eq!(Vec::from_iter((1..=500_000).filter(&mut is_timed)), timed(500_000, 10_000, false));
    }

    #[test]
    fn a_slow_program_is_timed_whole() {
        assert_eq!(timed(500, 100 * LONGEST_PERIOD, false).len(), 500);
    }

    #[test]
    fn one_replay_is_a_whole_burst() {
        let count = timed(20_000, 1_000_000, true).len();
        assert!((85..=125).contains(&count), "{count} replays in 20 seconds");
    }

    #[test]
    fn between_bursts_a_new_kernel_is_timed_at_first_and_then_ever_more_seldom() {
        let (mut sampler, now) = in_a_gap();
        let timed: Vec<_> = (1..=2_000).filter(|&run| sampler.chooses(run, false, now)).collect();
        assert_eq!(timed, [1, 2, 3, 4, 16, 64, 256, 1024]);
        assert!(sampler.is_dense());
    }

    #[test]
    fn a_program_that_slows_down_does_not_sit_out_its_gap() {
        let (mut sampler, now) = in_a_gap();
        let later = Time(now.0 + PATIENCE * LONGEST_PERIOD);
        assert!(!sampler.skips(5, later) && sampler.chooses(5, false, later));
    }

    #[test]
    fn endless_new_kernels_keep_to_the_budget() {
        let mut sampler = Sampler::new(Time(0), 1);
        let timed = (0..1_000_000).filter(|call| sampler.chooses(1, false, Time(call * 10_000))).count();
        assert!((8_192..18_000).contains(&timed), "{timed} were timed");
        assert!(!sampler.is_dense());
    }

    #[test]
    fn graphs_are_most_of_the_work_once_their_nodes_outnumber_the_calls() {
        for (nodes, expected) in [(9, false), (11, true)] {
            let mut sampler = Sampler::new(Time(0), 1);
            let mut step = |_| {
                let is_mostly_graphs = sampler.is_mostly_graphs(nodes);
                (0..11).for_each(|call| _ = sampler.chooses(5, call == 0, Time(0)));
                is_mostly_graphs
            };
            assert_eq!((0..16).map(&mut step).fold(false, |_, last| last), expected);
        }
    }
}

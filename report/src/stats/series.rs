//! The total of some runs of which only bursts were timed, with its variance.
//!
//! A gap between two bursts is taken to be like their mean, so a drift is followed, and it does not matter that the
//! bursts grow further apart. How much each burst differs from the one before gives the variance.

/// A burst is cut off at this many runs.
const BURST: f64 = 64.0;
/// A burst is out of line if its mean is this many times another's, and this many nanoseconds more.
const JUMP: f64 = 8.0;
const LEAST_JUMP: f64 = 20_000.0;
/// From this many jumps on, half of them up and half down, runs that are held up are a habit.
const HABIT: f64 = 10.0;

/// A sum of variances, each with one degree of freedom.
#[derive(Clone, Copy, Default)]
pub struct Variance {
    sum: f64,
    squares: f64,
}

impl Variance {
    /// Adds one that rests on so many `samples`.
    pub fn add(&mut self, variance: f64, samples: f64) {
        self.sum += variance;
        self.squares += variance * variance / samples.max(1.0);
    }

    pub fn merge(&mut self, other: &Self) {
        self.sum += other.sum;
        self.squares += other.squares;
    }

    /// The error that holds 19 times in 20: by Student's t, with Satterthwaite's degrees of freedom.
    pub fn error(&self) -> f64 {
        if self.squares <= 0.0 {
            return 0.0;
        }
        let freedom = self.sum * self.sum / self.squares;
        self.sum.sqrt() * (2.0 + 2.4 / freedom + 8.3 / (freedom * freedom))
    }
}

/// What the runs that were not timed add up to.
#[derive(Clone, Copy, Default)]
pub struct Untimed {
    pub total: f64,
    pub variance: Variance,
    /// What they would add if the few bursts that were out of line were typical.
    pub doubt: f64,
}

impl Untimed {
    pub fn merge(&mut self, other: &Self) {
        self.total += other.total;
        self.variance.merge(&other.variance);
        self.doubt += other.doubt;
    }
}

#[derive(Clone, Copy, Default)]
pub struct Series {
    /// The burst in hand, the gap before it, and the gap since.
    sum: f64,
    timed: f64,
    gap_before: f64,
    gap: f64,
    /// The gap before the first burst, until a second tells whether that one was typical.
    first_gap: f64,
    elsewhere: f64,
    /// The means of the last two bursts.
    last: [Option<f64>; 2],
    bursts: f64,
    sum_of_means: f64,
    /// Half the squared differences between neighbours, and how many those are.
    spread: f64,
    pairs: f64,
    untimed: Untimed,
    jumps: f64,
    jump_squares: f64,
}

pub fn is_jump(low: f64, high: f64) -> bool {
    high > low * JUMP && high - low > LEAST_JUMP
}

impl Series {
    pub fn add_untimed(&mut self) {
        self.gap += 1.0;
    }

    /// Adds runs that lie all along it, at places that are not known.
    pub fn add_elsewhere(&mut self, runs: f64) {
        self.elsewhere += runs;
    }

    pub fn add_timed(&mut self, time: f64) {
        if self.gap > 0.0 || self.timed >= BURST {
            self.end_burst();
            self.gap_before = std::mem::take(&mut self.gap);
        }
        self.sum += time;
        self.timed += 1.0;
    }

    pub fn end_burst(&mut self) {
        if self.timed == 0.0 {
            return;
        }
        let mean = std::mem::take(&mut self.sum) / std::mem::take(&mut self.timed);
        let gap = std::mem::take(&mut self.gap_before);
        if let Some(before) = self.last[0] {
            let first_gap = std::mem::take(&mut self.first_gap);
            self.add_edge(first_gap, before, mean);
            self.add_gap(gap, before.min(mean), before.max(mean));
        } else {
            self.first_gap = gap;
        }
        self.last = [Some(mean), self.last[0]];
        self.bursts += 1.0;
        self.sum_of_means += mean;
    }

    fn add_gap(&mut self, runs: f64, low: f64, high: f64) {
        if is_jump(low, high) {
            return self.add_jump(runs, low, high);
        }
        let spread = (high - low) * (high - low) / 2.0;
        self.spread += spread;
        self.pairs += 1.0;
        self.untimed.total += runs * (low + high) / 2.0;
        self.untimed.variance.add(spread * runs * (runs + 1.0), 1.0);
    }

    fn add_jump(&mut self, runs: f64, low: f64, high: f64) {
        let doubt = runs * (high - low);
        self.untimed.total += runs * low;
        self.untimed.doubt += doubt;
        self.jump_squares += doubt * doubt;
        self.jumps += f64::from(runs > 0.0);
    }

    /// A gap that has a burst on one side only, with the burst `beyond` that.
    fn add_edge(&mut self, runs: f64, next: f64, beyond: f64) {
        if is_jump(beyond, next) {
            return self.add_jump(runs, beyond, next);
        }
        self.untimed.total += runs * next;
        let difference = if is_jump(next, beyond) { next } else { next - beyond };
        self.untimed.variance.add(difference * difference * runs * runs, self.pairs);
    }

    /// The mean of its bursts, if it has any.
    pub fn mean(mut self) -> Option<f64> {
        self.end_burst();
        (self.bursts > 0.0).then(|| self.sum_of_means / self.bursts)
    }

    /// `typical` is the time of runs like these, for want of a second burst. An error gives how many runs there are,
    /// as there is no first one either.
    pub fn finish(mut self, typical: f64) -> Result<Untimed, f64> {
        self.end_burst();
        let all = self.first_gap + self.gap + self.elsewhere;
        match self.last {
            [None, _] => return Err(self.gap + self.elsewhere),
            [Some(only), None] if is_jump(typical, only) => self.add_jump(all, typical, only),
            [Some(only), None] => {
                self.untimed.total += all * only;
                self.untimed.variance.add((all * only / 4.0).powi(2), 8.0);
            }
            [Some(last), Some(before)] => {
                self.add_edge(self.gap, last, before);
                self.untimed.total += self.elsewhere * self.sum_of_means / self.bursts;
                let weight = self.gap.powi(2) + self.elsewhere.powi(2) / self.bursts;
                self.untimed.variance.add(self.spread / self.pairs.max(1.0) * weight, self.pairs);
            }
        }
        if self.jumps >= HABIT {
            self.untimed.total += std::mem::take(&mut self.untimed.doubt) / 2.0;
            self.untimed.variance.add(self.jump_squares / 2.0, self.jumps / 2.0);
        }
        Ok(self.untimed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Random(u64);

    impl Random {
        /// From 0 to 1.
        fn next(&mut self) -> f64 {
            self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (self.0 >> 11) as f64 / (1u64 << 53) as f64
        }
    }

    /// Of 400 runs of a program, the part in which the total of 20,000 times was within its error, and the mean
    /// of that error as a part of the total.
    fn coverage(bursts: f64, time: impl Fn(f64, &mut Random) -> f64) -> (f64, f64) {
        let mut random = Random(1);
        let (mut held, mut errors) = (0.0, 0.0);
        for _ in 0..400 {
            let (mut series, mut truth) = (Series::default(), 0.0);
            for run in 0..20_000 {
                let time = time(f64::from(run) / 20_000.0, &mut random);
                if [4, 16, 64, 256].contains(&run) || random.next() < bursts / 20_000.0 {
                    series.add_timed(time);
                } else {
                    series.add_untimed();
                    truth += time;
                }
            }
            let untimed = series.finish(1_000.0).unwrap();
            let error = untimed.variance.error() + untimed.doubt;
            held += f64::from((untimed.total - truth).abs() <= error) / 400.0;
            errors += error / truth / 400.0;
        }
        (held, errors)
    }

    #[test]
    fn the_error_holds_19_times_in_20_and_is_not_idle() {
        type Times = fn(f64, &mut Random) -> f64;
        let programs: [(&str, f64, f64, Times); 7] = [
            ("even", 100.0, 0.01, |_, random| 10_000.0 + 1_000.0 * random.next()),
            ("few samples", 5.0, 0.1, |_, random| 10_000.0 + 1_000.0 * random.next()),
            ("two sizes", 100.0, 0.3, |_, random| if random.next() < 0.3 { 50_000.0 } else { 10_000.0 }),
            ("skewed", 200.0, 0.4, |_, random| -3_000.0 * (1.0 - random.next()).ln()),
            ("growing", 50.0, 0.07, |part, random| 10_000.0 * (1.0 + 9.0 * part) + 500.0 * random.next()),
            ("one step up", 50.0, 0.1, |part, _| if part < 0.5 { 10_000.0 } else { 500_000.0 }),
            ("often held up", 300.0, 0.7, |_, random| if random.next() < 0.1 { 2e6 } else { 1_200.0 }),
        ];
        for (name, bursts, most_error, time) in programs {
            let (held, error) = coverage(bursts, time);
            assert!(held >= 0.95 && error <= most_error, "{name}: held {held}, with an error of {error}");
        }
    }

    #[test]
    fn one_run_that_was_held_up_is_not_extrapolated() {
        let mut series = Series::default();
        for time in [1_200.0, 2e6, 1_200.0] {
            series.add_timed(time);
            (0..1_000).for_each(|_| series.add_untimed());
        }
        let untimed = series.finish(1_200.0).unwrap();
        assert_eq!(untimed.total, 3_000.0 * 1_200.0);
        assert!(untimed.doubt > 2e9);
    }
}

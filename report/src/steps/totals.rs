//! What the steps of a loop add up to.

use super::budget::Budget;
use super::counts::Counts;
use super::excerpts::Excerpts;
use super::list::StepList;
use super::repetition::Marker;
use super::series::StepSeries;
use super::trend::{Stretch, Trend};
use crate::model::{Phase, StepWork};
use crate::stats::Distribution;
use gputrace_trace::units::{Bytes, Nanos, Time};
use std::collections::VecDeque;

/// How many of its latest steps a loop keeps.
const RECENT: usize = 32;
const BRIEF: Nanos = Nanos(1_000_000_000);

#[derive(Clone, Copy)]
pub struct Step {
    pub phase: Phase,
    /// When the host made its first call.
    pub began: Time,
    pub time: Nanos,
    pub idle: Nanos,
    /// Its busy time by a sample, where only that was timed.
    pub expected: Option<Nanos>,
    pub calls: u64,
}

#[derive(Clone)]
pub struct Loop {
    pub marker: Marker,
    pub warm_up_steps: u64,
    /// When the host began the first step after those.
    pub began: Option<Time>,
    /// The steps since then.
    pub count: u64,
    /// When the host began the third step, by which all that the loop needs has been compiled.
    pub third_began: Option<Time>,
    /// These nine cover the steady ones.
    pub times: Distribution<Nanos>,
    pub budget: Budget,
    pub excerpts: Excerpts,
    pub trend: Trend,
    /// Those that have an expected busy time.
    pub sampled_trend: Trend,
    pub recent: VecDeque<Step>,
    pub calls: u64,
    pub work: StepWork,
    /// With its number, which counts from 1 at the first of warm-up.
    pub slowest: Option<(u64, Step)>,
    /// How many steps had something else in them, and how long they took.
    pub interrupted: u64,
    pub interrupted_time: Nanos,
    /// Each of them, if they are to be listed.
    pub steps: StepList,
    /// It is empty unless it is to be drawn.
    pub series: StepSeries,
    /// The steady steps since the last new kernel, and the most that there have been.
    settled: u64,
    most_settled: u64,
}

impl Loop {
    pub fn new(marker: Marker) -> Self {
        Self {
            marker,
            warm_up_steps: 0,
            began: None,
            count: 0,
            times: Distribution::default(),
            budget: Budget::default(),
            excerpts: Excerpts::default(),
            trend: Trend::default(),
            sampled_trend: Trend::default(),
            recent: VecDeque::new(),
            third_began: None,
            calls: 0,
            work: StepWork::default(),
            slowest: None,
            interrupted: 0,
            interrupted_time: Nanos(0),
            steps: StepList::default(),
            series: StepSeries::default(),
            settled: 0,
            most_settled: 0,
        }
    }

    /// It leaves the budget and the excerpts to the caller.
    pub fn add(&mut self, step: Step, counts: &Counts) {
        if self.warm_up_steps + self.count == 2 {
            self.third_began = Some(step.began);
        }
        if step.phase == Phase::WarmUp {
            self.warm_up_steps += 1;
            return;
        }
        self.began.get_or_insert(step.began);
        self.count += 1;
        if counts.has_new_kernels() {
            self.settled = 0;
        }
        if step.phase == Phase::Steady {
            self.times.add(step.time);
            let busy = step.time.saturating_sub(step.idle);
            let stretch = Stretch { began: step.began, steps: 1, time: step.time, busy };
            self.trend.add(stretch);
            if let Some(busy) = step.expected {
                self.sampled_trend.add(Stretch { busy, ..stretch });
            }
            if self.recent.len() == RECENT {
                self.recent.pop_front();
            }
            self.recent.push_back(step);
            self.calls += step.calls;
            self.add_work(counts);
            self.settled += 1;
            self.most_settled = self.most_settled.max(self.settled);
            if self.slowest.is_none_or(|(_, slowest)| step.time > slowest.time) {
                self.slowest = Some((self.warm_up_steps + self.count, step));
            }
        } else if step.phase != Phase::Untimed {
            self.interrupted += 1;
            self.interrupted_time += step.time;
        }
    }

    fn add_work(&mut self, counts: &Counts) {
        let work = &mut self.work;
        work.steps += 1;
        work.kernels += u64::from(counts.kernels.0);
        work.syncs += u64::from(counts.syncs.0);
        work.allocations += u64::from(counts.allocations.0);
        work.bytes += Bytes(counts.copied_bytes.0);
        *work.kernel_ns.get_or_insert_default() += Nanos(counts.kernel_nanos.0);
    }

    /// Whether it is a brief part of the long way to a later loop, as a compiler's trial of a kernel is.
    pub fn is_set_up_for(&self, later_start: Time) -> bool {
        let way = self.began.map_or(Nanos(0), |began| later_start.since(began));
        self.weight() < u128::from(BRIEF.0.min(way.0 / 20))
    }

    /// The time of its longest run with no new kernel, by which loops are ranked.
    pub fn weight(&self) -> u128 {
        u128::from(self.most_settled) * u128::from(self.times.statistics().median.unwrap_or_default().0)
    }
}

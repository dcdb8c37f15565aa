//! Puts one process's GPU times on the host's clock.

use crate::op::{Interval, TakenOff};
use gputrace_trace::record::{ActivityKind, Clock, GpuActivity};
use gputrace_trace::units::{GpuTime, Nanos, Time};
use std::ops::Range;

/// How many clock pairs are kept for activities that come late.
const KEPT: usize = 4096;
/// A change of less than this between the clocks is taken for noise.
const JITTER: Nanos = Nanos(1000);

#[derive(Clone, Default)]
pub struct Clocks {
    /// In the order of their GPU times.
    pairs: Vec<Clock>,
    /// The one that converted the last activity, and the times that it is nearest to.
    nearest: (Range<GpuTime>, Clock),
}

impl Clocks {
    /// When `activity` ran, by the nearest clock pair. Its length stays as the timer measured it.
    #[inline(always)]
    pub fn interval(&mut self, activity: &GpuActivity) -> Option<Interval> {
        if activity.start.0 == 0 {
            return None;
        }
        let start = if activity.kind == ActivityKind::Call {
            Time(activity.start.0)
        } else {
            self.host_time(activity.start)?
        };
        let taken_off =
            if activity.correction.0 == 0 { TakenOff::Nothing } else { TakenOff::Bias(activity.correction) };
        Some(Interval { start, duration: activity.duration, taken_off })
    }

    #[inline(always)]
    fn host_time(&mut self, time: GpuTime) -> Option<Time> {
        if !self.nearest.0.contains(&time) {
            self.nearest = self.find_nearest(time)?;
        }
        let clock = self.nearest.1;
        Some(Time(clock.host.0.saturating_add_signed(time.0.wrapping_sub(clock.gpu.0) as i64)))
    }

    fn find_nearest(&self, time: GpuTime) -> Option<(Range<GpuTime>, Clock)> {
        // The first time that is nearer to this pair than to the one before.
        let border = |at: usize| {
            let before = self.pairs.get(at.checked_sub(1)?)?;
            let own = self.pairs.get(at)?;
            Some(GpuTime(before.gpu.0.midpoint(own.gpu.0) + 1))
        };
        let after = self.pairs.partition_point(|clock| clock.gpu < time);
        let at =
            if border(after).is_some_and(|border| time >= border) { after } else { after.saturating_sub(1) };
        Some((
            border(at).unwrap_or_default()..border(at + 1).unwrap_or(GpuTime(u64::MAX)),
            *self.pairs.get(at)?,
        ))
    }

    pub fn add(&mut self, mut clock: Clock) {
        self.nearest = Default::default();
        if self.pairs.len() == 2 * KEPT {
            self.pairs.drain(..KEPT);
        }
        if let Err(at) = self.pairs.binary_search_by_key(&clock.gpu, |clock| clock.gpu) {
            // Reading two clocks jitters, which would make neighbouring kernels seem to overlap.
            if let Some(before) = self.pairs[..at].last() {
                let expected = before.host + Nanos(clock.gpu.0 - before.gpu.0);
                if expected.0.abs_diff(clock.host.0) <= JITTER.0 {
                    clock.host = expected;
                }
            }
            self.pairs.insert(at, clock);
        }
    }
}

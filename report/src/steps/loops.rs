//! Cuts one process's timeline into the steps of its loops, each time that it is full.

use super::budget::Budget;
use super::excerpts::Excerpts;
use super::repetition::{self, Marker, median};
use super::timeline::Timeline;
use super::totals::{Loop, Step};
use crate::model::{Cause, Phase};
use gputrace_trace::units::{Bytes, Nanos};
use std::cmp::Reverse;
use std::ops::Range;

/// How many loops a process keeps. The least of them makes way for a new one.
const LOOPS: usize = 32;
/// What lies between the steps of a loop is searched for further loops, down to this depth.
const DEPTH: usize = 3;
/// A step that copies this much to the host, and ten times the usual, is saving something.
const CHECKPOINT: Bytes = Bytes(1 << 20);
/// A sleep of this long, and of this many usual steps, is a pause.
const PAUSE: Nanos = Nanos(500_000_000);
const STEPS_IN_A_PAUSE: u64 = 20;

/// A loop has this many steady steps, and a tenth of the chief loop's time.
const MIN_STEPS: u64 = 3;
const LESSER: u128 = 10;
/// The steps hold a quarter as many calls as lie outside all loops, or a quarter as much GPU time.
const MIN_PART: u64 = 4;

/// A loop that has settled is taken in by this many steps, and at least this many calls, at a time. Those
/// stay in the processor's cache, which a full timeline does not.
const BATCH_STEPS: usize = 16;
const BATCH_CALLS: usize = 1 << 11;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// A range marks the steps.
    pub are_named: bool,
    pub keeps_each: bool,
    pub keeps_series: bool,
}

#[derive(Clone, Default)]
pub struct Loops {
    loops: Vec<Loop>,
    /// All that is in no steady step.
    rest: Budget,
    calls_in_rest: u64,
    /// The marker that was found in the last full timeline.
    latest: Option<Marker>,
    /// The same, if the timeline before had it too, and its steps have been regular since.
    settled: Option<Marker>,
}

/// What the steps of one loop are like, in the stretch at hand.
struct Usual {
    time: Option<Nanos>,
    bytes_to_host: u64,
}

impl Usual {
    fn is_slow(&self, time: Nanos) -> bool {
        self.time.is_some_and(|usual| time.0 / 2 > usual.0)
    }

    fn is_pause(&self, asleep: Nanos) -> bool {
        asleep >= PAUSE && self.time.is_some_and(|usual| asleep.0 / STEPS_IN_A_PAUSE > usual.0)
    }
}

impl Loops {
    /// Takes in the older calls, if it is time to.
    #[inline(always)]
    pub fn make_room(&mut self, timeline: &mut Timeline, options: Options) {
        if timeline.is_full() {
            self.take_older(timeline, options);
            if timeline.is_full() {
                self.take_all(timeline, options);
            }
        } else if let Some(marker) = self.settled
            && timeline.len() >= BATCH_CALLS.max(BATCH_STEPS * marker.calls)
        {
            self.take_batch(timeline, marker, options);
        }
    }

    /// Needs no search. The newest quarter stays, as its work may fill the gaps before it.
    fn take_batch(&mut self, timeline: &mut Timeline, marker: Marker, options: Options) {
        let older = 0..timeline.len() / 4 * 3;
        let mut at = repetition::regular_run(timeline, older, &marker).unwrap_or_default();
        let Some(end) = at.pop() else {
            self.settled = None;
            return;
        };
        timeline.measure_idle_time();
        self.take(timeline, 0..end, Some((marker, at)), options, 0);
        timeline.forget(end);
    }

    /// Searches a full timeline. The step that is under way stays in it.
    fn take_older(&mut self, timeline: &mut Timeline, options: Options) {
        timeline.measure_idle_time();
        let half = timeline.len().div_ceil(2);
        let mut found = self.find(timeline, 0..timeline.len(), options);
        let before = std::mem::replace(&mut self.latest, found.as_ref().map(|&(marker, _)| marker));
        self.settled = self.latest.filter(|latest| before.is_some_and(|before| before.site == latest.site));
        let mut end = half;
        if let Some((marker, at)) = &mut found
            && let Some(&last) = at.last()
        {
            if last >= half || (options.are_named && last > 0) {
                end = last;
            } else if options.are_named {
                // It is longer than a timeline, and a part of it would pass for a step.
                at.clear();
            } else {
                end = (last + marker.calls).clamp(half, timeline.len());
            }
            at.retain(|&index| index < end);
        }
        self.take(timeline, 0..end, found, options, 0);
        timeline.forget(end);
    }

    /// Takes in the whole timeline.
    pub fn take_all(&mut self, timeline: &mut Timeline, options: Options) {
        timeline.measure_idle_time();
        let calls = 0..timeline.len();
        self.take(timeline, calls.clone(), self.find(timeline, calls, options), options, 0);
        timeline.forget(timeline.len());
    }

    fn find(
        &self,
        timeline: &Timeline,
        calls: Range<usize>,
        options: Options,
    ) -> Option<(Marker, Vec<usize>)> {
        if options.are_named {
            return repetition::named(timeline, calls);
        }
        let known = Vec::from_iter(self.loops.iter().map(|known| known.marker));
        repetition::find(timeline, calls, &known)
    }

    fn take(
        &mut self,
        timeline: &Timeline,
        calls: Range<usize>,
        found: Option<(Marker, Vec<usize>)>,
        options: Options,
        depth: usize,
    ) {
        let Some((marker, at)) = found else { return self.add_rest(timeline, &calls) };
        let ends = at.iter().skip(1).copied().chain([calls.end]);
        let turns = at.iter().zip(ends).map(|(&start, end)| start..end);
        let usual = Usual {
            time: repetition::usual_time(timeline, &marker, &at),
            bytes_to_host: median(turns.clone().map(|turn| timeline.counts(&turn).bytes_to_host.0))
                .unwrap_or_default(),
        };
        let index = self.loop_of(marker);
        let mut others = Vec::new();
        let mut taken = calls.start;
        let computes = |turn: &Range<usize>| timeline.counts(turn).computes();
        let must_compute = median(turns.clone().map(|turn| computes(&turn))) == Some(true);
        for mut turn in
            turns.filter(|turn| !marker.is_too_short(turn.len()) && (computes(turn) || !must_compute))
        {
            let is_last = turn.end == calls.end;
            let is_long = marker.is_too_long(turn.len());
            // Whatever follows the last step is no part of it.
            if is_last && (is_long || turn.end == timeline.len()) {
                turn.end = turn.end.min(turn.start + marker.calls);
                if is_long && usual.is_slow(timeline.time(&turn)) {
                    break;
                }
            }
            let phase = self.add_step(index, timeline, &turn, &usual, options);
            if is_long {
                // The other work in it may be a loop of its own.
                turn.end = turn.start + marker.calls;
            }
            if phase == Phase::Steady {
                self.loops[index].budget.add(timeline, &turn);
                self.loops[index].excerpts.add(timeline, &turn);
            } else {
                self.add_rest(timeline, &turn);
            }
            others.extend((taken < turn.start).then_some(taken..turn.start));
            taken = turn.end;
        }
        others.extend((taken < calls.end).then_some(taken..calls.end));
        for calls in others {
            let is_searched = depth < DEPTH && !options.are_named;
            let found = if is_searched { self.find(timeline, calls.clone(), options) } else { None };
            let found = found.filter(|(other, _)| other.site != marker.site || other.calls != marker.calls);
            self.take(timeline, calls, found, options, depth + 1);
        }
    }

    fn add_rest(&mut self, timeline: &Timeline, calls: &Range<usize>) {
        self.rest.add(timeline, calls);
        self.calls_in_rest += calls.len() as u64;
    }

    /// Two loops may begin at the same site, such as training and evaluation in a trace with no stacks.
    fn loop_of(&mut self, marker: Marker) -> usize {
        let is_same = |known: &Loop| {
            known.marker.site == marker.site
                && !known.marker.is_too_long(marker.calls)
                && !known.marker.is_too_short(marker.calls)
        };
        if let Some(index) = self.loops.iter().position(is_same) {
            self.loops[index].marker = marker;
            return index;
        }
        if self.loops.len() == LOOPS
            && let Some(least) = (0..LOOPS).min_by_key(|&index| self.loops[index].budget.time)
        {
            self.rest.merge(&self.loops.remove(least).budget);
        }
        self.loops.push(Loop::new(marker));
        self.loops.len() - 1
    }

    fn add_step(
        &mut self,
        index: usize,
        timeline: &Timeline,
        calls: &Range<usize>,
        usual: &Usual,
        options: Options,
    ) -> Phase {
        let own = &mut self.loops[index];
        let (time, counts) = (timeline.time(calls), timeline.counts(calls));
        let has_new_kernels = counts.has_new_kernels();
        let is_slow = usual.is_slow(time);
        let is_saving = counts.bytes_to_host.0 >= CHECKPOINT.0.max(usual.bytes_to_host.saturating_mul(10));
        let is_long = own.marker.is_too_long(calls.len());
        let phase = if own.began.is_none() && (has_new_kernels || is_slow || is_long) {
            Phase::WarmUp
        } else if counts.lacks_times() {
            Phase::Untimed
        } else if is_saving && is_slow {
            Phase::Checkpoint
        } else if is_long {
            Phase::OtherWork
        } else if is_slow && (has_new_kernels || timeline.time_seen(calls, Cause::Compilation).0 > time.0 / 4)
        {
            Phase::NewKernels
        } else if is_slow && usual.is_pause(timeline.time_seen(calls, Cause::Waiting)) {
            Phase::Pause
        } else {
            Phase::Steady
        };
        let idle = timeline.spans(calls).iter().map(|span| span.idle).sum();
        let expected = counts.expected_time().map(|expected| expected.min(time));
        let step = Step {
            phase,
            began: timeline.called(calls.start),
            time,
            idle,
            expected,
            calls: calls.len() as u64,
        };
        own.add(step, &counts);
        if options.keeps_series {
            own.series.add(step);
        }
        if options.keeps_each {
            own.steps.push(step);
        }
        phase
    }

    /// Frees what no finding will need, once the process has ended.
    pub fn shrink(&mut self, options: Options) {
        let notable = Vec::from_iter(self.notable(options.are_named).iter().map(|each| each.marker));
        for each in &mut self.loops {
            if notable.contains(&each.marker) {
                each.excerpts.shrink();
            } else {
                each.excerpts = Excerpts::default();
            }
        }
    }

    /// All the time from the first work to the last.
    pub fn whole_budget(&self) -> Budget {
        let mut whole = self.rest.clone();
        for each in &self.loops {
            whole.merge(&each.budget);
        }
        whole
    }

    /// The loops that are worth telling of, the chief one first.
    pub fn notable(&self, are_named: bool) -> Vec<&Loop> {
        let least = if are_named { 1 } else { MIN_STEPS };
        let mut loops = Vec::from_iter(self.loops.iter().filter(|each| each.times.count >= least));
        loops.sort_by_cached_key(|each| Reverse(each.weight()));
        let chief = loops.first().map_or(0, |chief| chief.weight());
        loops.retain(|each| each.weight() * LESSER >= chief);
        let last_start = loops.iter().filter_map(|each| each.began).max().unwrap_or_default();
        loops.retain(|each| !each.is_set_up_for(last_start));

        let calls: u64 = loops.iter().map(|each| each.calls).sum();
        let time: Nanos = loops.iter().map(|each| each.budget.busy()).sum();
        let has_time = time.0 > 0 && time.0 >= self.rest.busy().0 / MIN_PART;
        if are_named || has_time || calls >= self.calls_in_rest / MIN_PART { loops } else { Vec::new() }
    }
}

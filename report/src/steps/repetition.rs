//! Finds the loop in a stretch of calls: the site that begins each step, and not each layer or each epoch.
//!
//! Any site that comes back after about as many calls each time marks some loop. Those loops nest. The step is
//! the innermost that is no layer, where a layer leaves much of the loop around it to other work.

use super::sites::Site;
use super::timeline::Timeline;
use crate::model::Cause;
use foldhash::HashMap;
use gputrace_trace::units::Nanos;
use std::cmp::Reverse;
use std::ops::Range;

/// A loop comes round at least this often.
const MIN_TURNS: usize = 2;
/// How many loops of different shapes are compared, and how many turns of each.
const CANDIDATES: usize = 48;
const SAMPLES: usize = 5;
/// A model has no more layers than this, and one of them makes fewer calls than that.
const MAX_LAYERS: usize = 128;
const MAX_LAYER_CALLS: usize = 256;
/// This many calls around the layers are a model's ends, such as its embedding and its head.
const ENDS: usize = 8;
/// A known loop goes on, even where it has too few turns left to be found afresh.
const FEW_TURNS: usize = 8;

/// What begins the steps of a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker {
    pub site: Site,
    /// How many calls its median step makes.
    pub calls: usize,
    /// The site counts only where it has not come up in this many calls, at the start of a run of it.
    pub after: usize,
}

impl Marker {
    /// The slack lets even a step of one call print its progress.
    pub fn is_too_long(&self, calls: usize) -> bool {
        self.site != Site::STEP_RANGE && calls > self.calls + self.calls / 2 + 4
    }

    pub fn is_too_short(&self, calls: usize) -> bool {
        self.site != Site::STEP_RANGE && calls * 3 < self.calls * 2
    }

    /// Those of its site's positions at which it stands.
    fn among(&self, at: &[usize]) -> Vec<usize> {
        let later = turns(at).filter(|turn| turn.len() > self.after).map(|turn| turn.end);
        at.first().copied().into_iter().chain(later).collect()
    }

    fn fits(&self, turn: &Range<usize>) -> bool {
        !self.is_too_long(turn.len()) && !self.is_too_short(turn.len())
    }
}

struct Candidate<'a> {
    marker: Marker,
    /// Where its site is.
    at: &'a [usize],
    /// How many of its turns have about the median's calls, and where the first of those begins.
    regular: usize,
    first: usize,
}

fn turns(at: &[usize]) -> impl Iterator<Item = Range<usize>> {
    at.windows(2).map(|pair| pair[0]..pair[1])
}

pub fn median<T: Ord + Copy>(values: impl Iterator<Item = T>) -> Option<T> {
    let mut values = Vec::from_iter(values);
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable(middle).1)
}

impl<'a> Candidate<'a> {
    fn new(site: Site, after: usize, at: &'a [usize]) -> Option<Self> {
        let marker = Marker { site, calls: median(turns(at).map(|turn| turn.len()))?, after };
        let first = turns(at).find(|turn| marker.fits(turn))?.start;
        let regular = turns(at).filter(|turn| marker.fits(turn)).count();
        (regular >= MIN_TURNS && regular * 2 >= at.len()).then_some(Self { marker, at, regular, first })
    }

    fn regular_turns(&self) -> impl Iterator<Item = Range<usize>> {
        turns(self.at).filter(|turn| self.marker.fits(turn))
    }

    fn irregular(&self) -> usize {
        self.at.len() - 1 - self.regular
    }

    /// A few turns of just the median's length, from all over the loop.
    fn samples(&self) -> Vec<Range<usize>> {
        let typical = || turns(self.at).filter(|turn| turn.len() == self.marker.calls);
        typical().step_by(typical().count().div_ceil(SAMPLES)).collect()
    }

    fn within(&self, calls: &Range<usize>) -> &[usize] {
        &self.at
            [self.at.partition_point(|&at| at < calls.start)..self.at.partition_point(|&at| at < calls.end)]
    }

    /// The time of its longest run with no new kernel. Autotuning repeats too, but keeps bringing new ones.
    fn weight(&self, timeline: &Timeline) -> u128 {
        let (mut run, mut longest) = (0, 0);
        for turn in self.regular_turns() {
            run = if timeline.counts(&turn).has_new_kernels() { 0 } else { run + 1 };
            longest = run.max(longest);
        }
        let time = median(self.regular_turns().map(|turn| timeline.time(&turn))).unwrap_or_default();
        longest * u128::from(time.0.max(1))
    }

    /// Whether the two are sites of one loop.
    fn is_beside(&self, other: &Self) -> bool {
        self.marker.calls.abs_diff(other.marker.calls) <= other.marker.calls / 10
            && other.regular.saturating_sub(self.regular) <= 1 + other.regular / 10
            && self.within(&(other.first..other.at[other.at.len() - 1] + 1)).len() * 2 > other.regular
    }
}

/// A loop, with some of its turns to compare.
struct Sampled<'a> {
    candidate: &'a Candidate<'a>,
    samples: Vec<Range<usize>>,
}

/// How many calls two stretches have in common, in any order.
fn common_calls(first: &[Site], second: &[Site]) -> usize {
    let mut unmatched = HashMap::<Site, isize>::default();
    for &site in first {
        *unmatched.entry(site).or_default() += 1;
    }
    let is_matched = |site: &&Site| {
        let left = unmatched.entry(**site).or_default();
        *left -= 1;
        *left >= 0
    };
    second.iter().filter(is_matched).count()
}

impl<'a> Sampled<'a> {
    fn middle(&self) -> &Range<usize> {
        &self.samples[self.samples.len() / 2]
    }

    /// How often `inner` comes round in a turn. `None` unless it does so several times, and mostly in this loop.
    fn repeats(&self, inner: &Candidate<'_>) -> Option<usize> {
        let repeats = inner.within(self.middle()).len();
        (repeats >= 2 && repeats * self.candidate.regular * 2 >= inner.regular).then_some(repeats)
    }

    /// The percentage of a turn's time that goes to `inner`. Its longest turn has whatever else there is.
    fn percent_of_time(&self, inner: &Candidate<'_>, timeline: &Timeline) -> Option<u128> {
        median(self.samples.iter().filter_map(|sample| {
            let at = inner.within(sample);
            // From the end of one call to the end of the next, so that the rest of the outer turn is one stretch.
            let times = || turns(at).map(|turn| timeline.time(&(turn.start + 1..turn.end + 1)));
            let whole = timeline.time(sample);
            let rest = whole.saturating_sub(times().sum());
            let longest = times().max()?.max(rest);
            let usual = u128::from(whole.saturating_sub(longest).0) / (at.len() as u128 - 1);
            (usual * at.len() as u128 * 100).checked_div(whole.0.into())
        }))
    }

    /// How many calls of a turn the `repeats` of `inner` account for. Only what its turns have in common counts, as a
    /// site that is in both the forward and the backward pass does not make two steps of one.
    fn calls_inside(&self, inner: &Candidate<'_>, repeats: usize, timeline: &Timeline) -> usize {
        let from_here = inner.within(&(self.middle().start..timeline.len()));
        let whole = Vec::from_iter(
            turns(from_here).take(repeats).filter(|turn| !inner.marker.is_too_short(turn.len())),
        );
        if whole.len() < 2 {
            return 0;
        }
        let [first, late] = [0, whole.len() * 3 / 4].map(|index| &timeline.sites[whole[index].clone()]);
        self.middle().len().min(whole.len() * common_calls(first, late))
    }

    fn has_layer(&self, inner: &Candidate<'_>, timeline: &Timeline) -> bool {
        let Some(repeats) = self.repeats(inner) else { return false };
        // Steps that a compile follows every so often are no layers of it.
        if timeline.time_seen(self.middle(), Cause::Compilation).0 > 0 && repeats >= FEW_TURNS {
            return false;
        }
        let calls = self.middle().len();
        let inside = self.calls_inside(inner, repeats, timeline);
        // A turn that trades with the host, or is long, is a step unless it is the lesser part.
        let looks_like_step = inner.marker.calls >= MAX_LAYER_CALLS
            || median(inner.regular_turns().take(MAX_LAYERS).map(|turn| timeline.counts(&turn).exchanges.0))
                > Some(0);
        let enough = if looks_like_step { 50 } else { 90 };
        if inside * 100 < calls * enough {
            return true;
        }
        repeats <= MAX_LAYERS
            && inner.marker.calls < MAX_LAYER_CALLS
            && ((!looks_like_step && calls - inside >= ENDS)
                || self.percent_of_time(inner, timeline).is_some_and(|percent| percent < enough as u128))
    }
}

/// The chief loop among `calls`, and where its marker is. `known` are the markers of earlier loops.
pub fn find(timeline: &Timeline, calls: Range<usize>, known: &[Marker]) -> Option<(Marker, Vec<usize>)> {
    let mut positions = HashMap::<Site, Vec<usize>>::default();
    for (index, &site) in calls.clone().zip(&timeline.sites[calls.clone()]) {
        positions.entry(site).or_default().push(index);
    }
    let goes_on = |marker: &&Marker| {
        let turns = positions.get(&marker.site).map_or(0, |at| marker.among(at).len());
        turns < FEW_TURNS && turns * marker.calls * 2 >= calls.len()
    };
    let marker = match known.iter().find(goes_on) {
        Some(&marker) => marker,
        None => choose_with_runs(timeline, &positions, known)?,
    };
    Some((marker, marker.among(positions.get(&marker.site)?)))
}

/// A step that is one inner loop after another has no site of its own. The start of the first loop stands in for one.
fn choose_with_runs(
    timeline: &Timeline,
    positions: &HashMap<Site, Vec<usize>>,
    known: &[Marker],
) -> Option<Marker> {
    let sites = || positions.iter().filter_map(|(&site, at)| Candidate::new(site, 0, at));
    let inner = choose(timeline, sites().collect(), known)?;
    let at = &positions[&inner.site];
    let long = Vec::from_iter(turns(at).filter(|turn| inner.is_too_long(turn.len())).map(|turn| turn.len()));
    let after = long.iter().min().map_or(0, |shortest| shortest - 1);
    let starts = Marker { after, ..inner }.among(at);
    match Candidate::new(inner.site, after, &starts) {
        Some(outer) if long.len() >= FEW_TURNS => choose(timeline, sites().chain([outer]).collect(), known),
        _ => Some(inner),
    }
}

/// Where the marker is among `calls`, if they are nothing but its regular turns, and the start of one more.
pub fn regular_run(timeline: &Timeline, calls: Range<usize>, marker: &Marker) -> Option<Vec<usize>> {
    let at = marker.among(&positions_of(marker.site, timeline, calls.clone()));
    (at.len() > MIN_TURNS && at[0] == calls.start && turns(&at).all(|turn| marker.fits(&turn))).then_some(at)
}

fn positions_of(site: Site, timeline: &Timeline, calls: Range<usize>) -> Vec<usize> {
    calls.filter(|&index| timeline.sites[index] == site).collect()
}

/// The steps that `--step-range` marks among `calls`.
pub fn named(timeline: &Timeline, calls: Range<usize>) -> Option<(Marker, Vec<usize>)> {
    let at = positions_of(Site::STEP_RANGE, timeline, calls.clone());
    let usual = median(turns(&at).map(|turn| turn.len())).unwrap_or(calls.end - at.first()?);
    Some((Marker { site: Site::STEP_RANGE, calls: usual, after: 0 }, at))
}

fn choose(timeline: &Timeline, mut all: Vec<Candidate<'_>>, known: &[Marker]) -> Option<Marker> {
    // A run of copies or waits is a step only where nothing is computed.
    if timeline.counts(&(0..timeline.len())).computes() {
        all.retain(|candidate| {
            let typical = candidate.regular_turns().find(|turn| turn.len() == candidate.marker.calls);
            typical.is_some_and(|turn| timeline.counts(&turn).computes())
        });
    }
    all.sort_unstable_by_key(|one| {
        (Reverse(one.regular * one.marker.calls), one.regular, one.at.len(), one.first)
    });
    let mut shapes = Vec::from_iter(&all);
    shapes.dedup_by(|later, earlier| later.regular == earlier.regular && later.is_beside(earlier));
    let loops = Vec::from_iter(
        shapes
            .into_iter()
            .take(CANDIDATES)
            .map(|shape| Sampled { candidate: shape, samples: shape.samples() }),
    );

    let is_layer = |inner: &Sampled<'_>| loops.iter().any(|outer| outer.has_layer(inner.candidate, timeline));
    let steps = Vec::from_iter(loops.iter().filter(|one| !is_layer(one)));
    let innermost =
        steps.iter().filter(|outer| steps.iter().all(|inner| outer.repeats(inner.candidate).is_none()));
    let best =
        innermost.map(|one| one.candidate).max_by_key(|one| (one.weight(timeline), Reverse(one.first)))?;

    // Of that loop's sites, the first that belongs to it alone begins the step.
    let sites = || all.iter().filter(|one| one.is_beside(best));
    let fewest = sites().map(Candidate::irregular).min()?;
    let usual = median(sites().map(|one| one.regular))?;
    let is_shared = |one: &Candidate<'_>| one.irregular() > fewest + 1 || one.regular > usual + 1;
    let is_known = |one: &Candidate<'_>| known.iter().any(|marker| marker.site == one.marker.site);
    Some(sites().min_by_key(|one| (!is_known(one), is_shared(one), one.first))?.marker)
}

/// The median time of the regular turns.
pub fn usual_time(timeline: &Timeline, marker: &Marker, at: &[usize]) -> Option<Nanos> {
    median(turns(at).filter(|turn| marker.fits(turn)).map(|turn| timeline.time(&turn)))
}

//! Finds memory that a loop keeps more and more of, and the lines that allocate it.

mod layers;
mod trend;

use crate::memory::{Amount, Holder, HolderNames, Moment, Place, Stretch};
use crate::metadata::ProcessInfo;
use crate::model::{GrownHolder, Growth, HolderName, Location};
use crate::snapshot::Snapshot;
use crate::sources::CallStacks;
use crate::steps::Loop;
use gputrace_trace::units::{Bytes, Nanos, StackId, Time};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use trend::start_of_growth;

/// The run is looked at in this many windows at most. Each is longer than a step.
const WINDOWS: usize = 32;
/// Its floor must rise from one to the next this often.
const MIN_RISES: usize = 3;
/// Allocations that pile up are a leak from this size on.
const MIN_PILE: Bytes = Bytes(8 << 20);
const MIN_BLOCKS: u64 = 6;
/// Anything else may be a buffer that is resized. It must grow by this much, and by a twentieth of the peak.
const MIN_GROWTH: Bytes = Bytes(64 << 20);
const PART_OF_PEAK: u64 = 20;
/// Where the end of warm-up is not known, this part of the run is taken for it.
const WARM_UP_PART: usize = 8;
/// A process with fewer kernels than this and no steps has no loop.
const MIN_KERNELS: u64 = 8;
/// How many holders are named.
const HOLDERS: usize = 5;

pub fn location(process: &ProcessInfo, place: Place) -> Location {
    Location { pid: process.pid(), space: place.space, device: place.device.known() }
}

/// What was still growing when the process's loop ended. The largest first.
pub fn leaks(snapshot: &Snapshot, process: &ProcessInfo) -> Vec<Growth> {
    let Some(run) = Run::new(snapshot, process, None) else {
        return Vec::new();
    };
    let places = snapshot.holdings[process.index].ledgers.keys();
    let mut leaks = Vec::from_iter(places.filter_map(|&place| run.growth(place, MIN_RISES)));
    leaks.sort_by_key(|growth| Reverse(growth.to_bytes.saturating_sub(growth.from_bytes)));
    leaks
}

/// What was still growing when memory ran out, which may take only a few steps. A kill can take the GPU times by
/// which steps are found, and a trim the steps themselves, so it can do without them.
pub fn before_failure(
    snapshot: &Snapshot,
    process: &ProcessInfo,
    place: Place,
    failed: Time,
) -> Option<Growth> {
    Run::new(snapshot, process, Some(failed))?.growth(place, MIN_RISES - 1)
}

/// The part of a process's run in which its memory should have been steady.
struct Run<'a> {
    snapshot: &'a Snapshot,
    process: &'a ProcessInfo,
    chief: Option<&'a Loop>,
    windows: Vec<Stretch>,
}

/// What one line's floor has risen by.
#[derive(Default)]
struct Rise {
    grown: Amount,
    at_end: Bytes,
    is_in_user_code: bool,
    /// Those of its stacks that have risen.
    stacks: Vec<StackId>,
}

impl Rise {
    fn piles_up(&self, name: &HolderName) -> bool {
        name.source.is_some() && self.grown.blocks >= MIN_BLOCKS
    }
}

impl<'a> Run<'a> {
    fn new(snapshot: &'a Snapshot, process: &'a ProcessInfo, failed: Option<Time>) -> Option<Self> {
        // A lost free would look like a leak.
        if process.losses.others > 0 {
            return None;
        }
        let history = &snapshot.holdings[process.index].history;
        let has_tests = !snapshot.suites.tests.is_empty();
        let chief = snapshot.steps.loops(process).first().copied().filter(|_| !has_tests);
        // The last step may hold the frees of the program's end.
        let last = chief.and_then(|chief| chief.trend.stretches.last());
        let ended = last.map(|last| last.began + Nanos(last.time.0 - last.time.0 / last.steps.max(1)));
        let lacks_last_steps = failed.is_some() && !process.has_exited();
        let ended = ended.filter(|_| !lacks_last_steps).into_iter().chain(failed).min()?;
        let is_trimmed = snapshot.metadata.run(process.run).detail_from.is_some();
        let steps = chief.map_or(0, |chief| chief.count as usize);
        let has_worked = snapshot.process_work(process).kernels >= MIN_KERNELS;
        let (stretches, windows) = match chief.and_then(|chief| chief.began) {
            Some(began) if !is_trimmed => (history.between(began, ended), steps.min(WINDOWS / 4)),
            _ if has_worked && (is_trimmed || has_tests || lacks_last_steps) => {
                let all = history.between(Time(0), ended);
                (&all[all.len() / WARM_UP_PART..], WINDOWS / 4)
            }
            _ => return None,
        };
        let windows = (steps / 2).clamp(windows, WINDOWS);
        let count = windows.min(stretches.len());
        let edge = |window| window * stretches.len() / count;
        let windows = (0..count).map(|window| Stretch::joined(&stretches[edge(window)..edge(window + 1)]));
        Some(Self { snapshot, process, chief, windows: windows.collect() })
    }

    fn growth(&self, place: Place, min_rises: usize) -> Option<Growth> {
        let in_use = |window: &Stretch| window.floor((place, Holder::IN_USE)).bytes;
        let floors = Vec::from_iter(self.windows.iter().map(|window| in_use(window).0));
        let (first, last) = (&self.windows[start_of_growth(&floors, min_rises)?], self.windows.last()?);
        let steps = self.chief.map(|chief| steps_between(chief, first.began, last.began).max(1.0));
        let mut rises = self.rises(place, first, last);
        let grown =
            in_use(last).saturating_sub(in_use(first)).saturating_sub(self.take_harmless(&mut rises, steps)?);

        let memory = &self.snapshot.holdings[self.process.index];
        let ledger = memory.ledgers.get(&place)?;
        // If most of it had been freed again when memory ran out, it would only distract from the cause.
        let was_freed = ledger.time_of(Moment::Failure) > Some(last.began)
            && ledger.in_use_at(Moment::Failure) < in_use(first) + Bytes(grown.0 / 2);
        let peak = ledger.in_use_at(Moment::Peak);
        let piles = rises.iter().filter(|(name, rise)| rise.piles_up(name));
        let piled: Bytes = piles.map(|(_, rise)| rise.grown.bytes).sum();
        if was_freed || (piled.min(grown) < MIN_PILE && grown.0 < MIN_GROWTH.0.max(peak.0 / PART_OF_PEAK)) {
            return None;
        }

        let (holders, bytes_per_step) = grown_holders(rises, grown, steps);
        let duration = last.began.since(first.began);
        let gpu = self.process.devices.get(&place.device).filter(|device| device.memory.0 > 0);
        let room = gpu.map(|gpu| gpu.memory.saturating_sub(peak).0 as f64);
        Some(Growth {
            location: location(self.process, place),
            is_in_use: memory.knows_use(self.process, place),
            from_bytes: in_use(first),
            to_bytes: in_use(last),
            start_ns: self.snapshot.metadata.since_start(self.process, first.began),
            duration_ns: duration,
            steps: steps.map(|steps| steps.round() as u64),
            bytes_per_step,
            full_in_steps: room.zip(bytes_per_step).map(|(room, each)| (room / each.0.max(1) as f64) as u64),
            full_in_ns: room.map(|room| Nanos((room / grown.0 as f64 * duration.0 as f64) as u64)),
            holders,
        })
    }

    /// Removes the lines whose growth is no leak, and gives their bytes. `None` if the steps are only a model's layers.
    fn take_harmless(&self, rises: &mut BTreeMap<HolderName, Rise>, steps: Option<f64>) -> Option<Bytes> {
        let mut stacks = CallStacks::default();
        let mut stack = |id| stacks.get(&self.snapshot.metadata, self.process.index, id);
        let mut is_harmless = |name: &HolderName, rise: &Rise| {
            // Such as the key-value cache of a `generate`, which is resized for each token and freed at the end.
            let is_working_memory = name.source.is_some()
                && !rise.is_in_user_code
                && !rise.piles_up(name)
                && rise.at_end.0 < rise.grown.bytes.0 / 2;
            // A new model once in many steps is a leak all the same.
            let is_loading = steps.is_none_or(|steps| rise.grown.blocks as f64 >= steps / 2.0)
                && rise.stacks.iter().any(|&id| stack(id).is_some_and(|stack| layers::loads_weights(&stack)));
            is_working_memory || is_loading
        };
        let before: Bytes = rises.values().map(|rise| rise.grown.bytes).sum();
        rises.retain(|name, rise| !is_harmless(name, rise));
        let harmless = before.saturating_sub(rises.values().map(|rise| rise.grown.bytes).sum());
        let repeated: Vec<_> = match self.chief {
            Some(chief) => {
                chief.excerpts.ends().flat_map(|steps| &steps.calls).map(|call| call.stack).collect()
            }
            None => rises.values().flat_map(|rise| rise.stacks.iter().copied()).collect(),
        };
        if layers::are_in_one_forward_pass(repeated.into_iter().filter_map(stack)) {
            None
        } else {
            Some(harmless)
        }
    }

    /// By line.
    fn rises(&self, place: Place, first: &Stretch, last: &Stretch) -> BTreeMap<HolderName, Rise> {
        let process = self.process.index;
        let mut names = HolderNames::new(&self.snapshot.metadata);
        let mut rises = BTreeMap::<HolderName, Rise>::new();
        let holders = |stretch: &'_ Stretch| {
            let here = stretch
                .floors
                .iter()
                .filter(|((its_place, holder), _)| *its_place == place && !holder.is_total());
            Vec::from_iter(here.map(|&((_, holder), floor)| (holder, floor)))
        };
        for (holder, floor) in holders(last) {
            let (name, in_package) = names.of(process, place, holder);
            let rise = rises.entry(name).or_default();
            rise.grown = rise.grown.plus(floor);
            if floor.bytes > first.floor((place, holder)).bytes {
                rise.is_in_user_code |= in_package.is_none();
                rise.stacks.push(holder.stack);
            }
        }
        for (holder, floor) in holders(first) {
            rises
                .entry(names.of(process, place, holder).0)
                .and_modify(|rise| rise.grown = rise.grown.minus(floor));
        }
        for (holder, amount) in self.snapshot.holdings[process].ledgers[&place].holders(None) {
            rises.entry(names.of(process, place, holder).0).and_modify(|rise| rise.at_end += amount.bytes);
        }
        rises.retain(|_, rise| rise.grown.bytes.0 > 0);
        rises
    }
}

/// The largest few, and what all have grown by in a step.
fn grown_holders(
    rises: BTreeMap<HolderName, Rise>,
    grown: Bytes,
    steps: Option<f64>,
) -> (Vec<GrownHolder>, Option<Bytes>) {
    let mut holders = Vec::from_iter(rises.into_iter().map(|(name, Rise { grown, .. })| GrownHolder {
        name,
        bytes: grown.bytes,
        bytes_per_step: steps.map(|steps| per_step(grown, steps)),
    }));
    // The lines' own figures are the more exact, unless memory has moved from one line to another.
    let of_lines: Bytes = holders.iter().map(|holder| holder.bytes).sum();
    let each = if of_lines.0.abs_diff(grown.0) <= grown.0 / 20 {
        holders.iter().map(|holder| holder.bytes_per_step).sum()
    } else {
        steps.map(|steps| per_step(Amount::uncounted(grown), steps))
    };
    holders.retain(|holder| holder.bytes.0 >= grown.0 / 100);
    holders.sort_by_key(|holder| Reverse(holder.bytes));
    holders.truncate(HOLDERS);
    (holders, each)
}

/// Beyond the steps that are known, as before a trim, they are taken to be as long as the nearest.
fn steps_between(chief: &Loop, from: Time, to: Time) -> f64 {
    let stretches = &chief.trend.stretches;
    let ends = stretches.iter().skip(1).map(|next| next.began);
    let ends = ends.chain(stretches.last().map(|last| last.began + last.time));
    let parts = stretches.iter().zip(ends).enumerate().map(|(index, (stretch, end))| {
        let start = if index == 0 { from } else { from.max(stretch.began) };
        let stop = if index + 1 == stretches.len() { to } else { to.min(end) };
        stretch.steps as f64 * stop.since(start).0 as f64 / end.since(stretch.began).0.max(1) as f64
    });
    parts.sum()
}

/// The count of steps is off by one or so, but a step that keeps anything keeps a whole number of blocks.
fn per_step(grown: Amount, steps: f64) -> Bytes {
    let blocks = grown.blocks as f64 / steps;
    let is_whole = blocks.round() >= 1.0 && (blocks / blocks.round() - 1.0).abs() <= 0.02 + 2.0 / steps;
    let steps = if is_whole { grown.blocks as f64 / blocks.round() } else { steps };
    Bytes((grown.bytes.0 as f64 / steps).round() as u64)
}

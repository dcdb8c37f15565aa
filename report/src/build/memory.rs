//! How much memory was in use and held, and why those figures may be partial.

use super::holders::{holders, leaks_by_line};
use super::out_of_memory::out_of_memory;
use crate::growth::{leaks, location};
use crate::memory::{AllocatorPeaks, HolderNames, Ledger, Moment, Place, ProcessMemory};
use crate::metadata::ProcessInfo;
use crate::model::{self, AllocatorUsage, Balance, HolderKind, Memory, Usage};
use crate::snapshot::Snapshot;
use crate::stats::sum_counts;
use crate::text::counted;
use gputrace_trace::record::{self, Space};
use gputrace_trace::units::Bytes;
use std::collections::BTreeSet;

pub fn memory(snapshot: &Snapshot, names: &mut HolderNames<'_>) -> Memory {
    let mut memory = Memory::default();
    for process in snapshot.selected_processes() {
        let own = &snapshot.holdings[process.index];
        let places = own.ledgers.iter().filter(|(place, ledger)| {
            ledger.time_of(Moment::Peak).is_some()
                && (!place.is_gpu() || snapshot.selection.includes_device(place.device))
        });
        for (&place, ledger) in places {
            let holders = holders(names, process, place, ledger, Moment::Peak);
            let knows_use = own.knows_use(process, place)
                && holders.iter().all(|row| row.name.kind != HolderKind::Blocks);
            memory.usage.push(usage(snapshot, process, place, ledger, knows_use));
            memory.holders.extend(holders);
        }
        memory.growth.extend(leaks(snapshot, process));
        memory.out_of_memory_count = memory.out_of_memory_count.saturating_add(own.failures.count());
        memory.out_of_memory.extend(out_of_memory(snapshot, names, process));
    }
    memory.missing = missing(snapshot, &memory.holders);
    memory.balance = whole_run(snapshot, names);
    memory
}

fn usage(
    snapshot: &Snapshot,
    process: &ProcessInfo,
    place: Place,
    ledger: &Ledger,
    knows_use: bool,
) -> Usage {
    let in_use = ledger.in_use_at(Moment::Peak);
    let held = snapshot.peak_memory_on(process.index, place.device).filter(|_| place.is_gpu());
    let knows_end = knows_use && process.losses.others == 0;
    let allocator = |peaks: AllocatorPeaks| AllocatorUsage {
        peak_in_use_bytes: peaks.in_use,
        peak_held_bytes: peaks.held,
    };
    Usage {
        location: location(process, place),
        peak_in_use_bytes: knows_use.then_some(in_use),
        peak_held_bytes: held.unwrap_or_default().max(ledger.held_at(Moment::Peak)),
        peak_at_ns: ledger.time_of(Moment::Peak).map(|time| snapshot.metadata.since_start(process, time)),
        cached_at_peak_bytes: knows_use.then(|| ledger.held_at(Moment::Peak).saturating_sub(in_use)),
        end_in_use_bytes: knows_end.then(|| ledger.in_use()),
        cached_at_end_bytes: knows_end.then(|| ledger.held().saturating_sub(ledger.in_use())),
        pytorch: ledger.pytorch.map(allocator),
        pools: ledger.pools.map(allocator),
    }
}

/// A test's child gives its memory back by ending, however it ends.
fn main_processes(snapshot: &Snapshot) -> impl Iterator<Item = &ProcessInfo> {
    snapshot.selected_processes().filter(|process| !snapshot.suites.is_child_of_a_test(process.index))
}

fn whole_run(snapshot: &Snapshot, names: &mut HolderNames<'_>) -> Balance {
    let all = |holds: fn(&ProcessMemory, &ProcessInfo) -> bool| {
        main_processes(snapshot).all(|process| holds(&snapshot.holdings[process.index], process))
    };
    let mut peak = Bytes(0);
    let mut leaked = Vec::new();
    for process in main_processes(snapshot) {
        for (&place, ledger) in &snapshot.holdings[process.index].ledgers {
            if place.space != Space::Pinned {
                peak = peak.max(ledger.in_use_at(Moment::Peak));
            }
            let holders =
                ledger.holders(None).filter(|(holder, _)| holder.kind != record::HolderKind::Blocks);
            leaked.extend(holders.map(|(holder, amount)| (process.index, place, holder, amount.bytes)));
        }
    }
    let knows_leaks = all(ProcessMemory::knows_leaks);
    leaked.retain(|_| knows_leaks);
    Balance {
        peak_bytes: all(ProcessMemory::knows_gpu_use).then_some(peak),
        leaked_bytes: knows_leaks.then(|| leaked.iter().map(|&(.., bytes)| bytes).sum()),
        leaks: leaks_by_line(names, leaked.into_iter()),
    }
}

fn missing(snapshot: &Snapshot, holders: &[model::Holder]) -> Vec<String> {
    let Snapshot { metadata, passes, holdings, .. } = snapshot;
    let users =
        || snapshot.selected_processes().filter(|process| !holdings[process.index].ledgers.is_empty());
    let any = |holds: &dyn Fn(&ProcessInfo) -> bool| users().any(holds);
    let mut sentences = Vec::new();
    let mut say = |is_so: bool, sentence: &str| sentences.extend(is_so.then(|| sentence.to_owned()));

    say(
        any(&|process| process.stacks.is_empty()),
        "Without stacks, memory has no lines, and a cache cannot be told from what is in use.",
    );
    let blocks = holders.iter().filter(|row| row.name.kind == HolderKind::Blocks);
    for (allocator, space) in
        BTreeSet::from_iter(blocks.filter_map(|row| Some((row.name.allocator?, row.location.space))))
    {
        let noun = model::memory_noun(space);
        say(
            true,
            &format!("Of {allocator}'s {noun}, only the blocks of its pool are seen, and not who uses them."),
        );
    }
    say(
        any(&|process| !process.windows.is_empty() && holdings[process.index].has_tensors()),
        "Tensors are not followed in a pause, so the figures cover the recorded stretches, and older tensors have no line.",
    );
    say(
        any(&|process| process.losses.others > 0) || metadata.runs.iter().any(|run| !run.is_intact()),
        "Records were lost, so the figures at the peak may be too high or too low.",
    );
    say(
        any(&|process| !process.has_exited() && !snapshot.suites.is_child_of_a_test(process.index)),
        "A process did not exit, so what it held last may not be leaked.",
    );
    let unknown_frees = sum_counts(users().map(|process| passes.memory[process.index].unknown_frees));
    say(
        unknown_frees > 0,
        &format!(
            "The figures leave out the memory of {} whose allocation was not seen.",
            counted(unknown_frees, "free")
        ),
    );
    say(
        passes.allocations.unmeasured > 0,
        "The figures leave out allocations inside graphs, and those of unknown size.",
    );
    sentences
}

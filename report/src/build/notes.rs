//! Says which figures are missing or uncertain, and why.

use super::missing::Missing;
use super::ranks;
use crate::digest::Digest;
use crate::folding::{MAX_ROWS, OTHER_NAMES};
use crate::metadata::{Metadata, RunInfo};
use crate::model::{Completeness, Level, Note};
use crate::snapshot::Snapshot;
use crate::stats::sum_counts;
use crate::text::{count, counted};
use gputrace_trace::record::{TimerKind, Topic};

/// The reasons that a trace holds no GPU work. There is at least one.
pub fn why_empty(Snapshot { metadata, selection, .. }: &Snapshot) -> Vec<String> {
    let reasons: Vec<_> = metadata.notes_on(Topic::WhyEmpty).collect();
    if !reasons.is_empty() {
        return reasons;
    }
    let reason = if !metadata.runs.iter().all(RunInfo::is_intact) {
        "The intact part of the trace holds none."
    } else if metadata.processes.is_empty() {
        "No process called the GPU driver."
    } else if selection.has_filters() {
        "None matches the filters."
    } else if metadata.has_pauses() {
        "Recording was paused whenever work was submitted; see --delay, --paused and --capture-range."
    } else {
        "The GPU driver was called, but no kernel, copy or memset ran."
    };
    vec![reason.into()]
}

/// Every warning, then every remark.
pub fn notes(
    snapshot: &Snapshot,
    completeness: &Completeness,
    missing: Missing,
    on_sources: Vec<String>,
) -> Vec<Note> {
    let metadata = &snapshot.metadata;
    let mut warnings = missing.into_warnings();
    warnings.extend(metadata.notes_on(Topic::Warning));
    warnings.extend(ranks::warnings(snapshot));
    warn_of_timers(snapshot, completeness, &mut warnings);
    warn_of_ranges(snapshot, &mut warnings);

    let mut remarks: Vec<_> = metadata.notes_on(Topic::Info).collect();
    remark_on_the_run(snapshot, &mut remarks);
    remark_on_accuracy(snapshot, &mut remarks);
    remark_on_folding(snapshot, &mut remarks);
    remarks.extend(ranks::clocks(snapshot).map(|clocks| clocks.sentence));

    let note = |level, is_on_throttling| move |message| Note { level, message, is_on_throttling };
    let mut notes = Vec::from_iter(warnings.into_iter().map(note(Level::Warning, false)));
    notes.extend(throttling(snapshot).into_iter().map(note(Level::Warning, true)));
    notes.extend(remarks.into_iter().chain(on_sources).map(note(Level::Info, false)));
    notes
}

fn warn_of_timers(
    Snapshot { metadata, passes, .. }: &Snapshot,
    completeness: &Completeness,
    warnings: &mut Vec<String>,
) {
    // After a fault the GPU gives no times, and the post-mortem has the cause.
    let has_vendor_timer = metadata.processes.iter().any(|process| {
        process.has_exited()
            && process.timer() == TimerKind::Vendor
            && passes.crashes[process.index].fault.is_none()
    });
    if has_vendor_timer && completeness.timed == 0 && completeness.seen > completeness.dropped {
        warnings.push(
            "The vendor timer gave no time at all. If it is too old for this GPU, use --timer events.".into(),
        );
    }
    if metadata.are_migrations_counted() == Some(false) {
        warnings.push(
            "The program uses managed memory, whose migrations are not counted: that takes CUDA's \
             vendor timer. More bytes may have moved than are shown."
                .into(),
        );
    }
}

fn warn_of_ranges(Snapshot { metadata, unended_ranges, passes, .. }: &Snapshot, warnings: &mut Vec<String>) {
    let whole = metadata.processes.iter().filter(|process| process.has_exited() && !process.is_paused());
    let unended = whole.map(|process| &unended_ranges[process.index.0]);
    if let Some(first) = unended.clone().flat_map(|ranges| &ranges.oldest).map(|range| range.name).min() {
        warnings.push(format!(
            "Ranges are unbalanced: {} never ended, such as {}. Each holds all later work of its thread.",
            counted(sum_counts(unended.map(|ranges| ranges.count)), "range"),
            metadata.text(first)
        ));
    }
    // A trim removes the beginnings of ranges that end later.
    if passes.ranges.unmatched_ends > 0 && metadata.digests.is_empty() {
        let calls = counted(passes.ranges.unmatched_ends, "call");
        warnings.push(format!("Ranges are unbalanced: {calls} to pop or end a range matched none."));
    }
}

fn throttling(Snapshot { metadata, passes, .. }: &Snapshot) -> Vec<String> {
    let mut warnings = Vec::new();
    for gpu in &passes.devices.gpus {
        let Some(telemetry) = gpu.telemetry(metadata) else { continue };
        for (cause, count) in telemetry.throttled() {
            warnings.push(format!(
                "{} was throttled by {} in {count} of {}, so its kernels ran slower.",
                gpu.name(metadata),
                cause.label(),
                counted(telemetry.samples, "sample")
            ));
        }
    }
    warnings
}

fn remark_on_the_run(Snapshot { metadata, selection, passes, .. }: &Snapshot, remarks: &mut Vec<String>) {
    if let Some(filters) = selection.describe() {
        remarks.push(format!("Only what matches {filters} is counted."));
    }
    if selection.is_steady
        && metadata.processes.iter().all(|process| selection.warm_up_ends[process.index].0 == 0)
    {
        remarks.push("No steps were found, so --steady leaves nothing out.".into());
    }
    if metadata.has_pauses() {
        remarks.push(
            "Work that was submitted while recording was paused counts only toward peak memory.".into(),
        );
    }
    if let Some((process, stall)) =
        metadata.processes.iter().find_map(|process| Some((process, process.first_stall?)))
    {
        let seconds = metadata.since_start(process, stall.since).0 as f64 / 1e9;
        remarks.push(format!("Process {} stalled {seconds:.3} s into the run.", process.pid()));
    }
    if let Some(first) = passes.calls.first_failed_work {
        remarks.push(format!(
            "{} to launch or copy failed, the first in {} with error {}.",
            counted(passes.calls.failed_work, "call"),
            metadata.text(first.api),
            first.result
        ));
    }
}

fn remark_on_folding(Snapshot { passes, .. }: &Snapshot, remarks: &mut Vec<String>) {
    let ranges = &passes.ranges;
    if ranges.by_name.has_folded() || ranges.marks.has_folded() {
        remarks.push(
            "Many names of ranges or marks differ only in a number or an id, and share a row with * in its place. \
             --range and --by op still know each name."
                .into(),
        );
    }
    for (is_full, noun) in [(ranges.by_name.is_full(), "ranges"), (ranges.marks.is_full(), "marks")] {
        if is_full {
            remarks.push(format!(
                "The {noun} have more than {} names, so the later ones share the row {OTHER_NAMES}. \
                 --range and --by op still know each name.",
                count(MAX_ROWS as u64)
            ));
        }
    }
}

fn remark_on_accuracy(Snapshot { metadata, passes, .. }: &Snapshot, remarks: &mut Vec<String>) {
    if passes.timing.corrected > 0 {
        remarks.push(
            "Times from events are corrected for the events' own cost, and are approximate for short \
             kernels (to about 3 us). For exact times use --timer vendor, which on CUDA needs libcupti."
                .into(),
        );
    }
    if passes.timing.is_sampled {
        remarks.push(
            "Only a sample was timed. Totals are estimates, right to within their error 19 times in 20. Busy time \
             and the figures of lines and ranges are estimates too. Medians and extremes are the sample's."
                .into(),
        );
        if passes.estimates.has_inferred_runs() {
            remarks.push(
                "The counts of kernels inside graphs are estimates, as some graphs do not list their nodes."
                    .into(),
            );
        }
    } else if passes.graphs.opaque_replays > 0 {
        let replays = counted(passes.graphs.opaque_replays, "graph replay");
        remarks.push(format!("The contents of {replays} are unknown, and not counted as kernels or copies."));
        if metadata.processes.iter().any(|process| process.checks_replays) {
            remarks.push(
                "HIP 7 misreports a graph that changes while it runs, or has host copies among its kernels. \
                 --timer events times such a graph as a whole."
                    .into(),
            );
        }
    }
    if passes.allocations.unmeasured > 0 {
        let allocations = counted(passes.allocations.unmeasured, "allocation");
        remarks.push(format!("Peak memory leaves out {allocations} of unknown size or inside graphs."));
    }
    if metadata.processes.iter().any(|process| passes.memory[process.index].leaves_pools_out()) {
        remarks.push("Peak memory counts what was allocated from pools, and not what else they held.".into());
    }
    remark_on_trimming(metadata, remarks);
    if passes.kernels.by_name.values().any(|kernel| kernel.times.is_median_approximate()) {
        remarks.push("Medians of more than 65,536 launches are approximate, to 0.1%.".into());
    }
    if passes.devices.gpus.iter().any(|gpu| gpu.busy.is_lower_bound) {
        remarks.push("Busy time is a lower bound: some work came too far out of order to be merged.".into());
    }
}

fn remark_on_trimming(metadata: &Metadata, remarks: &mut Vec<String>) {
    let trims = metadata.digests.iter().filter_map(|digest| match *digest {
        Digest::Run { has_ended_processes, .. } => Some(has_ended_processes),
        _ => None,
    });
    let sentences: &[&str] = match trims.min() {
        None => &[],
        Some(true) => &[
            "Older detail was removed to keep to --max-size. The counts, bytes and times of kernels, transfers, calls \
             and processes, peak memory, telemetry and failures include the removed part unless they are filtered. \
             Medians that need the removed detail are left out. All else covers what is left.",
        ],
        Some(false) => &[
            "Older detail was removed to keep to --max-size. The counts, bytes and times of kernels, transfers and \
             calls, and peak memory, cover the whole run unless they are filtered. All else covers what is left.",
            "An earlier release trimmed the trace. If a process ended before the part that is left, its peak memory \
             is unknown, and so are the failures of that time. Medians that need the removed detail are left out.",
        ],
    };
    remarks.extend(sentences.iter().map(|&sentence| sentence.into()));
}

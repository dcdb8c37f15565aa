//! Says which figures are missing or uncertain, and why.

use super::{Totals, migrations_counted, sum};
use crate::read::Context;
use crate::show::{counted, device_name, printable, printable_path};
use gputrace_trace::record::{TimerKind, Topic};

/// How many processes or files are named in one sentence.
const NAMED: usize = 4;

fn notes(context: &Context, topic: Topic) -> impl Iterator<Item = String> {
    let notes = context.notes.iter().filter(move |note| note.topic == topic);
    notes.map(|note| printable(context.texts.get(note.text)))
}

/// The reasons that a trace holds no GPU work.
pub fn why_empty(context: &Context, totals: &Totals) -> Vec<String> {
    let mut reasons: Vec<_> = notes(context, Topic::WhyEmpty).collect();
    if reasons.is_empty() {
        let is_whole = context.runs.iter().all(|run| run.damaged.0 == 0 && run.run.is_some());
        reasons.push(String::from(match context.processes.is_empty() {
            _ if !is_whole => "The intact part of the trace holds none.",
            false if totals.sieve.is_active => "None matches the filters.",
            false if context.processes.iter().any(|it| !it.windows.is_empty()) => {
                "Recording was paused whenever work was submitted; see --delay, --paused and --capture-range."
            }
            true => "No process called the GPU driver.",
            false => "The GPU driver was called, but no kernel, copy or memset ran.",
        }));
    }
    reasons
}

/// Every warning, then every remark.
pub fn caveats(context: &Context, totals: &Totals) -> Vec<(Topic, String)> {
    let warnings = notes(context, Topic::Gap)
        .chain(notes(context, Topic::Warning))
        .chain(
            context.skipped.iter().map(|(path, why)| format!("{} is skipped: {why}.", printable_path(path))),
        )
        .chain(about_files(context))
        .chain(crate::show::rank_gaps(context, totals))
        .chain(about_losses(context, totals))
        .chain(about_endings(context))
        .chain(about_ranges(context, totals))
        .chain(about_throttling(context, totals));
    let remarks = notes(context, Topic::Info)
        .chain(about_figures(context, totals))
        .chain(crate::show::clocks(context, totals).map(|it| it.0));
    warnings.map(|text| (Topic::Warning, text)).chain(remarks.map(|text| (Topic::Info, text))).collect()
}

fn about_files(context: &Context) -> impl Iterator<Item = String> {
    context.runs.iter().filter(|run| run.damaged.0 > 0 || run.run.is_none()).map(|run| {
        let path = printable_path(&run.path);
        match run.damaged.0 {
            0 => format!("{path} is cut off after its header."),
            bytes => format!(
                "{path} is damaged or cut off: {} could not be read. The figures cover the rest.",
                counted(bytes, "byte")
            ),
        }
    })
}

fn about_losses(context: &Context, totals: &Totals) -> Vec<String> {
    let completeness = totals.completeness(context);
    let others = sum(context.processes.iter().map(|process| process.losses.others));
    let spans = sum(context.processes.iter().map(|process| process.losses.spans));
    let lost = [(completeness.dropped, "operation"), (others, "other call"), (spans, "GPU time")];
    let lost: Vec<_> = lost.iter().filter(|it| it.0 > 0).map(|&(count, what)| counted(count, what)).collect();
    let mut warnings = Vec::new();
    if !lost.is_empty() {
        warnings.push(format!(
            "There was no room for {}, so the figures are incomplete. Raise --ring-size (GPUTRACE_RING_SIZE).",
            lost.join(", ")
        ));
    } else if completeness.unjoined > 0 {
        warnings.push(format!("{} matched no recorded call.", counted(completeness.unjoined, "GPU record")));
    }
    let has_vendor_timer = context.processes.iter().any(|process| {
        process.end.is_some_and(|end| end.orderly)
            && process.timing.is_some_and(|it| it.timer == TimerKind::Vendor)
    });
    if has_vendor_timer && completeness.timed == 0 && completeness.seen > completeness.dropped {
        warnings.push(
            "The vendor timer gave no time at all. If it is too old for this GPU, use --timer events.".into(),
        );
    }
    if migrations_counted(context) == Some(false) {
        warnings.push(
            "The program uses managed memory, whose migrations are not counted: that takes CUDA's \
             vendor timer. More bytes may have moved than are shown."
                .into(),
        );
    }
    warnings
}

fn about_endings(context: &Context) -> impl Iterator<Item = String> {
    let sentence = |wanted: Option<bool>, rest: &str| {
        let processes = context.processes.iter().filter(|process| {
            let has_timer = process.timing.is_some_and(|timing| timing.timer != TimerKind::Off);
            !process.is_paused()
                && !process.is_meant_to_die()
                && process.end.map(|end| end.orderly) == wanted
                && (has_timer || wanted.is_none())
        });
        let mut pids: Vec<_> = processes.map(|process| process.process.pid.to_string()).collect();
        let subject = if pids.len() == 1 { "Process" } else { "Processes" };
        if pids.len() > NAMED {
            let more = format!("{} more", pids.len() - NAMED);
            pids.splice(NAMED.., [more]);
        }
        (!pids.is_empty()).then(|| format!("{subject} {} {rest}", pids.join(", ")))
    };
    let abrupt = "ended abruptly (a signal, _exit or exec), so the last GPU times may be missing.";
    let open = "had not ended where the trace ends, so later work is not in these figures.";
    sentence(Some(false), abrupt).into_iter().chain(sentence(None, open))
}

fn about_ranges(context: &Context, totals: &Totals) -> impl Iterator<Item = String> {
    let whole = context
        .processes
        .iter()
        .enumerate()
        .filter(|(_, it)| it.end.is_some_and(|end| end.orderly) && !it.is_paused());
    let unended: Vec<_> =
        whole.flat_map(|(index, _)| totals.ranges.unended(index)).map(|row| row.label.1).collect();
    let unended = unended.iter().min().map(|&name| {
        let (count, name) = (counted(unended.len() as u64, "range"), printable(context.texts.get(name)));
        format!("Ranges are unbalanced: {count} never ended, such as {name}. Each holds all later work of its thread.")
    });
    let strays = Some(totals.ranges.stray_ends).filter(|&count| count > 0 && context.digests.is_empty());
    let strays = strays.map(|count| {
        format!("Ranges are unbalanced: {} to pop or end a range matched none.", counted(count, "call"))
    });
    unended.into_iter().chain(strays)
}

fn about_throttling(context: &Context, totals: &Totals) -> impl Iterator<Item = String> {
    let sampled = totals.devices.iter().filter_map(|device| Some((device, device.telemetry(context)?)));
    sampled.flat_map(move |(device, telemetry)| {
        telemetry.throttled().map(move |(cause, count)| {
            let (name, samples) = (device_name(context, device), counted(telemetry.samples, "sample"));
            format!(
                "{name} was throttled by {} in {count} of {samples}, so its kernels ran slower.",
                cause.label()
            )
        })
    })
}

fn about_figures(context: &Context, totals: &Totals) -> Vec<String> {
    let mut remarks = Vec::from_iter(
        totals.sieve.selection.describe().map(|it| format!("Only what matches {it} is counted.")),
    );
    if context.processes.iter().any(|it| !it.windows.is_empty()) {
        remarks.push(
            "Work that was submitted while recording was paused counts only toward peak memory.".into(),
        );
    }
    if let Some((info, stall)) = context.processes.iter().find_map(|info| Some((info, info.first_stall?))) {
        let (pid, since) = (info.process.pid, context.moment(info, stall.since));
        remarks.push(format!("Process {pid} stalled {:.3} s into the run.", since.0 as f64 / 1e9));
    }
    if let Some((count, first)) = totals.failed_work {
        remarks.push(format!(
            "{} to launch or copy failed, the first in {} with error {}.",
            counted(count, "call"),
            printable(context.texts.get(first.api)),
            first.result
        ));
    }
    if totals.corrected > 0 {
        remarks.push(
            "Times from events are corrected for the events' own cost, and are approximate for short \
             kernels (to about 3 us). For exact times use --timer vendor, which on CUDA needs libcupti."
                .into(),
        );
    }
    if totals.is_sampled {
        remarks.push(
            "Only a sample was timed. Totals are estimates, right to within their error 19 times in 20, and so are \
             the counts of kernels inside graphs. Medians and extremes are the sample's."
                .into(),
        );
    } else if totals.opaque_replays > 0 {
        let replays = counted(totals.opaque_replays, "graph replay");
        remarks.push(format!("The contents of {replays} are unknown, and not counted as kernels or copies."));
    }
    if totals.unsized_allocations > 0 {
        let allocations = counted(totals.unsized_allocations, "allocation");
        remarks.push(format!("Peak memory leaves out {allocations} of unknown size or inside graphs."));
    }
    if !context.digests.is_empty() {
        remarks.push(
            "Older detail was removed to keep to --max-size. The counts, bytes and times of kernels, transfers and \
             calls, and peak memory, cover the whole run unless they are filtered. All else covers what is left."
                .into(),
        );
    } else if totals.kernels.values().any(|kernel| !kernel.times.is_median_exact()) {
        remarks.push("Medians of more than 65,536 launches are approximate, to 0.1%.".into());
    }
    if totals.devices.iter().any(|device| device.busy.is_lower_bound) {
        remarks.push("Busy time is a lower bound: some work came too far out of order to be merged.".into());
    }
    remarks
}

//! Says what may be absent from the traces, and which quantities that leaves uncertain.

use crate::digest::Digest;
use crate::metadata::{Metadata, ProcessInfo};
use crate::model::Quantity;
use crate::op::Work;
use crate::snapshot::Snapshot;
use crate::stats::sum_counts;
use crate::text::{counted, printable_path};
use gputrace_trace::record::{TimerKind, Topic};

/// How many processes are named in one sentence.
const NAMED: usize = 4;
/// What is counted from the GPU's work, and not from the host's calls alone.
const GPU_WORK: &[Quantity] = &[Quantity::Launches, Quantity::Bytes, Quantity::Time];

const TRIMMED: &str = "Older detail was removed to keep to --max-size.";

#[derive(Default)]
pub struct Missing {
    warnings: Vec<String>,
    /// The user asked for that, so it is no warning.
    is_trimmed: bool,
    quantities: Vec<Quantity>,
}

impl Missing {
    pub fn of(snapshot: &Snapshot) -> Self {
        let metadata = &snapshot.metadata;
        let mut missing = Self { is_trimmed: !metadata.digests.is_empty(), ..Self::default() };
        for (topic, quantities) in [
            (Topic::Gap, Quantity::ALL),
            (Topic::LostNames, Quantity::ALL),
            (Topic::UnseenWork, GPU_WORK),
            (Topic::UnknownSizes, &[Quantity::Bytes]),
        ] {
            for sentence in metadata.notes_on(topic) {
                missing.add(sentence, quantities);
            }
        }
        missing.add_files(metadata);
        missing.add_losses(snapshot);
        missing.add_trimmed_times(snapshot);
        missing.add_endings(snapshot);
        missing
    }

    pub fn sentences(&self) -> Vec<String> {
        self.warnings.iter().cloned().chain(self.is_trimmed.then(|| TRIMMED.into())).collect()
    }

    pub fn uncertain(&self) -> Vec<Quantity> {
        let is_uncertain = |quantity: &Quantity| self.is_trimmed || self.quantities.contains(quantity);
        Quantity::ALL.iter().copied().filter(is_uncertain).collect()
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.warnings
    }

    fn add(&mut self, sentence: String, quantities: &[Quantity]) {
        self.warnings.push(sentence);
        self.quantities.extend(quantities);
    }

    fn add_files(&mut self, metadata: &Metadata) {
        for (path, why) in &metadata.skipped {
            self.add(format!("{} is skipped: {why}.", printable_path(path)), Quantity::ALL);
        }
        for run in metadata.runs.iter().filter(|run| !run.is_intact()) {
            let path = printable_path(&run.path);
            let sentence = match run.damaged.0 {
                0 => format!("{path} is cut off after its header."),
                bytes => format!(
                    "{path} is damaged or cut off: {} could not be read. The figures cover the rest.",
                    counted(bytes, "byte")
                ),
            };
            self.add(sentence, Quantity::ALL);
        }
    }

    fn add_losses(&mut self, snapshot: &Snapshot) {
        let Snapshot { metadata, passes, .. } = snapshot;
        let losses = || metadata.processes.iter().map(|process| process.losses);
        let operations =
            sum_counts(losses().map(|losses| losses.operations).chain([passes.timing.dropped_earlier]));
        let others = sum_counts(losses().map(|losses| losses.others));
        let activities = sum_counts(losses().map(|losses| losses.activities));
        let unjoined = sum_counts(metadata.processes.iter().map(|process| process.unjoined.count));

        let mut lost = Vec::new();
        for (count, noun) in [(operations, "operation"), (others, "other call"), (activities, "GPU time")] {
            if count > 0 {
                lost.push(counted(count, noun));
            }
        }
        if !lost.is_empty() {
            let sentence = format!(
                "There was no room for {}, so the figures are incomplete. Raise --ring-size (GPUTRACE_RING_SIZE).",
                lost.join(", ")
            );
            let quantities = if operations > 0 || others > 0 {
                Quantity::ALL
            } else if passes.graphs.replays.count > 0 {
                // The nodes of a graph are known only from their times.
                GPU_WORK
            } else {
                &[Quantity::Time]
            };
            self.add(sentence, quantities);
        } else if unjoined > 0 {
            self.add(format!("{} matched no recorded call.", counted(unjoined, "GPU record")), GPU_WORK);
        }
    }

    /// A GPU time that arrives after its call was folded has nothing to join.
    fn add_trimmed_times(&mut self, Snapshot { metadata, selection, passes, .. }: &Snapshot) {
        let has_timer = metadata.processes.iter().any(|process| process.timer() != TimerKind::Off);
        if !has_timer || passes.timing.is_sampled || selection.has_filters() {
            return;
        }
        let untimed = sum_counts(metadata.digests.iter().map(|digest| match *digest {
            Digest::Kernel { count, times, .. } | Digest::Replays { count, times, .. } => {
                count.saturating_sub(times.count)
            }
            // A copy of no bytes gets no time.
            Digest::Transfers { traffic, .. } if traffic.timed_bytes < traffic.bytes => {
                traffic.count.saturating_sub(traffic.timed)
            }
            _ => 0,
        }));
        if untimed > 0 {
            let sentence = format!(
                "The times leave out {} that --max-size folded with no GPU time. A larger size gives times \
                 longer to arrive.",
                counted(untimed, "operation")
            );
            self.add(sentence, &[Quantity::Time]);
        }
    }

    fn add_endings(&mut self, Snapshot { metadata, passes, .. }: &Snapshot) {
        let mut abrupt = Vec::new();
        let mut running = Vec::new();
        let mut outlasted = Vec::new();
        let mut is_replay_cut = false;
        for process in &metadata.processes {
            if process.is_paused() || process.is_meant_to_die() {
                continue;
            }
            let Some(end) = process.end else {
                running.push(process);
                continue;
            };
            let crash = &passes.crashes[process.index];
            let unfinished = crash.streams.values().flat_map(|tail| &tail.unfinished);
            let latest = crash.streams.values().flat_map(|tail| &tail.latest);
            let mut untimed = unfinished.clone().chain(latest).filter(|op| op.awaits_time()).peekable();
            let is_flushed = process.was_flushed && untimed.peek().is_none();
            // After a fault, the post-mortem says why there are no times.
            if end.orderly && crash.fault.is_none() && unfinished.clone().any(|op| op.awaits_time()) {
                outlasted.push(process);
            } else if !end.orderly && process.timer() != TimerKind::Off && !is_flushed {
                abrupt.push(process);
            } else {
                continue;
            }
            is_replay_cut |= untimed.any(|op| matches!(op.work, Work::Replay { .. }));
        }
        let quantities = if is_replay_cut { GPU_WORK } else { &[Quantity::Time] };
        if !abrupt.is_empty() {
            let what = "ended abruptly (a signal, _exit or exec), so the last GPU times may be missing.";
            self.add(format!("{} {what}", name_processes(&abrupt)), quantities);
        }
        if !outlasted.is_empty() {
            let what = "exited before the timer had the last GPU times, so those are missing.";
            self.add(format!("{} {what}", name_processes(&outlasted)), quantities);
        }
        if !running.is_empty() {
            let what = "had not ended where the trace ends, so later work is not in these figures.";
            self.add(format!("{} {what}", name_processes(&running)), Quantity::ALL);
        }
    }
}

/// Such as "Processes 12, 13".
fn name_processes(processes: &[&ProcessInfo]) -> String {
    let mut pids: Vec<_> = processes.iter().take(NAMED).map(|process| process.pid().to_string()).collect();
    if processes.len() > NAMED {
        pids.push(format!("{} more", processes.len() - NAMED));
    }
    format!("{} {}", if processes.len() == 1 { "Process" } else { "Processes" }, pids.join(", "))
}

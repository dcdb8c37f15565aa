//! The figures of a run, or of a recent part of it. All texts in them are printable.

use crate::digest::Tally;
use crate::model::{Cause, Source};
use foldhash::HashMap;
use gputrace_trace::record::{Direction, Sample};
use gputrace_trace::units::{Bytes, DeviceId, Key, Nanos};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone)]
pub struct Reading {
    /// The command.
    pub title: String,
    pub has_ended: bool,
    /// How long the run has gone on.
    pub age: Nanos,
    /// The time that the tallies of the processes cover.
    pub span: Nanos,
    /// The time that the lines, the ranges and the idle times cover. A trim removes those.
    pub detail_span: Nanos,
    pub(super) trims: u64,
    /// Those that have used a GPU.
    pub processes: Vec<ProcessReading>,
    /// Each with its kernels, its bytes copied and its GPU time.
    pub lines: HashMap<Source, Tally>,
    pub ranges: HashMap<String, RangeReading>,
}

#[derive(Clone)]
pub struct ProcessReading {
    pub key: Key,
    pub pid: u32,
    pub rank: Option<u32>,
    pub is_running: bool,
    pub is_paused: bool,
    pub is_sampled: bool,
    pub dropped: u64,
    /// The time since its last call returned.
    pub quiet_for: Option<Nanos>,
    /// The call that it has been in for longest, if that is over 0.1 s.
    pub blocked: Option<(String, Nanos)>,
    /// `--hang-after` has found it to make no progress.
    pub is_stalled: bool,
    pub steps: Option<StepReading>,
    pub gpus: Vec<GpuReading>,
}

/// The loop that a process has been in last.
#[derive(Clone)]
pub struct StepReading {
    /// The median of its latest steps, and that of their busy times.
    pub time: Nanos,
    pub busy: Option<Nanos>,
    /// The mean step in each of up to 64 stretches, the oldest first, and its busy time.
    pub trend: Vec<Nanos>,
    pub busy_trend: Vec<Nanos>,
    /// Some steps, and their idle times.
    pub count: u64,
    pub idle: BTreeMap<Cause, Nanos>,
}

/// One process's use of one GPU.
#[derive(Clone, Default)]
pub struct GpuReading {
    /// The process's own number for it.
    pub id: DeviceId,
    pub name: String,
    pub uuid: String,
    /// By their short names.
    pub kernels: HashMap<Arc<str>, Tally>,
    /// The part of those that is NCCL's or RCCL's.
    pub communication: Tally,
    pub transfers: BTreeMap<Direction, Tally>,
    /// Their time is that of the graphs which were timed as a whole.
    pub replays: Tally,
    pub in_use: Option<Bytes>,
    pub held: Bytes,
    pub capacity: Option<Bytes>,
    /// The latest of the whole GPU.
    pub sample: Option<Sample>,
}

#[derive(Clone, Copy, Default)]
pub struct RangeReading {
    /// How many began, the bytes that they copied, and their GPU time.
    pub work: Tally,
    pub host_time: Nanos,
}

fn sum<'a>(tallies: impl IntoIterator<Item = &'a Tally>) -> Tally {
    let mut all = Tally::default();
    tallies.into_iter().for_each(|tally| all.merge(tally));
    all
}

impl GpuReading {
    /// The memory that is in use where that is known, and else all that is held.
    pub fn memory(&self) -> Bytes {
        self.in_use.unwrap_or(self.held)
    }

    pub fn all_kernels(&self) -> Tally {
        sum(self.kernels.values())
    }

    /// The sum of its work's times, which may overlap.
    pub fn gpu_time(&self) -> Option<Nanos> {
        let on_gpu = self.transfers.iter().filter(|(direction, _)| **direction != Direction::HostToHost);
        sum(self.kernels.values().chain(on_gpu.map(|(_, tally)| tally)).chain([&self.replays])).time
    }

    fn subtract(&mut self, earlier: &Self) {
        let since =
            |own: &mut Tally, earlier: Option<&Tally>| *own = own.since(earlier.unwrap_or(&Tally::default()));
        self.kernels.iter_mut().for_each(|(name, own)| since(own, earlier.kernels.get(name)));
        self.kernels.retain(|_, own| own.count > 0);
        self.transfers.iter_mut().for_each(|(direction, own)| since(own, earlier.transfers.get(direction)));
        since(&mut self.communication, Some(&earlier.communication));
        since(&mut self.replays, Some(&earlier.replays));
    }
}

impl StepReading {
    /// The mean of a step, for each cause.
    pub fn idle_times(&self) -> impl Iterator<Item = (Cause, Nanos)> {
        self.idle.iter().filter_map(|(&cause, time)| Some((cause, Nanos(time.0.checked_div(self.count)?))))
    }
}

impl ProcessReading {
    pub fn gpu(&self, id: DeviceId) -> Option<&GpuReading> {
        self.gpus.iter().find(|gpu| gpu.id == id)
    }
}

impl Reading {
    /// A GPU comes once for each process that has used it.
    pub fn gpus(&self) -> impl Iterator<Item = &GpuReading> {
        self.processes.iter().flat_map(|process| &process.gpus)
    }

    pub fn process(&self, key: Key) -> Option<&ProcessReading> {
        self.processes.iter().find(|process| process.key == key)
    }

    /// What has happened since `earlier`. The detail can be compared only with a reading of the `same_file`.
    pub(super) fn since(&self, earlier: &Self, same_file: Option<&Self>) -> Self {
        let mut recent = self.clone();
        recent.span = self.span.saturating_sub(earlier.span);
        for process in &mut recent.processes {
            let Some(before) = earlier.process(process.key) else { continue };
            process.dropped = process.dropped.saturating_sub(before.dropped);
            for gpu in &mut process.gpus {
                before.gpu(gpu.id).inspect(|before| gpu.subtract(before));
            }
        }
        same_file.inspect(|earlier| recent.subtract_detail(earlier));
        recent
    }

    fn subtract_detail(&mut self, earlier: &Self) {
        self.detail_span = self.detail_span.saturating_sub(earlier.detail_span);
        for (source, own) in &mut self.lines {
            *own = own.since(&earlier.lines.get(source).copied().unwrap_or_default());
        }
        for (name, own) in &mut self.ranges {
            let before = earlier.ranges.get(name).copied().unwrap_or_default();
            (own.work, own.host_time) =
                (own.work.since(&before.work), own.host_time.saturating_sub(before.host_time));
        }
        for process in &mut self.processes {
            let before = earlier.process(process.key).and_then(|before| before.steps.as_ref());
            if let Some((own, before)) =
                process.steps.as_mut().zip(before).filter(|(own, before)| own.count > before.count)
            {
                own.count -= before.count;
                for (cause, time) in &mut own.idle {
                    *time = time.saturating_sub(before.idle.get(cause).copied().unwrap_or_default());
                }
            }
        }
    }
}

//! The lines above the tables of `top`.

use super::tables::{by_direction, label, per_second};
use gputrace_report::live::{GpuReading, ProcessReading, Reading, StepReading};
use gputrace_report::stats::{add_time, upper_median};
use gputrace_report::text::{count, counted, fitted, percent, rate, size, time};
use gputrace_trace::record::{Direction, Sample, Throttle};
use gputrace_trace::units::{Bytes, Nanos};
use std::collections::BTreeMap;

const GPUS: usize = 2;
const WARNINGS: usize = 2;
/// The width of a trend, and that of the command.
const TREND: usize = 16;
const TITLE: usize = 34;
/// A wait or a silence is told from this length on.
const LONG: Nanos = Nanos(2_000_000_000);

/// The memory of all running processes at the frames so far, thinned out as they grow many.
#[derive(Default)]
pub struct MemoryHistory {
    points: Vec<(Nanos, u64)>,
    frames: u64,
    scale: u32,
}

fn live_gpus(reading: &Reading) -> impl Iterator<Item = &GpuReading> {
    reading
        .processes
        .iter()
        .filter(|process| process.is_running || reading.has_ended)
        .flat_map(|process| &process.gpus)
}

impl MemoryHistory {
    pub fn add(&mut self, reading: &Reading) {
        if !reading.has_ended && live_gpus(reading).next().is_some() {
            if self.frames.is_multiple_of(1 << self.scale) {
                self.points.push((reading.age, live_gpus(reading).map(GpuReading::memory).sum::<Bytes>().0));
            }
            self.frames += 1;
        }
        if self.points.len() == 2 * TREND {
            self.points = self.points.iter().copied().step_by(2).collect();
            self.scale += 1;
        }
    }
}

/// Bars from 0 to the highest value.
fn bars(values: &[u64]) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let parts = values.chunks(values.len().div_ceil(TREND).max(1));
    let means = Vec::from_iter(
        parts.map(|part| part.iter().map(|&value| value as f64).sum::<f64>() / part.len() as f64),
    );
    let highest = means.iter().copied().fold(1.0, f64::max);
    means.iter().map(|mean| BARS[(mean / highest * 7.0).round() as usize]).collect()
}

pub fn lines(reading: &Reading, memory: &MemoryHistory) -> Vec<String> {
    let mut lines = vec![title(reading)];
    if reading.processes.is_empty() {
        lines.push("No process has used a GPU so far.".into());
        return lines;
    }
    let slowest = reading.processes.iter().filter(|process| process.is_running || reading.has_ended);
    let slowest = slowest
        .filter_map(|process| Some((process, process.steps.as_ref()?)))
        .max_by_key(|(_, steps)| steps.time);
    lines.extend(slowest.map_or(vec!["No steps have been found so far.".into()], |(process, own)| {
        steps(reading, process, own)
    }));
    lines.extend(gpus(reading));
    lines.push(self::memory(reading, memory));
    lines.extend(copies(reading));
    lines.extend(reading.processes.iter().filter_map(warning).take(WARNINGS));
    lines
}

fn title(reading: &Reading) -> String {
    let covered = match reading.span == reading.age {
        _ if reading.has_ended => "ended, the whole run".into(),
        true => "the whole run".into(),
        false => format!("the last {}", time(reading.span)),
    };
    let sampled = if reading.processes.iter().any(|process| process.is_sampled) { ", sampled" } else { "" };
    format!("{} ({}; {covered}{sampled})", fitted(&reading.title, TITLE), time(reading.age))
}

/// A time, with its history and its change since the first quarter of that.
fn with_trend(now: Nanos, history: &[Nanos]) -> String {
    let history = Vec::from_iter(history.iter().map(|time| time.0));
    let change = upper_median(&history[..history.len().div_ceil(4)]).map(|&first| {
        let percent = ((now.0 as f64 / first.max(1) as f64 - 1.0) * 100.0).round() as i64;
        format!(" {percent:+}% from {}", time(Nanos(first)))
    });
    format!("{:<7} {}{}", time(now), bars(&history), change.unwrap_or_default())
}

fn steps(reading: &Reading, process: &ProcessReading, steps: &StepReading) -> Vec<String> {
    let whose = if reading.processes.len() > 1 { format!(" in {}", label(process)) } else { String::new() };
    let mut lines = vec![format!("Step    {}{whose}", with_trend(steps.time, &steps.trend))];
    lines.extend(steps.busy.map(|busy| format!("  busy  {}", with_trend(busy, &steps.busy_trend))));
    let idle =
        steps.idle_times().max_by_key(|&(_, time)| time).filter(|(_, idle)| idle.0 > steps.time.0 / 50);
    lines.extend(idle.map(|(cause, idle)| format!("  idle  {:<7} {}", time(idle), cause.wording())));
    lines
}

fn telemetry(sample: &Sample) -> String {
    let figures = [
        sample.utilization.map(|percent| format!("{percent}% utilized")),
        sample.milliwatts.map(|power| format!("{} W", power / 1000)),
        sample.clock_mhz.map(|clock| format!("{clock} MHz")),
        sample.celsius.map(|heat| format!("{heat} C")),
        (sample.throttle > Throttle::Nothing).then(|| "throttled".into()),
    ];
    Vec::from_iter(figures.into_iter().flatten()).join(", ")
}

/// The busiest first. Processes that share one are added up.
fn gpus(reading: &Reading) -> Vec<String> {
    let mut gpus = BTreeMap::<_, (&GpuReading, Option<Nanos>)>::new();
    for gpu in reading.gpus() {
        let (_, busy) = gpus.entry((&gpu.uuid, gpu.uuid.is_empty().then_some(gpu.id))).or_insert((gpu, None));
        add_time(busy, gpu.gpu_time());
    }
    let mut gpus = Vec::from_iter(gpus.into_values());
    gpus.sort_by_key(|&(_, busy)| std::cmp::Reverse(busy));
    let mut lines = Vec::new();
    for (gpu, busy) in gpus.iter().take(GPUS) {
        let busy = busy
            .map(|busy| format!("busy {}", percent((busy.0 as f64 / reading.span.0.max(1) as f64).min(1.0))));
        let sample =
            gpu.sample.as_ref().filter(|_| !reading.has_ended).map(telemetry).filter(|text| !text.is_empty());
        let facts = Vec::from_iter([busy, sample].into_iter().flatten()).join("; ");
        lines.push(format!(
            "GPU {:<3} {facts}  {}",
            gpu.id.known().map(|id| id.to_string()).unwrap_or_default(),
            gpu.name
        ));
    }
    if let Some(last) = lines.last_mut().filter(|_| gpus.len() > GPUS) {
        *last += &format!(", and {}", counted((gpus.len() - GPUS) as u64, "more GPU"));
    }
    lines
}

fn memory(reading: &Reading, history: &MemoryHistory) -> String {
    let (now, held): (Bytes, Bytes) =
        (live_gpus(reading).map(GpuReading::memory).sum(), live_gpus(reading).map(|gpu| gpu.held).sum());
    let mut line = format!("Memory  {} held", size(held.0));
    if live_gpus(reading).all(|gpu| gpu.in_use.is_some()) {
        line = format!("Memory  {} in use, {} held", size(now.0), size(held.0));
    }
    if let [(since, first), _, ..] = history.points[..]
        && !reading.has_ended
    {
        let (sign, change) = (if now.0 < first { '-' } else { '+' }, size(now.0.abs_diff(first)));
        let trend = bars(&Vec::from_iter(history.points.iter().map(|&(_, bytes)| bytes)));
        line += &format!(" {trend} {sign}{change} in {}", time(reading.age.saturating_sub(since)));
    }
    line
}

fn copies(reading: &Reading) -> Option<String> {
    let copies = by_direction(reading)
        .into_iter()
        .filter(|(direction, tally)| *direction != Direction::Memset && tally.count > 0);
    let copies = Vec::from_iter(copies.map(|(direction, tally)| {
        format!("{} {}", direction.label(), rate(per_second(tally.bytes.0, reading.span)))
    }));
    (!copies.is_empty()).then(|| format!("Copies  {}", copies.join(", ")))
}

fn warning(process: &ProcessReading) -> Option<String> {
    let what = match (&process.blocked, process.quiet_for) {
        _ if process.dropped > 0 => {
            format!("has dropped {} operations, which the figures lack", count(process.dropped))
        }
        _ if !process.is_running => return None,
        _ if process.is_paused => {
            format!("is not being recorded; to begin, run: gputrace start {}", process.pid)
        }
        (Some((call, since)), _) if *since >= LONG => format!("has been in {call} for {}", time(*since)),
        _ if process.is_stalled => "has stopped making progress".into(),
        (_, Some(quiet)) if quiet >= LONG => format!("has made no GPU call for {}", time(quiet)),
        _ => return None,
    };
    Some(format!("Note    {} {what}", label(process)))
}

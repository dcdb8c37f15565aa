//! The metrics in Prometheus's text format. docs/monitoring.md describes each.

use super::counters::{Counters, GpuCounters, ProcessCounters};
use gputrace_report::live::{GpuReading, ProcessReading, Reading};
use gputrace_report::trim::OTHER_KERNELS;
use gputrace_trace::record::Throttle;
use gputrace_trace::units::{DeviceId, Nanos};
use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

/// Each metric's name after `gputrace_`, and its help. A counter's name ends in `_total`.
type Name = (&'static str, &'static str);
type Labels = Vec<(&'static str, String)>;

#[derive(Default)]
struct Page(BTreeMap<Name, Vec<Metric>>);

fn with(labels: &Labels, name: &'static str, value: impl ToString) -> Labels {
    labels.iter().cloned().chain([(name, value.to_string())]).collect()
}

fn is_counter(name: &str) -> bool {
    name.ends_with("_total")
}

impl Page {
    /// A figure that is not known has no series.
    fn add(&mut self, name: Name, labels: &Labels, value: impl Into<Option<f64>>) {
        let Some(value) = value.into() else { return };
        let mut metric = Metric::default();
        let pair = |(name, value): &(&str, String)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.to_string());
            pair.set_value(value.clone());
            pair
        };
        metric.set_label(labels.iter().map(pair).collect());
        if is_counter(name.0) {
            let mut counter = Counter::default();
            counter.set_value(value);
            metric.set_counter(counter);
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
        }
        self.0.entry(name).or_default().push(metric);
    }

    fn count(&mut self, name: Name, labels: &Labels, count: impl Into<Option<u64>>) {
        self.add(name, labels, count.into().map(|count| count as f64));
    }

    fn time(&mut self, name: Name, labels: &Labels, time: impl Into<Option<Nanos>>) {
        self.add(name, labels, time.into().map(|time| time.0 as f64 / 1e9));
    }

    fn flag(&mut self, name: Name, labels: &Labels, is_set: bool) {
        self.count(name, labels, u64::from(is_set));
    }

    fn add_work(&mut self, labels: &Labels, gpu: &GpuCounters) {
        let kernels = gpu.kernels.iter().map(|(name, counter)| (&**name, counter.value));
        for (name, tally) in
            kernels.chain(Some((OTHER_KERNELS, gpu.other_kernels)).filter(|(_, other)| other.count > 0))
        {
            let labels = &with(labels, "kernel", name);
            self.count(
                ("kernel_launches_total", "Runs of a kernel, with those inside graphs."),
                labels,
                tally.count,
            );
            self.time(("kernel_seconds_total", "GPU time of a kernel."), labels, tally.time);
        }
        let has_times = gpu.kernels.values().any(|counter| counter.value.time.is_some());
        let communication = gpu.communication.value.time.or(has_times.then_some(Nanos(0)));
        self.time(
            ("communication_seconds_total", "GPU time of NCCL's and RCCL's kernels."),
            labels,
            communication,
        );
        self.count(("graph_replays_total", "Replays of graphs."), labels, gpu.replays.value.count);
        self.time(
            ("graph_seconds_total", "GPU time of graphs whose nodes were not timed."),
            labels,
            gpu.replays.value.time,
        );
        for (direction, counter) in &gpu.transfers {
            let (labels, tally) = (&with(labels, "direction", direction.label()), counter.value);
            self.count(("transfers_total", "Copies and memsets."), labels, tally.count);
            self.count(("transfer_bytes_total", "Bytes copied or set."), labels, tally.bytes.0);
            self.time(("transfer_seconds_total", "GPU time of copies and memsets."), labels, tally.time);
        }
    }

    fn add_gpu_state(&mut self, labels: &Labels, gpu: &GpuReading) {
        let info = with(&with(labels, "name", &gpu.name), "uuid", &gpu.uuid);
        self.flag(("gpu_info", "Which GPU the process calls by this number."), &info, true);
        self.count(
            ("memory_in_use_bytes", "GPU memory that the process uses, without caches."),
            labels,
            gpu.in_use.map(|bytes| bytes.0),
        );
        self.count(
            ("memory_held_bytes", "GPU memory that the process holds, with caches."),
            labels,
            gpu.held.0,
        );
        self.count(
            ("gpu_memory_bytes", "The whole GPU's memory."),
            labels,
            gpu.capacity.map(|bytes| bytes.0),
        );
        let Some(sample) = gpu.sample else { return };
        let scaled = |value: Option<u64>, unit: f64| value.map(|value| value as f64 / unit);
        self.count(("gpu_memory_used_bytes", "What all processes hold of it."), labels, sample.memory_bytes);
        self.add(
            ("gpu_utilization_ratio", "The whole GPU's utilization."),
            labels,
            scaled(sample.utilization, 1e2),
        );
        self.add(("gpu_power_watts", "The whole GPU's power."), labels, scaled(sample.milliwatts, 1e3));
        self.count(
            ("gpu_clock_hertz", "The clock of its SMs."),
            labels,
            sample.clock_mhz.map(|mhz| mhz.saturating_mul(1_000_000)),
        );
        self.count(("gpu_temperature_celsius", "Its temperature."), labels, sample.celsius);
        if sample.throttle != Throttle::Unknown {
            self.flag(
                ("gpu_throttled", "1 while its clock is held down."),
                labels,
                sample.throttle != Throttle::Nothing,
            );
        }
    }

    /// `process` is from the recent part of the run.
    fn add_state(&mut self, labels: &Labels, process: &ProcessReading) {
        self.flag(("recording", "0 while recording is paused."), labels, !process.is_paused);
        self.flag(("sampled", "1 if times are estimates from a sample."), labels, process.is_sampled);
        self.flag(("stalled", "1 while --hang-after finds no progress."), labels, process.is_stalled);
        let blocked = process.blocked.as_ref().map(|&(_, time)| time).unwrap_or_default();
        self.time(("blocked_seconds", "For how long a thread has been in one GPU call."), labels, blocked);
        self.time(
            ("last_call_age_seconds", "The time since a GPU call last returned."),
            labels,
            process.quiet_for,
        );
        if let Some(steps) = &process.steps {
            self.time(("step_seconds", "The median of the latest 32 steps."), labels, steps.time);
            self.time(("step_busy_seconds", "The median of their busy times."), labels, steps.busy);
            for (cause, time) in steps.idle_times() {
                let labels = &with(labels, "cause", <&str>::from(cause));
                self.time(("step_idle_seconds", "The mean idle time in a recent step."), labels, time);
            }
        }
        for gpu in &process.gpus {
            self.add_gpu_state(&with(labels, "gpu", gpu_label(gpu.id)), gpu);
        }
    }

    fn add_ranges(&mut self, labels: &Labels, counters: &Counters, recent: &Reading) {
        for (name, range) in
            counters.ranges.iter().filter_map(|name| Some((name, recent.ranges.get(&**name)?)))
        {
            let (labels, count) = (&with(labels, "range", name), range.work.count);
            let mean = |time: Nanos| time.0.checked_div(count).map(Nanos);
            let rate = count as f64 * 1e9 / recent.detail_span.0.max(1) as f64;
            self.add(("range_rate_hertz", "How often a range has begun of late."), labels, rate);
            self.time(
                ("range_seconds", "The mean time of a recent range on the host."),
                labels,
                mean(range.host_time),
            );
            self.time(
                ("range_gpu_seconds", "The mean GPU time of its work."),
                labels,
                range.work.time.and_then(mean),
            );
        }
    }
}

fn gpu_label(id: DeviceId) -> String {
    id.known().map(|number| number.to_string()).unwrap_or_default()
}

fn process_labels(process: &ProcessCounters) -> Labels {
    vec![
        ("pid", process.pid.to_string()),
        ("rank", process.rank.map(|rank| rank.to_string()).unwrap_or_default()),
    ]
}

pub fn text(counters: &Counters, whole: &Reading, recent: &Reading) -> prometheus::Result<String> {
    let mut page = Page::default();
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let mut first_running = None;
    for process in &counters.processes {
        let labels = &process_labels(process);
        let state = recent.process(process.key).filter(|process| process.is_running);
        page.flag(("running", "0 once the process has ended."), labels, state.is_some());
        page.count(("updated_timestamp_seconds", "When these figures were taken."), labels, now.as_secs());
        page.count(
            ("dropped_operations_total", "Kernels and copies that found the ring full."),
            labels,
            process.dropped,
        );
        for (&id, gpu) in &process.gpus {
            page.add_work(&with(labels, "gpu", gpu_label(id)), gpu);
        }
        if let Some(state) = state {
            page.add_state(labels, state);
            first_running.get_or_insert(process);
        }
    }
    if let Some(first) = first_running {
        // Ranges are added up over the processes of a run.
        let has_others = whole.processes.iter().any(|process| process.key != first.key);
        let labels = if has_others {
            vec![("pid", format!("{} and others", first.pid))]
        } else {
            process_labels(first)
        };
        page.add_ranges(&labels, counters, recent);
    }
    let families = page.0.into_iter().map(|((name, help), metrics)| {
        let mut family = MetricFamily::default();
        family.set_name(format!("gputrace_{name}"));
        family.set_help(help.into());
        family.set_field_type(if is_counter(name) { MetricType::COUNTER } else { MetricType::GAUGE });
        family.set_metric(metrics);
        family
    });
    TextEncoder::new().encode_to_string(&Vec::from_iter(families))
}

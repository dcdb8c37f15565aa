//! Which operations a report is about.

use crate::metadata::{Metadata, PerProcess, ProcessInfo, RunInfo};
use crate::text::quoted;
use gputrace_trace::record::{DigestKind, Record};
use gputrace_trace::units::{DeviceId, Nanos, Time};
use wildmatch::WildMatch;

/// An operation must pass each list that is not empty, by any of its entries.
#[derive(Clone, Default)]
pub struct Selection {
    pub names: Vec<String>,
    pub devices: Vec<u32>,
    pub streams: Vec<String>,
    pub processes: Vec<String>,
    pub tests: Vec<String>,
    pub ranges: Vec<String>,
    pub sources: Vec<String>,
    /// From the start of the run.
    pub from: Option<Nanos>,
    pub to: Option<Nanos>,
    /// A range holds the work of its whole process, not of its thread alone.
    pub ranges_span_threads: bool,
    /// The ranges that begin a step. With none, steps are found from the work.
    pub step_ranges: Vec<String>,
    /// Warm-up is left out.
    pub is_steady: bool,
    /// For that, an analysis finds when each process was done with it. It is 0 for one that has no steps.
    pub warm_up_ends: PerProcess<Time>,
}

impl Selection {
    pub fn has_filters(&self) -> bool {
        !self.keeps_stretches_whole() || !self.processes.is_empty() || self.limits_time()
    }

    #[inline]
    pub(crate) fn limits_time(&self) -> bool {
        self.from.is_some() || self.to.is_some() || self.is_steady
    }

    /// Whether all the work of a process in a stretch of time passes, if any does.
    #[inline]
    pub(crate) fn keeps_stretches_whole(&self) -> bool {
        self.names.is_empty()
            && self.devices.is_empty()
            && self.streams.is_empty()
            && self.tests.is_empty()
            && self.ranges.is_empty()
            && self.sources.is_empty()
    }

    /// Whether all that a process does on a device passes, if anything does.
    pub(crate) fn keeps_devices_whole(&self) -> bool {
        self.names.is_empty()
            && self.streams.is_empty()
            && self.tests.is_empty()
            && self.ranges.is_empty()
            && self.sources.is_empty()
            && !self.limits_time()
    }

    pub(crate) fn includes_device(&self, device: DeviceId) -> bool {
        self.devices.is_empty() || self.devices.contains(&device.0)
    }

    /// Whether a record of `run` that is no operation counts.
    pub(crate) fn includes_record(&self, run: &RunInfo, record: &Record) -> bool {
        match record {
            Record::Sample(sample) => {
                run.run.is_none_or(|run| self.includes_moment(sample.time.since(run.started)))
            }
            // The digest of the run says that the trace is trimmed. No filter can be applied to the others.
            Record::Digest(digest) => digest.kind == DigestKind::Run || !self.has_filters(),
            _ => true,
        }
    }

    /// Whether `--from` and `--to` let a moment pass, which counts from the start of the run.
    pub(crate) fn includes_moment(&self, moment: Nanos) -> bool {
        self.from.is_none_or(|from| moment >= from) && self.to.is_none_or(|to| moment < to)
    }

    /// Whether `--process` lets the process pass.
    pub fn includes_process(&self, metadata: &Metadata, process: &ProcessInfo) -> bool {
        if self.processes.is_empty() {
            return true;
        }
        let path = metadata.text(process.process.exe);
        let forms = [&process.pid().to_string(), path.rsplit('/').next().unwrap_or_default(), &path];
        self.processes.iter().any(|pattern| forms.iter().any(|form| WildMatch::new(pattern).matches(form)))
    }

    /// The filters as options. `None` if there are none.
    pub(crate) fn describe(&self) -> Option<String> {
        let seconds =
            |time: Option<Nanos>| Vec::from_iter(time.map(|time| format!("{}s", time.0 as f64 / 1e9)));
        let mut words = Vec::new();
        for (option, values) in [
            ("name", &self.names),
            ("device", &self.devices.iter().map(u32::to_string).collect()),
            ("stream", &self.streams),
            ("process", &self.processes),
            ("test", &self.tests),
            ("range", &self.ranges),
            ("source", &self.sources),
            ("from", &seconds(self.from)),
            ("to", &seconds(self.to)),
        ] {
            words.extend(values.iter().map(|value| format!("--{option} {}", quoted(value.as_bytes()))));
        }
        words.extend(self.is_steady.then(|| "--steady".into()));
        if words.is_empty() { None } else { Some(words.join(" ")) }
    }
}

//! Which operations a report is about.

use crate::text::quoted;
use gputrace_trace::units::Nanos;

/// An operation must pass each list that is not empty, by any of its entries.
#[derive(Clone, Default)]
pub struct Selection {
    pub names: Vec<String>,
    pub devices: Vec<u32>,
    pub streams: Vec<String>,
    pub processes: Vec<String>,
    pub tests: Vec<String>,
    pub ranges: Vec<String>,
    /// From the start of the run.
    pub from: Option<Nanos>,
    pub to: Option<Nanos>,
    /// A range holds the work of its whole process, not of its thread alone.
    pub ranges_span_threads: bool,
}

impl Selection {
    pub fn has_filters(&self) -> bool {
        !self.keeps_stretches_whole() || !self.processes.is_empty() || self.limits_time()
    }

    #[inline]
    pub(crate) fn limits_time(&self) -> bool {
        self.from.is_some() || self.to.is_some()
    }

    /// Whether all the work of a process in a stretch of time passes, if any does.
    #[inline]
    pub(crate) fn keeps_stretches_whole(&self) -> bool {
        self.names.is_empty()
            && self.devices.is_empty()
            && self.streams.is_empty()
            && self.tests.is_empty()
            && self.ranges.is_empty()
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
            ("from", &seconds(self.from)),
            ("to", &seconds(self.to)),
        ] {
            words.extend(values.iter().map(|value| format!("--{option} {}", quoted(value.as_bytes()))));
        }
        if words.is_empty() { None } else { Some(words.join(" ")) }
    }
}

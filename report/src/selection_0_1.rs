//! The selection that the root of this crate exports. Its fields are fixed, as callers may name them all.

use crate::attribute;
use gputrace_trace::units::Nanos;

/// The filters of 0.1.0. [`attribute::Selection`] has the later ones too, and says what each means.
#[derive(Clone, Default)]
pub struct Selection {
    pub names: Vec<String>,
    pub devices: Vec<u32>,
    pub streams: Vec<String>,
    pub processes: Vec<String>,
    pub tests: Vec<String>,
    pub ranges: Vec<String>,
    pub from: Option<Nanos>,
    pub to: Option<Nanos>,
    pub ranges_span_threads: bool,
}

impl Selection {
    pub fn has_filters(&self) -> bool {
        attribute::Selection::from(self.clone()).has_filters()
    }
}

impl From<Selection> for attribute::Selection {
    fn from(old: Selection) -> Self {
        let Selection { names, devices, streams, processes, tests, ranges, from, to, ranges_span_threads } =
            old;
        Self {
            names,
            devices,
            streams,
            processes,
            tests,
            ranges,
            from,
            to,
            ranges_span_threads,
            ..Self::default()
        }
    }
}

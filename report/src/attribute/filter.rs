//! Applies a selection. Each text is matched against the patterns only once.

use super::{Event, RangeIndex};
use crate::metadata::ProcessIndex;
use crate::op::Work;
use crate::text::KernelName;
use foldhash::HashMap;
use gputrace_trace::record::ScopeKind;
use gputrace_trace::text::TextId;
use wildmatch::WildMatch;

#[derive(Clone, Default)]
pub struct Filter {
    kernels: HashMap<TextId, bool>,
    streams: HashMap<TextId, bool>,
    processes: HashMap<ProcessIndex, bool>,
    tests: HashMap<TextId, bool>,
    ranges: HashMap<RangeIndex, bool>,
}

fn matches(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(text))
}

fn has_part(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(&format!("*{pattern}*")).matches(text))
}

impl Filter {
    pub fn passes(&mut self, event: &Event<'_>) -> bool {
        let selection = event.selection;
        (selection.devices.is_empty() || selection.devices.contains(&event.op.device.0))
            && (!selection.limits_time() || is_in_time(event))
            && (selection.streams.is_empty() || self.is_on_stream(event))
            && (selection.processes.is_empty() || self.is_of_process(event))
            && (selection.tests.is_empty() || self.is_in_test(event))
            && (selection.ranges.is_empty() || self.is_in_range(event))
            && (selection.names.is_empty() || self.has_name(event))
    }

    fn is_on_stream(&mut self, event: &Event<'_>) -> bool {
        let patterns = &event.selection.streams;
        let Some(call) = event.op.call else { return false };
        if patterns.iter().any(|pattern| pattern.parse() == Ok(call.stream.0)) {
            return true;
        }
        let Some(&name) = event.process.stream_names.get(&call.stream) else { return false };
        *self.streams.entry(name).or_insert_with(|| matches(patterns, &event.metadata.text(name)))
    }

    fn is_of_process(&mut self, event: &Event<'_>) -> bool {
        *self.processes.entry(event.process.index).or_insert_with(|| {
            let path = event.metadata.text(event.process.process.exe);
            let forms =
                [&event.process.pid().to_string(), path.rsplit('/').next().unwrap_or_default(), &path];
            forms.iter().any(|form| matches(&event.selection.processes, form))
        })
    }

    fn is_in_test(&mut self, event: &Event<'_>) -> bool {
        let Some(scope) = event.scope.filter(|scope| scope.kind != ScopeKind::SetUp) else { return false };
        *self
            .tests
            .entry(scope.name)
            .or_insert_with(|| matches(&event.selection.tests, &event.metadata.text(scope.name)))
    }

    fn is_in_range(&mut self, event: &Event<'_>) -> bool {
        let patterns = &event.selection.ranges;
        event.ranges.iter().any(|&range| {
            *self.ranges.entry(range).or_insert_with(|| {
                let range = event.tracker.name(range);
                let name = event.metadata.text(range.name);
                matches(patterns, &name)
                    || matches(patterns, &format!("{name}@{}", event.metadata.text(range.domain)))
            })
        })
    }

    fn has_name(&mut self, event: &Event<'_>) -> bool {
        let patterns = &event.selection.names;
        match event.op.work {
            Work::Kernel { name, .. } => *self.kernels.entry(name).or_insert_with(|| {
                let KernelName { short, demangled, mangled } =
                    KernelName::new(event.metadata.texts.get(name));
                [short, demangled, mangled].iter().any(|form| has_part(patterns, form))
            }),
            Work::Transfer(transfer) => {
                patterns.iter().any(|name| name.eq_ignore_ascii_case(transfer.direction.label()))
            }
            _ => false,
        }
    }
}

fn is_in_time(event: &Event<'_>) -> bool {
    let Some(time) = event.op.time() else { return false };
    let moment = event.metadata.since_start(event.process, time);
    event.selection.from.is_none_or(|from| moment >= from) && event.selection.to.is_none_or(|to| moment < to)
}

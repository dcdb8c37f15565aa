//! Which operations a report is about.

use super::ranges::Label;
use crate::read::{Context, Op, ProcessInfo, Work};
use crate::show::{KernelName, printable, quoted};
use foldhash::HashMap;
use gputrace_trace::record::ScopeKind;
use gputrace_trace::text::TextId;
use gputrace_trace::units::Nanos;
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
    /// From the start of the run.
    pub from: Option<Nanos>,
    pub to: Option<Nanos>,
    /// A range holds the work of its whole process, not of its thread alone.
    pub ranges_span_threads: bool,
}

impl Selection {
    /// Whether all the work of a process in a stretch of time passes, if any does.
    pub(crate) fn keeps_stretches_whole(&self) -> bool {
        self.devices.is_empty()
            && [&self.names, &self.streams, &self.tests, &self.ranges].iter().all(|it| it.is_empty())
    }

    /// The filters as options. `None` if there are none.
    pub(crate) fn describe(&self) -> Option<String> {
        let devices: Vec<_> = self.devices.iter().map(u32::to_string).collect();
        let [from, to] =
            [self.from, self.to].map(|it| Vec::from_iter(it.map(|it| format!("{}s", it.0 as f64 / 1e9))));
        let lists =
            [&self.names, &devices, &self.streams, &self.processes, &self.tests, &self.ranges, &from, &to];
        let options =
            ["name", "device", "stream", "process", "test", "range", "from", "to"].into_iter().zip(lists);
        let words = options.flat_map(|(option, values)| {
            values.iter().map(move |it| format!("--{option} {}", quoted(it.as_bytes())))
        });
        words.reduce(|a, b| format!("{a} {b}"))
    }
}

/// A selection, with what it has found out about each text.
#[derive(Default)]
pub struct Sieve {
    pub selection: Selection,
    pub is_active: bool,
    names: HashMap<TextId, bool>,
    streams: HashMap<TextId, bool>,
    processes: HashMap<usize, bool>,
    tests: HashMap<TextId, bool>,
    ranges: HashMap<Label, bool>,
}

fn matches(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(text))
}

fn has_part(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(&format!("*{pattern}*")).matches(text))
}

impl Sieve {
    pub fn new(selection: Selection) -> Self {
        Self { is_active: selection.describe().is_some(), selection, ..Self::default() }
    }

    pub fn passes(
        &mut self,
        context: &Context,
        process: usize,
        op: &Op,
        mut ranges: impl Iterator<Item = Label>,
    ) -> bool {
        if !self.is_active {
            return true;
        }
        let (it, info) = (&self.selection, &context.processes[process]);
        let text = |id| printable(context.texts.get(id));
        let moment = op.time().map(|time| context.moment(info, time));
        let test = op.time().and_then(|time| info.scope_at(time)).filter(|it| it.kind != ScopeKind::SetUp);
        let in_stream = |stream: gputrace_trace::units::StreamId| {
            let name = info.stream_names.get(&stream).copied();
            it.streams.iter().any(|it| it.parse() == Ok(stream.0))
                || name.is_some_and(|name| {
                    *self.streams.entry(name).or_insert_with(|| matches(&it.streams, &text(name)))
                })
        };
        let is_wanted = |label: Label| {
            let forms = || [text(label.1), format!("{}@{}", text(label.1), text(label.0))];
            *self.ranges.entry(label).or_insert_with(|| forms().iter().any(|form| matches(&it.ranges, form)))
        };
        (it.devices.is_empty() || it.devices.contains(&op.device.0))
            && it.from.is_none_or(|from| moment.is_some_and(|moment| moment >= from))
            && it.to.is_none_or(|to| moment.is_some_and(|moment| moment < to))
            && (it.streams.is_empty() || op.call.map(|call| call.stream).is_some_and(in_stream))
            && (it.processes.is_empty()
                || *self.processes.entry(process).or_insert_with(|| is_process(it, context, info)))
            && (it.tests.is_empty()
                || test.is_some_and(|test| {
                    *self.tests.entry(test.name).or_insert_with(|| matches(&it.tests, &text(test.name)))
                }))
            && (it.ranges.is_empty() || ranges.any(is_wanted))
            && (it.names.is_empty() || self.has_name(context, op))
    }

    fn has_name(&mut self, context: &Context, op: &Op) -> bool {
        let patterns = &self.selection.names;
        match op.work {
            Work::Kernel { name, .. } => *self.names.entry(name).or_insert_with(|| {
                let KernelName { short, demangled, mangled } = KernelName::new(context.texts.get(name));
                [short, demangled, mangled].iter().any(|form| has_part(patterns, form))
            }),
            Work::Transfer(it) => patterns.iter().any(|name| name.eq_ignore_ascii_case(it.direction.label())),
            _ => false,
        }
    }
}

fn is_process(selection: &Selection, context: &Context, info: &ProcessInfo) -> bool {
    let path = printable(context.texts.get(info.process.exe));
    let forms = [&info.process.pid.to_string(), path.rsplit('/').next().unwrap_or_default(), &path];
    forms.iter().any(|form| matches(&selection.processes, form))
}

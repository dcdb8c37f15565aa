//! Applies a selection. The name of a kernel, a stream or a test is matched against the patterns only once.

use super::{RangePatterns, Selection};
use crate::metadata::{Metadata, ProcessIndex, ProcessInfo};
use crate::op::{Op, Work};
use crate::sources::{CallStacks, SourceFrame};
use crate::text::KernelName;
use foldhash::HashMap;
use gputrace_trace::record::{Scope, ScopeKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::StackId;
use wildmatch::WildMatch;

/// An operation that may be selected.
pub struct Candidate<'a> {
    pub op: &'a Op,
    pub process: &'a ProcessInfo,
    pub scope: Option<&'a Scope>,
    pub stack: StackId,
    pub metadata: &'a Metadata,
}

#[derive(Clone)]
pub struct Filter {
    kernels: HashMap<TextId, bool>,
    streams: HashMap<TextId, bool>,
    processes: HashMap<ProcessIndex, bool>,
    tests: HashMap<TextId, bool>,
    sources: HashMap<(ProcessIndex, StackId), bool>,
    stacks: CallStacks,
    pub ranges: RangePatterns,
}

fn matches(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(text))
}

fn has_part(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(&format!("*{pattern}*")).matches(text))
}

/// A path or a qualified name may be given from any of its parts on.
fn is_frame(patterns: &[String], frame: &SourceFrame) -> bool {
    let matches_end = |text: &str, separators: &[char]| {
        let ends = text.match_indices(separators).map(|(at, _)| &text[at + 1..]);
        std::iter::once(text).chain(ends).any(|end| matches(patterns, end))
    };
    matches_end(&frame.function, &['.', ':'])
        || matches_end(&frame.file, &['/'])
        || frame.line.is_some_and(|line| matches_end(&format!("{}:{line}", frame.file), &['/']))
}

impl Filter {
    pub fn new(selection: &Selection) -> Self {
        Self {
            kernels: HashMap::default(),
            streams: HashMap::default(),
            processes: HashMap::default(),
            tests: HashMap::default(),
            sources: HashMap::default(),
            stacks: CallStacks::default(),
            ranges: RangePatterns::new(&selection.ranges),
        }
    }

    /// Applies every filter but `--name`, and `--range`, which takes knowing the open ranges.
    pub fn passes(&mut self, selection: &Selection, candidate: &Candidate<'_>) -> bool {
        selection.includes_device(candidate.op.device)
            && (!selection.limits_time() || is_in_time(selection, candidate))
            && (selection.streams.is_empty() || self.is_on_stream(&selection.streams, candidate))
            && (selection.processes.is_empty() || self.is_of_process(selection, candidate))
            && (selection.tests.is_empty() || self.is_in_test(&selection.tests, candidate))
            && (selection.sources.is_empty() || self.has_source(&selection.sources, candidate))
    }

    fn has_source(&mut self, patterns: &[String], candidate: &Candidate<'_>) -> bool {
        let key = (candidate.process.index, candidate.stack);
        if let Some(&passes) = self.sources.get(&key) {
            return passes;
        }
        let Some(stack) = self.stacks.get(candidate.metadata, key.0, key.1) else { return false };
        *self.sources.entry(key).or_insert(stack.frames.iter().any(|frame| is_frame(patterns, frame)))
    }

    fn is_on_stream(&mut self, patterns: &[String], candidate: &Candidate<'_>) -> bool {
        let Some(call) = candidate.op.call else { return false };
        if patterns.iter().any(|pattern| pattern.parse() == Ok(call.stream.0)) {
            return true;
        }
        let Some(&name) = candidate.process.stream_names.get(&call.stream) else { return false };
        *self.streams.entry(name).or_insert_with(|| matches(patterns, &candidate.metadata.text(name)))
    }

    fn is_of_process(&mut self, selection: &Selection, candidate: &Candidate<'_>) -> bool {
        let Candidate { process, metadata, .. } = *candidate;
        *self.processes.entry(process.index).or_insert_with(|| selection.includes_process(metadata, process))
    }

    fn is_in_test(&mut self, patterns: &[String], candidate: &Candidate<'_>) -> bool {
        let Some(scope) = candidate.scope.filter(|scope| scope.kind != ScopeKind::SetUp) else {
            return false;
        };
        *self
            .tests
            .entry(scope.name)
            .or_insert_with(|| matches(patterns, &candidate.metadata.text(scope.name)))
    }

    pub fn has_name(&mut self, patterns: &[String], candidate: &Candidate<'_>) -> bool {
        match candidate.op.work {
            Work::Kernel { name, .. } => *self.kernels.entry(name).or_insert_with(|| {
                let KernelName { short, demangled, mangled } =
                    KernelName::new(candidate.metadata.texts.get(name));
                [short, demangled, mangled].iter().any(|form| has_part(patterns, form))
            }),
            Work::Transfer(transfer) => {
                patterns.iter().any(|name| name.eq_ignore_ascii_case(transfer.direction.label()))
            }
            _ => false,
        }
    }
}

fn is_in_time(selection: &Selection, Candidate { op, process, metadata, .. }: &Candidate<'_>) -> bool {
    op.time().is_some_and(|time| {
        time >= selection.warm_up_ends[process.index]
            && selection.includes_moment(metadata.since_start(process, time))
    })
}

//! Folded stacks, for flame graphs: each line is a stack, and the nanoseconds that the GPU spent for it.

use super::{Format, Writer};
use crate::draft::Draft;
use crate::timeline::{Event, Sink, SliceKind};
use foldhash::HashMap;
use gputrace_report::sources::CallStack;
use gputrace_report::{Report, Snapshot};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub const FORMAT: Format = Format {
    name: "folded",
    extensions: &["folded"],
    about: "Call stacks with their GPU time, for flame graphs",
    next_step: "open it in speedscope, or give it to flamegraph.pl",
    writer: Writer::Timeline(start),
};

struct StackTimes {
    stack: Arc<CallStack>,
    /// By the name of the work.
    times: HashMap<String, u64>,
}

struct Folded {
    draft: Draft,
    /// By the stack's address, or 0.
    stacks: HashMap<usize, StackTimes>,
}

fn start<'a>(_: &'a Snapshot, _: Report, path: &Path) -> io::Result<Box<dyn Sink + 'a>> {
    Ok(Box::new(Folded { draft: Draft::new(path)?, stacks: HashMap::default() }))
}

impl Sink for Folded {
    fn take(&mut self, event: &Event<'_>) -> io::Result<()> {
        if let Event::Slice(slice) = event
            && matches!(slice.kind, SliceKind::Kernel(..) | SliceKind::OtherWork(_))
        {
            let key = slice.stack.as_ref().map_or(0, |stack| Arc::as_ptr(stack).addr());
            let new =
                || StackTimes { stack: slice.stack.clone().unwrap_or_default(), times: HashMap::default() };
            let time = self.stacks.entry(key).or_insert_with(new).times.entry(slice.name.into()).or_default();
            *time = time.saturating_add(slice.end - slice.start);
        }
        Ok(())
    }

    fn leaves_waits_out(&self) -> bool {
        true
    }

    fn wants_stacks(&self) -> bool {
        true
    }

    fn finish(self: Box<Self>) -> io::Result<Vec<PathBuf>> {
        let mut lines = BTreeMap::<String, u64>::new();
        for StackTimes { stack, times } in self.stacks.into_values() {
            let mut frames = stack.lines();
            frames.extend(stack.operator().map(String::from));
            // The format has no way to escape its separator.
            let callers: String = frames.iter().map(|frame| frame.replace(';', ",") + ";").collect();
            for (name, time) in times {
                let total = lines.entry(callers.clone() + &name.replace(';', ",")).or_default();
                *total = total.saturating_add(time);
            }
        }
        let mut out = self.draft.append()?;
        for (line, time) in lines {
            writeln!(out, "{line} {time}")?;
        }
        out.flush()?;
        Ok(vec![self.draft.publish()?])
    }
}

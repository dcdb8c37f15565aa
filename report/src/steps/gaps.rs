//! What the program's ranges say of the time before a call.

use super::timeline::LONG;
use crate::attribute::Event;
use crate::op::Work;
use gputrace_trace::record::{Annotation, AnnotationKind};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, Time};

/// XLA has a range of this name around each run of a compiled function.
const XLA_MODULE: &[u8] = b"XlaModule:#";

/// Where a thread spent a long time before a call.
#[derive(Clone, Copy)]
pub enum Gap {
    /// For most of it. The name is [`TextId::NONE`] outside all ranges.
    InRange(TextId),
    /// In XLA's runtime, on its way to the launch.
    InLauncher,
}

/// Follows the operations of one process.
#[derive(Clone, Default)]
pub struct Gaps {
    /// When the latest call with work, or the latest wait, returned.
    returned: Time,
    /// The open range of XLA's with its start, and the time in those that have ended since that call.
    module: Option<(u64, Time)>,
    in_modules: Nanos,
}

impl Gaps {
    #[inline(always)]
    pub fn follow(&mut self, event: &Event<'_>) -> Gap {
        let op = event.op;
        let mut gap = Gap::InRange(TextId::NONE);
        if let Work::Annotation(annotation) = &op.work {
            self.follow_range(event, annotation);
        } else if let Some(call) = op.own_call().filter(|_| event.ran) {
            let length = call.start.since(self.returned);
            // JAX prepares the arguments before that range. It takes samples to tell that from the user's code.
            let is_xla = |gaps: &Self| {
                gaps.in_modules_until(call.start).0 > length.0 / 2
                    || (gaps.module.is_some() && event.process.stacks.is_empty())
            };
            if length >= LONG && is_xla(self) {
                gap = Gap::InLauncher;
            } else if length >= LONG
                && let Some(range) = event.range_around(call.thread, self.returned, call.start)
            {
                gap = Gap::InRange(range.name);
            }
            if op.work.is_gpu_work() || matches!(op.work, Work::Wait) {
                (self.returned, self.in_modules) = (call.start + call.duration, Nanos(0));
            }
        }
        gap
    }

    fn follow_range(&mut self, event: &Event<'_>, &Annotation { kind, id, time, name, .. }: &Annotation) {
        if kind == AnnotationKind::Push && event.metadata.texts.get(name).starts_with(XLA_MODULE) {
            self.module = Some((id, time));
        } else if kind == AnnotationKind::End && self.module.is_some_and(|(open, _)| open == id) {
            (self.in_modules, self.module) = (self.in_modules_until(time), None);
        }
    }

    fn in_modules_until(&self, time: Time) -> Nanos {
        self.in_modules + self.module.map_or(Nanos(0), |(_, start)| time.since(start.max(self.returned)))
    }
}

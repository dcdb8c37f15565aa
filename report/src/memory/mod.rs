//! Who holds each process's memory, how that changed, and when it ran out.
//!
//! It builds on the pass of memory, which knows when the driver gives a block up, and adds to that of ranges.

mod allocators;
mod failures;
mod history;
mod ledger;
mod names;
mod process;
mod restated;
mod scopes;
mod spans;

pub use history::Stretch;
pub use ledger::{AllocatorPeaks, Amount, Holder, Ledger, Moment, Place};
pub use names::HolderNames;
pub use process::ProcessMemory;
pub use scopes::{ScopesMemory, TestMemory};

use crate::attribute::{Event, RangeChange, RangeName, UnendedRanges};
use crate::metadata::{Metadata, PerProcess};
use crate::op::Work;
use crate::passes::Passes;
use crate::passes::ranges::Ranges;
use gputrace_trace::record::{Annotation, AnnotationKind};

pub type Holdings = PerProcess<ProcessMemory>;

impl Holdings {
    /// Takes each operation, once the passes have followed it.
    #[inline(always)]
    pub(crate) fn follow(&mut self, event: &Event<'_>, passes: &mut Passes, has_filters: bool) {
        let process = event.process.index;
        let own = &mut self[process];
        match (&event.op.work, &event.op.call) {
            (Work::Annotation(annotation), _) => {
                return follow_range(own, event, annotation, &mut passes.ranges);
            }
            _ if own.is_over => return,
            (Work::Tensor(change), Some(call)) => {
                return own.follow_tensor(event, call, change, &passes.memory[process]);
            }
            (Work::Memory(change), Some(call)) => {
                own.follow_call(event, call, change, &passes.memory[process])
            }
            (work, _) if work.is_gpu_work() && event.ran => own.failures.add_work(),
            _ => {}
        }
        let Some(call) = event.op.call.as_ref().filter(|call| call.start.0 != 0) else { return };
        if has_filters && event.is_selected {
            own.note_peaks(call.start, &passes.memory[process]);
        }
        if !own.ledgers.is_empty() && own.history.count() {
            own.end_stretch(call.start);
        }
    }

    /// Gives the ranges their leaks, and those that never ended their peaks.
    pub(crate) fn finish(&mut self, metadata: &Metadata, unended: &[UnendedRanges], ranges: &mut Ranges) {
        for (process, unended) in metadata.processes.iter().zip(unended) {
            let own = &mut self[process.index];
            for &Annotation { id, time, domain, name, .. } in &unended.oldest {
                let rise = own.spans.highest_since(time).saturating_sub(own.spans.end_range(id));
                ranges.raise_peak(RangeName { domain, name }, rise, &metadata.texts);
            }
            for live in own.live() {
                if let Some((_, names)) = &live.origin {
                    ranges.add_leak(names, live.bytes, &metadata.texts);
                }
            }
        }
    }
}

fn follow_range(own: &mut ProcessMemory, event: &Event<'_>, annotation: &Annotation, ranges: &mut Ranges) {
    match annotation.kind {
        AnnotationKind::Push | AnnotationKind::Start => own.spans.begin_range(annotation.id),
        AnnotationKind::End => {
            let at_start = own.spans.end_range(annotation.id);
            if let Some(&RangeChange::Left { name, start, .. }) = event.range_changes.last() {
                let rise = own.spans.highest_since(start).saturating_sub(at_start);
                ranges.raise_peak(name, rise, &event.metadata.texts);
            }
        }
        _ => {}
    }
}

//! The work in each scope of a process: each run of a test, each set-up, and what lies between.

use super::Pass;
use super::work::WorkTotals;
use crate::attribute::{Event, Selection};
use crate::metadata::{Metadata, PerProcess};
use crate::stats::LastKeyCache;
use gputrace_trace::units::Time;

#[derive(Clone, Default)]
pub struct Scopes {
    /// By the time of the scope, or 0 before the first.
    pub by_process: PerProcess<LastKeyCache<Time, WorkTotals>>,
    /// The work of all, once the pass is finished.
    pub all: WorkTotals,
}

impl Pass for Scopes {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        if event.is_activity() {
            let scope = event.scope.map_or(Time(0), |scope| scope.time);
            self.by_process[event.process.index].entry(scope, WorkTotals::default).add_measured(event);
        }
    }

    fn finish(&mut self, metadata: &Metadata, _: &Selection) {
        for process in &metadata.processes {
            for (_, work) in self.by_process[process.index].iter() {
                self.all.merge(work);
            }
        }
    }
}

//! The kernels and copies of each process.

use super::Pass;
use crate::attribute::Event;
use crate::metadata::PerProcess;
use crate::op::Work;
use crate::stats::add_time;
use gputrace_trace::units::{Bytes, Nanos};

#[derive(Clone, Default)]
pub struct ProcessTotals {
    pub kernels: u64,
    /// `None` if no kernel was timed, or only a sample.
    pub kernel_time: Option<Nanos>,
    pub copied_bytes: Bytes,
}

pub type Processes = PerProcess<ProcessTotals>;

impl Pass for Processes {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        match event.op.work {
            Work::Kernel { .. } if event.ran => {
                let totals = &mut self[event.process.index];
                totals.kernels += 1;
                if !event.process.is_sampled() {
                    add_time(&mut totals.kernel_time, event.op.gpu_time());
                }
            }
            Work::Transfer(transfer) if event.ran => {
                self[event.process.index].copied_bytes += transfer.copied_bytes()
            }
            _ => {}
        }
    }
}

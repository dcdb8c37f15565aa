//! The host's time in each driver function, and the calls that failed.

use super::Pass;
use crate::attribute::Event;
use crate::digest::Digest;
use crate::stats::{Distribution, add_count};
use foldhash::HashMap;
use gputrace_trace::record::Call;
use gputrace_trace::text::TextId;
use gputrace_trace::units::Nanos;

#[derive(Clone, Default)]
pub struct FunctionCalls {
    pub times: Distribution<Nanos>,
    pub failed: u64,
}

#[derive(Clone, Default)]
pub struct Calls {
    pub by_function: HashMap<TextId, FunctionCalls>,
    /// How many launches and copies failed, and the first of them.
    pub failed_work: u64,
    pub first_failed_work: Option<Call>,
}

impl Pass for Calls {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        let Some(call) = event.op.own_call() else { return };
        let calls = self.by_function.entry(call.api).or_default();
        calls.times.add(call.duration);
        if call.result != 0 {
            calls.failed += 1;
            if event.op.work.is_gpu_work() {
                self.failed_work += 1;
                self.first_failed_work.get_or_insert(call);
            }
        }
    }

    fn merge_digest(&mut self, digest: &Digest) {
        if let Digest::Calls { api, failed, times } = *digest {
            let calls = self.by_function.entry(api).or_default();
            calls.times.merge_digest(&times);
            add_count(&mut calls.failed, failed);
        }
    }
}

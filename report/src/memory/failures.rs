//! The times that a process found no room for an allocation, and whether it went on.

use gputrace_trace::record::OutOfMemory;
use gputrace_trace::units::{Bytes, ThreadId};
use std::collections::VecDeque;

/// How many of a process's latest failures are known singly.
const KEPT: usize = 16;
/// A program that gives up does little more, although it may launch a kernel on the pointer that it did not get.
const WORK_OF_A_SURVIVOR: u64 = 64;

/// Who found no room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Asker {
    Program,
    /// A caching allocator asked the driver. It may free its cache and try again.
    Allocator,
    /// PyTorch's has given up.
    PyTorch,
    /// The call has no stack.
    Unknown,
}

#[derive(Clone, Default)]
pub struct Failures {
    /// The latest last. All but that one were overcome.
    pub latest: VecDeque<OutOfMemory>,
    /// What the device had free, for the failure that this thread is about to report.
    pub(super) available: Option<(ThreadId, Bytes)>,
    /// The next failure may be another try at the same request.
    may_be_tried_again: bool,
    /// The work that the process has yet to submit to count as having gone on.
    work_to_go: u64,
}

impl Failures {
    pub fn count(&self) -> u64 {
        self.latest.back().map_or(0, |failure| failure.number)
    }

    /// The failure after which the process did no more work.
    pub fn last_word(&self) -> Option<&OutOfMemory> {
        self.latest.back().filter(|failure| !failure.is_overcome)
    }

    pub(super) fn add(&mut self, mut failure: OutOfMemory, asker: Asker) {
        let available = self.available.take().filter(|&(thread, _)| thread == failure.thread);
        failure.available = available.map(|(_, bytes)| bytes.0);
        failure.number = self.count().saturating_add(1);
        let is_another_try = |last: &OutOfMemory| {
            let is_same =
                if asker == Asker::Unknown { last.bytes == failure.bytes } else { asker != Asker::Program };
            self.may_be_tried_again && last.thread == failure.thread && is_same
        };
        if self.latest.back().is_some_and(is_another_try)
            && let Some(earlier) = self.latest.pop_back()
        {
            failure.number = earlier.number;
        }
        self.restore(failure);
        self.may_be_tried_again = matches!(asker, Asker::Allocator | Asker::Unknown);
    }

    /// Adds one that is complete.
    pub(super) fn restore(&mut self, failure: OutOfMemory) {
        self.overcome();
        if self.latest.len() == KEPT {
            self.latest.pop_front();
        }
        self.work_to_go = WORK_OF_A_SURVIVOR;
        self.latest.push_back(failure);
    }

    fn overcome(&mut self) {
        self.work_to_go = 0;
        if let Some(last) = self.latest.back_mut() {
            last.is_overcome = true;
        }
    }

    /// Takes each allocation that succeeds. An allocator may get some blocks on its way to a failure.
    pub(super) fn add_success(&mut self, bytes: Bytes, is_block: bool) {
        self.may_be_tried_again &= is_block;
        if self.last_word().is_some_and(|failure| bytes >= failure.bytes) {
            self.overcome();
        }
    }

    /// Takes each kernel, copy and replay.
    #[inline(always)]
    pub(super) fn add_work(&mut self) {
        if self.work_to_go > 0 {
            self.may_be_tried_again = false;
            self.work_to_go -= 1;
            if self.work_to_go == 0 {
                self.overcome();
            }
        }
    }
}

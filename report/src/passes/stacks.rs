//! The work of each call stack, by what it does.

use super::Pass;
use super::work::WorkTotals;
use crate::attribute::Event;
use crate::metadata::ProcessIndex;
use crate::op::Work;
use crate::stats::LastKeyCache;
use gputrace_trace::record::Direction;
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Nanos, StackId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Subject {
    Kernel(TextId),
    Transfer(Direction),
    /// By the driver's function.
    Call(TextId),
    /// It is not told apart, as it has no stack.
    Unknown,
}

#[derive(Clone, Copy, Default)]
pub struct StackTotals {
    pub work: WorkTotals,
    pub copies: u64,
    /// The host's time in synchronizations, and in copies that block it.
    pub waiting: Nanos,
}

impl StackTotals {
    pub fn merge(&mut self, other: &Self) {
        self.work.merge(&other.work);
        self.copies = self.copies.saturating_add(other.copies);
        self.waiting += other.waiting;
    }
}

#[derive(Clone, Default)]
pub struct Stacks {
    pub totals: LastKeyCache<(ProcessIndex, StackId, Subject), StackTotals>,
}

impl Pass for Stacks {
    #[inline(always)]
    fn add(&mut self, event: &Event<'_>) {
        let op = event.op;
        if !event.is_activity() || matches!(op.work, Work::Other(_) | Work::Migration(..)) {
            return;
        }
        let subject = match op.work {
            // Ranks are compared by their kernels.
            Work::Kernel { name, .. } if event.process.rank().is_some() => Subject::Kernel(name),
            _ if event.stack.0 == 0 => Subject::Unknown,
            Work::Kernel { name, .. } => Subject::Kernel(name),
            Work::Transfer(transfer) => Subject::Transfer(transfer.direction),
            _ => Subject::Call(op.call.map(|call| call.api).unwrap_or_default()),
        };
        let totals = self.totals.entry((event.process.index, event.stack, subject), StackTotals::default);
        totals.work.add(event);
        let mut waits = matches!(op.work, Work::Wait);
        if let Work::Transfer(transfer) = op.work
            && !transfer.is_memset()
        {
            totals.copies += u64::from(transfer.count);
            // A copy to or from pageable memory holds the host up, whichever function makes it.
            waits = transfer.blocking || transfer.uses_pageable_memory();
        }
        if waits && let Some(call) = op.own_call() {
            totals.waiting += call.duration;
        }
    }
}

//! Ties a process's calls of NCCL to their kernels, and keeps the latest of them.
//!
//! A call launches its kernel before it returns. In a group, `ncclGroupEnd` launches those of all the calls.

use super::totals::{Batch, RowIndex};
use crate::metadata::Metadata;
use foldhash::HashMap;
use gputrace_trace::record::{Annotation, AnnotationKind, Collective};
use gputrace_trace::units::{StackId, ThreadId};
use std::collections::{BTreeMap, VecDeque};

/// How many of the latest collectives of a communicator are kept, and for how many communicators.
const LATEST: usize = 256;
const COMMUNICATORS: usize = 256;

#[derive(Clone, Copy)]
pub struct LatestCall {
    pub call: Collective,
    /// That of its kernel.
    pub stack: StackId,
}

/// Where one thread is in NCCL.
#[derive(Clone, Default)]
struct Thread {
    groups: u32,
    /// The range of the function that it is in.
    range: u64,
    batch: Option<Batch>,
    /// Once the batch has launched a kernel, its row.
    row: Option<RowIndex>,
}

#[derive(Clone, Default)]
pub struct Calls {
    pub has_any: bool,
    threads: HashMap<ThreadId, Thread>,
    /// By communicator.
    pub latest: BTreeMap<u64, VecDeque<LatestCall>>,
    /// The communicators whose latest calls wait for a stack.
    unlaunched: Vec<u64>,
}

impl Calls {
    pub fn add(&mut self, call: Collective) {
        self.has_any = true;
        let thread = self.threads.entry(call.thread).or_default();
        thread.batch = Some(Batch::with(thread.batch, &call));
        let has_room = self.latest.len() < COMMUNICATORS || self.latest.contains_key(&call.communicator);
        if call.number != 0 && call.communicator != 0 && has_room {
            let latest = self.latest.entry(call.communicator).or_default();
            if latest.len() == LATEST {
                latest.pop_front();
            }
            latest.push_back(LatestCall { call, stack: StackId(0) });
            if !self.unlaunched.contains(&call.communicator) {
                self.unlaunched.push(call.communicator);
            }
        }
    }

    /// Follows NCCL's ranges. Gives a batch that has ended with no kernel.
    pub fn follow(&mut self, metadata: &Metadata, annotation: &Annotation) -> Option<Batch> {
        if annotation.kind == AnnotationKind::Push && metadata.texts.get(annotation.domain) == b"NCCL" {
            let thread = self.threads.entry(annotation.thread).or_default();
            thread.range = annotation.id;
            thread.groups = match metadata.texts.get(annotation.name) {
                b"ncclGroupStart" => thread.groups.saturating_add(1),
                b"ncclGroupEnd" => thread.groups.saturating_sub(1),
                _ => thread.groups,
            };
            return None;
        }
        let thread = self.threads.get(&annotation.thread)?;
        if annotation.kind != AnnotationKind::End || annotation.id != thread.range || thread.groups > 0 {
            return None;
        }
        let ended = self.threads.remove(&annotation.thread)?;
        ended.batch.filter(|_| ended.row.is_none())
    }

    /// Takes the launch of a communication kernel. Gives the calls that it is for, and the place for their row.
    pub fn launched(&mut self, thread: ThreadId, stack: StackId) -> Option<(Batch, &mut Option<RowIndex>)> {
        let own = self.threads.get_mut(&thread)?;
        for communicator in self.unlaunched.drain(..) {
            let latest = self.latest.get_mut(&communicator).into_iter().flatten().rev();
            let waiting = latest.take_while(|latest| latest.stack.0 == 0 && latest.call.thread == thread);
            waiting.take(own.batch?.amounts.calls as usize).for_each(|latest| latest.stack = stack);
        }
        Some((own.batch?, &mut own.row))
    }

    /// A call that was captured into a graph has not run.
    pub fn captured(&mut self, thread: ThreadId) {
        if let Some(own) = self.threads.get_mut(&thread) {
            own.batch = None;
        }
    }

    /// The batches that have launched nothing yet.
    pub fn take_unfinished(&mut self) -> impl Iterator<Item = Batch> {
        self.threads.drain().filter_map(|(_, thread)| thread.batch.filter(|_| thread.row.is_none()))
    }
}

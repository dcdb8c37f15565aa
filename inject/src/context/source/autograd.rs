//! Ties PyTorch's backward pass to the forward lines that caused it.
//!
//! A thread numbers the autograd nodes that it makes. The first call after a node is made is taken for that
//! node's, and the backward pass says which node it runs. A view makes a node and no call, so that can be
//! wrong: the report checks that the node and the operator agree.

use crate::context::ranges::this_thread;
use crate::runtime::AtomicRef;
use gputrace_ffi::torch::{Node, Torch};
use gputrace_trace::record::Stack;
use gputrace_trace::units::{StackId, ThreadId};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// How many of the latest nodes are remembered, and how many threads that make nodes.
const NODES: usize = 1 << 16;
const THREADS: usize = 64;
/// After this many calls with no new node, as in inference, PyTorch is asked only at one call in `NAP`.
const QUIET: u32 = 2048;
const NAP: u32 = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Forward,
    /// It is inside `torch.autograd.backward`, which makes the first gradient.
    StartsBackward,
    Backward,
}

/// Each word has a stack in its low half.
struct Tables {
    /// The high half tells which node has the slot.
    nodes: Box<[AtomicU64]>,
    /// By PyTorch's number for a thread. The high half is the kernel's id of it, and the stack is that of
    /// the backward pass which it has started, or 0.
    callers: [AtomicU64; THREADS],
}

impl Tables {
    #[cold]
    fn new() -> Self {
        let nodes = std::iter::repeat_with(AtomicU64::default).take(NODES).collect();
        Self { nodes, callers: [const { AtomicU64::new(0) }; THREADS] }
    }
}

pub struct Autograd(AtomicRef<Tables>);

impl Default for Autograd {
    fn default() -> Self {
        Self(AtomicRef::none())
    }
}

/// The position of a node in the table, and what tells it from the others there.
fn place(thread: u64, number: u64) -> (usize, u64) {
    let position = number.wrapping_add(thread.wrapping_mul(40_503)) as usize % NODES;
    (position, (thread << 20 ^ (number / NODES as u64)) << 32)
}

#[derive(Default)]
pub struct ThreadAutograd {
    last_number: Option<u64>,
    /// How many calls ago that changed.
    quiet: u32,
    /// Some calls before the next were not followed.
    has_gap: bool,
    tables: Option<&'static Tables>,
    /// PyTorch's number for this thread, once it has the tables.
    thread: u64,
    /// What this thread's word among the callers holds.
    as_caller: u64,
    /// The caller of the latest backward pass that this thread has worked for.
    last_caller: u64,
}

impl ThreadAutograd {
    /// Takes each call that may follow the making of a node.
    #[inline(always)]
    pub fn follow(&mut self, shared: &Autograd, torch: &Torch, role: Role, stack: StackId) {
        self.quiet = self.quiet.wrapping_add(1);
        let is_napping = self.quiet > QUIET;
        if is_napping
            && !self.quiet.is_multiple_of(NAP)
            && role == Role::Forward
            && self.as_caller as u32 == 0
        {
            return;
        }
        let Some(number) = torch.last_sequence_number() else { return };
        let tables = *self.tables.get_or_insert_with(|| {
            self.thread = torch.this_thread();
            shared.0.get_or(Tables::new)
        });
        let has_gap = std::mem::take(&mut self.has_gap);
        if self.last_number.replace(number) != Some(number) {
            self.quiet = 0;
            // After a nap or a gap, some earlier call may have been the first.
            if !is_napping && !has_gap {
                let (position, tag) = place(self.thread, number);
                tables.nodes[position].store(tag | u64::from(stack.0), Relaxed);
            }
        }
        let started = if role == Role::StartsBackward { stack.0 } else { 0 };
        if role != Role::Backward && (self.as_caller == 0 || self.as_caller as u32 != started) {
            self.as_caller = u64::from(this_thread()) << 32 | u64::from(started);
            tables.callers[self.thread as usize % THREADS].store(self.as_caller, Relaxed);
        }
    }

    /// Takes the place of that where calls are left out. The next backward pass may start anywhere.
    pub fn lose_track(&mut self) {
        self.has_gap = true;
        if let Some(tables) = self.tables.filter(|_| self.as_caller as u32 != 0) {
            self.as_caller = u64::from(this_thread()) << 32;
            tables.callers[self.thread as usize % THREADS].store(self.as_caller, Relaxed);
        }
    }

    #[inline]
    pub fn describe_backward(&mut self, shared: &Autograd, node: Node, stack: &mut Stack) {
        let Some(tables) = shared.0.get() else { return };
        let (position, tag) = place(node.thread, node.sequence_number);
        let entry = tables.nodes[position].load(Relaxed);
        if entry >> 32 << 32 == tag {
            stack.forward = StackId(entry as u32);
        }
        let caller = tables.callers[node.thread as usize % THREADS].load(Relaxed);
        if caller != 0 {
            self.last_caller = caller;
        }
        stack.caller = StackId(self.last_caller as u32);
        stack.caller_thread = ThreadId((self.last_caller >> 32) as u32);
    }
}

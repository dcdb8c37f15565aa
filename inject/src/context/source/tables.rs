//! Numbers a process's frames and stacks, and writes each into the trace once.

use super::mix;
use super::native::NativeFrame;
use crate::runtime::Writer;
use foldhash::quality::FixedState;
use foldhash::{HashMap, HashSet};
use gputrace_trace::record::{Frame, FrameKind, Stack, Topic};
use gputrace_trace::ring::{MAX_INLINE, Recorder};
use gputrace_trace::units::{FrameId, StackId};
use std::hash::BuildHasher;

/// Of frames, and of stacks.
const MAX_ENTRIES: usize = 200_000;
const TOO_MANY: &str =
    "The program has more than 200,000 distinct frames or stacks, so later ones are not recorded.";

/// Both go by a hash of 64 bits.
#[derive(Default)]
pub struct Tables {
    frames: HashMap<u64, FrameId>,
    stacks: HashMap<u64, StackId>,
    /// The hashes of the Python stacks from which XLA has launched something.
    pub xla_callers: HashSet<u64>,
    /// Nothing more is added.
    is_full: bool,
}

impl Tables {
    /// Half of the room is for the stacks of calls alone.
    pub fn has_room_to_spare(&self) -> bool {
        self.frames.len().max(self.stacks.len()) < MAX_ENTRIES / 2
    }
}

#[derive(Hash)]
pub struct Description<'a> {
    pub kind: FrameKind,
    pub function: &'a [u8],
    pub file: &'a [u8],
    pub line: u32,
    pub address: u64,
}

pub fn hash_text(text: &[u8]) -> u64 {
    FixedState::default().hash_one(text)
}

#[inline]
pub fn hash_stack(stack: &Stack) -> u64 {
    let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    let frames = mix(0, pair(stack.outer.0, stack.inner.0));
    mix(mix(frames, pair(stack.forward.0, stack.caller.0)), stack.caller_thread.0.into())
}

/// The end of a path or a name says most.
fn fitted(text: &[u8]) -> &[u8] {
    &text[text.len().saturating_sub(MAX_INLINE)..]
}

/// Each of its functions gives `None` if the ring is full, and then the next call tries again.
pub struct Recording<'a, 'r> {
    pub tables: &'a mut Tables,
    pub recorder: &'a mut Recorder<'r>,
    pub writer: &'a Writer,
}

impl Recording<'_, '_> {
    pub fn frame(&mut self, parent: FrameId, description: &Description<'_>) -> Option<FrameId> {
        let key = FixedState::default().hash_one((parent, description));
        if let Some(&id) = self.tables.frames.get(&key) {
            return Some(id);
        }
        if self.has_no_room(self.tables.frames.len()) {
            return Some(FrameId(0));
        }
        let id = FrameId(self.tables.frames.len() as u32 + 1);
        let &Description { kind, function, file, line, address } = description;
        let frame = |[function, file]: [_; 2]| Frame { id, parent, kind, function, file, line, address };
        if !self.recorder.push_with_texts([function, file].map(fitted), frame) {
            return None;
        }
        self.tables.frames.insert(key, id);
        Some(id)
    }

    /// The frame that stands for those which are left out.
    pub fn cut(&mut self) -> Option<FrameId> {
        self.frame(
            FrameId(0),
            &Description { kind: FrameKind::Cut, function: b"", file: b"", line: 0, address: 0 },
        )
    }

    /// Puts `frames`, of which the innermost is first, below `root`.
    pub fn native(&mut self, root: FrameId, frames: &[NativeFrame]) -> Option<FrameId> {
        frames.iter().rev().try_fold(root, |parent, NativeFrame { module, address }| {
            let (function, file) = (&module.build[..], &module.path[..]);
            self.frame(
                parent,
                &Description { kind: FrameKind::Native, function, file, line: 0, address: *address },
            )
        })
    }

    /// The texts are those of its node and its shapes.
    pub fn stack(&mut self, stack: Stack, texts: [&[u8]; 2]) -> Option<StackId> {
        let key = mix(hash_stack(&stack), FixedState::default().hash_one(texts));
        // Once the tables are full, a stack may lack some of its frames.
        if self.tables.is_full && (stack.outer.0 == 0 || stack.inner.0 == 0) {
            return Some(StackId(0));
        }
        if let Some(&id) = self.tables.stacks.get(&key) {
            return Some(id);
        }
        if self.has_no_room(self.tables.stacks.len()) || (stack.outer.0 == 0 && stack.inner.0 == 0) {
            return Some(StackId(0));
        }
        let id = StackId(self.tables.stacks.len() as u32 + 1);
        if !self.recorder.push_with_texts(texts.map(fitted), |[node, shapes]| Stack {
            id,
            node,
            shapes,
            ..stack
        }) {
            return None;
        }
        self.tables.stacks.insert(key, id);
        Some(id)
    }

    fn has_no_room(&mut self, entries: usize) -> bool {
        if entries >= MAX_ENTRIES && !std::mem::replace(&mut self.tables.is_full, true) {
            self.writer.note(Topic::Warning, TOO_MANY);
        }
        self.tables.is_full
    }
}

//! The page's call stacks, as one tree. The flame graph and the timeline both refer to its nodes.

use super::NAME;
use foldhash::HashMap;
use gputrace_report::profile::{Leaf, StackCosts};
use gputrace_report::sources::{CallStack, Owner};
use gputrace_report::text::fitted;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

/// What it has at most: nodes, and bytes of frames.
const NODES: usize = 150_000;
const FRAME_BYTES: usize = 2 << 20;
/// What a frame takes besides its texts.
const FRAME: usize = 24;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
enum FrameKind {
    Own,
    Package,
    Framework,
    Operator,
    #[serde(untagged)]
    Leaf(Leaf),
}

/// Its function, file, line or 0, and kind.
type Frame = (String, String, u32, FrameKind);

#[derive(Default, Serialize)]
pub struct Stacks {
    frames: Vec<Frame>,
    /// Each node's parent and frame. They are numbered from 1, and 0 is the root.
    nodes: Vec<[u32; 2]>,
    /// The GPU time, idle time and memory of the nodes that are leaves.
    costs: BTreeMap<u32, [u64; 3]>,
    #[serde(skip)]
    frame_ids: HashMap<Frame, u32>,
    #[serde(skip)]
    node_ids: HashMap<[u32; 2], u32>,
    /// By the address of the stack, which this keeps alive.
    #[serde(skip)]
    known: HashMap<usize, (Arc<CallStack>, u32)>,
    #[serde(skip)]
    frame_bytes: usize,
    #[serde(skip)]
    is_cut: bool,
}

impl Stacks {
    /// The costliest go in first, in case there is no room for all.
    pub fn new(mut profile: Vec<StackCosts>) -> Self {
        let figures = |row: &StackCosts| [row.costs.gpu.0, row.costs.idle.0, row.costs.memory.0];
        let totals = profile
            .iter()
            .map(figures)
            .fold([1.0; 3], |sums, own| [0, 1, 2].map(|at| sums[at] + own[at] as f64));
        profile.retain(|row| figures(row) != [0; 3]);
        profile.sort_by_cached_key(|row| {
            Reverse(figures(row).iter().zip(totals).map(|(&own, all)| (own as f64 / all * 1e15) as u64).max())
        });
        let mut stacks = Self::default();
        let others =
            |stacks: &mut Self, leaf| stacks.node(0, frame("(others)", "", None, FrameKind::Leaf(leaf)));
        for row in profile {
            let node = if stacks.has_room() {
                let parent = stacks.of(row.stack.as_ref());
                stacks.node(parent, frame(&row.name, "", None, FrameKind::Leaf(row.leaf)))
            } else {
                others(&mut stacks, row.leaf)
            };
            let costs = stacks.costs.entry(node).or_default();
            costs.iter_mut().zip(figures(&row)).for_each(|(sum, own)| *sum = sum.saturating_add(own));
        }
        stacks
    }

    fn has_room(&mut self) -> bool {
        self.is_cut |= self.nodes.len() >= NODES || self.frame_bytes >= FRAME_BYTES;
        !self.is_cut
    }

    fn node(&mut self, parent: u32, frame: Frame) -> u32 {
        let frame = *self.frame_ids.entry(frame).or_insert_with_key(|frame| {
            self.frame_bytes += FRAME + frame.0.len() + frame.1.len();
            self.frames.push(frame.clone());
            self.frames.len() as u32 - 1
        });
        *self.node_ids.entry([parent, frame]).or_insert_with(|| {
            self.nodes.push([parent, frame]);
            self.nodes.len() as u32
        })
    }

    /// The node of a stack with its operator. It is 0 for none, and where there is no room.
    pub fn of(&mut self, stack: Option<&Arc<CallStack>>) -> u32 {
        let Some(stack) = stack else { return 0 };
        if let Some(&(_, node)) = self.known.get(&Arc::as_ptr(stack).addr()) {
            return node;
        }
        if !self.has_room() {
            return 0;
        }
        let frames = stack.frames.iter().map(|own| {
            let kind = match own.owner() {
                Some(Owner::User) => FrameKind::Own,
                Some(Owner::Package) | None => FrameKind::Package,
                Some(Owner::Framework) => FrameKind::Framework,
            };
            frame(&own.function, &own.file, own.line, kind)
        });
        let operator = stack.operator().map(|operator| frame(operator, "", None, FrameKind::Operator));
        let node = frames.chain(operator).fold(0, |parent, frame| self.node(parent, frame));
        self.known.insert(Arc::as_ptr(stack).addr(), (stack.clone(), node));
        node
    }

    pub fn cut(&self) -> Option<String> {
        self.is_cut.then(|| "The page has only the costliest stacks. The pprof export has all.".into())
    }
}

fn frame(function: &str, file: &str, line: Option<u32>, kind: FrameKind) -> Frame {
    (fitted(function, NAME), path(file), line.unwrap_or(0), kind)
}

/// A path loses its start, as its end says more.
pub fn path(file: &str) -> String {
    match file.char_indices().nth_back(NAME) {
        Some((at, _)) => format!("...{}", &file[at..]),
        None => file.into(),
    }
}

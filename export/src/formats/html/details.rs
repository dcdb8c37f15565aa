//! What the page tells of a slice when it is clicked. Slices that are alike share that.

use super::stacks::Stacks;
use crate::timeline::{Slice, SliceKind};
use foldhash::HashMap;
use gputrace_report::model::Occupancy;
use gputrace_report::op::Work;
use gputrace_report::text::{count, dimensions};
use gputrace_trace::record::{Dim, Space};
use gputrace_trace::text::TextId;
use serde::Serialize;

/// Beyond so many kinds of slices, the others have only their names.
const KINDS: usize = 20_000;

#[derive(Default, Serialize)]
pub struct Detail {
    /// Its position among the overview's names.
    name: u32,
    /// The node of its stack.
    #[serde(skip_serializing_if = "is_zero")]
    stack: u32,
    /// The GPU time of all such slices.
    total: u64,
    #[serde(flatten)]
    facts: Option<Facts>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Facts {
    Kernel {
        /// Its row in the table of kernels.
        row: Option<usize>,
        grid: String,
        block: String,
        shared_bytes: u32,
        #[serde(flatten)]
        occupancy: Occupancy,
    },
    Copy {
        bytes: u64,
        from: Option<&'static str>,
        to: Option<&'static str>,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Shape {
    Kernel(TextId, [[u32; 3]; 2], u32),
    Copy(u64, Space, Space),
    Other,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

#[derive(Default)]
pub struct Details {
    pub all: Vec<Detail>,
    /// By name, stack and shape.
    positions: HashMap<(u32, u32, Shape), u32>,
    is_cut: bool,
}

impl Details {
    /// The position of the detail of a slice that has this `name`. `row` gives a kernel's.
    pub fn add(
        &mut self,
        slice: &Slice<'_>,
        name: u32,
        stacks: &mut Stacks,
        row: impl Fn(TextId) -> Option<usize>,
    ) -> u32 {
        let work = if let SliceKind::Kernel(op, _) | SliceKind::OtherWork(op) = slice.kind {
            Some(op.work)
        } else {
            None
        };
        let shape = match work {
            Some(Work::Kernel { name, grid, block, shared }) => {
                Shape::Kernel(name, [grid, block].map(|Dim { x, y, z }| [x, y, z]), shared)
            }
            Some(Work::Transfer(copy)) => Shape::Copy(copy.bytes.0, copy.from, copy.to),
            Some(Work::Migration(_, bytes)) => Shape::Copy(bytes.0, Space::Managed, Space::Managed),
            _ => Shape::Other,
        };
        let mut key = (name, stacks.of(slice.stack.as_ref()), shape);
        if self.all.len() >= KINDS && shape != Shape::Other && !self.positions.contains_key(&key) {
            (key, self.is_cut) = ((name, 0, Shape::Other), true);
        }
        let position = *self.positions.entry(key).or_insert_with(|| {
            let known = |space: Space| (space != Space::Unknown).then(|| space.label());
            let facts = match key.2 {
                Shape::Kernel(name, sizes, shared_bytes) => {
                    let ([grid, block], occupancy) =
                        (sizes.map(|size| dimensions(size.into())), slice.occupancy);
                    Some(Facts::Kernel { row: row(name), grid, block, shared_bytes, occupancy })
                }
                Shape::Copy(bytes, from, to) => Some(Facts::Copy { bytes, from: known(from), to: known(to) }),
                Shape::Other => None,
            };
            self.all.push(Detail { name, stack: key.1, total: 0, facts });
            self.all.len() as u32 - 1
        });
        let total = &mut self.all[position as usize].total;
        *total = total.saturating_add(slice.end - slice.start);
        position
    }

    pub fn cut(&self) -> Option<String> {
        self.is_cut.then(|| {
            format!("Only the first {} kinds of operations have shapes and stacks.", count(KINDS as u64))
        })
    }
}

//! What a report calls a holder.

use super::allocators::Allocator;
use super::ledger::{Holder, Place};
use crate::metadata::{Metadata, ProcessIndex};
use crate::model::{HolderKind as Kind, HolderName, Source};
use crate::sources::CallStacks;
use gputrace_trace::record::HolderKind;

pub struct HolderNames<'a> {
    metadata: &'a Metadata,
    stacks: CallStacks,
}

impl<'a> HolderNames<'a> {
    pub fn new(metadata: &'a Metadata) -> Self {
        Self { metadata, stacks: CallStacks::default() }
    }

    /// With the line of an installed package that the memory was allocated at, below the user's.
    pub fn of(
        &mut self,
        process: ProcessIndex,
        place: Place,
        holder: Holder,
    ) -> (HolderName, Option<Source>) {
        let info = self.metadata.process(process);
        let nameless = |kind, allocator: Option<Allocator>| {
            (HolderName { source: None, kind, allocator: allocator.map(Into::into) }, None)
        };
        let kind = match holder.kind {
            HolderKind::Blocks => {
                return nameless(Kind::Blocks, Allocator::of(self.metadata, info, holder.stack, place.space));
            }
            HolderKind::OtherTensors if info.windows.is_empty() && info.losses.others == 0 => {
                return nameless(Kind::SmallTensors, Some(Allocator::PyTorch));
            }
            HolderKind::Tensor | HolderKind::OtherTensors => Kind::Tensors,
            HolderKind::Pool => Kind::Pool,
            _ => Kind::Allocations,
        };
        let stack = self.stacks.get(self.metadata, process, holder.stack).unwrap_or_default();
        if kind != Kind::Tensors
            && let Some(allocator) = Allocator::among(&stack)
        {
            return nameless(Kind::Blocks, Some(allocator));
        }
        let [source, inside] =
            [&stack.source, &stack.in_package].map(|frame| frame.as_ref().map(|frame| frame.source()));
        let allocator = (kind == Kind::Tensors).then_some(Allocator::PyTorch.into());
        (HolderName { source, kind, allocator }, inside)
    }
}

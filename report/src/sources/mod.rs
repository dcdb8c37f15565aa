//! From the frames, stacks and symbols of a trace to call stacks, each with the user's line and its operator.

mod frame;
mod owner;

pub use frame::{Lack, SourceFrame};
pub use owner::{Owner, has_kernels, is_generated_by_inductor, is_library};

use crate::metadata::{Metadata, ProcessIndex};
use crate::text::function_name;
use foldhash::HashMap;
use gputrace_trace::record::{FrameKind, Stack};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{FrameId, StackId};
use std::sync::Arc;

pub const NO_STACKS: &str =
    "The trace has no stacks: it was recorded with --stacks off, or by a release that had none.";

/// The library records no longer chain of frames.
const MAX_FRAMES: usize = 1536;
/// A backward pass may be that of another, but not this often.
const MAX_NESTING: usize = 3;

#[derive(Default)]
pub struct CallStack {
    /// The outermost first. The native frames of libraries are here only with `--stacks full`.
    pub frames: Vec<Arc<SourceFrame>>,
    /// The innermost of the user's own, or else of a package that is no framework.
    pub source: Option<Arc<SourceFrame>>,
    /// The innermost of such a package, if that is below the user's.
    pub in_package: Option<Arc<SourceFrame>>,
    /// The innermost last.
    operators: Vec<String>,
    pub is_backward: bool,
    /// The call comes from a vendor's library of kernels, such as cuBLAS.
    pub is_in_library: bool,
    pub shapes: Option<String>,
}

impl CallStack {
    pub fn operator(&self) -> Option<&str> {
        self.operators.last().map(String::as_str)
    }

    pub fn lines(&self) -> Vec<String> {
        self.frames.iter().map(ToString::to_string).collect()
    }

    fn has_own_line(&self) -> bool {
        self.source.as_ref().is_some_and(|source| source.line.is_some())
    }

    fn fall_back_on_package(&mut self) {
        if !self.has_own_line() && self.in_package.is_some() {
            self.source = self.in_package.take();
        }
    }

    /// Adds frames below those that it has.
    fn extend(&mut self, frames: &[Arc<SourceFrame>], is_full: bool) {
        let mut is_in_runtime = false;
        for (index, frame) in frames.iter().enumerate() {
            self.operators.extend(frame.operator.clone());
            let is_native = frame.kind == FrameKind::Native;
            self.is_in_library |= is_native && owner::has_kernels(&frame.file);
            is_in_runtime =
                frame.lack.is_some() && (is_in_runtime || owner::is_runtime_call(&frame.function));
            let is_wrapper = frames.get(index + 1).is_some_and(|callee| {
                is_native && owner::is_kernel_wrapper(&frame.function, &callee.function)
            });
            let owner = if is_in_runtime || is_wrapper { Owner::Framework } else { frame.owner };
            match owner {
                // A line further out says more than a function with none.
                Owner::User
                    if frame.line.is_some() || !(self.has_own_line() || self.in_package.is_some()) =>
                {
                    self.source = Some(frame.clone());
                    self.in_package = None;
                }
                Owner::Package => self.in_package = Some(frame.clone()),
                _ => {}
            }
            if frame.kind != FrameKind::Operator && (!is_native || is_full || owner != Owner::Framework) {
                self.frames.push(frame.clone());
            }
        }
    }
}

/// Works each stack out once.
#[derive(Clone, Default)]
pub struct CallStacks {
    frames: HashMap<(ProcessIndex, FrameId), Vec<Arc<SourceFrame>>>,
    stacks: HashMap<(ProcessIndex, StackId), Arc<CallStack>>,
}

impl CallStacks {
    /// `None` if the trace does not have the stack, or not all of it.
    pub fn get(&mut self, metadata: &Metadata, process: ProcessIndex, id: StackId) -> Option<Arc<CallStack>> {
        self.nested(metadata, process, id, 0)
    }

    fn nested(
        &mut self,
        metadata: &Metadata,
        process: ProcessIndex,
        id: StackId,
        nesting: usize,
    ) -> Option<Arc<CallStack>> {
        if id.0 == 0 || nesting > MAX_NESTING {
            return None;
        }
        if let Some(known) = self.stacks.get(&(process, id)) {
            return Some(known.clone());
        }
        let record = metadata.process(process).stacks.get(&id)?;
        let mut frames = self.chain(metadata, process, record.outer)?;
        frames.extend(self.chain(metadata, process, record.inner)?);

        let mut stack = CallStack { shapes: metadata.known_text(record.shapes), ..CallStack::default() };
        if record.node != TextId::NONE {
            self.begin_backward(metadata, process, record, nesting, &mut stack);
        }
        stack.extend(&frames, record.is_full);
        stack.fall_back_on_package();
        // JAX's name for the work of a gradient.
        stack.is_backward |= stack.operator().is_some_and(|operator| operator.contains("transpose(jvp("));
        Some(self.stacks.entry((process, id)).or_insert(stack.into()).clone())
    }

    /// Starts `stack` with the frames that caused this part of the backward pass, or else those that started it.
    fn begin_backward(
        &mut self,
        metadata: &Metadata,
        process: ProcessIndex,
        record: &Stack,
        nesting: usize,
        stack: &mut CallStack,
    ) {
        let node = function_name(&[b"_Z", metadata.texts.get(record.node)].concat());
        let forward = self.nested(metadata, process, record.forward, nesting + 1);
        let cause = forward
            .filter(|forward| made_node(&forward.operators, &node))
            .or_else(|| self.nested(metadata, process, record.caller, nesting + 1));
        if let Some(cause) = cause {
            stack.frames = cause.frames.clone();
            // The caller is known from the first gradient that it made, and has gone on from there.
            stack.frames.pop_if(|frame| frame.function == "_make_grads");
            stack.source = cause.source.clone();
            stack.in_package = cause.in_package.clone();
        }
        let name = node.trim_start_matches("torch::autograd::").trim_start_matches("generated::");
        stack.frames.push(SourceFrame::label(FrameKind::Unknown, format!("[backward] {name}")).into());
        stack.is_backward = true;
    }

    /// The frames from the root to `innermost`.
    fn chain(
        &mut self,
        metadata: &Metadata,
        process: ProcessIndex,
        innermost: FrameId,
    ) -> Option<Vec<Arc<SourceFrame>>> {
        let mut chain = Vec::new();
        let mut id = innermost;
        while id.0 != 0 && chain.len() < MAX_FRAMES {
            let frame = metadata.process(process).frames.get(&id)?;
            let described = || SourceFrame::of(metadata, frame).into_iter().map(Arc::new).collect();
            chain.extend(self.frames.entry((process, id)).or_insert_with(described).iter().rev().cloned());
            id = frame.parent;
        }
        chain.reverse();
        Some(chain)
    }
}

/// Whether one of `operators` makes nodes of this type. That cannot be told of one that PyTorch does not generate.
fn made_node(operators: &[String], node: &str) -> bool {
    let Some((stem, _)) =
        node.strip_prefix("torch::autograd::generated::").and_then(|name| name.rsplit_once("Backward"))
    else {
        return true;
    };
    operators.iter().any(|operator| {
        let name = operator.trim_start_matches("aten::").trim_end_matches("_forward").replace('_', "");
        name.eq_ignore_ascii_case(stem)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source_of(frames: &[(&str, Owner, Option<u32>)]) -> String {
        let frames = frames.iter().map(|&(function, owner, line)| {
            Arc::new(SourceFrame { owner, line, ..SourceFrame::label(FrameKind::Native, function.into()) })
        });
        let mut stack = CallStack::default();
        stack.extend(&frames.collect::<Vec<_>>(), false);
        stack.fall_back_on_package();
        stack.source.unwrap().function.clone()
    }

    #[test]
    fn a_packages_line_comes_after_the_users_line_and_before_a_function_with_none() {
        let (package, bare) = (("run", Owner::Package, Some(7)), ("copy", Owner::User, None));
        assert_eq!(source_of(&[("main", Owner::User, Some(3)), package, bare]), "main");
        assert_eq!(source_of(&[("main", Owner::User, None), package, bare]), "run");
        assert_eq!(source_of(&[("main", Owner::User, None), bare]), "copy");
    }
}

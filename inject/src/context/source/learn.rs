//! Describes a call site that a thread has not seen before.

use super::autograd::Role;
use super::native::{Ending, NativeStack};
use super::sites::{Site, Vacancy};
use super::tables::{Description, Recording};
use super::{MAX_CACHED, ThreadSources, xla};
use crate::runtime::CancelGuard;
use gputrace_ffi::cpython::{Python, Walk};
use gputrace_ffi::torch::Node;
use gputrace_trace::record::{FrameKind, Stack, Topic};
use gputrace_trace::ring::Recorder;
use gputrace_trace::units::{FrameId, StackId};

/// How many native frames are kept, without and with `--stacks full`.
const NATIVE_FRAMES: [usize; 2] = [128, 1024];

const TOO_DEEP: &str = "Some call stacks are very deep, so their outer frames are left out.";
const CORRUPT: &str = "Some Python frames could not be read, so those calls have no stack.";
const OTHER_STACK: &str = "Some calls were made on a stack that is not their thread's own, as in a coroutine, \
                           so they have no native frames.";
const UNKNOWN_CODE: &str = "Some native stacks end early, at code that has no unwind table, such as a JIT's.";

#[derive(Clone, Copy, Default)]
pub struct PythonStack {
    innermost: FrameId,
    starts_backward: bool,
}

impl ThreadSources {
    /// `None` if it could not be recorded now.
    #[cold]
    #[inline(never)]
    pub(super) fn learn(
        &mut self,
        recorder: &mut Recorder<'_>,
        vacancy: Vacancy,
        anchor: usize,
        python_hash: u64,
    ) -> Option<Site> {
        let _no_cancel = CancelGuard::new();
        let shared = self.shared;
        let operation = xla::current();
        let python = self.python.filter(|_| python_hash != 0);
        let python = python.as_ref();
        if let Some(python) = python {
            self.whereabouts.set_python_state(python.this_thread());
        }
        let native = if operation.is_known() { NativeStack::default() } else { self.unwind(anchor, python) };
        let is_backward = self.torch.is_some_and(|torch| torch.current_node().is_some());

        let mut tables = shared.tables.lock()?;
        if xla::is_in_range() && python.is_some() && tables.xla_callers.len() < MAX_CACHED {
            tables.xla_callers.insert(python_hash);
        }
        let mut recording = Recording { tables: &mut tables, recorder, writer: shared.writer };
        let (below, above) = native.frames.split_at(native.interpreter_at.unwrap_or(native.frames.len()));
        let cut = if native.ending == Ending::TooDeep { recording.cut()? } else { FrameId(0) };
        let (outer_root, inner_root) = if above.is_empty() { (FrameId(0), cut) } else { (cut, FrameId(0)) };
        let outer_root = recording.native(outer_root, above)?;
        let outer = match python {
            Some(python) => self.python_stack(&mut recording, python, python_hash, outer_root)?,
            None => PythonStack::default(),
        };
        let inner = if operation.is_known() {
            operation
                .frames()
                .iter()
                .try_fold(FrameId(0), |parent, frame| recording.frame(parent, &frame.into()))?
        } else {
            recording.native(inner_root, below)?
        };
        let role = match (is_backward, outer.starts_backward) {
            (true, _) => Role::Backward,
            (false, true) => Role::StartsBackward,
            (false, false) => Role::Forward,
        };
        let outer = outer.innermost;
        let stack = if is_backward {
            StackId(0)
        } else {
            recording
                .stack(Stack { outer, inner, is_full: shared.is_full, ..Stack::default() }, [b"", b""])?
        };
        let site = Site { stack, outer, inner, role };
        self.sites.add(vacancy, site, &native.slots);
        Some(site)
    }

    fn unwind(&mut self, anchor: usize, python: Option<&Python>) -> NativeStack {
        let shared = self.shared;
        let extent = self.extent.get_or_insert_with(|| gputrace_ffi::modules::thread_stack().unwrap_or(0..0));
        if !extent.contains(&anchor) {
            shared.writer.note(Topic::Info, OTHER_STACK);
            return NativeStack::default();
        }
        let Some(mut unwinder) = shared.unwinder.lock() else { return NativeStack::default() };
        let limit = NATIVE_FRAMES[usize::from(shared.is_full)];
        let stack = unwinder.unwind(anchor, extent.end, limit, python.map(Python::address), shared.is_full);
        match stack.ending {
            Ending::TooDeep => shared.writer.note(Topic::Info, TOO_DEEP),
            // Python's own frames go on from there.
            Ending::UnknownCode if python.is_none() => shared.writer.note(Topic::Info, UNKNOWN_CODE),
            _ => {}
        }
        stack
    }

    fn python_stack(
        &mut self,
        recording: &mut Recording<'_, '_>,
        python: &Python,
        hash: u64,
        root: FrameId,
    ) -> Option<PythonStack> {
        let key = super::mix(hash, root.0.into());
        if let Some(&known) = self.python_stacks.get(&key) {
            return Some(known);
        }
        let mut raw = Vec::new();
        let walk = python.walk(self.is_main, &mut self.memory, |frame| raw.push(frame));
        let frames: Result<Vec<_>, _> =
            raw.into_iter().map(|frame| python.describe(&mut self.memory, frame)).collect();
        let mut stack = PythonStack::default();
        match frames {
            Ok(frames) if walk != Walk::Corrupt => {
                stack.innermost = root;
                if walk == Walk::TooDeep {
                    recording.writer.note(Topic::Info, TOO_DEEP);
                    stack.innermost = recording.cut()?;
                }
                for frame in frames.iter().flatten().rev() {
                    stack.starts_backward |= frame.file.ends_with(b"torch/autograd/__init__.py");
                    let (function, file, line) = (&frame.function[..], &frame.file[..], frame.line);
                    let description =
                        Description { kind: FrameKind::Python, function, file, line, address: 0 };
                    stack.innermost = recording.frame(stack.innermost, &description)?;
                }
            }
            _ => recording.writer.note(Topic::Info, CORRUPT),
        }
        if self.python_stacks.len() >= MAX_CACHED {
            self.python_stacks.clear();
        }
        Some(*self.python_stacks.entry(key).or_insert(stack))
    }

    #[cold]
    #[inline(never)]
    pub(super) fn learn_variant(
        &mut self,
        recorder: &mut Recorder<'_>,
        key: u64,
        stack: Stack,
        node: Option<Node>,
        shapes: &[u8],
    ) -> StackId {
        let _no_cancel = CancelGuard::new();
        let node = node.and_then(|node| node.type_name(&mut self.memory)).unwrap_or_default();
        let id = self.shared.tables.lock().and_then(|mut tables| {
            Recording { tables: &mut tables, recorder, writer: self.shared.writer }
                .stack(stack, [&node, shapes])
        });
        let Some(id) = id else { return StackId(0) };
        if self.variants.len() >= MAX_CACHED {
            self.variants.clear();
        }
        self.variants.insert(key, id);
        id
    }
}

//! Follows the shapes of the inputs of PyTorch's operators, for `--stacks full`.

use super::runtimes;
use crate::runtime::Writer;
use gputrace_ffi::torch::{Operator, Torch};
use gputrace_trace::record::Topic;
use std::cell::RefCell;
use std::mem::MaybeUninit;
use std::sync::Once;

thread_local! {
    /// Those of the operators that this thread is in, the innermost last.
    static OPEN: RefCell<Vec<Vec<Vec<i64>>>> = const { RefCell::new(Vec::new()) };
}

fn with_open<T>(work: impl FnOnce(&mut Vec<Vec<Vec<i64>>>) -> T) -> Option<T> {
    OPEN.try_with(|open| open.try_borrow_mut().ok().map(|mut open| work(&mut open))).ok()?
}

pub fn start(torch: &Torch, writer: &Writer) {
    static START: Once = Once::new();
    match &torch.shapes {
        Some(shapes) => START.call_once(|| shapes.watch(on_start, on_end)),
        None => writer.note(Topic::Info, "Tensor shapes cannot be had from this build of PyTorch."),
    }
}

extern "C-unwind" fn on_start(no_context: &mut MaybeUninit<usize>, operator: Operator) -> &mut usize {
    // PyTorch calls `on_end` even if it throws below.
    with_open(|open| open.push(Vec::new()));
    if let Some(shapes) = runtimes::torch().and_then(|torch| torch.shapes.as_ref()) {
        let inputs = shapes.of(operator);
        with_open(|open| open.last_mut().map(|own| *own = inputs));
    }
    no_context.write(0)
}

extern "C" fn on_end(_: Operator, _: usize) {
    with_open(Vec::pop);
}

/// Those of the innermost operator, such as `[[8, 1024], [1024]]`. It is empty if there is none.
pub fn current() -> Vec<u8> {
    with_open(|open| open.last().filter(|inputs| !inputs.is_empty()).map(|inputs| format!("{inputs:?}")))
        .flatten()
        .unwrap_or_default()
        .into()
}

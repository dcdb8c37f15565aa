//! Tells the layers of a model from the steps of a loop. Both repeat, and each layer rightly takes more memory.

use crate::sources::{CallStack, SourceFrame};
use std::sync::Arc;

/// Parts of a file's path and of a function's name, under which weights are made or loaded.
const LOADERS: [(&str, &str); 6] = [
    ("/torch/nn/modules/", "__init__"),
    ("/torch/nn/modules/", "_apply"),
    ("/torch/serialization.py", "load"),
    ("/safetensors/", "load"),
    ("/transformers/modeling_utils.py", "from_pretrained"),
    ("/transformers/core_model_loading.py", ""),
];

pub fn loads_weights(stack: &CallStack) -> bool {
    let is_loader = |frame: &SourceFrame| {
        LOADERS.iter().any(|(file, function)| frame.file.contains(file) && frame.function.contains(function))
    };
    stack.frames.iter().any(|frame| is_loader(frame))
}

/// Whether all come from one line of a module's `forward`, on which that calls its layers.
pub fn are_in_one_forward_pass(stacks: impl IntoIterator<Item = Arc<CallStack>>) -> bool {
    let mut stacks = stacks.into_iter();
    let Some(first) = stacks.next() else { return false };
    let mut shared = &first.frames[..];
    for stack in stacks {
        let is_same =
            |(a, b): &(&Arc<SourceFrame>, &Arc<SourceFrame>)| (&a.file, a.line) == (&b.file, b.line);
        shared = &shared[..shared.iter().zip(&stack.frames).take_while(is_same).count()];
    }
    let calls_module = |frame: &&Arc<SourceFrame>| {
        frame.file.ends_with("/torch/nn/modules/module.py")
            && matches!(&*frame.function, "Module._call_impl" | "_call_impl")
    };
    shared.iter().filter(calls_module).count() >= 2
}

//! Advice in the terms of what a program is written with.

use crate::metadata::{Metadata, ProcessInfo};
use foldhash::HashSet;
use gputrace_trace::record::FrameKind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Framework {
    PyTorch,
    Jax,
    /// Another library for Python, such as CuPy.
    Python,
    Native,
    /// The trace has no stacks.
    Unknown,
}

impl Framework {
    pub fn of(metadata: &Metadata, process: &ProcessInfo) -> Self {
        let files = HashSet::from_iter(process.frames.values().map(|frame| frame.file));
        let has = |part| files.iter().any(|&file| metadata.text(file).contains(part));
        if files.is_empty() {
            Self::Unknown
        } else if has("/jax/") || has("/jax_plugins/") {
            Self::Jax
        } else if has("/torch/") {
            Self::PyTorch
        } else if process.frames.values().any(|frame| frame.kind == FrameKind::Python) {
            Self::Python
        } else {
            Self::Native
        }
    }
}

pub struct Advice {
    /// It stands in for each of the others that is `None`.
    pub general: &'static str,
    pub pytorch: Option<&'static str>,
    pub jax: Option<&'static str>,
    pub without_stacks: Option<&'static str>,
}

impl Advice {
    pub const fn general(general: &'static str) -> Self {
        Self { general, pytorch: None, jax: None, without_stacks: None }
    }

    pub fn of(&self, framework: Framework) -> &'static str {
        let own = match framework {
            Framework::PyTorch => self.pytorch,
            Framework::Jax => self.jax,
            Framework::Unknown => self.without_stacks,
            Framework::Python | Framework::Native => None,
        };
        own.unwrap_or(self.general)
    }
}

//! A frame as people read it.

use super::owner::{self, Owner};
use crate::metadata::Metadata;
use crate::model::Source;
use gputrace_trace::record::{Frame, FrameKind};
use gputrace_trace::text::TextId;

/// Why a native frame has no line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    DebugInformation,
    Symbols,
    /// Its module's file was gone, or another build.
    File,
    /// It has not been looked up.
    LookUp,
}

#[derive(Clone, Debug)]
pub struct SourceFrame {
    /// For a native frame with no symbol, its module and offset.
    pub function: String,
    /// For a native frame with no line, its module.
    pub file: String,
    pub line: Option<u32>,
    pub lack: Option<Lack>,
    pub(super) owner: Owner,
    pub(super) kind: FrameKind,
    pub(super) operator: Option<String>,
}

impl SourceFrame {
    /// One that is a remark, and no place in the code.
    pub(super) fn label(kind: FrameKind, text: String) -> Self {
        Self {
            function: text,
            file: String::new(),
            line: None,
            lack: None,
            owner: Owner::Framework,
            kind,
            operator: None,
        }
    }

    /// `None` for one that is a remark.
    pub fn owner(&self) -> Option<Owner> {
        Some(self.owner).filter(|_| self.kind != FrameKind::Unknown)
    }

    pub fn source(&self) -> Source {
        Source { file: Some(self.file.clone()), line: self.line, function: Some(self.function.clone()) }
    }

    /// What a recorded frame stands for, the outermost first. That is more than one where calls were inlined.
    pub(super) fn of(metadata: &Metadata, frame: &Frame) -> Vec<Self> {
        let Frame { kind, function, file, line, .. } = *frame;
        match kind {
            FrameKind::Python | FrameKind::Compiled => {
                let symbol = metadata.symbols.at(file, TextId::NONE, line.into()).next();
                let (file, function) = (metadata.text(file), metadata.text(function));
                vec![Self {
                    owner: owner::of_python(&file, &function),
                    file,
                    line: Some(line).filter(|&line| line != 0),
                    operator: symbol.and_then(|symbol| metadata.known_text(symbol.operator)),
                    ..Self::label(kind, function)
                }]
            }
            FrameKind::Native => Self::native(metadata, frame),
            FrameKind::Operator => {
                vec![Self { operator: metadata.known_text(function), ..Self::label(kind, String::new()) }]
            }
            FrameKind::Cut | FrameKind::Unknown => vec![Self::label(kind, "(frames left out)".into())],
        }
    }

    fn native(
        metadata: &Metadata,
        &Frame { function: build, file: module, address, .. }: &Frame,
    ) -> Vec<Self> {
        let is_library = owner::is_library(metadata.texts.get(module));
        let path = metadata.text(module);
        let offset = || format!("{}+{address:#x}", path.rsplit('/').next().unwrap_or_default());
        let mut frames = Vec::new();
        for symbol in metadata.symbols.at(module, build, address) {
            let function = metadata.known_text(symbol.function).unwrap_or_else(offset);
            let file = metadata.known_text(symbol.file).filter(|_| symbol.line != 0);
            frames.push(Self {
                owner: if is_library {
                    Owner::Framework
                } else {
                    owner::of_native(&function, &metadata.text(symbol.file))
                },
                line: file.as_ref().and(Some(symbol.line)),
                lack: match (&file, symbol.function) {
                    (Some(_), _) => None,
                    (None, TextId::NONE) => Some(Lack::Symbols),
                    (None, _) => Some(Lack::DebugInformation),
                },
                file: file.unwrap_or_else(|| path.clone()),
                operator: metadata.known_text(symbol.operator),
                ..Self::label(FrameKind::Native, function)
            });
        }
        if frames.is_empty() {
            frames.push(Self {
                owner: if is_library { Owner::Framework } else { Owner::User },
                lack: Some(if metadata.symbols.is_gone(module, build) { Lack::File } else { Lack::LookUp }),
                file: path.clone(),
                ..Self::label(FrameKind::Native, offset())
            });
        }
        frames
    }
}

/// `function (file:line)`
impl std::fmt::Display for SourceFrame {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            Some(line) => write!(out, "{} ({}:{line})", self.function, self.file),
            None if self.file.is_empty() => out.write_str(&self.function),
            None => write!(out, "{} ({})", self.function, self.file),
        }
    }
}

//! Lines of source code, and operators.

use super::Work;
use crate::text::with_brief_templates;
use gputrace_trace::units::Nanos;
use serde::{Deserialize, Serialize};

/// All three are `None` for work that has no known source.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Source {
    /// Where there is no line, it is the module.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
}

impl Source {
    pub fn file_name(&self) -> Option<&str> {
        self.file.as_deref()?.rsplit('/').next()
    }

    /// Such as `train.py:27 step`.
    pub fn brief(&self) -> String {
        let function = with_brief_templates(self.function.as_deref().unwrap_or_default());
        match (self.file_name(), self.line) {
            (Some(file), Some(line)) => format!("{file}:{line} {function}"),
            (Some(file), None) if !function.starts_with(&format!("{file}+")) => {
                format!("{function} in {file}")
            }
            (Some(_), None) => function,
            (None, _) => "(unknown)".into(),
        }
    }
}

/// The work of one line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceLine {
    #[serde(flatten)]
    pub source: Source,
    /// The part of its GPU time that the backward pass took.
    pub backward_ns: Option<Nanos>,
    #[serde(flatten)]
    pub work: Work,
    pub copies: u64,
    pub waiting_ns: Nanos,
    /// The operator, kernel or call that it uses most often.
    pub mostly: Option<String>,
    /// Its work by the innermost line of an installed package, such as a model's.
    #[serde(skip_deserializing)]
    pub inside: Vec<SourceLine>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Operator {
    /// `None` for the work that has none.
    pub name: Option<String>,
    #[serde(flatten)]
    pub work: Work,
}

//! One side of a comparison, from traces or from a saved report.

use crate::analysis::{Analysis, Progress};
use crate::attribute::Selection;
use crate::build::Names;
use crate::error::Error;
use crate::model::{Report, SCHEMA};
use crate::read::Input;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Figures(pub(super) Report);

impl Figures {
    pub fn from_traces(inputs: Vec<Input>) -> Result<Self, Error> {
        Self::from_traces_with(inputs, &|_| {})
    }

    pub fn from_traces_with(inputs: Vec<Input>, progress: Progress<'_>) -> Result<Self, Error> {
        Self::from_analysis(Analysis::new(inputs, Selection::default()), progress)
    }

    pub fn from_analysis(analysis: Analysis, progress: Progress<'_>) -> Result<Self, Error> {
        Ok(Self(analysis.finish_with(&mut (), progress)?.report(Names::Short)))
    }

    pub fn from_json(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Heading {
            schema: u64,
        }
        let refusal = |why: serde_json::Error| {
            format!("it is neither a trace nor a report from `gputrace report --format json` ({why})")
        };
        let (text, ..) = encoding_rs::UTF_8.decode(bytes);
        if text.trim().is_empty() {
            return Err("the file is empty".into());
        }
        match serde_json::from_str::<Heading>(&text).map_err(refusal)?.schema {
            SCHEMA => serde_json::from_str(&text).map_err(refusal),
            schema => Err(format!("the report has schema {schema}; install a newer gputrace")),
        }
    }
}

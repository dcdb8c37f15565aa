//! One row of `--by op`. There are too many to keep in a report, so they are written as they come.

use super::{Occupancy, Source};
use gputrace_trace::units::{Bytes, Nanos};
use serde::Serialize;
use std::sync::Arc;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Operation {
    pub pid: u32,
    pub thread: Option<u32>,
    pub device: Option<u32>,
    pub stream: Option<u64>,
    pub api: Option<String>,
    /// `None` if it has no call.
    pub result: Option<u32>,
    pub captured: bool,
    pub in_graph: bool,
    /// Both starts count from the start of the run.
    pub host_start_ns: Option<Nanos>,
    pub host_ns: Option<Nanos>,
    pub gpu_start_ns: Option<Nanos>,
    pub gpu_ns: Option<Nanos>,
    /// What was taken off `gpu_ns`.
    pub correction_ns: Option<Nanos>,
    pub kind: &'static str,
    pub name: Option<String>,
    pub grid: Option<String>,
    pub block: Option<String>,
    pub shared_bytes: Option<Bytes>,
    pub bytes: Option<Bytes>,
    /// The copies of a batch, or the nodes of a graph.
    pub count: Option<u64>,
    pub from: Option<&'static str>,
    pub to: Option<&'static str>,
    pub thread_name: Option<String>,
    pub stream_name: Option<String>,
    pub test: Option<String>,
    pub source: Option<Source>,
    pub operator: Option<String>,
    pub shapes: Option<String>,
    /// The outermost frame first.
    pub stack: Option<Arc<[String]>>,
    #[serde(flatten)]
    pub occupancy: Occupancy,
    /// The operation in a few words.
    #[serde(skip)]
    pub description: String,
}

//! From trace files to one typed [`Report`], and from that to text, JSON, CSV and comparisons.
//!
//! ```text
//! read ─► correlate ─► attribute ─► passes, steps, findings ─► snapshot ─► build ─► Report ─► render, diff
//! ```
//!
//! An [`Analysis`] drives the first four stages, and can stop and go on while a trace grows. Memory grows
//! with the distinct names of a trace, and not with its length.
//!
//! ```
//! use gputrace_report::{Analysis, Input, Names, Selection};
//!
//! # let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/format-1/preloaded.gtrace").as_ref();
//! let snapshot = Analysis::new(vec![Input::open(path)?], Selection::default()).finish()?;
//! let report = snapshot.report(Names::Short);
//! assert_eq!((report.kernels[0].name.as_str(), report.kernels[0].count), ("scale", 3));
//! # Ok::<(), gputrace_report::Error>(())
//! ```
//!
//! The crate is internal to gputrace: see docs/architecture.md for what stays as it is.
#![forbid(unsafe_code)]

mod analysis;
pub mod attribute;
mod build;
mod correlate;
mod deprecated;
pub mod diff;
mod digest;
mod error;
pub mod findings;
pub mod folding;
mod growth;
pub mod live;
pub mod memory;
pub mod metadata;
pub mod model;
pub mod occupancy;
pub mod op;
pub mod passes;
mod peaks;
mod print;
pub mod profile;
pub mod read;
pub mod render;
mod selection_0_1;
pub mod shapes;
pub mod snapshot;
pub mod sources;
pub mod stats;
pub mod steps;
pub mod streams;
pub mod text;
pub mod trim;
mod usage;

pub use analysis::{Analysis, Observer, Progress};
pub use build::{Names, Operations};
#[allow(deprecated)]
pub use deprecated::{Seen, Study, duties, measure, show};
pub use error::Error;
pub use model::Report;
pub use print::{Format, Printer, report, state, summary, summary_so_far};
pub use read::Input;
pub use render::Style;
pub use render::views::{NsysReport, View};
pub use selection_0_1::Selection;
pub use snapshot::Snapshot;
pub use text::{printable, printable_path, size};

//! Why a report or an export could not be made.

use crate::text::printable_path;
use gputrace_trace::file::ReadError;
use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot read {}: {}", printable_path(.0), .1)]
    Read(PathBuf, ReadError),
    #[error("cannot write the report: {0}")]
    Write(#[from] io::Error),
    #[error("cannot write {}: {}", printable_path(.0), .1)]
    Export(PathBuf, io::Error),
}

//! The files that a report is about.

use crate::error::Error;
use gputrace_trace::file::{ReadError, Reader};
use gputrace_trace::output::Output;
use std::fs::File;
use std::io::{self, Read, Seek, Take};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use walkdir::WalkDir;

/// A trace file to report on.
pub struct Input {
    pub(super) path: PathBuf,
    pub(super) source: Source,
    /// From this position on, only the GPU times of earlier calls are read.
    pub(super) detail: u64,
}

pub(super) enum Source {
    /// An ordinary file. It is opened only when its turn comes, as there may be thousands.
    File { length: u64 },
    /// An ordinary file that is open already. Each reading starts from the beginning, so they cannot overlap.
    Held(Arc<File>),
    /// A pipe.
    Open(Box<Reader<Take<File>>>),
    /// It is skipped, for this reason.
    NoTrace(String),
}

impl Input {
    fn new(path: PathBuf, source: Source) -> Self {
        Self { path, source, detail: u64::MAX }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Checks that `path` is a trace. What is added to it from now on is not read.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let reader = open(path, u64::MAX)?;
        let source = match path.metadata() {
            Ok(metadata) if metadata.is_file() => Source::File { length: metadata.len() },
            _ => Source::Open(reader.into()),
        };
        Ok(Self::new(path.into(), source))
    }

    /// A file that is there and is no trace is skipped with a warning, unless all are so.
    pub fn open_all(paths: &[PathBuf]) -> Result<Vec<Self>, Error> {
        let opened: Vec<_> = paths.iter().map(|path| Self::open(path)).collect();
        let has_a_trace = opened.iter().any(Result::is_ok);
        let skipping = opened.into_iter().map(|input| match input {
            Err(Error::Read(path, why)) if has_a_trace && path.exists() => {
                Ok(Self::new(path, Source::NoTrace(why.to_string())))
            }
            other => other,
        });
        skipping.collect()
    }

    /// The paths of the traces in a folder and below it. There is at least one.
    pub fn traces_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let failed = |error: io::Error| Error::Read(folder.into(), error.into());
        let mut traces = Vec::new();
        for entry in WalkDir::new(folder).min_depth(1) {
            // Links are not followed, so no error is about a loop.
            let entry = entry
                .map_err(|error| failed(error.into_io_error().unwrap_or(io::ErrorKind::Other.into())))?;
            if !entry.file_type().is_dir() && entry.path().extension() == Some("gtrace".as_ref()) {
                traces.push(entry.into_path());
            }
        }
        if traces.is_empty() {
            return Err(failed(io::Error::other("the folder has no .gtrace file")));
        }
        traces.sort();
        Ok(traces)
    }

    /// The trace in `file`, with all that is added to it while it is read. Reports call it `path`.
    pub fn from_file(file: File, path: PathBuf) -> Result<Self, Error> {
        let source = if file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            rewound(&file).map(|_| Source::Held(file.into()))
        } else {
            Reader::new(file.take(u64::MAX)).map(|reader| Source::Open(reader.into()))
        };
        match source {
            Ok(source) => Ok(Self::new(path, source)),
            Err(error) => Err(Error::Read(path, error)),
        }
    }

    /// The trace that has just been written, even if the program moved or removed it.
    pub fn from_output(output: Output) -> Result<Self, Error> {
        let path = output.name();
        match output.into_contents() {
            Ok(file) => Self::from_file(file, path),
            Err(error) => Err(Error::Read(path, error.into())),
        }
    }

    pub(crate) fn detailed_until(self, detail: u64) -> Self {
        Self { detail, ..self }
    }

    /// The same bytes, to be read once more.
    pub fn again(&self) -> Result<Self, Error> {
        let source = match &self.source {
            &Source::File { length } => Source::File { length },
            Source::Held(file) => Source::Held(file.clone()),
            Source::NoTrace(why) => Source::NoTrace(why.clone()),
            Source::Open(_) => {
                let why = io::Error::other("it has to be read twice, so save it to a file first");
                return Err(Error::Read(self.path.clone(), why.into()));
            }
        };
        Ok(Self::new(self.path.clone(), source))
    }

    /// It is 0 if it is not known.
    pub(super) fn length(&self) -> u64 {
        if let Source::File { length } = self.source { length } else { 0 }
    }
}

/// A reader of all of `file`.
pub(super) fn rewound(file: &File) -> Result<Reader<Take<File>>, ReadError> {
    let mut file = file.try_clone()?;
    file.rewind()?;
    Reader::new(file.take(u64::MAX))
}

/// A reader of the first `length` bytes at `path`.
pub(super) fn open(path: &Path, length: u64) -> Result<Reader<Take<File>>, Error> {
    let reader = File::open(path).map_err(ReadError::from).and_then(|file| Reader::new(file.take(length)));
    reader.map_err(|error| Error::Read(path.into(), error))
}

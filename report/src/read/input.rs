//! The files that a report is about.

use super::Error;
use gputrace_trace::file::{ReadError, Reader};
use gputrace_trace::output::Output;
use std::fs::File;
use std::io::{self, Read, Take};
use std::path::{Path, PathBuf};

/// A trace file to report on.
pub struct Input {
    pub(super) path: PathBuf,
    source: Source,
    /// From here on, only the times of earlier calls are read.
    pub(super) detail: u64,
}

enum Source {
    /// This much of an ordinary file. It is opened only when its turn comes, as there may be thousands.
    File(u64),
    Open(Box<Reader<Take<File>>>),
    /// It is no trace, for this reason.
    Refused(String),
}

impl Input {
    /// Checks that `path` is a trace. What is added to it from now on is not read.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let reader = open(path, u64::MAX).map_err(|error| Error::Read(path.into(), error))?;
        let length = path.metadata().ok().filter(|it| it.is_file()).map(|it| it.len());
        Ok(Self {
            detail: u64::MAX,
            path: path.into(),
            source: length.map_or(Source::Open(reader.into()), Source::File),
        })
    }

    /// A file that is there and is no trace is skipped with a warning, unless all are so.
    pub fn open_all(paths: &[PathBuf]) -> Result<Vec<Self>, Error> {
        let opened: Vec<_> = paths.iter().map(|path| Self::open(path)).collect();
        let has_a_trace = opened.iter().any(Result::is_ok);
        let skipping = opened.into_iter().map(|input| match input {
            Err(Error::Read(path, why)) if has_a_trace && path.exists() => {
                Ok(Self { detail: u64::MAX, path, source: Source::Refused(why.to_string()) })
            }
            other => other,
        });
        skipping.collect()
    }

    /// The paths of the traces in a folder and below it. There is at least one.
    pub fn traces_in(folder: &Path) -> Result<Vec<PathBuf>, Error> {
        let failed = |error: io::Error| Error::Read(folder.into(), error.into());
        let (mut traces, mut folders) = (Vec::new(), vec![folder.to_owned()]);
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir().map_err(failed)? {
                let entry = entry.map_err(failed)?;
                if entry.file_type().is_ok_and(|it| it.is_dir()) {
                    folders.push(entry.path());
                } else if entry.path().extension().is_some_and(|it| it == "gtrace") {
                    traces.push(entry.path());
                }
            }
        }
        traces.sort();
        if traces.is_empty() {
            Err(failed(io::Error::other("the folder has no .gtrace file")))
        } else {
            Ok(traces)
        }
    }

    /// The trace that has just been written, even if the program moved or removed it.
    pub fn from_output(output: Output) -> Result<Self, Error> {
        let path = output.path.clone();
        let reader =
            output.into_contents().map_err(ReadError::from).and_then(|file| Reader::new(file.take(u64::MAX)));
        Ok(Self {
            detail: u64::MAX,
            source: Source::Open(reader.map_err(|error| Error::Read(path.clone(), error))?.into()),
            path,
        })
    }

    pub(crate) fn detailed_until(self, detail: u64) -> Self {
        Self { detail, ..self }
    }

    /// The same bytes, to be read once more.
    pub fn again(&self) -> Result<Self, Error> {
        let source = match &self.source {
            Source::File(length) => Source::File(*length),
            Source::Refused(why) => Source::Refused(why.clone()),
            Source::Open(_) => {
                let why = io::Error::other("it has to be read twice, so save it to a file first");
                return Err(Error::Read(self.path.clone(), why.into()));
            }
        };
        Ok(Self { detail: u64::MAX, path: self.path.clone(), source })
    }

    pub(super) fn length(&self) -> u64 {
        if let Source::File(length) = self.source { length } else { 0 }
    }

    /// The reader, or why the file is skipped.
    pub(super) fn into_reader(self) -> Result<Result<Reader<Take<File>>, String>, Error> {
        match self.source {
            Source::File(length) => {
                open(&self.path, length).map(Ok).map_err(|error| Error::Read(self.path, error))
            }
            Source::Open(reader) => Ok(Ok(*reader)),
            Source::Refused(why) => Ok(Err(why)),
        }
    }
}

fn open(path: &Path, length: u64) -> Result<Reader<Take<File>>, ReadError> {
    Reader::new(File::open(path)?.take(length))
}

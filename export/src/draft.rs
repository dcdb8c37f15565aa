//! An output that takes its name only when it is complete.

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::TempPath;

/// Fails if `path` is something that must not be replaced.
pub fn check(path: &Path) -> io::Result<()> {
    let Ok(metadata) = path.metadata() else { return Ok(()) };
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut start = Vec::new();
    File::open(path)?.take(8).read_to_end(&mut start)?;
    if gputrace_trace::file::is_trace(&start) { Err(io::Error::other("it is a trace")) } else { Ok(()) }
}

pub struct Draft {
    pub temporary: TempPath,
    path: PathBuf,
}

impl Draft {
    pub fn new(path: &Path) -> io::Result<Self> {
        check(path)?;
        let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        Ok(Self { path: path.into(), ..Self::in_folder(&folder)? })
    }

    /// One whose name is not known yet, for [`Draft::publish_as`].
    pub fn in_folder(folder: &Path) -> io::Result<Self> {
        folder.metadata()?;
        let mut builder = tempfile::Builder::new();
        let file =
            builder.prefix(".gputrace-").permissions(PermissionsExt::from_mode(0o666)).tempfile_in(folder)?;
        Ok(Self { temporary: file.into_temp_path(), path: PathBuf::new() })
    }

    pub fn append(&self) -> io::Result<BufWriter<File>> {
        Ok(BufWriter::with_capacity(1 << 16, File::options().append(true).open(&self.temporary)?))
    }

    /// It makes the folders that `path` needs.
    pub fn publish_as(self, path: &Path) -> io::Result<PathBuf> {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        Self { path: path.into(), ..self }.publish()
    }

    pub fn publish(self) -> io::Result<PathBuf> {
        self.temporary.persist(&self.path)?;
        Ok(self.path)
    }
}

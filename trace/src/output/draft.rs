//! Puts another file in the place of a trace that is being written.

use super::Output;
use super::open::{Identity, hold, open_existing, options};
use crate::fs::{off_stdio, path_of};
use crate::units::Key;
use rustix::fs::{AtFlags, CWD, Mode, OFlags};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The successor of a trace. Where the file system allows it, it has no name, so a kill leaves nothing.
pub struct Draft {
    pub file: File,
    identity: Identity,
    name: TemporaryName,
}

struct TemporaryName(Option<PathBuf>);

impl Drop for TemporaryName {
    fn drop(&mut self) {
        if let Some(name) = &self.0 {
            let _ = fs::remove_file(name);
        }
    }
}

/// It follows from the run, so that whoever finishes a killed run can remove the file.
fn draft_name(trace: &Path, run: Key) -> PathBuf {
    trace.with_file_name(format!(".gputrace-{run}.draft"))
}

/// Removes the draft that a killed writer may have left beside the trace at `path`.
pub fn remove_draft(path: &Path, run: Key) {
    if let Ok(trace) = path.canonicalize() {
        let _ = fs::remove_file(draft_name(&trace, run));
    }
}

impl Output {
    /// Where the file itself is, past any links. `None` if it has been removed.
    fn place(&self) -> io::Result<Option<PathBuf>> {
        match self.current_path() {
            Some(path) => path.canonicalize().map(Some),
            None if self.file.borrow().metadata()?.nlink() == 0 => Ok(None),
            None => Err(io::Error::other("the trace has been moved, and cannot be found")),
        }
    }

    /// Makes an empty file beside the trace.
    pub fn draft(&self) -> io::Result<Draft> {
        let trace = self.place()?.unwrap_or_else(|| std::env::temp_dir().join("removed"));
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::APPEND | OFlags::CLOEXEC;
        let folder = trace.parent().unwrap_or(&trace);
        let (file, name) = match rustix::fs::open(folder, flags, Mode::RUSR | Mode::WUSR) {
            Ok(unnamed) => (unnamed.into(), TemporaryName(None)),
            Err(_) => {
                let name = draft_name(&trace, self.run);
                (options().create_new(true).open(&name)?, TemporaryName(Some(name)))
            }
        };
        Ok(Draft { identity: Identity::of(&file)?, file: off_stdio(file)?, name })
    }

    /// Adds the trace from position `from` on to `draft`, gives that the name which the trace has
    /// now, and goes on with it.
    pub fn switch_to(&self, draft: Draft, from: u64) -> io::Result<()> {
        let Draft { mut file, identity, mut name } = draft;
        if !identity.is_behind(&file) {
            // The number may be the program's by now.
            std::mem::forget(file);
            return Err(io::Error::other("the program closed its descriptor"));
        }
        crate::fs::copy_range(&self.file.borrow(), from..u64::MAX, &mut file)?;
        let _ = file.set_permissions(self.file.borrow().metadata()?.permissions());
        hold(&file);
        if let Some(trace) = self.place()? {
            let beside = name.0.clone().unwrap_or_else(|| draft_name(&trace, self.run));
            if name.0.is_none() {
                rustix::fs::linkat(CWD, path_of(&file), CWD, &beside, AtFlags::SYMLINK_FOLLOW)?;
                name.0 = Some(beside.clone());
            }
            if !self.identity.get().is_at(&trace) {
                return Err(io::Error::other("the trace was moved just then"));
            }
            fs::rename(beside, &trace)?;
            name.0 = None;
            // Only a descriptor that was opened by name tells where its file is moved to.
            if let Ok(named) = open_existing(&trace).and_then(off_stdio)
                && identity.is_behind(&named)
                && hold(&named)
            {
                file = named;
            }
        }
        self.identity.set(identity);
        self.file.replace(file);
        Ok(())
    }
}

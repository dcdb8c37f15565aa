//! Creating and appending to the trace file without harming another.
//!
//! A trace may be moved or removed while it is written, and another may take its name. So it is known
//! by its open file, and by the key of its run in its header.

mod draft;
mod names;
mod open;

pub use draft::{Draft, remove_draft};
pub use names::with_suffix;

use crate::file::{self, End, Origin, Reader};
use crate::fs::{check_size_limit, off_stdio, path_of};
use crate::record::Record;
use crate::text::StringTable;
use crate::units::Key;
use open::{Identity, claim, hold, not_a_regular_file, open_existing, options};
use std::cell::{Cell, RefCell};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// A trace file that is open for appending.
pub struct Output {
    /// The name that it was opened under. See [`Output::current_path`].
    pub path: PathBuf,
    pub run: Key,
    file: RefCell<File>,
    identity: Cell<Identity>,
    is_reserved: Cell<bool>,
}

impl Output {
    fn new(path: PathBuf, file: File, run: Key) -> io::Result<Self> {
        let identity = Identity::of(&file)?.into();
        Ok(Self { path, run, identity, file: off_stdio(file)?.into(), is_reserved: false.into() })
    }

    /// Starts a trace at `path` if that name is free, else at a free numbered one.
    pub fn create(path: &Path, run: Key) -> io::Result<Self> {
        match fs::metadata(path) {
            Ok(other) if other.is_dir() => return Err(rustix::io::Errno::ISDIR.into()),
            Ok(other) if !other.is_file() => return Err(not_a_regular_file()),
            _ => {}
        }
        let mut candidate = path.to_owned();
        let mut number = 1;
        loop {
            match options().create_new(true).open(&candidate) {
                // Another run may have reserved the empty file the moment that it appeared.
                Ok(file) if claim(&file) && file.metadata()?.len() == 0 && hold(&file) => {
                    let output = Self::new(candidate, file, run)?;
                    output.append(&file::header(run)).inspect_err(|_| output.discard())?;
                    return Ok(output);
                }
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error),
                _ => {}
            }
            number = names::next_free(number, |number| with_suffix(path, number).symlink_metadata().is_ok());
            candidate = with_suffix(path, number);
        }
    }

    /// Like [`Output::create`], but in the temporary folder if that of `path` takes no file.
    pub fn create_anywhere(path: &Path, run: Key) -> io::Result<Self> {
        let elsewhere = std::env::temp_dir().join(path.file_name().unwrap_or_default());
        Self::create(path, run).or_else(|error| Self::create(&elsewhere, run).map_err(|_| error))
    }

    /// Like [`Output::create`], but a finished trace or an empty file at `path` is taken, and any other
    /// file is an error. What is taken stays as it is until [`Output::overwrite`].
    pub fn reserve(path: &Path, run: Key) -> io::Result<Self> {
        let file = match open_existing(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Self::create(path, run),
            other => other?,
        };
        let is_free = claim(&file);
        let header = file::header(run);
        let mut start = Vec::new();
        (&file).take(header.len() as u64).read_to_end(&mut start)?;
        if !start.is_empty() && !file::is_trace(&start) {
            return Err(io::Error::other("it exists and is not a trace, so it is left alone"));
        }
        if !is_free {
            return Self::create(path, run);
        }
        check_size_limit(header.len() as u64)?;
        let output = Self::new(path.to_owned(), file, run)?;
        output.is_reserved.set(true);
        Ok(output)
    }

    /// Whether the file still holds what it did before [`Output::reserve`].
    pub fn is_reserved(&self) -> bool {
        self.is_reserved.get()
    }

    /// Starts the trace in a file that is reserved. It does nothing to any other.
    pub fn overwrite(&self) -> io::Result<()> {
        if !self.is_reserved() {
            return Ok(());
        }
        let file = self.file.borrow();
        file.set_len(0)?;
        self.is_reserved.set(false);
        let _ = file.set_permissions(Permissions::from_mode(0o600));
        let written = self.append(&file::header(self.run));
        hold(&file);
        written
    }

    /// [`Output::reserve`] and [`Output::overwrite`] in one step.
    pub fn replace(path: &Path, run: Key) -> io::Result<Self> {
        let output = Self::reserve(path, run)?;
        output.overwrite().map(|()| output)
    }

    /// Removes the trace of a run that did not start. A file that was only reserved stays.
    pub fn discard(&self) {
        if !self.is_reserved() && self.identity.get().is_at(&self.path) {
            let _ = fs::remove_file(&self.path);
        }
    }

    /// Goes on with the trace at `path`, if it still is the trace of `run`.
    pub fn resume(path: &Path, run: Key) -> io::Result<Self> {
        let file = open_existing(path)?;
        // Others claim the file for a moment, to see whether it is finished.
        for _ in 0..20 {
            if hold(&file) {
                break;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        if !hold(&file) || !Reader::new(&file).is_ok_and(|reader| reader.run == run) {
            return Err(io::Error::other("it holds another run by now"));
        }
        Self::new(path.to_owned(), file, run)
    }

    /// Removes a half-written last segment from the trace of `run`, unless someone is still writing.
    /// It is for a caller that is about to write that segment again.
    pub fn cut_unfinished_segment(path: &Path, run: Key) -> io::Result<()> {
        let file = off_stdio(open_existing(path)?)?;
        let size = file.metadata()?.len();
        let mut reader = Reader::new((&file).take(size)).map_err(io::Error::other)?;
        if reader.run != run {
            return Ok(());
        }
        while reader.next_segment_until(End::Growing)?.is_some() {}
        let end = reader.position();
        let is_last = end < size && reader.next_segment()?.is_none();
        if is_last && claim(&file) && file.metadata()?.len() == size { file.set_len(end) } else { Ok(()) }
    }

    /// Stops marking the file as being written, for a writer that may linger after the run.
    pub fn unlocked(self) -> Self {
        let _ = self.file.borrow().unlock();
        self
    }

    /// False once the traced program has closed our descriptor, and perhaps reused its number.
    pub fn is_open(&self) -> bool {
        self.identity.get().is_behind(&self.file.borrow())
    }

    /// Where the trace is now. `None` if it has been removed, or cannot be found.
    pub fn current_path(&self) -> Option<PathBuf> {
        let identity = self.identity.get();
        if identity.is_at(&self.path) {
            return Some(self.path.clone());
        }
        fs::read_link(path_of(&self.file.borrow())).ok().filter(|path| identity.is_at(path))
    }

    /// What to call the trace in a message.
    pub fn name(&self) -> PathBuf {
        self.current_path().unwrap_or_else(|| self.path.clone())
    }

    /// Appends whole segments. They go in one write, so that several processes can share the file.
    /// If only a part fits, that is taken back.
    pub fn append(&self, bytes: &[u8]) -> io::Result<()> {
        if self.is_reserved() {
            return Err(io::Error::other("what it held could not be removed"));
        }
        check_size_limit(self.size()? + bytes.len() as u64)?;
        let mut file = &*self.file.borrow();
        let mut written = 0;
        while written < bytes.len() {
            let error = match file.write(&bytes[written..]) {
                Ok(0) => ErrorKind::WriteZero.into(),
                Ok(count) => {
                    written += count;
                    continue;
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Err(error) => error,
            };
            if written > 0 {
                let _ = self.take_back(written as u64);
            }
            return Err(error);
        }
        Ok(())
    }

    /// Removes the `count` bytes that were just written, unless another writer has added to them.
    fn take_back(&self, count: u64) -> io::Result<()> {
        let mut file = &*self.file.borrow();
        let end = file.stream_position()?;
        if self.size()? == end { file.set_len(end.saturating_sub(count)) } else { Ok(()) }
    }

    /// Appends all of `source` to a file that has no other writer.
    pub fn append_from(&self, mut source: impl io::Read) -> io::Result<()> {
        io::copy(&mut source, &mut &*self.file.borrow()).map(drop)
    }

    pub fn size(&self) -> io::Result<u64> {
        Ok(self.file.borrow().metadata()?.len())
    }

    /// Appends records about the whole run.
    pub fn append_run(&self, records: &[Record], strings: &StringTable) -> io::Result<()> {
        self.append(&file::segments(Origin::default(), records, &|id| strings.get(id).to_vec()))
    }

    /// The same file, with a reading position of its own, even if the program has moved or removed it.
    pub fn reopen(&self) -> io::Result<File> {
        off_stdio(File::open(path_of(&self.file.borrow()))?)
    }

    /// The file from its start, even if the program has moved or removed it.
    pub fn into_contents(mut self) -> io::Result<File> {
        self.file.get_mut().rewind()?;
        Ok(self.file.into_inner())
    }
}

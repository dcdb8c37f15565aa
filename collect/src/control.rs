//! The page of shared memory through which a run's recording is started, stopped and flushed.
#![allow(unsafe_code)]

use crate::folder::{CONTROL_PAGE, RunFolders};
use crate::options::Options;
use gputrace_trace::fs::check_size_limit;
use gputrace_trace::units::{Nanos, Time};
use memmap2::{MmapOptions, MmapRaw};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// How long after a stop the last GPU times are waited for.
pub const SETTLING: Nanos = Nanos(300_000_000);

/// Whether recording is on, and since when, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SwitchState(pub u64);

impl SwitchState {
    pub const ALWAYS_ON: Self = Self(0);

    pub const fn new(is_on: bool, since: Time) -> Self {
        Self(since.0 << 1 | !is_on as u64)
    }

    #[inline]
    pub fn is_on(self) -> bool {
        self.0 & 1 == 0
    }

    pub fn since(self) -> Time {
        Time(self.0 >> 1)
    }
}

#[repr(C)]
struct Page {
    state: AtomicU64,
    flushes_requested: AtomicU64,
    flushes_done: AtomicU64,
    /// The size of the trace after the latest flush.
    length: AtomicU64,
}

pub struct Control(MmapRaw);

impl Control {
    fn map(file: &File) -> io::Result<Self> {
        if file.metadata()?.len() < size_of::<Page>() as u64 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        MmapOptions::new().len(size_of::<Page>()).map_raw(file).map(Self)
    }

    /// Makes the page of a run that began at `started`, in the first of its folders that allows it.
    pub(crate) fn create(folders: &RunFolders, options: &Options, started: Time) -> Option<Self> {
        let create = |path: &Path| {
            let mut file = File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
            check_size_limit(size_of::<Page>() as u64)?;
            file.write_all(&[0; size_of::<Page>()]).and_then(|()| Self::map(&file))
        };
        let control = folders.each(CONTROL_PAGE).find_map(|path| {
            let created = create(&path);
            if created.is_err() {
                let _ = std::fs::remove_file(&path);
            }
            created.ok()
        })?;
        if options.starts_paused() {
            control.switch(false, started);
        }
        Some(control)
    }

    pub fn open(folders: &RunFolders) -> Option<Self> {
        folders
            .each(CONTROL_PAGE)
            .find_map(|path| Self::map(&File::options().read(true).write(true).open(path).ok()?).ok())
    }

    #[inline]
    fn page(&self) -> &Page {
        // SAFETY: the mapping is page-aligned, long enough, and lives as long as `self`. The page
        // consists of atomics, so any bytes are valid and other processes may change them.
        unsafe { &*self.0.as_ptr().cast() }
    }

    #[inline]
    pub fn state(&self) -> SwitchState {
        SwitchState(self.page().state.load(Acquire))
    }

    /// The word that holds the state.
    pub fn switch_word(&self) -> &AtomicU64 {
        &self.page().state
    }

    /// False if recording was in that state already.
    pub fn switch(&self, is_on: bool, now: Time) -> bool {
        let change = |word| {
            if SwitchState(word).is_on() == is_on { None } else { Some(SwitchState::new(is_on, now).0) }
        };
        self.page().state.fetch_update(AcqRel, Acquire, change).is_ok()
    }

    /// Asks for all that is recorded to be written. The closure gives the trace's size once it has been.
    pub fn request_flush(&self) -> impl Fn() -> Option<u64> {
        let page = self.page();
        let ticket = page.flushes_requested.fetch_add(1, AcqRel) + 1;
        move || {
            if page.flushes_done.load(Acquire) < ticket {
                return None;
            }
            Some(page.length.load(Acquire))
        }
    }

    pub(crate) fn is_flush_requested(&self) -> bool {
        self.page().flushes_requested.load(Acquire) != self.page().flushes_done.load(Acquire)
    }

    /// Answers the requests so far. `flush` drains, and gives the trace's size.
    pub(crate) fn serve_flush(&self, flush: impl FnOnce() -> io::Result<u64>) {
        let page = self.page();
        let requested = page.flushes_requested.load(Acquire);
        if let Ok(length) = flush() {
            page.length.store(length, Release);
            page.flushes_done.store(requested, Release);
        }
    }
}

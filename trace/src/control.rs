//! The page of shared memory through which a run's recording is started, stopped and flushed.
#![allow(unsafe_code)]

use crate::folder::RunFolders;
use crate::settings::Schedule;
use crate::units::{Nanos, Time};
use memmap2::{MmapOptions, MmapRaw};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// Its name in a run's folder.
pub const FILE: &str = "control";
/// How long after a stop the last GPU times are waited for.
pub const SETTLING: Nanos = Nanos(300_000_000);

/// Whether something is on, and since when, in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position(pub u64);

impl Position {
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
    position: AtomicU64,
    flushes_asked: AtomicU64,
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
    pub fn create(folders: &RunFolders, schedule: &Schedule, started: Time) -> Option<Self> {
        let create = |path: &Path| {
            let mut file = File::options().read(true).write(true).create_new(true).mode(0o600).open(path)?;
            crate::output::check_size_limit(size_of::<Page>() as u64)?;
            file.write_all(&[0; size_of::<Page>()]).and_then(|()| Self::map(&file))
        };
        let control = folders
            .each(FILE)
            .find_map(|it| create(&it).inspect_err(|_| drop(std::fs::remove_file(&it))).ok())?;
        if schedule.starts_paused() {
            control.switch(false, started);
        }
        Some(control)
    }

    pub fn open(folders: &RunFolders) -> Option<Self> {
        folders
            .each(FILE)
            .find_map(|path| Self::map(&File::options().read(true).write(true).open(path).ok()?).ok())
    }

    #[inline]
    fn page(&self) -> &Page {
        // SAFETY: the mapping is page-aligned, long enough, and lives as long as `self`. The page
        // consists of atomics, so any bytes are valid and other processes may change them.
        unsafe { &*self.0.as_ptr().cast() }
    }

    #[inline]
    pub fn position(&self) -> Position {
        Position(self.page().position.load(Acquire))
    }

    /// False if recording was in that state already.
    pub fn switch(&self, is_on: bool, now: Time) -> bool {
        let change = |word| (Position(word).is_on() != is_on).then_some(Position::new(is_on, now).0);
        self.page().position.fetch_update(AcqRel, Acquire, change).is_ok()
    }

    /// Asks for all that is recorded to be written. The answer gives the trace's size once it has been.
    pub fn ask_for_flush(&self) -> impl Fn() -> Option<u64> {
        let page = self.page();
        let ticket = page.flushes_asked.fetch_add(1, AcqRel) + 1;
        move || (page.flushes_done.load(Acquire) >= ticket).then(|| page.length.load(Acquire))
    }
}

/// Keeps a run to its schedule and answers its page. Whoever drains the run has one.
pub struct Conductor {
    schedule: Schedule,
    started: Time,
    /// The latest stop whose summary has been called for.
    summarized: Option<Position>,
}

impl Conductor {
    pub fn new(schedule: Schedule, started: Time) -> Self {
        Self { schedule, started, summarized: None }
    }

    /// Does what is due. `flush` drains, and gives the trace's size. True if a summary is due.
    pub fn poll(&mut self, control: &Control, now: Time, mut flush: impl FnMut() -> io::Result<u64>) -> bool {
        let (position, Schedule { delay, duration, .. }) = (control.position(), self.schedule);
        let is_untouched = position.since() <= self.started;
        let (due, to) = match position.is_on() {
            true => (duration.map(|it| position.since().max(self.started) + it.0), false),
            false => (delay.filter(|_| is_untouched).map(|it| self.started + it.0), true),
        };
        if due.is_some_and(|due| due <= now) {
            control.switch(to, now);
        }
        let page = control.page();
        let asked = page.flushes_asked.load(Acquire);
        let has_stopped = !position.is_on() && !is_untouched && now.since(position.since()) >= SETTLING;
        let wants_summary = has_stopped && self.summarized.replace(position) != Some(position);
        if (wants_summary || asked != page.flushes_done.load(Acquire))
            && let Ok(length) = flush()
        {
            page.length.store(length, Release);
            page.flushes_done.store(asked, Release);
        }
        wants_summary
    }

    /// Whether nothing has been recorded since the latest summary.
    pub fn is_summarized(&self, control: &Control) -> bool {
        self.summarized == Some(control.position())
    }
}

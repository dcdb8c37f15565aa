//! The way into this process's ring, for records, names and notes.

use super::atomic_ref::{AtomicRef, leak};
use super::cancel_guard::CancelGuard;
use super::fast_path;
use super::lock::Lock;
use foldhash::{HashMap, HashSet};
use gputrace_trace::columns::Row;
use gputrace_trace::record::{Note, Topic};
use gputrace_trace::ring::{
    LOST_TEXT, Loss, MAX_INLINE, Mark, MarkWindow, Recorder, SharedRing, StringStore,
};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, DeviceId};
use std::path::PathBuf;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// How many notes of one topic a process writes.
const MAX_NOTES: usize = 512;

static CURRENT: AtomicRef<Writer> = AtomicRef::none();
static NAME_EPOCH: AtomicU64 = AtomicU64::new(0);

/// Whoever keeps an id from [`Writer::intern`] must drop it when this changes.
#[inline]
pub fn name_epoch() -> u64 {
    NAME_EPOCH.load(Acquire)
}

/// Makes every thread look its names up again.
pub fn forget_names() {
    NAME_EPOCH.fetch_add(1, Release);
    fast_path::invalidate();
}

pub struct Writer {
    pid: u32,
    ring: &'static SharedRing,
    path: PathBuf,
    strings: Lock<StringStore>,
    /// For records that belong to no call. The second serves while a signal holds up the user of the first.
    shared: [Lock<Recorder<'static>>; 2],
    devices: Lock<HashSet<DeviceId>>,
    notes: Lock<HashMap<Topic, HashSet<String>>>,
}

impl Writer {
    pub fn new(ring: SharedRing, strings: StringStore) -> &'static Self {
        let ring = leak(ring);
        leak(Self {
            pid: std::process::id(),
            ring,
            path: strings.path().into(),
            strings: Lock::new(strings),
            shared: std::array::from_fn(|_| Lock::new(Recorder::new(ring.ring()))),
            devices: Lock::default(),
            notes: Lock::default(),
        })
    }

    /// Sets what [`Writer::running`] gives.
    pub fn set_current(writer: Option<&'static Self>) {
        CURRENT.set(writer);
    }

    /// This process's writer, once it records.
    pub fn running() -> Option<&'static Self> {
        CURRENT.get().filter(|writer| writer.pid == std::process::id())
    }

    /// False in the child of a `fork` or a `vfork`, which has its parent's timer but must not use its ring.
    pub fn is_running(&self) -> bool {
        Self::running().is_some_and(|own| std::ptr::eq(own, self))
    }

    /// Puts private memory where the parent's ring was, in a child that was forked from a signal
    /// handler. The code that the signal interrupted goes on writing there.
    pub fn replace_parents_ring() {
        let Some(memory) = CURRENT.get().map(|writer| writer.ring.memory()) else { return };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: the address is only a hint, so nothing is replaced. It is free, as the ring is not inherited.
        unsafe { libc::mmap(memory.start as _, memory.len(), access, flags, -1, 0) };
    }

    /// The room for records.
    pub fn capacity(&self) -> Bytes {
        self.ring.geometry().capacity()
    }

    pub fn marks(&self) -> &'static [Mark] {
        self.ring.marks()
    }

    pub fn map_marks(&self) -> std::io::Result<MarkWindow> {
        MarkWindow::open(&self.path)
    }

    /// A recorder for one thread's own use.
    pub fn recorder(&self) -> Recorder<'static> {
        Recorder::new(self.ring.ring())
    }

    #[inline]
    fn with_recorder<T>(&self, work: impl FnOnce(&mut Recorder<'static>) -> T) -> T {
        match self.shared.iter().find_map(Lock::lock) {
            Some(mut recorder) => work(&mut recorder),
            None => work(&mut self.recorder()),
        }
    }

    /// Stores a name that many records share. It takes a lock, so the launch path keeps the id until
    /// [`name_epoch`] changes. If the name finds no room the trace says so, and its next use tries again.
    pub fn intern(&self, text: &[u8]) -> TextId {
        if text.is_empty() {
            return TextId::NONE;
        }
        let stored = self.strings.lock().and_then(|mut strings| {
            let generation = strings.generation();
            let stored = strings.intern(text).ok();
            if strings.generation() != generation {
                forget_names();
            }
            stored
        });
        stored.unwrap_or_else(|| {
            forget_names();
            LOST_TEXT
        })
    }

    pub fn push_or_lose<R: Row>(&self, row: &R, loss: Loss) {
        self.with_recorder(|recorder| recorder.push(row, loss));
    }

    pub fn push<R: Row>(&self, row: &R) {
        self.push_or_lose(row, Loss::Other);
    }

    /// Writes the row that `make` gives for the ids of `texts`. They go with it, and into no table.
    /// False if the ring is full.
    #[inline]
    pub fn push_with_texts<R: Row, const N: usize>(
        &self,
        texts: [&[u8]; N],
        make: impl FnOnce([TextId; N]) -> R,
    ) -> bool {
        if texts.iter().all(|text| text.len() <= MAX_INLINE) {
            return self.with_recorder(|recorder| recorder.push_with_texts(texts, make));
        }
        let row = make(texts.map(|text| self.intern(text)));
        self.with_recorder(|recorder| recorder.push_with_texts([], |[]| row))
    }

    /// Puts a sentence into the report, once. If the ring is full, the next time counts as the first.
    pub fn note(&self, topic: Topic, text: &str) {
        let _no_cancel = CancelGuard::new();
        let mut notes = self.notes.lock();
        let written = notes.as_mut().map(|notes| notes.entry(topic).or_default());
        if written.as_ref().is_some_and(|written| written.len() >= MAX_NOTES || written.contains(text)) {
            return;
        }
        if self.push_with_texts([text.as_bytes()], |[text]| Note { topic, text })
            && let Some(written) = written
        {
            written.insert(text.into());
        }
        drop(notes);
        log::info!("{text}");
    }

    /// True the first time that it is asked about `device`.
    pub fn is_new_device(&self, device: DeviceId) -> bool {
        self.devices.lock().is_none_or(|mut devices| devices.insert(device))
    }

    /// Says in the ring that the process reached the end of `exit`.
    pub fn mark_orderly_exit(&self) {
        self.ring.ring().header.orderly.store(1, Relaxed);
    }
}

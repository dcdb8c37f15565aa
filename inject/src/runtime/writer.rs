//! The way into this process's ring, for records, strings and notes.

use super::atomic_ref::{AtomicRef, leak};
use super::cancel_guard::CancelGuard;
use gputrace_trace::columns::Row;
use gputrace_trace::record::{Note, Topic};
use gputrace_trace::ring::{Loss, Mark, MarkWindow, Recorder, SharedRing, StringStore};
use gputrace_trace::text::TextId;
use gputrace_trace::units::{Bytes, DeviceId};
use parking_lot::Mutex;
use std::sync::atomic::Ordering::Relaxed;

static CURRENT: AtomicRef<Writer> = AtomicRef::none();

pub struct Writer {
    pid: u32,
    ring: &'static SharedRing,
    strings: Mutex<StringStore>,
    /// For records that belong to no call.
    shared: Mutex<Recorder<'static>>,
    devices: Mutex<Vec<DeviceId>>,
    notes: Mutex<Vec<String>>,
}

impl Writer {
    pub fn new(ring: SharedRing, strings: StringStore) -> &'static Self {
        let ring = leak(ring);
        leak(Self {
            pid: std::process::id(),
            ring,
            strings: Mutex::new(strings),
            shared: Mutex::new(Recorder::new(ring.ring())),
            devices: Mutex::default(),
            notes: Mutex::default(),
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

    /// The room for records.
    pub fn capacity(&self) -> Bytes {
        self.ring.geometry().capacity()
    }

    pub fn marks(&self) -> &'static [Mark] {
        self.ring.marks()
    }

    pub fn map_marks(&self) -> std::io::Result<MarkWindow> {
        MarkWindow::open(self.strings.lock().path())
    }

    /// A recorder for one thread's own use.
    pub fn recorder(&self) -> Recorder<'static> {
        Recorder::new(self.ring.ring())
    }

    /// Stores a string. It takes a lock and may write to a file, so the launch path caches the id.
    pub fn intern(&self, text: &[u8]) -> TextId {
        let _no_cancel = CancelGuard::new();
        let stored = self.strings.lock().intern(text);
        stored.inspect_err(|error| log::warn!("cannot store a name: {error}")).unwrap_or_default()
    }

    pub fn push_or_lose<R: Row>(&self, row: &R, loss: Loss) {
        self.shared.lock().push(row, loss);
    }

    pub fn push<R: Row>(&self, row: &R) {
        self.push_or_lose(row, Loss::Other);
    }

    pub fn lose(&self, loss: Loss) {
        self.shared.lock().lose(loss);
    }

    /// Puts a sentence into the report, once.
    pub fn note(&self, topic: Topic, text: &str) {
        let _no_cancel = CancelGuard::new();
        let mut notes = self.notes.lock();
        if !notes.iter().any(|note| note == text) {
            notes.push(text.into());
            log::info!("{text}");
            self.push(&Note { topic, text: self.intern(text.as_bytes()) });
        }
    }

    /// True only the first time that it is asked about `device`.
    pub fn is_new_device(&self, device: DeviceId) -> bool {
        let mut devices = self.devices.lock();
        let new = !devices.contains(&device);
        if new {
            devices.push(device);
        }
        new
    }

    /// Says in the ring that the process reached the end of `exit`.
    pub fn mark_orderly_exit(&self) {
        self.ring.ring().header.orderly.store(1, Relaxed);
    }
}

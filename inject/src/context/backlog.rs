//! Holds the annotations that will matter later: before the first GPU call, and while recording is paused.
//!
//! Its size is bounded, and a steady run of ranges allocates nothing.

use super::entry::{Entry, Event};
use crate::runtime::lock::{Guard, Lock};
use crate::runtime::{AtomicRef, Writer, notices};
use foldhash::HashMap;
use gputrace_trace::record::{Annotation, AnnotationKind};
use gputrace_trace::text::bounded;
use std::time::Duration;

/// How many entries, and how many bytes, are held before ranges that have ended, and marks, are left out.
const EARLY_ENTRIES: usize = 1 << 14;
const EARLY_BYTES: usize = 4 << 20;
/// The same for tests and the names of threads and streams.
const MAX_BYTES: usize = 16 << 20;
/// The ranges under way may take this much.
const OPEN_BYTES: usize = 4 << 20;
/// How many buffers of ranges that have ended are kept for the next ones, and the largest such.
const SPARES: usize = 64;
const SPARE_BYTES: usize = 4096;
/// The lock is held while a timer resumes.
const PATIENCE: Duration = Duration::from_secs(10);

static BACKLOG: AtomicRef<Lock<Backlog>> = AtomicRef::none();

/// An entry but for its texts, which are its name and then its domain.
#[derive(Clone, Copy)]
struct Held {
    event: Event,
    name_length: u32,
    domain_length: u32,
}

impl Held {
    /// Appends the entry's texts to `texts`.
    fn new(entry: Entry<'_>, texts: &mut Vec<u8>) -> Self {
        let [name_length, domain_length] = [entry.name, entry.domain].map(|text| {
            let text = bounded(text);
            texts.extend_from_slice(&text);
            text.len() as u32
        });
        Self { event: entry.event, name_length, domain_length }
    }

    /// Takes its texts from the start of `texts`.
    fn entry<'a>(&self, texts: &mut &'a [u8]) -> Entry<'a> {
        let mut take = |length: u32| texts.split_off(..length as usize).unwrap_or_default();
        Entry { event: self.event, name: take(self.name_length), domain: take(self.domain_length) }
    }
}

/// An entry with texts of its own.
struct Owned(Held, Vec<u8>);

impl Owned {
    fn new(entry: Entry<'_>, mut texts: Vec<u8>) -> Self {
        texts.clear();
        Self(Held::new(entry, &mut texts), texts)
    }

    fn entry(&self) -> Entry<'_> {
        self.0.entry(&mut &self.1[..])
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.1.capacity()
    }
}

#[derive(Default)]
pub struct Backlog {
    open_ranges: HashMap<u64, Owned>,
    open_bytes: usize,
    spares: Vec<Vec<u8>>,
    entries: Vec<Held>,
    texts: Vec<u8>,
    /// The latest scope that found no room. Work will belong to it.
    scope: Option<Owned>,
}

/// `None` if a signal has interrupted its holder.
pub fn lock() -> Option<Guard<'static, Backlog>> {
    BACKLOG.get_or(|| Lock::with_patience(Backlog::default(), PATIENCE)).lock()
}

/// Leaves the parent's backlog behind in a forked child.
pub fn forget() {
    BACKLOG.set(None);
}

impl Backlog {
    /// What all but the open ranges take.
    pub(super) fn bytes(&self) -> usize {
        self.entries.len() * size_of::<Held>() + self.texts.len()
    }

    pub(super) fn hold(&mut self, entry: Entry<'_>, is_recording: bool) {
        let Event::Annotation(Annotation { kind, id, .. }) = entry.event else { return self.keep(entry) };
        match kind {
            AnnotationKind::Push | AnnotationKind::Start => self.open(id, entry),
            AnnotationKind::End => match self.open_ranges.remove(&id) {
                Some(start) => {
                    self.open_bytes -= start.bytes();
                    if is_recording && self.has_room_for_early_range() {
                        self.append(start.entry());
                        self.append(entry);
                    }
                    if self.spares.len() < SPARES && start.1.capacity() <= SPARE_BYTES {
                        self.spares.push(start.1);
                    }
                }
                // Its start is in the ring.
                None if id != 0 && !is_recording => self.keep(entry),
                None if is_recording && self.has_room_for_early_range() => self.append(entry),
                None => {}
            },
            AnnotationKind::Mark if is_recording && self.has_room_for_early_range() => self.append(entry),
            AnnotationKind::Mark => {}
            _ => self.keep(entry),
        }
    }

    fn has_room_for_early_range(&self) -> bool {
        let has_room = self.entries.len() < EARLY_ENTRIES && self.bytes() < EARLY_BYTES;
        if !has_room {
            notices::EARLY_RANGES.raise();
        }
        has_room
    }

    fn append(&mut self, entry: Entry<'_>) {
        self.entries.push(Held::new(entry, &mut self.texts));
    }

    fn keep(&mut self, entry: Entry<'_>) {
        if self.bytes() < MAX_BYTES {
            return self.append(entry);
        }
        notices::EARLY_TESTS.raise();
        if matches!(entry.event, Event::Scope(_)) {
            self.scope = Some(Owned::new(entry, self.scope.take().map(|scope| scope.1).unwrap_or_default()));
        }
    }

    fn open(&mut self, id: u64, entry: Entry<'_>) {
        if self.open_bytes > OPEN_BYTES {
            self.forget_older_half();
        }
        let start = Owned::new(entry, self.spares.pop().unwrap_or_default());
        self.open_bytes += start.bytes();
        self.open_ranges.insert(id, start);
    }

    /// A program that gets here skips its pops, so its old ranges will never end.
    fn forget_older_half(&mut self) {
        notices::OPEN_RANGES.raise();
        let mut ids: Vec<_> = self.open_ranges.keys().copied().collect();
        let middle = ids.len() / 2;
        let middle = *ids.select_nth_unstable(middle).1;
        self.open_ranges.retain(|&id, _| id > middle);
        self.open_bytes = self.open_ranges.values().map(Owned::bytes).sum();
    }

    /// Writes what is held. Ranges that are under way matter only if work will be recorded in them.
    pub fn flush(&mut self, writer: &Writer, with_open_ranges: bool) {
        let texts = std::mem::take(&mut self.texts);
        let mut texts = &texts[..];
        for held in std::mem::take(&mut self.entries) {
            held.entry(&mut texts).write(writer);
        }
        if let Some(scope) = self.scope.take() {
            scope.entry().write(writer);
        }
        if with_open_ranges {
            let mut open: Vec<_> = std::mem::take(&mut self.open_ranges).into_iter().collect();
            open.sort_unstable_by_key(|&(id, _)| id);
            open.iter().for_each(|(_, start)| start.entry().write(writer));
            self.open_bytes = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use gputrace_trace::record::Scope;

    fn annotation(kind: AnnotationKind, id: u64, name: &[u8]) -> Entry<'_> {
        Entry::new(Event::Annotation(Annotation { kind, id, ..Annotation::default() }), name)
    }

    #[test]
    fn endless_ranges_tests_and_names_take_bounded_memory_and_the_latest_are_kept() {
        let mut backlog = Backlog::default();
        for id in 1..=200_000 {
            let name = format!("{id:0100}");
            backlog.hold(annotation(AnnotationKind::Push, 2 * id, name.as_bytes()), true);
            backlog.hold(annotation(AnnotationKind::Push, 2 * id + 1, name.as_bytes()), true);
            backlog.hold(annotation(AnnotationKind::End, 2 * id + 1, b""), true);
            backlog.hold(annotation(AnnotationKind::ThreadName, id, name.as_bytes()), true);
            backlog.hold(Entry::new(Event::Scope(Scope::default()), name.as_bytes()), true);
        }
        assert!(backlog.bytes() < MAX_BYTES + 1000 && backlog.open_bytes < OPEN_BYTES + 1000);
        assert!(backlog.open_ranges[&400_000].entry().name.ends_with(b"0200000"));
        assert!(backlog.scope.unwrap().entry().name.ends_with(b"0200000"));
    }
}

//! Holds the annotations that will matter later: before the first GPU call, and while recording is paused.

use crate::runtime::{AtomicRef, Writer};
use gputrace_trace::record::{Annotation, AnnotationKind, Record, Scope, Topic};
use parking_lot::{Mutex, MutexGuard};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// How many entries are held before ranges that have ended, and marks, are left out.
const HELD: usize = 1 << 14;

static BACKLOG: AtomicRef<Mutex<Backlog>> = AtomicRef::none();

/// A record whose strings have no ids yet.
pub struct Entry<'a> {
    pub record: Record,
    pub name: Cow<'a, [u8]>,
    pub domain: Cow<'a, [u8]>,
}

#[derive(Default)]
pub struct Backlog {
    open_ranges: BTreeMap<u64, Entry<'static>>,
    entries: Vec<Entry<'static>>,
}

impl<'a> Entry<'a> {
    pub fn new(record: impl Into<Record>, name: &'a [u8]) -> Self {
        Self { record: record.into(), name: name.into(), domain: Cow::default() }
    }

    pub(super) fn write(&self, writer: &Writer) {
        match self.record {
            Record::Annotation(annotation) => writer.push(&Annotation {
                name: writer.intern(&self.name),
                domain: writer.intern(&self.domain),
                ..annotation
            }),
            Record::Scope(scope) => writer.push(&Scope { name: writer.intern(&self.name), ..scope }),
            Record::Verdict(verdict) => writer.push(&verdict),
            _ => {}
        }
    }
}

pub fn lock() -> MutexGuard<'static, Backlog> {
    BACKLOG.get_or(Mutex::default).lock()
}

/// Leaves the parent's backlog behind in a forked child.
pub fn forget() {
    BACKLOG.set(None);
}

impl Backlog {
    pub(super) fn hold(&mut self, entry: Entry<'_>, is_recording: bool) {
        let Entry { record, name, domain } = entry;
        let entry = Entry { record, name: name.into_owned().into(), domain: domain.into_owned().into() };
        let keeps_all = is_recording && self.entries.len() < HELD;
        match record {
            Record::Annotation(Annotation {
                kind: AnnotationKind::Push | AnnotationKind::Start, id, ..
            }) => {
                self.open_ranges.insert(id, entry);
            }
            Record::Annotation(Annotation { kind: AnnotationKind::End, id, .. }) => {
                match self.open_ranges.remove(&id) {
                    Some(start) if keeps_all => self.entries.extend([start, entry]),
                    // Its start is in the ring.
                    None if id != 0 || keeps_all => self.entries.push(entry),
                    _ => {}
                }
            }
            Record::Annotation(Annotation { kind: AnnotationKind::Mark, .. }) if !keeps_all => {}
            _ => self.entries.push(entry),
        }
    }

    /// Writes what is held. Ranges that are under way matter only if work will be recorded in them.
    pub fn flush(&mut self, writer: &Writer, with_open_ranges: bool) {
        if self.entries.len() >= HELD {
            let text = "Some ranges and marks from before the first GPU call are not counted.";
            writer.note(Topic::Info, text);
        }
        let open = if with_open_ranges { std::mem::take(&mut self.open_ranges) } else { BTreeMap::new() };
        for entry in std::mem::take(&mut self.entries).into_iter().chain(open.into_values()) {
            entry.write(writer);
        }
    }
}

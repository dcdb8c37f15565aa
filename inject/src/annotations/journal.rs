//! Takes annotations to the ring. Before the first GPU call, and while recording is paused, it
//! holds those that will matter later.

use crate::latest::Latest;
use crate::options::Startup;
use crate::session::Session;
use gputrace_trace::record::{Annotation, AnnotationKind, Record, Scope};
use parking_lot::{Mutex, MutexGuard};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// How many entries are held before ranges that have ended, and marks, are left out.
const HELD: usize = 1 << 14;

static BACKLOG: Latest<Mutex<Backlog>> = Latest::none();

/// A record whose texts have no ids yet.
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

    fn write(&self, session: &Session) {
        match self.record {
            Record::Annotation(it) => session.push(&Annotation {
                name: session.text(&self.name),
                domain: session.text(&self.domain),
                ..it
            }),
            Record::Scope(it) => session.push(&Scope { name: session.text(&self.name), ..it }),
            Record::Verdict(it) => session.push(&it),
            _ => {}
        }
    }

    pub fn post(self) {
        if let Some(session) = Session::current().filter(|it| it.window.is_open(it)) {
            return self.write(session);
        }
        let mut backlog = backlog();
        // The window opens under this lock.
        match Session::current() {
            Some(session) if session.window.was_open() => self.write(session),
            session => backlog.hold(self, session.is_none() && !Startup::get().starts_paused()),
        }
    }
}

pub fn backlog() -> MutexGuard<'static, Backlog> {
    BACKLOG.get_or(Mutex::default).lock()
}

/// Leaves the parent's backlog behind in a forked child.
pub fn forget() {
    BACKLOG.set(None);
}

impl Backlog {
    fn hold(&mut self, entry: Entry<'_>, is_recording: bool) {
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
    pub fn flush(&mut self, session: &Session, with_open_ranges: bool) {
        if self.entries.len() >= HELD {
            let text = "Some ranges and marks from before the first GPU call are not counted.";
            session.note(gputrace_trace::record::Topic::Info, text);
        }
        let open = if with_open_ranges { std::mem::take(&mut self.open_ranges) } else { BTreeMap::new() };
        std::mem::take(&mut self.entries)
            .into_iter()
            .chain(open.into_values())
            .for_each(|it| it.write(session));
    }
}
